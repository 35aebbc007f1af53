"""The two framings of a model's reply."""

import re
from binascii import crc32
from collections.abc import Iterable

from botocore.eventstream import EventStreamBuffer

from fuzz.target import ODD, Choices, Target
from lodger.models.bedrock.frames import Frame, FrameParser
from lodger.models.model import ModelError
from lodger.models.sse import EventParser, ServerEvent

_SSE = "data:", "data: ", "event:", "error:", "id:", ":", " ", "\n", "\n\n", "\r", "\r\n", "\ufeff", "{}", "\0", *ODD
_VALUE_SIZES = 0, 0, 1, 2, 4, 8, None, None, 8, 16  # by type


def check_sse(choices: Choices) -> None:
    body = choices.text(_SSE).encode() + choices.raw(8)
    events = _events([body])
    assert _events(choices.chunks(body)) == events
    assert _events([re.sub(rb"\r\n?", b"\n", body)]) == events
    sent = [ServerEvent(b"delta", f"<{choices.text(_SSE, 8)}>".replace("\r", "").encode()) for _ in range(2)]
    line_end = choices.pick([b"\n", b"\r", b"\r\n"])
    written = b"\n\n".join(b"event: delta\ndata: " + event.data.replace(b"\n", b"\ndata: ") for event in sent)
    assert _events(choices.chunks(written.replace(b"\n", line_end))) == sent


def _events(chunks: Iterable[bytes]) -> list[ServerEvent]:
    parser = EventParser()
    return [event for chunk in chunks for event in parser.feed(chunk)] + parser.finish()


def check_frames(choices: Choices) -> None:
    headers = b"".join(_header(name, choices) for name in (b":event-type", b"x")[: choices.below(3)])
    body = _frame(headers, choices.raw(20)) * 2
    theirs = EventStreamBuffer()
    theirs.add_data(body)
    frames, failure = _frames(choices.chunks(body))
    assert not failure
    assert [([*map(bytes.decode, each.headers)], each.payload) for each in frames] == [
        ([*each.headers], each.payload) for each in theirs
    ]

    damaged = bytearray(body)
    damaged[choices.below(len(body))] ^= 1 + choices.below(255)
    before, failure = _frames([bytes(damaged)])
    assert failure and before in ([], frames[:1])

    anything = _frame(choices.raw(30), b"") + choices.raw(30)  # its checksums hold, so its headers are read
    assert _frames(choices.chunks(anything)) == _frames([anything])


def _header(name: bytes, choices: Choices) -> bytes:
    size = _VALUE_SIZES[kind := choices.below(len(_VALUE_SIZES))]
    value = choices.text(_SSE, 4).encode()
    written = len(value).to_bytes(2) + value if size is None else value[:size].ljust(size)
    return bytes([len(name), *name, kind]) + written


def _frame(headers: bytes, payload: bytes) -> bytes:
    prelude = (16 + len(headers) + len(payload)).to_bytes(4) + len(headers).to_bytes(4)
    return _with_checksum(_with_checksum(prelude) + headers + payload)


def _with_checksum(data: bytes) -> bytes:
    return data + crc32(data).to_bytes(4)


def _frames(chunks: Iterable[bytes]) -> tuple[list[Frame], str]:
    """Those before any failure, and its message."""
    parser, frames = FrameParser(), list[Frame]()
    try:
        for chunk in chunks:
            frames += parser.feed(chunk)
    except ModelError as error:
        return frames, str(error)
    return frames, ""


def _trickled(data: bytes) -> Iterable[bytes]:
    return (data[at : at + 16] for at in range(0, len(data), 16))


SSE = Target(check_sse, lambda text: _events(_trickled(text.encode())), _SSE)
FRAMES = Target(check_frames, lambda text: _frames(_trickled(_frame(text.encode(), b""))), ["\1a\0", "\1a\7\0\1b"])
