"""Checking the address and the key of a server that the owner chose. No error shows either."""

import re
from urllib.parse import urlsplit

from lodger.core.errors import UsageError


def checked_base_url(url: str, of: str) -> str:
    """Without a closing slash."""
    try:
        parts = urlsplit(url)
        is_sound = parts.scheme in ("http", "https") and (parts.hostname or "").encode("idna") and parts.port != 0
    except ValueError:
        is_sound = False
    if not (is_sound and re.fullmatch(r"[\w.:/~%\[\]-]+", url, re.ASCII)):
        raise UsageError(f"The url of {of} must be http:// or https:// and a host, with no password or query.")
    return url.rstrip("/")


def checked_key(key: str, of: str) -> str:
    if not re.fullmatch(r"[!-~]*", key := key.strip()):
        raise UsageError(f"The key of {of} holds a space or a character that no key has. Copy it again.")
    return key
