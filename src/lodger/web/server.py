"""Listening for HTTP inside the service's own event loop."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from lodger.core.errors import UsageError
from lodger.service.service import Service
from lodger.web.app import App

_MAX_CONNECTIONS = 4_000
_STALL_SECONDS = 60
_CLOSE_SECONDS = 0.6


@asynccontextmanager
async def serving(service: Service, host: str, port: int) -> AsyncIterator[str]:
    """Gives the base URL. Signals and logging are left to the caller."""
    app = App(service, host)
    with _listener(host, port) as listener, service.workers.audience.hearing_others():
        server = _Server(_settings(app))
        task = asyncio.create_task(server.serve([listener]))
        try:
            yield f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        finally:
            app.close()
            server.should_exit = True
            await asyncio.wait([task], timeout=_CLOSE_SECONDS)
            server.force_exit = True
            for connection in list(server.server_state.connections):
                connection.transport.abort()
            await task


def _listener(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:  # the latter for a name that can't be encoded
        cause = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise UsageError(f"Can't listen on {host}, port {port}: {cause}. Choose another --port or --host.") from error


def _settings(app: App) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        http=_Connection,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,  # or any local program could choose the address that its limits count against
        limit_concurrency=_MAX_CONNECTIONS,
    )


class _Server(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        return nullcontext()


class _Connection(H11Protocol):
    """Uvicorn would wait for ever for a request's headers, and for a client that has stopped reading."""

    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        # asyncio does this only for sockets that it made. Without it, a body waits 40 ms behind its headers.
        transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._restart_deadline()

    def on_response_complete(self) -> None:
        self._restart_deadline()
        super().on_response_complete()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._restart_deadline()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        if self._deadline:
            self._deadline.cancel()

    def _restart_deadline(self) -> None:
        if self._deadline:
            self._deadline.cancel()
        self._deadline = self.loop.call_later(_STALL_SECONDS, self._drop_if_stalled)

    def _drop_if_stalled(self) -> None:
        if self.flow.write_paused or not self.cycle or self.cycle.response_complete:
            self.transport.abort()
