"""Which of the user's own proxies, if any, leads to an address."""

import ipaddress
import os
import sys
from urllib.parse import SplitResult


def proxy_for(url: SplitResult) -> str | None:
    may_have_one = sys.platform == "darwin" or any(name.lower().endswith("_proxy") for name in os.environ)
    if not may_have_one or _is_this_machine(url.hostname or ""):
        return None
    from urllib.request import getproxies, proxy_bypass

    proxies = {} if proxy_bypass(url.netloc) else getproxies()
    proxy = proxies.get(url.scheme.replace("ws", "http")) or proxies.get("all")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def _is_this_machine(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified
