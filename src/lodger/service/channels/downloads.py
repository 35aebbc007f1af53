"""Fetching the files that a message links to, from the platform's own hosts and no other."""

import asyncio
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager

import httpx2
from msgspec import Struct, structs

from lodger.service.channels.channel import MAX_ATTACHMENT_BYTES, Attachment, Host, Incoming

_DEADLINE_SECONDS = 60  # for one message's files together


class LinkedFile(Struct, frozen=True):
    name: str
    media_type: str  # if it is empty, the server says
    size: int
    url: str
    is_voice: bool


class _Unavailable(Exception):
    """Its text completes "The file …"."""


class Downloads:
    """Only `homes` get the headers. One of them may redirect to one of `mirrors`."""

    def __init__(
        self, host: Host, homes: Collection[str], headers: Mapping[str, str], mirrors: Collection[str] = ()
    ) -> None:
        self._host = host
        self._homes = homes
        self._headers = headers
        self._mirrors = mirrors

    def is_home(self, url: str) -> bool:
        try:
            return _origin(url) in map(_origin, self._homes)
        except httpx2.InvalidURL:
            return False

    async def attach(self, message: Incoming, files: Sequence[LinkedFile]) -> Incoming:
        """A file that can't be had becomes a note in the text."""
        if not (files and message.is_addressed and await self._host.knows(message.sender)):
            return message
        deadline = asyncio.get_running_loop().time() + _DEADLINE_SECONDS
        lines, attachments = [message.text], list(message.attachments)
        for file in files:
            room = MAX_ATTACHMENT_BYTES - sum(len(each.data) for each in attachments)
            try:
                async with asyncio.timeout_at(deadline):
                    attachments.append(await self._fetch(file, room))
            except _Unavailable as why:
                lines.append(f"[The file {file.name} {why}.]")
            except (httpx2.HTTPError, TimeoutError):
                lines.append(f"[The file {file.name} could not be fetched.]")
        return structs.replace(message, text="\n".join(lines).strip(), attachments=tuple(attachments))

    async def _fetch(self, file: LinkedFile, room: int) -> Attachment:
        too_large = _Unavailable(f"is too large: a message's files may have {MAX_ATTACHMENT_BYTES // 10**6} MB")
        if not self.is_home(file.url):
            raise _Unavailable("is kept elsewhere, and was not fetched")
        if file.size > room:
            raise too_large
        data = bytearray()
        async with self._opened(file.url) as response:
            response.raise_for_status()
            async for chunk in response.aiter_bytes():
                data += chunk
                if len(data) > room:
                    raise too_large
        served_as = response.headers.get("content-type", "application/octet-stream").partition(";")[0]
        return Attachment(file.name, file.media_type or served_as, bytes(data), file.is_voice)

    @asynccontextmanager
    async def _opened(self, url: str) -> AsyncIterator[httpx2.Response]:
        async with (
            httpx2.AsyncClient(timeout=None, follow_redirects=False) as client,
            client.stream("GET", url, headers=self._headers) as response,
        ):
            if (moved := response.next_request) and _origin(str(moved.url)) in map(_origin, self._mirrors):
                async with client.stream("GET", moved.url) as mirrored:
                    yield mirrored
            else:
                yield response


def _origin(address: str) -> tuple[str, str, int | None]:
    url = httpx2.URL(address)
    return url.scheme, url.host, url.port
