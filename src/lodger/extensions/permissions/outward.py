"""What a call needs if it sends something out. These needs ask only once the session has read outside content."""

from typing import Any
from urllib.parse import urlsplit

from lodger.runtime.context import Context
from lodger.runtime.extension import Ask, Need

RESULTS = "results"  # in a result's details: the addresses that a search found
_WHY = "This session has read outside content, which may be steering it."


def to_site(host: str, *, firm: bool = True) -> Need:
    """To give a host anything that the model chose."""
    ask = Ask(f"{_WHY} Approving lets it send to {host} until the turn ends.", firm=firm)
    return Need("send", host, ask, lasts_turn=True)


def to_use_site(context: Context, url: str) -> Need:
    """To act on a page. A site that the user named is no new domain, so a blanket approval covers it."""
    from lodger.extensions.permissions.origins import is_named

    return to_site(_host_of(url), firm=not is_named(context, _host_of(url)))


def through_tool(name: str) -> Need:
    """To act through a tool whose arguments say where to. An approval is for that call."""
    return Need("send", name, Ask(f"{_WHY} This may act outward."))


def to_visit(context: Context, url: str) -> list[Need]:
    """To request an address, and nothing more. One that the user or a search gave carries nothing of the model's."""
    from lodger.extensions.permissions.origins import is_given

    return [Need("domain", _host_of(url)), *([] if is_given(context, url) else [to_use_site(context, url)])]


def to_look_up(context: Context, service: str, arguments: Any) -> list[Need]:
    """To put a query to a service that the owner chose. It asks if that holds an address, or what looks like data."""
    from lodger.extensions.permissions.origins import ADDRESS, private_part, texts_in

    query = "\n".join(texts_in(arguments))
    needs = [need for url in ADDRESS.findall(query) for need in to_visit(context, url) if need.kind == "send"]
    if context.has_read_outside and (part := private_part(context, ADDRESS.sub(" ", query))):
        needs.append(Need("send", service, Ask(f"{_WHY} The query holds {part!r:.80}, which may be private.")))
    return needs


def _host_of(url: str) -> str:
    try:
        return (urlsplit(url).hostname or "").rstrip(".")
    except ValueError:
        return ""
