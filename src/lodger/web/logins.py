"""Browsers that are signed in.

A login has two halves. One is a cookie, which no script can read. But a browser sends a host's cookies to every port of
it, and so to any server that a command starts on localhost. So the page keeps the other half, for its origin alone.
"""

import secrets
import time
from contextlib import suppress
from hashlib import sha256

import msgspec
from msgspec import Struct

from lodger.stores.store import ConflictError, Store

LOGIN_SECONDS = 30 * 86_400
_CODE_SECONDS = 600
_LOGINS, _CODES = "web.logins", "web.codes"
_MAX_LOGINS = 50  # of one person. The oldest lapses


class Login(Struct, frozen=True):
    """It lasts no longer than the token that it stands for: for the owner, the one with this `fingerprint`."""

    identity: str
    fingerprint: str
    expires: float


class Logins:
    def __init__(self, store: Store) -> None:
        self._records = store.records

    async def new_code(self) -> str:
        """It signs the owner in, once. Whoever can write to the store is the owner."""
        for old in await self._records.scan(_CODES):
            if old.value < time.time():
                await self._records.delete(_CODES, old.key)
        code = secrets.token_urlsafe(24)
        await self._records.put(_CODES, _key(code), time.time() + _CODE_SECONDS)
        return code

    async def redeem(self, code: str) -> bool:
        if record := await self._records.get(_CODES, _key(code)):
            with suppress(ConflictError):
                await self._records.delete(_CODES, record.key, version=record.version)
                return bool(time.time() < record.value)
        return False

    async def begin(self, identity: str, fingerprint: str) -> tuple[str, str]:
        """Gives the two halves."""
        known = {each.key: msgspec.convert(each.value, Login) for each in await self._records.scan(_LOGINS)}
        own = sorted((key for key in known if known[key].identity == identity), key=lambda key: -known[key].expires)
        for key in {*own[_MAX_LOGINS - 1 :], *(key for key in known if known[key].expires < time.time())}:
            await self._records.delete(_LOGINS, key)
        cookie, proof = secrets.token_urlsafe(24), secrets.token_urlsafe(24)
        await self._records.put(
            _LOGINS, _key(f"{cookie}.{proof}"), Login(identity, fingerprint, time.time() + LOGIN_SECONDS)
        )
        return cookie, proof

    async def find(self, both: str) -> Login | None:
        record = await self._records.get(_LOGINS, _key(both))
        login = msgspec.convert(record.value, Login) if record else None
        return login if login and time.time() < login.expires else None

    async def end(self, both: str) -> None:
        if await self.find(both):
            await self._records.delete(_LOGINS, _key(both))


def _key(secret: str) -> str:
    return sha256(secret.encode(errors="replace")).hexdigest()
