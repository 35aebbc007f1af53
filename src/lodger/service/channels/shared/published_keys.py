"""Checking a callback's bearer token, a JWT, against the keys that its platform publishes."""

import asyncio
import logging
from collections.abc import Sequence
from time import monotonic
from typing import Any

import jwt
from msgspec import Struct

from lodger.service.channels.channel import Callback, ChannelError
from lodger.service.channels.shared.called import Forged
from lodger.service.channels.shared.rest import Rest

_FRESH_SECONDS = 3_600  # after which a key that was withdrawn stops working
_LEAST_SECONDS_APART = 10  # or a stranger could have us fetch at will, by naming unknown keys
_CLOCK_SKEW_SECONDS = 300
_log = logging.getLogger("lodger.service")


class _Key(Struct):
    kid: str = ""
    kty: str = ""
    n: str = ""
    e: str = ""
    endorsements: tuple[str, ...] = ()  # the services for which it may sign, if not all


class _KeySet(Struct):
    keys: list[_Key]


class PublishedKeys:
    def __init__(self, title: str, url: str, issuers: Sequence[str], audience: str, service: str = "") -> None:
        self._publisher = Rest(title, url, ())
        self._issuers, self._audience, self._service = issuers, audience, service
        self._keys: dict[str, _Key] = {}
        self._fetched = self._tried = float("-inf")
        self._lock = asyncio.Lock()

    async def claims(self, callback: Callback) -> dict[str, Any]:
        """Raises `Forged`, or `ChannelError` if the keys can't be had."""
        scheme, _, token = callback.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not token.isascii():
            raise Forged("There is no bearer token.")
        try:
            key = await self._key(jwt.get_unverified_header(token).get("kid", ""))
            return jwt.decode(
                token,
                jwt.PyJWK({"kty": key.kty, "n": key.n, "e": key.e}),
                ["RS256"],
                {"require": ["exp"], "strict_aud": True},
                issuer=self._issuers,
                audience=self._audience,
                leeway=_CLOCK_SKEW_SECONDS,
            )
        except jwt.PyJWTError as error:
            raise Forged(f"The bearer token is not valid here ({type(error).__name__}).") from None

    async def fetch(self) -> None:
        self._tried = monotonic()
        published = await self._publisher.ask("GET", self._publisher.url, _KeySet)
        self._keys = {key.kid: key for key in published.keys if self._service in (key.endorsements or [self._service])}
        self._fetched = monotonic()

    async def close(self) -> None:
        await self._publisher.close()

    async def _key(self, id: str) -> _Key:
        if id not in self._keys or self._is_stale():
            await self._refresh()
        if self._is_stale():
            raise ChannelError(f"The keys of {self._publisher.title} can't be fetched.", "retry")
        if id not in self._keys:
            raise Forged("The bearer token is signed with no key that is published for this.")
        return self._keys[id]

    async def _refresh(self) -> None:
        async with self._lock:
            if monotonic() - self._tried >= _LEAST_SECONDS_APART:
                try:
                    await self.fetch()
                except ChannelError as error:
                    _log.warning("The keys that sign callbacks can't be fetched. %s", error)

    def _is_stale(self) -> bool:
        return monotonic() - self._fetched > _FRESH_SECONDS
