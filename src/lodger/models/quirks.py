"""How a host or a model departs from its protocol. None always means as most of them have it."""

from typing import Literal, get_args

from msgspec import Struct

from lodger.core.content import Thinking

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
ThinkingField = Literal[
    "reasoning_effort",
    "reasoning.effort",
    "reasoning.enabled",
    "thinking.type",
    "enable_thinking",
    "chat_template_kwargs.enable_thinking",
]


class Quirks(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, kw_only=True):
    key_header: str | None = None  # the header that takes the key, if not the protocol's own
    cache_key: bool | None = None  # it takes `prompt_cache_key`
    cache_marks: bool | None = None  # it caches only up to marks in the prompt
    reasons: bool | None = None  # whether the model can think at all
    thinking: Literal["level", "budget"] | None = None  # how Claude or Gemini is told how much to think
    # The levels that it takes, of which the nearest is sent. Without `none`, thinking can't be turned off.
    efforts: tuple[Effort, ...] | None = None
    defers_tools: bool | None = None  # it takes tools in mid-conversation, over Messages or Responses

    # For Chat Completions only.
    thinking_field: ThinkingField | None = None  # where the level or the switch goes, if not in `reasoning_effort`
    # Where the limit on a reply goes, if not in `max_tokens`.
    output_field: Literal["max_tokens", "max_completion_tokens"] | None = None
    system_role: Literal["system", "developer"] | None = None  # the system prompt's, if not `system`
    stream_options: bool | None = None  # false if it refuses that field
    short_call_ids: bool | None = None  # it takes only call ids of nine letters and digits
    reply_after_results: bool | None = None  # it refuses a user's message straight after a tool's
    reasoning_with_calls: bool | None = None  # every message with calls needs `reasoning_content`
    reports_cost: bool | None = None  # `usage.cost` is in USD, and outranks `price`

    def effort(self, level: Thinking) -> str | None:
        """The nearest that the model takes, and of two as near the higher. None if it takes no level."""
        wanted = "none" if level == "off" else level
        if self.efforts is None:
            return "xhigh" if wanted == "max" else wanted
        rank = get_args(Effort).index
        offered = [each for each in self.efforts if each != "none" or level == "off"]
        return min(offered, key=lambda each: (abs(rank(each) - rank(wanted)), -rank(each)), default=None)
