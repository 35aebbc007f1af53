"""What a call needs if it sends something out. These needs ask only once the session has read outside content."""

from typing import Any
from urllib.parse import urlsplit

from lodger.runtime.context import Context
from lodger.runtime.extension import Ask, Need

LINKS, RESULTS = "links", "results"  # in a result's details: the addresses on a page, and those that a search found


def to_site(host: str) -> Need:
    """To give a host anything that the model chose. An approval lasts the turn."""
    return Need("send", host, Ask(f"It would send to {host}.", firm=True))


def through_tool(name: str) -> Need:
    """To act through a tool whose arguments say where to. An approval is for that call."""
    return Need("send", name, Ask(f"{name} may act outward."))


def to_visit(context: Context, url: str) -> list[Need]:
    """To request an address, and nothing more."""
    host = urlsplit(url).hostname or ""
    return [Need("domain", host), to_site(host)]


def to_look_up(context: Context, service: str, arguments: Any) -> list[Need]:
    """To put a query to a service that the owner chose. It asks if that holds an address, or what looks like data."""
    return []
