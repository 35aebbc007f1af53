"""A route is a handler with a path. Its signature says what it reads and gives, to the server and to OpenAPI alike."""

from collections.abc import Awaitable, Callable
from typing import Any, Literal, get_type_hints

import msgspec
from starlette.requests import Request
from starlette.routing import compile_path

from lodger.web.bodies import MAX_BODY_BYTES, decoded, read_body
from lodger.web.refusals import invalid


class Route:
    """A handler takes a `Caller`, or an `Inbound` if it needs no token. Then come the path's names, `query` and `body`.

    `headers` names those that it reads.
    """

    def __init__(
        self,
        method: Literal["GET", "POST", "DELETE"],
        path: str,
        handler: Callable[..., Awaitable[Any]],
        *,
        status: int = 200,
        access: Literal["token", "open", "signed"] = "token",
        max_bytes: int = MAX_BODY_BYTES,
        headers: tuple[str, ...] = (),
    ) -> None:
        self.method = method
        self.path = path
        self.handler = handler
        self.status = status
        self.access = access
        self.headers = headers
        self.pattern = compile_path(path)[0]
        self.types = get_type_hints(handler)
        self._max_bytes = max_bytes

    def status_of(self, kind: Any) -> int:
        """A type of answer may have a status of its own."""
        return 204 if kind is type(None) else getattr(kind, "http_status", self.status)

    async def arguments(self, request: Request, on_large: Callable[[], None] | None) -> dict[str, Any]:
        found = self.pattern.fullmatch(request.scope["path"])
        arguments: dict[str, Any] = found.groupdict() if found else {}
        data = await read_body(request, self._max_bytes, on_large)
        if kind := self.types.get("query"):
            arguments["query"] = converted(dict(request.query_params), kind, "query")
        if kind := self.types.get("body"):
            arguments["body"] = bytes(data) if kind is bytes else decoded(data, kind)
        return arguments


def converted(value: object, kind: Any, where: str) -> Any:
    """For a query or a header, which can't tell numbers from text."""
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        raise invalid(f"The {where} is wrong: {error!s:.300}.") from error
