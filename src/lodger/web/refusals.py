"""Why a request was not served, as JSON."""

import math

from msgspec import Struct

from lodger.core.errors import LodgerError


class HttpError(LodgerError):
    """`code` is for programs, and never changes. The message is for people."""

    def __init__(self, status: int, code: str, message: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.headers = headers or {}

    def as_ours(self) -> "Failure":
        return Failure(Cause(self.code, str(self)))

    def as_openai(self) -> dict[str, dict[str, str | None]]:
        kinds = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
        kind = kinds.get(self.status, "invalid_request_error" if self.status < 500 else "server_error")
        return {"error": {"message": str(self), "type": kind, "param": None, "code": self.code}}


class Cause(Struct, frozen=True):
    code: str
    message: str


class Failure(Struct, frozen=True):
    error: Cause


def invalid(message: str) -> HttpError:
    return HttpError(400, "invalid_request", message)


def forbidden(message: str) -> HttpError:
    return HttpError(403, "forbidden", message)


def missing(what: str) -> HttpError:
    """The same for what is another's as for what never was."""
    return HttpError(404, "not_found", f"There is no such {what}.")


def too_many(message: str, seconds: float) -> HttpError:
    wait = math.ceil(seconds)
    return HttpError(429, "rate_limited", f"{message} Try again in {wait} s.", {"retry-after": str(wait)})


def stopping() -> HttpError:
    return HttpError(503, "stopping", "The service is stopping. Try again once it is back.", {"retry-after": "5"})
