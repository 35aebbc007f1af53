"""Where a remote agent is, and the token that it knows us by."""

import re
from typing import Self
from urllib.parse import urlsplit

from msgspec import Struct

from lodger.core.errors import UsageError

_PORTS = {"http": 80, "https": 443}


class Address(Struct, frozen=True):
    name: str
    url: str
    token: str

    @classmethod
    def checked(cls, name: str, url: str, token: str | None) -> Self:
        """No error repeats the url or the token, since either may hold a secret."""
        if not (isinstance(url, str) and re.fullmatch(r"[!-~]+", url) and origin_of(url)):
            raise UsageError(f"The url of the remote agent {name} must be an http:// or https:// address, in ASCII.")
        if (parts := urlsplit(url)).username is not None or parts.query or parts.fragment:
            raise UsageError(f"The url of the remote agent {name} can't hold a login, a ? or a #. Give it a token.")
        if token is not None and not (isinstance(token, str) and re.fullmatch(r"\s*[!-~]+\s*", token)):
            raise UsageError(f"The token of the remote agent {name} is empty, or has a space or an unusual character.")
        return cls(name, url, (token or "").strip())

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    def covers(self, url: str) -> bool:
        return origin_of(url) == origin_of(self.url)

    def __repr__(self) -> str:
        return f"Address({self.name!r}, {self.url!r})"


def origin_of(url: str) -> tuple[str, str, int] | None:
    try:
        parts = urlsplit(url)
        port = parts.port or _PORTS.get(parts.scheme)
    except ValueError:
        return None
    return (parts.scheme, parts.hostname, port) if parts.scheme in _PORTS and parts.hostname and port else None
