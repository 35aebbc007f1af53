"""One attempt at a reply over HTTP: credentials, deadlines, refusals and cost."""

import asyncio
from abc import abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from lodger.core.content import Media
from lodger.core.deltas import Emit, Notice
from lodger.core.errors import UsageError
from lodger.core.events import Reply
from lodger.core.render import Prompt
from lodger.models.keys import ApiKeys, Credentials
from lodger.models.model import Model, ModelError, Price
from lodger.models.quirks import Quirks
from lodger.models.refusals import Refusal
from lodger.models.transport import JSON_HEADERS, Endpoint
from lodger.models.window import lower_output, output_that_fits, was_cut
from lodger.models.wire.reading import Reader
from lodger.models.wire.writing import Json

_LINGER_SECONDS = 1  # for the body to end after its last event, so that the connection can be used again


class WireModel(Model):
    """A model behind an HTTP API.

    api_key: one, or several to take in turn as each is refused.
    model_id: what the host calls the model, if that is not `name`.
    max_tokens: the longest reply.
    options: more fields for each request, such as `temperature`. None removes one of ours.
    headers: more headers for each request.
    quirks: how this host or model departs from its protocol.
    first_token_timeout, idle_timeout: seconds that the model may be silent before it begins, and after.
    """

    key_header = "Authorization"
    history_field = "messages"
    find_window: Callable[[], Awaitable[int | None]] | None = None  # asked at each `open` until it knows

    def __init__(
        self,
        name: str,
        *,
        base_url: str,
        api_key: str | Iterable[str] | Credentials | None = None,
        model_id: str | None = None,
        context_window: int = Model.context_window,
        price: Price | None = None,
        max_tokens: int | None = None,
        options: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        quirks: Quirks | None = None,
        first_token_timeout: float = 600,
        idle_timeout: float = 300,
    ) -> None:
        if options and self.history_field in options:
            raise UsageError(f"options can't hold {self.history_field}, which come from the session.")
        self.name = name
        self.model_id = model_id or name
        self.context_window = context_window
        self.price = price
        self.max_tokens = max_tokens
        self.options = dict(options or {})
        self.headers = dict(headers or {})
        self.quirks = quirks or Quirks()
        self.first_token_timeout = first_token_timeout
        self.idle_timeout = idle_timeout
        self._credentials = api_key if isinstance(api_key, Credentials) else ApiKeys(api_key)
        self.secrets = self._credentials.secrets
        self._endpoint = Endpoint(base_url, self._path())
        self._warned_of_cut = False

    def check(self) -> None:
        self._credentials.check(self.name)

    async def open(self, emit: Emit) -> None:
        self.check()
        if self.find_window and (window := await self.find_window()):
            self.context_window, self.find_window = window, None

    async def close(self) -> None:
        await self._endpoint.close()

    def fields(self, prompt: Prompt) -> Json:
        """The request's fields other than its history. A subclass may add some that depend on the prompt."""
        return {name: value for name, value in (self._fields(prompt) | self.options).items() if value is not None}

    async def complete(self, prompt: Prompt, emit: Emit) -> Reply:
        self.check()
        body, reader = self.encode(prompt), self._reader(prompt, emit)
        key_header = self.quirks.key_header or self.key_header
        signature = await self._credentials.sign(self._endpoint.url.geturl(), body, key_header)
        try:
            await self._exchange(body, JSON_HEADERS | self._headers() | self.headers | signature, reader)
            reply = reader.finish()
        except Refusal as refusal:
            raise self._explain(refusal, prompt, signature) from None
        usage = reply.usage
        if not self._warned_of_cut and was_cut(prompt, len(body), usage.input):
            self._warn_of_cut(usage.input, emit)
        if self.price and usage.input and usage.cost is None:  # a host that names the cost knows better
            usage = replace(usage, cost=self.price.of(usage))
        return replace(reply, model=self.name, usage=usage)

    @abstractmethod
    def encode(self, prompt: Prompt) -> bytes: ...

    @abstractmethod
    def _path(self) -> str:
        """What follows `base_url`. It may have a query."""

    @abstractmethod
    def _fields(self, prompt: Prompt) -> Json: ...

    @abstractmethod
    def _reader(self, prompt: Prompt, emit: Emit) -> Reader: ...

    def _headers(self) -> dict[str, str]:
        return {}

    def _output_limit(self, prompt: Prompt) -> int | None:
        return self.max_tokens and output_that_fits(self.max_tokens, self.context_window, prompt)

    async def _exchange(self, body: bytes, headers: dict[str, str], reader: Reader) -> None:
        now = asyncio.get_running_loop().time
        try:
            async with (
                asyncio.timeout(self.first_token_timeout) as deadline,
                self._endpoint.post(body, headers) as pieces,
            ):
                async for piece in pieces:
                    progress, was_done = reader.progress, reader.is_done
                    reader.feed(piece)
                    if (reader.progress > progress or reader.is_done != was_done) and not deadline.expired():
                        deadline.reschedule(now() + (_LINGER_SECONDS if reader.is_done else self.idle_timeout))
        except TimeoutError:
            if not reader.is_done:
                raise self._silence(has_begun=reader.progress > 0) from None
        except ModelError:
            if not reader.is_done:  # once the reply is whole, it doesn't matter how the connection ends
                raise

    def _silence(self, has_begun: bool) -> ModelError:
        if has_begun:
            cause, setting = f"fell silent for {self.idle_timeout:g} s", "idle_timeout"
        else:
            cause, setting = f"did not begin to answer in {self.first_token_timeout:g} s", "first_token_timeout"
        return ModelError("retry", f"{self.name} {cause}. If it is just slow, raise {setting}.")

    def _explain(self, refusal: Refusal, prompt: Prompt, signature: dict[str, str]) -> ModelError:
        if (asked := self._output_limit(prompt)) and (lower := lower_output(refusal, asked)):
            self.max_tokens = lower
            message = f"{self.name} can't write {asked:,} tokens, so max_tokens is now {lower:,}."
            return ModelError("retry", message, retry_after=0)
        has_media = any(isinstance(part, Media) for message in prompt.messages for part in message.parts)
        error = refusal.classify(self.name, self._credentials, has_media=has_media)
        if (seconds := refusal.key_rest) and self._credentials.rest(signature, seconds):
            error = ModelError("retry", f"{error} Another key is next.", retry_after=0)
            error.is_mended = True
        return error

    def _warn_of_cut(self, counted: int, emit: Emit) -> None:
        self._warned_of_cut = True
        emit(
            Notice(
                f"{self.name} counted only {counted:,} tokens of a longer prompt, so its server seems to cut the rest. "
                "Raise the server's window (in Ollama, OLLAMA_CONTEXT_LENGTH) and set context_window to match."
            )
        )
