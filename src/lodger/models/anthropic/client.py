"""The client for any host that speaks Anthropic's Messages."""

from lodger.core.deltas import Emit
from lodger.core.render import Prompt
from lodger.models.anthropic.request import encode_messages, fields_for, is_in_turn_without_thinking
from lodger.models.anthropic.response import ResponseReader
from lodger.models.anthropic.thinking import by_budget, by_level, takes_level
from lodger.models.window import output_that_fits
from lodger.models.wire.deferring import DeferringModel
from lodger.models.wire.reading import Reader
from lodger.models.wire.writing import Json, body_of

_DEFAULT_OUTPUT = 32_000  # the protocol needs a limit. Every Claude since 4 takes this one, and a refusal lowers it


class AnthropicMessages(DeferringModel):
    """A model behind a Messages API. Without `max_tokens`, a reply may have 32,000."""

    key_header = "x-api-key"

    def encode(self, prompt: Prompt) -> bytes:
        fields = self.fields(prompt)
        last = {"max_tokens": fields.pop("max_tokens")} if "max_tokens" in fields else {}
        trusted_from = self._trusted_from(prompt)
        messages = encode_messages(prompt, self.name, trusted_from, self._marks_cache(prompt), self._defers(prompt))
        return body_of(fields, "messages", messages, last)

    def _path(self) -> str:
        return "/messages"

    def _headers(self) -> dict[str, str]:
        return {"anthropic-version": "2023-06-01"}

    def _fields(self, prompt: Prompt) -> Json:
        limit = self.options.get("max_tokens") or self._output_limit(prompt)
        asked = fields_for(prompt, self._marks_cache(prompt), self._defers(prompt))
        return {"model": self.model_id, **asked, **self._thinking(prompt, limit), "max_tokens": limit}

    def _reader(self, prompt: Prompt, emit: Emit) -> Reader:
        return ResponseReader(emit)

    def _output_limit(self, prompt: Prompt) -> int:
        return output_that_fits(self.max_tokens or _DEFAULT_OUTPUT, self.context_window, prompt)

    def _trusted_from(self, prompt: Prompt) -> int:
        """A signature is bound to all that came before it: system prompt, tools and messages."""
        return max(prompt.rewritten_at, super()._trusted_from(prompt))

    def _marks_cache(self, prompt: Prompt) -> bool:
        """Writing to the cache costs extra, which is wasted on a request that nothing will follow."""
        return bool(prompt.cache_key) and self.quirks.cache_marks is not False

    def _thinking(self, prompt: Prompt, limit: int) -> Json:
        if prompt.thinking is None or self.quirks.reasons is False:
            return {}
        if self.quirks.thinking == "level" or (self.quirks.thinking is None and takes_level(self.model_id)):
            return by_level(prompt.thinking)
        is_too_late = is_in_turn_without_thinking(prompt, self.name, self._trusted_from(prompt))
        return by_budget("off" if is_too_late else prompt.thinking, limit)
