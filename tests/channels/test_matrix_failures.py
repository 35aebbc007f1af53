"""Answers that a healthy Synapse does not give, from a double."""

import pytest
from support.daemons import Listener, free_port
from support.synapse import matrix_at

from lodger.core.errors import UsageError
from lodger.service.channels.channel import Attachment, ChannelError, Outgoing, Place
from lodger.testing.channels import MemoryHost

TOKEN = "syt_secret"
TEXT = Outgoing("1", Place("!room:lodger.test"), "hi")
FILE = Outgoing("1", TEXT.place, attachment=Attachment("a", "text/plain", b"a"))


def http(status, body="", header="Server: double"):
    return f"HTTP/1.1 {status} X\r\n{header}\r\nContent-Length: {len(body)}\r\n\r\n{body}"


async def failure(port, message):
    channel = matrix_at(port, MemoryHost(), TOKEN)
    with pytest.raises(ChannelError) as caught:
        await channel.send(message)
    await channel.close()
    assert TOKEN not in str(caught.value)
    return caught.value.kind, caught.value.retry_after


@pytest.mark.parametrize(
    ("message", "answer", "expected"),
    [
        (TEXT, http(429, '{"errcode": "M_LIMIT_EXCEEDED", "retry_after_ms": 1500}'), ("retry", 1.5)),
        (TEXT, http(429, header="Retry-After: 7"), ("retry", 7)),
        (TEXT, http(401, f'{{"error": "Unknown token {TOKEN}"}}'), ("fatal", 0)),
        (TEXT, http(502, "<h1>Bad gateway</h1>"), ("unknown", 0)),
        (TEXT, http(200, "<h1>Welcome</h1>"), ("unknown", 0)),
        (TEXT, "HTTP/1.1 2", ("unknown", 0)),
        (FILE, http(502), ("retry", 0)),
        (FILE, http(413), ("fatal", 0)),
    ],
)
async def test_each_failure_has_its_kind_and_is_tried_once(message, answer, expected):
    async def serve(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(answer.encode())
        writer.write_eof()
        await reader.read()

    async with Listener(serve) as server:
        assert await failure(server.port, message) == expected
        assert len(server.connections) == 1


async def test_no_connection_is_safe_to_retry_and_silence_is_not(monkeypatch):
    assert await failure(free_port(), TEXT) == ("retry", 0)
    monkeypatch.setattr("lodger.service.channels.shared.rest._REQUEST_SECONDS", 0.2)
    async with Listener(lambda reader, _: reader.read()) as server:
        assert await failure(server.port, TEXT) == ("unknown", 0)


def test_a_token_that_is_no_header_is_refused():
    with pytest.raises(UsageError, match="MATRIX_ACCESS_TOKEN holds"):
        matrix_at(free_port(), MemoryHost(), "two\nlines")
