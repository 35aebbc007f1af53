"""A memory service's HTTP API. Each request is tried once, and its failure says what became of it."""

from typing import Any, Literal, TypeVar

import httpx2
import msgspec

from lodger.core.codec import to_json
from lodger.core.errors import LodgerError
from lodger.core.masking import Mask
from lodger.core.text import harmless, one_line
from lodger.extensions.web.exchange import HEADERS, exchange
from lodger.runtime.tools import ToolError

T = TypeVar("T")
Outcome = Literal["not_taken", "unfit", "unknown"]

_MAX_BYTES = 2_000_000
_NOT_CONNECTED = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)


class ServiceError(LodgerError):
    """not_taken: it had no effect, and may work later. unfit: it never will. unknown: it may have had its effect."""

    def __init__(self, message: str, outcome: Outcome, status: int = 0) -> None:
        super().__init__(message)
        self.outcome = outcome
        self.status = status


class Api:
    def __init__(self, url: str, scheme: str, key: str, connect_seconds: float) -> None:
        self.url = url.rstrip("/")
        self._headers = HEADERS | {"accept": "application/json", "content-type": "application/json"}
        self._headers |= {"authorization": f"{scheme} {key}"} if key else {}
        self._mask = Mask([key])
        self._extensions = {"timeout": {"connect": connect_seconds}}

    async def ask(self, path: str, body: Any, shape: type[T]) -> T:
        """A POST, or without a body a GET. The caller sets the deadline."""
        method, content = ("GET", None) if body is None else ("POST", to_json(body))
        url = self.url + path
        try:
            request = httpx2.Request(method, url, headers=self._headers, content=content, extensions=self._extensions)
            answer = await exchange(request, _MAX_BYTES)
        except httpx2.InvalidURL as error:
            raise ServiceError(f"{error}. Check url.", "not_taken") from None
        except ToolError as error:
            outcome: Outcome = "not_taken" if isinstance(error.__cause__, _NOT_CONNECTED) else "unknown"
            raise ServiceError(f"{str(error).rstrip('.')}.", outcome) from None
        if not 200 <= answer.status < 300:
            raise self._refusal(answer.status, answer.body)
        try:
            return msgspec.json.decode(answer.body, type=shape)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise ServiceError(f"The answer of {self.url} can't be read: {error}. Check url.", "unknown") from None

    def _refusal(self, status: int, body: bytes) -> ServiceError:
        said = harmless(one_line(self._mask(f"{status} {body.decode(errors='replace')}"), 200)).rstrip(".")
        hint = " Check the key." if status in (401, 403) else ""
        message = f"{self.url} answered {said}.{hint}"
        if status in (400, 413, 422):
            return ServiceError(message, "unfit", status)
        return ServiceError(message, "not_taken" if status < 500 or status == 503 else "unknown", status)
