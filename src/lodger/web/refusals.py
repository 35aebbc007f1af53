"""Why a request was not served, as JSON."""

import math

from msgspec import Struct

from lodger.core.errors import LodgerError


class Refusal(LodgerError):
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


def invalid(message: str) -> Refusal:
    return Refusal(400, "invalid_request", message)


def forbidden(message: str) -> Refusal:
    return Refusal(403, "forbidden", message)


def missing(what: str) -> Refusal:
    """The same for what is another's as for what never was."""
    return Refusal(404, "not_found", f"There is no such {what}.")


def too_many(message: str, seconds: float) -> Refusal:
    wait = math.ceil(seconds)
    return Refusal(429, "rate_limited", f"{message} Try again in {wait} s.", {"retry-after": str(wait)})


def stopping() -> Refusal:
    return Refusal(503, "stopping", "The service is stopping. Try again once it is back.", {"retry-after": "5"})
