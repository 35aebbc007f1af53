"""A provider's endpoint other than its chat, reached with the same table of settings and the same keys."""

import asyncio
import math
from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from lodger.core.codec import to_json
from lodger.core.content import Usage
from lodger.core.errors import UsageError, did_you_mean
from lodger.extensions.media.asking import FREE
from lodger.models.catalogue import look_up
from lodger.models.keys import ApiKeys
from lodger.models.model import Model, ModelError
from lodger.models.providers import Provider, with_built_in
from lodger.models.providers.addresses import address
from lodger.models.providers.facts import settings_for

T = TypeVar("T")
_SECONDS = 300
_MAX_BYTES = 50_000_000


class Tokens(Struct, frozen=True):
    input_tokens: int = 0
    output_tokens: int = 0


def tables_of(providers: Mapping[str, Any]) -> dict[str, Provider]:
    """From Python they are plain dicts, in the shape of the settings."""
    try:
        return msgspec.convert(dict(providers), dict[str, Provider])
    except msgspec.ValidationError as error:
        raise UsageError(f"providers is wrong: {error}.") from error


class Hosted(Model):
    """`rate` is the USD for a unit of its work. A price for tokens won't do, since many of these report none."""

    apis: tuple[str, ...] = ("openai-chat", "openai-responses")
    local_kinds: tuple[str, ...] = ()  # what else a misspelt name may have meant

    def __init__(
        self, name: str, providers: Mapping[str, Provider], variables: Mapping[str, str], rate: float | None
    ) -> None:
        prefix, _, self.model_id = name.partition("/")
        known = with_built_in(providers)
        if not (self.model_id and (provider := known.get(prefix)) and provider.base_url):
            hint = did_you_mean(prefix, [*known, *self.local_kinds])
            raise UsageError(f"{name!r} is not PROVIDER/NAME for a known provider.{hint}")
        self.api = provider.api or "openai-chat"
        if self.api not in self.apis:
            raise UsageError(f"{name} can't do this: it takes a provider whose api is {' or '.join(self.apis)}.")
        if rate is not None and not 0 <= rate < math.inf:
            raise UsageError(f"A price is a number of USD from zero up, not {rate!r}.")
        self.name = name
        self._settings = settings_for(look_up(name), provider)
        self._rate = 0.0 if rate is None and self._settings.price == FREE else rate
        self._base_url = address(prefix, provider.base_url, variables)
        keys = provider.keys(variables)
        self._keys = ApiKeys(keys, " or ".join(provider.key_variables) if keys or not provider.server else None)
        self.secrets = self._keys.secrets
        self.price = None if self._rate is None else FREE  # a cap asks only whether the cost will be known

    def check(self) -> None:
        self._keys.check(self.name)

    def fields(self, **ours: Any) -> dict[str, Any]:
        """With the `options` of the model's table laid over them."""
        return {name: value for name, value in (ours | (self._settings.options or {})).items() if value is not None}

    def usage(self, units: float, tokens: Tokens | None = None) -> Usage:
        tokens, cost = tokens or Tokens(), None if self._rate is None else self._rate * units
        return Usage(tokens.input_tokens, tokens.output_tokens, cost=cost)

    async def post(self, path: str, body: bytes | dict[str, Any], content_type: str = "application/json") -> bytes:
        from lodger.models.refusals import Refusal
        from lodger.models.transport import JSON_HEADERS, Endpoint

        data, endpoint = body if isinstance(body, bytes) else to_json(body), Endpoint(self._base_url, path)
        usual = "x-goog-api-key" if self.api == "gemini" else "Authorization"
        key_header = (self._settings.quirks and self._settings.quirks.key_header) or usual
        signature = await self._keys.sign(endpoint.url.geturl(), data, key_header)
        headers = JSON_HEADERS | {"Content-Type": content_type} | (self._settings.headers or {}) | signature
        answer, seconds = bytearray(), self._settings.first_token_timeout or _SECONDS
        try:
            async with asyncio.timeout(seconds), endpoint.post(data, headers) as pieces:
                async for piece in pieces:
                    answer += piece
                    if len(answer) > _MAX_BYTES:
                        raise ModelError("fatal", f"{self.name} sent over {_MAX_BYTES:,} bytes.")
        except Refusal as refusal:
            error = refusal.classify(self.name, self._keys, has_media=False)
            error.is_mended = bool((rest := refusal.key_rest) and self._keys.rest(signature, rest))
            raise error from None
        except TimeoutError:  # which is not tried again, since the work may have been billed
            remedy = "If it is just slow, raise first_token_timeout."
            raise ModelError("fatal", f"{self.name} did not answer in {seconds:g} s. {remedy}") from None
        finally:
            await endpoint.close()
        return bytes(answer)

    def read(self, answer: bytes, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(answer, type=shape)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise ModelError("fatal", f"The answer of {self.name} can't be read: {error}. Check base_url.") from error
