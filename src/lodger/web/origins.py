"""Keeping out web pages, which can make a browser call any address, or point a name of their own at ours."""

import re
from ipaddress import IPv4Address, IPv6Address, ip_address

from starlette.datastructures import Headers

from lodger.profile.service_settings import ServerSettings
from lodger.web.refusals import HttpError

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d{1,5})?", re.ASCII)
_EXPOSED = "retry-after, x-should-retry, x-lodger-session"


def check_host(headers: Headers, bound: str, settings: ServerSettings) -> None:
    host = headers.get("host", "").lower()
    name = (found[1] or found[2]) if (found := _HOST.fullmatch(host)) else ""
    is_listed = {name, host} & {"localhost", bound.lower(), *map(str.lower, settings.allow_hosts)}
    address, bound_address = _as_address(name), _as_address(bound)
    is_own_address = address and (address.is_loopback or (bound_address and bound_address.is_unspecified))
    if not (name and (is_listed or is_own_address)):
        raise HttpError(403, "host_refused", f"The host {host!r:.80} is not in server.allow_hosts.")


def cors_headers(headers: Headers, settings: ServerSettings) -> dict[str, str]:
    """For an origin that is allowed. Any other is refused, unless it is our own."""
    origin, host = headers.get("origin"), headers["host"].lower()
    if origin is None or origin.lower() in (f"http://{host}", f"https://{host}"):
        return {}
    if origin.lower() not in (each.lower().rstrip("/") for each in settings.allow_origins):
        raise HttpError(403, "origin_refused", f"The origin {origin!r:.80} is not in server.allow_origins.")
    return {"access-control-allow-origin": origin, "access-control-expose-headers": _EXPOSED, "vary": "origin"}


def preflight_headers(headers: Headers) -> dict[str, str]:
    return {
        "access-control-allow-methods": "GET, POST, DELETE",
        "access-control-allow-headers": headers.get("access-control-request-headers", "authorization"),
        "access-control-max-age": "600",
    }


def _as_address(name: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(name)
    except ValueError:
        return None
