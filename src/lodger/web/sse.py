"""Server-sent events."""

from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from lodger.core.codec import json_line
from lodger.web.refusals import HttpError

HEARTBEAT = b": still here\n\n"


def frame(data: object, *, id: int | None = None, event: str = "") -> bytes:
    head = (f"id: {id}\n" if id is not None else "") + (f"event: {event}\n" if event else "")
    return b"%bdata: %b\n" % (head.encode(), json_line(data))


class EventStream(Response):
    """Unlike Starlette's, it never cancels its source: that notices by itself when the client has gone."""

    media_type = "text/event-stream"

    def __init__(self, frames: AsyncGenerator[bytes, None]) -> None:
        self.status_code = 200
        self.init_headers({"x-accel-buffering": "no"})  # or nginx holds the events back
        self._frames = frames

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
        with suppress(HttpError):  # it is too late for a status, and the client hears it when it connects again
            async with aclosing(self._frames) as frames:
                async for each in frames:
                    await send({"type": "http.response.body", "body": each, "more_body": True})
        await send({"type": "http.response.body", "body": b""})
