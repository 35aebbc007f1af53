"""Fetching the files that a message names, by a key or by an address."""

import asyncio
import logging
import mimetypes
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from functools import partial
from pathlib import PurePosixPath

import httpx2
from msgspec import Struct, structs

from lodger.core.content import image_type
from lodger.core.text import one_line
from lodger.service.channels.channel import MAX_ATTACHMENT_BYTES, Attachment, ChannelError, Host, Incoming
from lodger.service.channels.shared.rest import RejectedError, Rest, TooLarge

_DEADLINE_SECONDS = 60  # for one message's files together
_MAX_NAME_CHARACTERS = 255
_log = logging.getLogger("lodger.service")


class RemoteFile(Struct, frozen=True):
    name: str
    source: str  # its address, or the platform's key for it
    media_type: str = ""  # if it is empty, the content or the name says
    size: int = 0  # only the sender's word
    is_voice: bool = False


Fetch = Callable[[str, int], Awaitable[bytes]]  # given a source, and the most bytes that there is room for


class _Elsewhere(RejectedError):
    pass


async def with_files(host: Host, message: Incoming, files: Sequence[RemoteFile], fetch: Fetch) -> Incoming:
    """A file that can't be had becomes a note in the text."""
    if not (files and message.is_addressed and await host.knows(message.sender)):
        return message
    deadline = asyncio.get_running_loop().time() + _DEADLINE_SECONDS
    lines, attachments = [message.text], list(message.attachments)
    for file in files:
        name = one_line(file.name, _MAX_NAME_CHARACTERS)
        room = MAX_ATTACHMENT_BYTES - sum(len(each.data) for each in attachments)
        try:
            async with asyncio.timeout_at(deadline):
                attachments.append(_typed(name, file, await _fetched(file, room, fetch)))
        except TooLarge:
            most = f"{MAX_ATTACHMENT_BYTES // 10**6} MB"
            lines.append(f"[The file {name} is too large: a message's files may have {most}.]")
        except _Elsewhere:
            lines.append(f"[The file {name} is kept elsewhere, and was not fetched.]")
        except (ChannelError, TimeoutError) as error:
            _log.warning("A file could not be fetched. %s", str(error) or "It took too long.")
            lines.append(f"[The file {name} could not be fetched.]")
    return structs.replace(message, text="\n".join(lines).strip(), attachments=tuple(attachments))


async def _fetched(file: RemoteFile, room: int, fetch: Fetch) -> bytes:
    if file.size > room:
        raise TooLarge(room)
    try:
        data = await fetch(file.source, room)
    except ChannelError as error:
        if error.kind == "fatal":
            raise
        data = await fetch(file.source, room)  # the first try may have met an expired token
    if len(data) > room:
        raise TooLarge(room)
    return data


def _typed(name: str, file: RemoteFile, data: bytes) -> Attachment:
    if file.media_type:
        return Attachment(name, file.media_type, data, file.is_voice)
    found = "audio/ogg" if file.is_voice and data.startswith(b"OggS") else image_type(data)
    if found and not PurePosixPath(name).suffix:
        name += f".{found.partition('/')[2]}"
    return Attachment(name, found or mimetypes.guess_type(name)[0] or "application/octet-stream", data, file.is_voice)


class _Moved(RejectedError):
    url = ""


class _FileHost(Rest):
    def failure(self, response: httpx2.Response, body: bytes) -> ChannelError:
        """Without the body, which may repeat our token or a signed address."""
        if not response.next_request:
            return super().failure(response, b"")
        moved = _Moved(self.said("with a redirect"))
        moved.url = str(response.next_request.url)
        return moved


async def download(url: str, room: int, headers: Mapping[str, str] = {}) -> bytes:
    """From an address that the caller trusts. It follows no redirect."""
    host = _FileHost("The file's host", _origin(url), (), headers)
    try:
        return await host.fetch("GET", url, room)
    finally:
        await host.close()


async def download_from(
    homes: Collection[str], url: str, room: int, headers: Mapping[str, str] = {}, mirrors: Collection[str] = ()
) -> bytes:
    """For an address in a message. One of `homes` may redirect to one of `mirrors`, which gets no headers."""
    if not _is_among(url, homes):
        raise _Elsewhere("It is on a host that is not the platform's.")
    try:
        return await download(url, room, headers)
    except _Moved as moved:
        if not _is_among(moved.url, mirrors):
            raise
        return await download(moved.url, room)


class Downloads:
    """For a platform whose files always come from the same hosts, with the same headers."""

    def __init__(
        self, host: Host, homes: Collection[str], headers: Mapping[str, str], mirrors: Collection[str] = ()
    ) -> None:
        self._host = host
        self._homes = homes
        self._fetch = partial(download_from, homes, headers=headers, mirrors=mirrors)

    def is_home(self, url: str) -> bool:
        return _is_among(url, self._homes)

    async def attach(self, message: Incoming, files: Sequence[RemoteFile]) -> Incoming:
        return await with_files(self._host, message, files, self._fetch)


def _is_among(url: str, hosts: Collection[str]) -> bool:
    try:
        return _origin(url) in map(_origin, hosts)
    except httpx2.InvalidURL:
        return False


def _origin(address: str) -> str:
    url = httpx2.URL(address)
    return f"{url.scheme}://{url.netloc.decode()}"
