"""`lodger serve`."""

import asyncio
import gc
import os
import signal
import sys
from argparse import ArgumentTypeError, Namespace
from collections.abc import Awaitable, Callable
from contextlib import suppress

from lodger.cli.parsers import Parser
from lodger.conversation.results import DONE
from lodger.core.errors import LodgerError
from lodger.profile.assemble import Profile
from lodger.profile.home import HALT_LOCK, SERVICE_LOCK
from lodger.stores.store import Lock, Store

ADDRESS = "service", "url"  # the record of where it listens
_LOOK_SECONDS = 0.5
_COLLECT_AT = 20_000  # new objects. At Python's 700, a crowd's sessions are searched for garbage over and over
_LOCK_TRIES = 5  # `service status` holds it for a moment


def parse(arguments: list[str]) -> Namespace:
    about = "Runs the chats, schedule, board and web app until SIGTERM or Ctrl+C. A second signal ends it at once."
    parser = Parser(prog="lodger serve", description=about)
    add_address_options(parser)
    return parser.runs(serve).parse_args(arguments)


def add_address_options(parser: Parser) -> None:
    parser.add_argument("--host", help="the address to listen on, by default 127.0.0.1")
    parser.add_argument("--port", type=_port, metavar="N", help="by default 8642. With 0, any that is free")


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65_535:
        raise ArgumentTypeError(f"expected a port from 0 to 65535, not {text!r}")
    return int(text)


async def serve(
    profile: Profile, options: Namespace, on_listening: Callable[[str], Awaitable[None]] | None = None
) -> int:
    from lodger.service.logs import log, log_to_stderr
    from lodger.service.service import Service
    from lodger.web.server import serving

    lock = await _service_lock(profile.store)
    await profile.store.records.delete(*ADDRESS)
    service = Service(profile)
    log_to_stderr(lambda: service.config.mask)
    for warning in service.config.profile.warnings:
        log.warning(warning)
    server = service.config.settings.server
    host, port = options.host or server.host, server.port if options.port is None else options.port
    async with serving(service, host, port) as url, service.running():
        gc.freeze()
        gc.set_threshold(_COLLECT_AT, 2, 2)
        await profile.store.records.put(*ADDRESS, url)
        log.info("listening", url=url)
        if on_listening:
            await on_listening(url)
        is_halted = await _until_told(profile.store)
        if not await service.drain():
            log.warning("stopped with turns under way, which go on at the next start")
            _leave(starts_again=is_halted)
    await profile.store.close()
    await lock.release()
    log.info("stopped")
    if is_halted:
        _leave(starts_again=True)
    return DONE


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
    if lock := await store.log.lock(HALT_LOCK):
        await lock.release()
    return lock is None


def _leave(*, starts_again: bool) -> None:
    """As a kill would. A gentler end would cancel the turns under way, which the next process is to finish."""
    sys.stderr.flush()
    if starts_again:
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
    os._exit(DONE)
