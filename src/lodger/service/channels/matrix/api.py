"""Matrix's client-server API."""

import re
from contextlib import suppress
from urllib.parse import quote

import httpx2
import msgspec
from msgspec import Struct

from lodger.service.channels.channel import Attachment, ChannelError
from lodger.service.channels.shared.rest import RejectedError, Rest, unseen

_MEDIA = re.compile(r"mxc://([\w\[][\w.:\[\]-]{0,254}/[\w-]{1,255})", re.ASCII)


class _Complaint(Struct):
    errcode: str = ""
    error: str = ""
    retry_after_ms: float = 0


class _Upload(Struct):
    content_uri: str


def path(*parts: str) -> str:
    return "/_matrix/client/v3/" + "/".join(quote(part, safe="") for part in parts)


class Homeserver(Rest):
    def __init__(self, url: str, token: str) -> None:
        super().__init__("Matrix", url, [token], {"Authorization": f"Bearer {token}"})

    async def download(self, uri: str, room: int) -> bytes:
        if not (media := _MEDIA.fullmatch(uri)):
            raise RejectedError("It is not stored in Matrix.")
        # The server may send us on to its storage. httpx2 keeps the token from another host.
        where = f"/_matrix/client/v1/media/download/{media[1]}"
        return await self.fetch("GET", where, room, follow_redirects=True)

    async def upload(self, file: Attachment) -> str:
        headers = {"Content-Type": file.media_type}
        with unseen():
            stored = await self.ask("POST", "/_matrix/media/v3/upload", _Upload, content=file.data, headers=headers)
        return stored.content_uri

    def failure(self, response: httpx2.Response, body: bytes) -> ChannelError:
        complaint = _Complaint()
        with suppress(msgspec.DecodeError):
            complaint = msgspec.json.decode(body, type=_Complaint)
        reason = f"{complaint.errcode} {complaint.error}"
        if response.status_code == 401:
            return ChannelError(f"{self.said(f'401 {reason}')} Sign in again, and set the new access token.", "fatal")
        error = super().failure(response, reason.encode())
        error.retry_after = error.retry_after or complaint.retry_after_ms / 1000
        return error
