"""Feishu's long connection: events in frames of Protocol Buffers, each of which is sent back with our answer."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from lodger.service.channels.shared.sockets import MAX_FRAME_BYTES, Socket, connected, frames

_CONTROL, _DATA = 0, 1
_PING_SECONDS = 120
_MAX_PARTS = 1_000  # that wait for the rest of their events


def _frame_class() -> Any:
    """Only the fields that we use. The others are kept as they came."""
    field, file = descriptor_pb2.FieldDescriptorProto, descriptor_pb2.FileDescriptorProto(name="feishu.proto")
    header, frame = file.message_type.add(name="Header"), file.message_type.add(name="Frame")
    header.field.add(name="key", number=1, type=field.TYPE_STRING)
    header.field.add(name="value", number=2, type=field.TYPE_STRING)
    frame.field.add(name="sequence", number=1, type=field.TYPE_UINT64)
    frame.field.add(name="log", number=2, type=field.TYPE_UINT64)
    frame.field.add(name="service", number=3, type=field.TYPE_INT32)
    frame.field.add(name="method", number=4, type=field.TYPE_INT32)
    frame.field.add(name="headers", number=5, type_name="Header", label=field.LABEL_REPEATED)
    frame.field.add(name="payload", number=8, type=field.TYPE_BYTES)
    described = descriptor_pool.DescriptorPool().AddSerializedFile(file.SerializeToString())
    return message_factory.GetMessageClass(described.message_types_by_name["Frame"])


_Frame = _frame_class()


class _Parts:
    """A large event comes in several frames, in any order."""

    def __init__(self) -> None:
        self._waiting: dict[tuple[str, int], bytes] = {}

    def whole(self, headers: dict[str, str], payload: bytes) -> bytes | None:
        id, count = headers.get("message_id", ""), int(headers.get("sum", 1))
        if count <= 1:
            return payload
        if len(self._waiting) >= _MAX_PARTS or sum(map(len, self._waiting.values())) > MAX_FRAME_BYTES:
            self._waiting.clear()
        self._waiting[id, int(headers.get("seq", 0))] = payload
        if all((id, number) in self._waiting for number in range(count)):
            return b"".join(self._waiting.pop((id, number)) for number in range(count))
        return None


async def take_events(url: str, ping_seconds: int | None, hear: Callable[[bytes], Awaitable[None]]) -> None:
    """An event is acknowledged once `hear` returns. For one that it can't read, it raises a ValueError."""
    service = dict(parse_qsl(urlsplit(url).query)).get("service_id", "")
    async with connected("Feishu", url) as socket:
        pings = asyncio.create_task(_ping(socket, int(service) if service.isdecimal() else 0, ping_seconds))
        try:
            await _answer(socket, hear)
        finally:
            pings.cancel()


async def _answer(socket: Socket, hear: Callable[[bytes], Awaitable[None]]) -> None:
    parts = _Parts()
    async for data in frames("Feishu", socket):
        try:
            frame = _Frame.FromString(data)
            headers = {each.key: each.value for each in frame.headers}
            if frame.method != _DATA or headers.get("type") != "event":
                continue
            if (event := parts.whole(headers, frame.payload)) is None:
                continue
            await hear(event)
        except (DecodeError, ValueError) as error:
            logging.getLogger("lodger").warning("An event from Feishu is skipped: %s", error)
            continue
        frame.payload = b'{"code": 200}'
        await socket.send_bytes(frame.SerializeToString())


async def _ping(socket: Socket, service: int, seconds: int | None) -> None:
    ping = _Frame(sequence=0, log=0, service=service, method=_CONTROL, headers=[{"key": "type", "value": "ping"}])
    with suppress(ConnectionError):  # the reader reports it
        while True:
            await socket.send_bytes(ping.SerializeToString())
            await asyncio.sleep(max(seconds or _PING_SECONDS, 1))
