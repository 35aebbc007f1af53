"""Word for other processes, by NOTIFY. It goes in batches and apart from our writes, whose commits it would hold up."""

import asyncio
import json
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg

from lodger.stores.postgres.connection import Connection
from lodger.stores.postgres.database import Database, after_fork
from lodger.stores.store import News, StoreError

_PIECE_CHARACTERS = 7_900  # PostgreSQL takes 8,000 bytes
_GATHER_SECONDS = 0.01
_MAX_UNSENT = 10_000
_LINGER_SECONDS = 10  # that a thread waits for more to do


class PostgresNews(News):
    def __init__(self, database: Database, channel: str) -> None:
        self._database, self._channel = database, channel
        self._start()
        after_fork(self._start)

    def send(self, topic: str, value: Any) -> None:
        self._unsent.append((topic, value))
        self._has_unsent.set()
        self._ensure(self._send_all)

    @contextmanager
    def listening(self, topic: str, hear: Callable[[Any], None]) -> Iterator[None]:
        loop = asyncio.get_running_loop()

        def listener(value: Any) -> None:
            loop.call_soon_threadsafe(hear, value)

        with self._guard:
            self._listeners.setdefault(topic, set()).add(listener)
        self._ensure(self._listen)
        try:
            yield
        finally:
            with self._guard:
                self._listeners[topic].remove(listener)
                if not self._listeners[topic]:
                    del self._listeners[topic]

    def deliver(self, topic: str, value: Any) -> None:
        """To this process's own listeners."""
        with self._guard:
            listeners = list(self._listeners.get(topic, ()))
        for listener in listeners:
            with suppress(RuntimeError):  # its loop has closed
                listener(value)

    async def close(self) -> None:
        self._wanted_until = 0.0
        if self._unsent:
            await asyncio.wrap_future(self._database.submit(self._send_batch))

    def _ensure(self, work: Callable[[], None]) -> None:
        with self._guard:
            self._wanted_until = time.monotonic() + _LINGER_SECONDS
            if work not in self._running:
                self._running.add(work)
                threading.Thread(target=work, daemon=True).start()

    def _goes_on(self, work: Callable[[], None], reason: object) -> bool:
        """`reason` is a collection, which is looked at under the lock."""
        with self._guard:
            if not (reason or time.monotonic() < self._wanted_until):
                self._running.discard(work)
                return False
        return True

    def _send_all(self) -> None:
        while self._goes_on(self._send_all, self._unsent):
            if self._has_unsent.wait(1):
                self._has_unsent.clear()
                self._send_batch()
                time.sleep(_GATHER_SECONDS)

    def _send_batch(self) -> None:
        """The pieces of one statement arrive together and in order."""

        def notify(db: Connection) -> None:
            db.execute("SELECT pg_notify(?, piece) FROM unnest(CAST(? AS TEXT[])) AS piece", (self._channel, pieces))

        with self._sending, suppress(StoreError):
            if batch := [self._unsent.popleft() for _ in range(len(self._unsent))]:
                text = json.dumps(batch)
                starts = range(0, len(text), _PIECE_CHARACTERS)
                pieces = [f"{self._origin} {len(text) - at} {text[at : at + _PIECE_CHARACTERS]}" for at in starts]
                self._database.run(notify, writes=False, is_patient=False)

    def _listen(self) -> None:
        while True:
            with suppress(psycopg.Error), self._database.connect() as connection:
                connection.execute(f"LISTEN {self._channel}".encode())
                pieces: list[str] = []
                while self._goes_on(self._listen, self._listeners):
                    for notice in connection.notifies(timeout=1):
                        self._take_in(notice.payload, pieces)
                return
            time.sleep(1)
            if not self._goes_on(self._listen, self._listeners):
                return

    def _take_in(self, payload: str, pieces: list[str]) -> None:
        with suppress(ValueError, TypeError):  # anyone may write to a channel
            origin, remaining, piece = payload.split(" ", 2)
            pieces.append(piece)
            if int(remaining) <= _PIECE_CHARACTERS:
                text, pieces[:] = "".join(pieces), []
                for topic, value in json.loads(text) if origin != self._origin else ():
                    self.deliver(topic, value)

    def _start(self) -> None:
        self._origin = os.urandom(6).hex()
        self._unsent: deque[tuple[str, Any]] = deque(maxlen=_MAX_UNSENT)
        self._listeners: dict[str, set[Callable[[Any], object]]] = {}
        self._running: set[Callable[[], None]] = set()
        self._guard, self._sending, self._has_unsent = threading.Lock(), threading.Lock(), threading.Event()
        self._wanted_until = 0.0
