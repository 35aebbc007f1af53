"""A model that answers at once or at a set pace, so that all the cost measured is the harness's own."""

import json
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]


@dataclass
class Exchange:
    arrived: float
    answered: float = 0.0
    offers_tools: bool = False


class StandIn(ThreadingHTTPServer):
    """`script` turns a request's messages into the deltas of the reply."""

    request_queue_size = 512

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script: Callable[[list[Json]], list[Json]] = lambda _: [{"content": "DONE"}]
        self.pace = 0.0  # seconds between deltas
        self.usage: Json | None = None
        self.exchanges: list[Exchange] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # benchmarks kill their clients
            super().handle_error(request, client_address)


def tool_call(id: str, name: str, /, **arguments: object) -> Json:
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"tool_calls": [{"index": 0, "id": id, "type": "function", "function": function}]}


def _document(message: Json, finish: str) -> bytes:
    choice = {"index": 0, "finish_reason": finish, "message": {"role": "assistant", **message}}
    about = {"id": f"reply-{time.time_ns()}", "object": "chat.completion", "created": 1, "model": "instant"}
    return json.dumps({**about, "choices": [choice]}).encode()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: StandIn

    def do_POST(self) -> None:
        request = self.rfile.read(int(self.headers["Content-Length"]))
        exchange = Exchange(time.perf_counter())
        self.server.exchanges.append(exchange)
        body = json.loads(request)
        exchange.offers_tools = bool(body.get("tools"))
        deltas = self.server.script(body["messages"])
        finish = "tool_calls" if "tool_calls" in deltas[-1] else "stop"
        pieces = self._stream(deltas, finish) if body.get("stream") else [_document(deltas[0], finish)]
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if body.get("stream") else "application/json")
        self.send_header("Content-Length", str(sum(map(len, pieces))))
        exchange.answered = time.perf_counter()
        self.end_headers()
        for number, piece in enumerate(pieces if self.server.pace else [b"".join(pieces)]):
            if (early := exchange.answered + number * self.server.pace - time.perf_counter()) > 0:
                time.sleep(early)
            self.wfile.write(piece)

    def _stream(self, deltas: list[Json], finish: str) -> list[bytes]:
        choices = [{"delta": delta} for delta in deltas] + [{"delta": {}, "finish_reason": finish}]
        events = [json.dumps({"choices": [{"index": 0, **choice}]}) for choice in choices]
        events += [json.dumps({"choices": [], "usage": self.server.usage})] if self.server.usage else []
        return [f"data: {event}\n\n".encode() for event in [*events, "[DONE]"]]

    def log_message(self, *_: Any) -> None:
        pass
