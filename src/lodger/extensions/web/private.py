"""Which addresses a model may reach: the public ones, and those that the owner has listed."""

import asyncio
import socket
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from lodger._lazy import pattern
from lodger.core.errors import UsageError
from lodger.core.globs import matches
from lodger.runtime.tools import ToolError

Address = IPv4Address | IPv6Address
_WITH_PORT = pattern(r"(\[.*\]|[^:]*):([0-9]{1,5})")
_NAME = pattern(r"(\*\.)?([a-z0-9_-]+\.)*[a-z_][a-z0-9_-]*")
_INNER_ENDINGS = (".localhost", ".local", ".internal", ".lan", ".home", ".corp", ".home.arpa")
_COURTESY_SECONDS = 2


class NotPublic(ToolError):
    def __init__(self, host: str, port: int) -> None:
        place = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        super().__init__(
            f'{host} is not a public address. Only the user can allow it, with "{place}" in allow_private.'
        )


class PrivateAddresses:
    """`allowed` has names, `*.names`, addresses and networks, each with or without a port."""

    def __init__(self, allowed: Iterable[str]) -> None:
        if isinstance(allowed, str) or not isinstance(allowed, Iterable):
            raise UsageError('allow_private takes a list of hosts and networks, as in ["localhost:3000"].')
        self._allowed = frozenset(map(_entry, allowed))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PrivateAddresses) and self._allowed == other._allowed

    async def resolve(self, host: str, port: int) -> list[str]:
        """The host's addresses that may be reached. Connect to these and not to the name, whose answer can change."""
        if permitted := [str(each) for each in await _addresses(host) if self._permits(host, port, each)]:
            return permitted
        raise NotPublic(host, port)

    async def check_for_proxy(self, host: str, port: int) -> None:
        """The user's proxy will choose among the addresses, so all must do. Behind one, few names resolve at all."""
        found: list[Address] = []
        with suppress(OSError):
            async with asyncio.timeout(_COURTESY_SECONDS):
                found = await _addresses(host)
        sounds_inner = not found and ("." not in host or host.endswith(_INNER_ENDINGS))
        if (sounds_inner and not self._lists(host, port)) or not all(self._permits(host, port, a) for a in found):
            raise NotPublic(host, port)

    def _permits(self, host: str, port: int, address: Address) -> bool:
        return _is_public(address) or self._lists(host, port) or self._lists(address, port)

    def _lists(self, host: str | Address, port: int) -> bool:
        places = [place for place, only_port in self._allowed if only_port in (None, port)]
        if isinstance(host, str):
            return any(matches(place, host) for place in places if isinstance(place, str))
        return any(host in place for place in places if not isinstance(place, str))


def _entry(text: str) -> tuple[str | IPv4Network | IPv6Network, int | None]:
    place, port = str(text).strip().lower(), None
    if parts := _WITH_PORT.fullmatch(place):
        place, port = parts[1], int(parts[2])
    with suppress(ValueError):
        return ip_network(place.strip("[]"), strict=False), port
    if not (isinstance(text, str) and _NAME.fullmatch(place := place.removesuffix("."))):
        raise UsageError(f"allow_private takes the likes of localhost:3000, *.corp or 10.0.0.0/8, not {text!r:.80}.")
    return place, port


async def _addresses(host: str) -> list[Address]:
    try:
        found = [ip_address(host)]
    except ValueError:
        answers = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
        found = [ip_address(address[0]) for *_, address in answers]
    return [(each.ipv4_mapped or each) if isinstance(each, IPv6Address) else each for each in found]


def _is_public(address: Address) -> bool:
    if isinstance(address, IPv4Address):
        # Older Pythons take most of the first for global. The second is how Azure's machines reach their host.
        is_special = address in ip_network("192.0.0.0/24") or address == ip_address("168.63.129.16")
        return address.is_global and not (address.is_multicast or is_special)
    if address in ip_network("64:ff9b::/96"):  # a gateway passes it on to the IPv4 address at its end
        return _is_public(IPv4Address(address.packed[-4:]))
    return address.is_global and address in ip_network("2000::/3") and not (address.sixtofour or address.teredo)
