"""Getting a key through a browser, by OAuth with PKCE as OpenRouter documents it."""

import asyncio
import secrets
from base64 import urlsafe_b64encode
from hashlib import sha256
from typing import Annotated
from urllib.parse import parse_qs, urlencode, urljoin

import msgspec
from msgspec import Meta, Struct

from lodger.cli.browser_visit import browser_visit
from lodger.core.codec import to_json
from lodger.core.errors import LodgerError
from lodger.models.refusals import Refusal
from lodger.models.transport import fetch

_HOST_SECONDS = 30


class _Grant(Struct):
    key: Annotated[str, Meta(pattern=r"^[!-~]{1,1000}\Z")]


async def sign_in(base_url: str, page: str) -> str:
    """The new key. Only whoever knows the verifier can trade the code for it, so the code is no secret."""
    verifier = secrets.token_urlsafe(48)
    challenge = urlsafe_b64encode(sha256(verifier.encode()).digest()).rstrip(b"=").decode()
    async with browser_visit() as (callback, visit):
        query = urlencode({"callback_url": callback, "code_challenge": challenge, "code_challenge_method": "S256"})
        code = _code_in(await visit(f"{urljoin(base_url, page)}?{query}"))
    if not code:
        raise LodgerError("The sign-in gave no code.")
    return await _exchange(base_url, code, verifier)


def _code_in(text: str) -> str:
    """A person may paste the code alone."""
    return parse_qs(text.partition("?")[2].partition("#")[0]).get("code", [""])[0] if "?" in text else text


async def _exchange(base_url: str, code: str, verifier: str) -> str:
    body = to_json({"code": code, "code_verifier": verifier, "code_challenge_method": "S256"})
    try:
        async with asyncio.timeout(_HOST_SECONDS):
            return msgspec.json.decode(await fetch(base_url, "/auth/keys", {}, body), type=_Grant).key
    except Refusal as refusal:
        raise LodgerError(f"The code was refused (HTTP {refusal.status}): {refusal.message[:400]}") from None
    except (TimeoutError, ValueError):
        raise LodgerError("The provider sent no key for the code.") from None
