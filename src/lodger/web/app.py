"""The way of every request: the checks, its route's handler, and the answer as JSON."""

import asyncio
from contextlib import AsyncExitStack

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from lodger.core.codec import to_json
from lodger.core.errors import LodgerError, UsageError
from lodger.service.logs import SEE_LOG, log
from lodger.service.service import Service
from lodger.stores.store import Unavailable
from lodger.web.callers import Caller, Inbound
from lodger.web.guard import Guard
from lodger.web.origins import check_host, cors_headers, preflight_headers
from lodger.web.refusals import HttpError, invalid, missing
from lodger.web.routes import Route
from lodger.web.table import ROUTES

_ALWAYS = {"cache-control": "no-store", "x-content-type-options": "nosniff"}


class App:
    def __init__(self, service: Service, host: str) -> None:
        self._service = service
        self._host = host
        self._guard = Guard(service.config)
        self._closing = asyncio.Event()

    def close(self) -> None:
        """Ends the streams, and the requests that wait."""
        self._closing.set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with AsyncExitStack() as held:
            inbound = Inbound(self._service, self._guard, Request(scope, receive), self._closing, held)
            try:
                response = await self._respond(inbound)
            except Exception as error:
                # Kept in a variable here, it would make a cycle with its traceback, and hold the body in memory.
                response = _refused(_as_refusal(error), scope["path"])
            response.headers.update(_ALWAYS | inbound.headers)
            self._service.metrics.count("http_requests", status=str(response.status_code))
            await response(scope, receive, send)

    async def _respond(self, inbound: Inbound) -> Response:
        request, settings = inbound.request, self._service.config.settings.server
        at_path = {str(route.method): route for route in ROUTES if route.pattern.fullmatch(request.scope["path"])}
        is_probe = request.method == "HEAD" and request.scope["path"] == "/health"
        route = at_path.get("GET" if is_probe else request.method)
        if route and route.access == "signed":
            with self._guard.callback(request):
                return await _run(route, inbound, request)
        check_host(request.headers, self._host, settings)
        inbound.headers |= cors_headers(request.headers, settings)
        if request.method == "OPTIONS" and inbound.headers:
            return Response(status_code=204, headers=preflight_headers(request.headers))
        if route and route.access == "open":
            return await _run(route, inbound, request)
        caller = Caller(inbound, await self._guard.admit(request))
        if not route:
            allowed = ", ".join(at_path)
            wrong_method = HttpError(405, "wrong_method", f"This route takes {allowed}.", {"allow": allowed})
            raise wrong_method if at_path else missing("route")
        return await _run_for(route, caller)


async def _run_for(route: Route, caller: Caller) -> Response:
    try:
        return await _run(route, caller, caller.inbound.request)
    except (HttpError, UsageError):
        raise
    except LodgerError as error:
        raise caller.trouble(error) from error


async def _run(route: Route, who: Caller | Inbound, request: Request) -> Response:
    on_large = who.count_large_body if isinstance(who, Caller) else None
    answer = await route.handler(who, **await route.arguments(request, on_large))
    if isinstance(answer, Response):
        return answer
    if answer is None:
        return Response(status_code=204)
    return Response(to_json(answer), route.status_of(type(answer)), media_type="application/json")


def _refused(refusal: HttpError, path: str) -> Response:
    body = refusal.as_openai() if path.startswith("/v1/") else refusal.as_ours()
    return Response(to_json(body), refusal.status, refusal.headers, "application/json")


def _as_refusal(error: Exception) -> HttpError:
    match error:
        case HttpError():
            return error
        case UsageError():
            return invalid(str(error))
        case ClientDisconnect():
            return invalid("The connection was closed before the body had arrived.")
        case Unavailable():
            log.error("request failed", error=str(error))
            return HttpError(503, "unavailable", f"That failed. {SEE_LOG}")
    log.exception("request failed")
    return HttpError(500, "internal", f"That failed. {SEE_LOG}")
