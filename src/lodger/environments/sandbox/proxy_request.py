"""What a command asks of the proxy, read strictly: whatever two programs could understand differently is refused."""

import ipaddress
import re
from contextlib import suppress
from http import HTTPStatus
from typing import NamedTuple

_TOKEN = r"[\w!#$%&'*+.^`|~-]+"
_FIRST_LINE = re.compile(rf"({_TOKEN}) ([^\0- ]+) (HTTP/1\.[01])", re.ASCII)
_HEADER = re.compile(rf"({_TOKEN}):([^\0\r\n]*)", re.ASCII)
_URL = re.compile(r"(?i)http://([^/?#]*)([^#]*)")
_AUTHORITY = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9_.-]{1,254}))(?::([0-9]{1,5}))?")
# A resolver takes a name that ends in a number, such as 127.1, for an address.
_NAME = re.compile(r"(?:[\w-]{1,63}\.)*(?!(?:\d+|0x[0-9a-f]*)$)[\w-]{1,63}")
_NOT_PASSED_ON = frozenset({"host", "connection", "keep-alive", "upgrade", "proxy-connection", "proxy-authorization"})


class ProxyError(Exception):
    """The proxy's own answer to a request."""

    def __init__(self, status: HTTPStatus, text: str) -> None:
        super().__init__(text)
        self.status = status

    def response(self) -> bytes:
        body = f"{self}\n".encode()
        challenge = 'Proxy-Authenticate: Basic realm="Lodger"\r\n' if self.status == 407 else ""
        head = (
            f"HTTP/1.1 {self.status.value} {self.status.phrase}\r\nConnection: close\r\n{challenge}"
            f"Content-Type: text/plain; charset=utf-8\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        return head.encode() + body


class Request(NamedTuple):
    method: str
    host: str
    port: int
    path: str = ""
    version: str = "HTTP/1.1"
    headers: tuple[tuple[str, str], ...] = ()
    body_size: int | None = 0  # None if it comes in chunks
    login: str = ""  # for this proxy

    @property
    def is_tunnel(self) -> bool:
        return self.method == "CONNECT"

    @property
    def authority(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == 80 and not self.is_tunnel else f"{host}:{self.port}"

    def head_for_server(self) -> bytes:
        return self._head(self.path, [])

    def head_for_proxy(self, authorization: str | None) -> bytes:
        target = self.authority if self.is_tunnel else f"http://{self.authority}{self.path}"
        return self._head(target, [("Proxy-Authorization", authorization)] if authorization else [])

    def _head(self, target: str, more: list[tuple[str, str]]) -> bytes:
        closing = [] if self.is_tunnel else [("Connection", "close")]
        headers = [("Host", self.authority), *self.headers, *more, *closing]
        lines = [f"{self.method} {target} {self.version}", *(f"{name}: {value}" for name, value in headers)]
        return "\r\n".join([*lines, "", ""]).encode("latin-1")


def parse(head: bytes) -> Request:
    first, *lines = head.decode("latin-1").removesuffix("\r\n\r\n").split("\r\n")
    if not (start := _FIRST_LINE.fullmatch(first)):
        raise malformed("it is not HTTP/1")
    method, target, version = start.groups()
    login = next((line[20:].strip() for line in lines if line.lower().startswith("proxy-authorization:")), "")
    if method == "CONNECT":
        return Request(method, *_destination(target, default_port=0), login=login)
    if not (url := _URL.fullmatch(target)):
        raise malformed("it needs a whole http:// address, or CONNECT")
    host, port = _destination(url[1], default_port=80)
    path = url[2] if url[2].startswith("/") else f"/{url[2]}"
    headers = tuple(header for header in map(_header, lines) if header[0].lower() not in _NOT_PASSED_ON)
    return Request(method, host, port, path, version, headers, _body_size(headers, version), login)


def malformed(why: str) -> ProxyError:
    return ProxyError(HTTPStatus.BAD_REQUEST, f"The proxy of Lodger's sandbox can't take this request: {why}.")


def as_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    """None for a name. An IPv4 address that is dressed as IPv6 comes back as itself."""
    with suppress(ValueError):
        address = ipaddress.ip_address(host)
        return (address.ipv4_mapped or address) if isinstance(address, ipaddress.IPv6Address) else address
    return None


def _destination(authority: str, default_port: int) -> tuple[str, int]:
    if parts := _AUTHORITY.fullmatch(authority.lower()):
        name, port = (parts[2] or "").removesuffix("."), int(parts[3] or default_port)
        address = as_address(parts[1] or name)
        if 0 < port < 65536 and (address or _NAME.fullmatch(name)):
            return str(address or name), port
    raise malformed("its host or port is not valid")


def _header(line: str) -> tuple[str, str]:
    if not (header := _HEADER.fullmatch(line)):
        raise malformed("a header is not valid")
    return header[1], header[2].strip(" \t")


def _body_size(headers: tuple[tuple[str, str], ...], version: str) -> int | None:
    pairs = ((name.lower(), value.lower()) for name, value in headers)
    match [pair for pair in pairs if pair[0] in ("content-length", "transfer-encoding")]:
        case []:
            return 0
        case [("transfer-encoding", "chunked")] if version == "HTTP/1.1":
            return None
        case [("content-length", size)] if re.fullmatch(r"[0-9]{1,18}", size):
            return int(size)
    raise malformed("the size of its body is unclear")
