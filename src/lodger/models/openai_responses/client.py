"""The client for any host that speaks Responses."""

from lodger.core.deltas import Emit
from lodger.core.render import Prompt
from lodger.models.model import ModelError
from lodger.models.openai_responses.reasoning import Abilities
from lodger.models.openai_responses.request import encode_input, fields_for
from lodger.models.openai_responses.response import ResponseReader
from lodger.models.refusals import Refusal
from lodger.models.wire.deferring import DeferringModel
from lodger.models.wire.reading import Reader
from lodger.models.wire.writing import Json, body_of

_LIMIT = "max_output_tokens"


class OpenAIResponses(DeferringModel):
    """A model behind a Responses API. Without `max_tokens`, the host decides."""

    history_field = "input"
    _abilities = Abilities()

    def encode(self, prompt: Prompt) -> bytes:
        fields = self.fields(prompt)
        last = {_LIMIT: fields.pop(_LIMIT)} if _LIMIT in fields else {}
        # Reasoning from before a rewrite is sent too. Older models can use it, and newer ones drop it without an error.
        items = encode_input(prompt, self.name, self._trusted_from(prompt), self._defers(prompt))
        return body_of(fields, "input", items, last)

    def _path(self) -> str:
        return "/responses"

    def _fields(self, prompt: Prompt) -> Json:
        return {
            "model": self.model_id,
            **fields_for(prompt),
            **self._abilities.fields(prompt.thinking, self.quirks.reasons),
            "prompt_cache_key": prompt.cache_key if prompt.cache_key and self.quirks.cache_key else None,
            _LIMIT: self._output_limit(prompt),
        }

    def _reader(self, prompt: Prompt, emit: Emit) -> Reader:
        return ResponseReader(emit, self.options.get(_LIMIT) or self._output_limit(prompt), self.context_window)

    def _explain(self, refusal: Refusal, prompt: Prompt, signature: dict[str, str]) -> ModelError:
        if refusal.status == 400 and (learnt := self._abilities.after(refusal.message)) != self._abilities:
            self._abilities = learnt
            message = f"{self.name} can't reason as it was asked to, so it gets the nearest that it offers."
            return ModelError("retry", message, retry_after=0)
        return super()._explain(refusal, prompt, signature)
