"""`lodger serve`."""

import asyncio
import gc
import os
import signal
import sys
from argparse import ArgumentTypeError, Namespace
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from typing import TYPE_CHECKING

from lodger.cli.parsers import Parser
from lodger.conversation.results import DONE
from lodger.core.errors import LodgerError, UsageError
from lodger.profile.home import HALT_LOCK, SERVICE_LOCK
from lodger.profile.profile import Profile
from lodger.service.logs import log, log_to_stderr
from lodger.service.machines import as_the_only_one, lock_of
from lodger.stores.store import Lock, Store, Unavailable

if TYPE_CHECKING:
    from lodger.service.service import Service

_LOOK_SECONDS = 0.5
_COLLECT_AT = 20_000  # new objects. At Python's 700, a crowd's sessions are searched for garbage over and over
_OUTAGE_SECONDS = 2
_LOCK_TRIES = 5  # `service status` holds it for a moment


def parse(arguments: list[str]) -> Namespace:
    about = "Runs the chats, schedule, board and web app until SIGTERM or Ctrl+C. A second signal ends it at once."
    parser = Parser(prog="lodger serve", description=about)
    add_address_options(parser)
    parser.add_argument("--api-only", action="store_true", help="with a store in PostgreSQL, leave the work to others")
    return parser.runs(serve).parse_args(arguments)


def add_address_options(parser: Parser) -> None:
    parser.add_argument("--host", help="the address to listen on, by default 127.0.0.1")
    parser.add_argument("--port", type=_port, metavar="N", help="by default 8642. With 0, any that is free")


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65_535:
        raise ArgumentTypeError(f"expected a port from 0 to 65535, not {text!r}")
    return int(text)


def listening_marks(store: Store) -> tuple[str, tuple[str, str]]:
    """The lock that this machine's API server holds, and the record of its address."""
    if store.machine:
        return f"\napi/{store.machine}", ("service", f"url/{store.machine}")
    return SERVICE_LOCK, ("service", "url")


async def is_running_here(store: Store) -> bool:
    """Whether this machine has a service, of any kind. It closes the store."""
    names = [listening_marks(store)[0], *([lock_of(store.machine)] if store.machine else [])]
    try:
        return any([await store.log.is_locked(name) for name in names])
    finally:
        await store.close()


async def serve(
    profile: Profile, options: Namespace, on_listening: Callable[[str], Awaitable[None]] | None = None
) -> int:
    from lodger.web.server import serving

    store, is_api_only = profile.store, getattr(options, "api_only", False)
    if is_api_only and not store.machine:
        raise UsageError("--api-only needs others to do the work, and so a store in PostgreSQL.")
    lock_name, address = listening_marks(store)

    @asynccontextmanager
    async def listening(service: "Service") -> AsyncIterator[None]:
        server = service.config.settings.server
        host, port = options.host or server.host, server.port if options.port is None else options.port
        async with (
            serving(service, host, port) as url,
            service.running(works=not is_api_only),
            AsyncExitStack() as held,
        ):
            await store.records.put(*address, url)
            holding = asyncio.create_task(as_the_only_one(store, lock_name, asyncio.Event().wait))
            held.push_async_callback(asyncio.wait, [holding])
            held.callback(holding.cancel)
            log.info("listening", url=url)
            if on_listening:
                await on_listening(url)
            yield

    return await run_service(profile, listening)


async def run_service(profile: Profile, running: Callable[["Service"], AbstractAsyncContextManager[None]]) -> int:
    from lodger.service.service import Service

    store = profile.store
    lock = None if store.machine else await _service_lock(store)
    if lock:
        await store.records.delete(*listening_marks(store)[1])
    service = Service(profile)
    log_to_stderr(lambda: service.config.mask)
    for warning in service.config.profile.warnings:
        log.warning(warning)
    await _until_reachable(store)
    async with running(service):
        gc.freeze()
        gc.set_threshold(_COLLECT_AT, 2, 2)
        is_halted = await _until_told(store)
        if not await service.drain():
            log.warning("stopped with turns under way, which go on at the next start")
            _leave(starts_again=is_halted)
    await store.close()
    if lock:
        await lock.release()
    log.info("stopped")
    if is_halted:
        _leave(starts_again=True)
    return DONE


async def _until_reachable(store: Store) -> None:
    cause = ""
    while True:
        try:
            await store.records.get("service", "url")
            return
        except Unavailable as error:
            if str(error) != cause:
                cause = str(error)
                log.error("waiting for the store", error=cause)
        await asyncio.sleep(_OUTAGE_SECONDS)


async def _service_lock(store: Store) -> Lock:
    while await _is_halted(store):
        await asyncio.sleep(_LOOK_SECONDS)
    for _ in range(_LOCK_TRIES):
        if lock := await store.log.lock(SERVICE_LOCK):
            return lock
        await asyncio.sleep(_LOOK_SECONDS / _LOCK_TRIES)
    raise LodgerError("The service is running already for this profile. See: lodger service status")


async def _until_told(store: Store) -> bool:
    """True if it is to stand aside for a restore, and False if it is to end."""
    told, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, lambda: _leave(starts_again=False) if told.is_set() else told.set())
    while not (told.is_set() or await _is_halted(store)):
        with suppress(TimeoutError):
            async with asyncio.timeout(_LOOK_SECONDS):
                await told.wait()
    return not told.is_set()


async def _is_halted(store: Store) -> bool:
    return not store.machine and await store.log.is_locked(HALT_LOCK)  # a restore is for a file


def _leave(*, starts_again: bool) -> None:
    """As a kill would. A gentler end would cancel the turns under way, which the next process is to finish."""
    sys.stderr.flush()
    if starts_again:
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
    os._exit(DONE)
