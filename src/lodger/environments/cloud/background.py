"""The event loop on which the SDKs run. Their clients are bound to one loop, and an environment must not be."""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from functools import cache
from typing import Any, TypeVar

from lodger.environments.remote.channel import Channel

T = TypeVar("T")


def in_background(work: Coroutine[Any, Any, T]) -> Future[T]:
    return asyncio.run_coroutine_threadsafe(work, _loop())


class ServedChannel(Channel):
    """In place of a client program it has a coroutine, which gets the other ends and returns its complaint, if any."""

    def __init__(self, serve: Callable[[Channel], Coroutine[Any, Any, str]]) -> None:
        (their_output, our_input), (our_output, their_input) = os.pipe(), os.pipe()
        super().__init__(os.fdopen(our_input, "wb", 0), os.fdopen(our_output, "rb", 0))
        theirs = Channel(os.fdopen(their_input, "wb", 0), os.fdopen(their_output, "rb", 0))

        async def served() -> str:
            try:
                return await serve(theirs)
            finally:
                theirs.close()

        self._serving = in_background(served())

    def _has_ended(self) -> bool:
        return self._serving.done()

    def _last_words(self) -> str:
        return self._serving.result() if self._serving.done() and not self._serving.cancelled() else ""


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="lodger-cloud", daemon=True).start()
    return loop
