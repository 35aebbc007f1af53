"""The routes for monitors and for other programs' callbacks."""

from typing import ClassVar

from msgspec import Struct
from starlette.responses import PlainTextResponse

from lodger.service.channels.channel import Callback
from lodger.web.callers import Caller, Inbound
from lodger.web.refusals import HttpError, missing


class Healthy(Struct, frozen=True, tag_field="status", tag="ok"):
    pass


class Draining(Struct, frozen=True, tag_field="status", tag="draining"):
    http_status: ClassVar[int] = 503


class CutOff(Struct, frozen=True, tag_field="status", tag="no_store"):
    http_status: ClassVar[int] = 503


async def get_health(inbound: Inbound) -> Healthy | Draining | CutOff:
    """Whether the service takes on work."""
    if not inbound.service.store.is_within_reach:
        return CutOff()
    return Draining() if inbound.service.is_draining else Healthy()


async def get_metrics(caller: Caller) -> PlainTextResponse:
    """Counts in Prometheus's text format, for the owner."""
    caller.must_be_owner("read the metrics")
    return PlainTextResponse(await caller.service.metrics_text(), media_type="text/plain; version=0.0.4")


async def call_hook(inbound: Inbound, name: str, body: bytes) -> PlainTextResponse:
    """Passes a signed request to the channel of this name."""
    if not (channel := inbound.service.config.channels.get(name)):
        raise missing("hook")
    request = inbound.request
    receipt = await channel.hear(Callback(dict(request.headers), body, request.method, request.url.query))
    if receipt.status == 404:  # or a stranger could tell which channels there are
        raise missing("hook")
    if receipt.status >= 400:
        raise HttpError(receipt.status, "hook_refused", receipt.text)
    return PlainTextResponse(receipt.text, receipt.status, media_type=receipt.media_type)


async def try_hook(inbound: Inbound, name: str) -> PlainTextResponse:
    """Passes on the request with which a platform tries the address of the channel of this name."""
    return await call_hook(inbound, name, b"")
