"""Addresses, read strictly and spelt one way, so that rules, our client and Chromium all see the same host."""

import re
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import ip_address

import httpx2

from lodger.extensions.permissions import Permissions
from lodger.runtime.context import Context
from lodger.runtime.extension import Ask, Deny, Need
from lodger.runtime.hooks import strictest
from lodger.runtime.tools import ToolError

_MAX_CHARACTERS = 8_000
_MAX_LINKS = 500
_SCHEME = re.compile(r"(?i)[a-z][a-z0-9+.-]*:(?![0-9]+(?:[/?#]|$))")  # which the host of `host:8080` is not
# A resolver takes a name that ends in a number, such as 127.1 or 0x7f000001, for an address.
_NAME = re.compile(r"(?:[a-z0-9_-]{1,63}\.)*(?!(?:[0-9]+|0x[0-9a-f]*)$)[a-z0-9_-]{1,63}")


def checked_url(text: str) -> httpx2.URL:
    text = text.strip()
    if len(text) > _MAX_CHARACTERS:
        raise ToolError(f"A URL may have {_MAX_CHARACTERS:,} characters.")
    try:
        url = httpx2.URL(text if _SCHEME.match(text) else f"https://{text.removeprefix('//')}")
        host = host_of(url)
    except (httpx2.InvalidURL, ValueError) as error:
        raise ToolError(f"That is not a valid URL: {error}") from error
    if url.scheme not in ("http", "https"):
        raise ToolError(f"Only http and https can be opened, not {url.scheme[:20]}.")
    if url.userinfo:
        raise ToolError("A URL with a name or password before the host is not opened.")
    if not _is_host(host) or not (url.port is None or 0 < url.port < 65536):
        raise ToolError("The URL's host or port is not valid. Give a name, or an IP address in its usual form.")
    return url.copy_with(host=host)


def host_of(url: httpx2.URL) -> str:
    host = url.raw_host.decode("ascii").removesuffix(".")
    return str(ip_address(host)) if ":" in host else host


def port_of(url: httpx2.URL) -> int:
    return url.port or (443 if url.scheme == "https" else 80)


def as_links(texts: Iterable[str]) -> list[str]:
    """Those that can be opened, spelt as they would be."""
    links: dict[str, None] = {}
    for text in texts:
        with suppress(ToolError):
            links[str(checked_url(text))] = None
        if len(links) == _MAX_LINKS:
            break
    return list(links)


def domain_verdict(context: Context, host: str, port: int) -> Ask | Deny | None:
    """What the rules on `domain(...)` say of a host that no call named, such as that of a redirect."""
    need = Need("domain", host, spellings=(f"{host}:{port}",))
    return strictest([each.rule_on("", need).verdict for each in context.find_all(Permissions)])


def _is_host(host: str) -> bool:
    with suppress(ValueError):
        return bool(ip_address(host)) and "%" not in host
    return len(host) < 254 and bool(_NAME.fullmatch(host))
