"""Sending the model back when it stops too soon. A false nudge costs a request, so in doubt there is none."""

import re
from collections.abc import Iterator
from itertools import takewhile

from lodger.core.events import Input, Message, ToolResult
from lodger.core.state import State
from lodger.extensions.limits import tallied, tally_of
from lodger.runtime.context import Context
from lodger.runtime.extension import Extension

_TOPIC = "nudges.given"
_ACT = "You said what you would do next, but called no tool. Do it now, or give your final answer."
_CHECK = (
    "You changed code and have run nothing since. Check it if you can, unless the user said not to. "
    "Then give your whole final answer again."
)
_ENDING_CHARACTERS = 600
# These are compiled on first use.
_ANNOUNCEMENT = (
    r"(?i)((ok|okay|now|next|first|so|then|alright),? )*"
    r"(i'll|i will|i'm going to|i am going to|let me|let's) ((now|first|also|just|quickly|go ahead and) )*"
    r"(add|apply|check|create|edit|examine|fix|implement|inspect|install|look (at|for|into)|open|read|re-?run|run"
    r"|search|(start|begin) by|take a look|test|update|verify|write) "
)
_PUT_OFF = (
    r"(?i)\b(if|once|when|whenever|after|unless|until|as soon as|later|tomorrow|next time|future|from now on"
    r"|going forward|back|you)\b|: \S"
)
_CODE = (
    r"(?m)^\+\+\+ .*\.(py|[cm]?[jt]sx?|go|rs|java|kt|scala|swift|c|cc|cpp|h|hpp|cs|rb|php|sh|bash|lua|pl|exs?|hs"
    r"|ml|dart|zig|vue|svelte)\"?\t?$"
)
_CHECK_NOTHING = ("read", "write", "edit", "apply_patch", "delete", "ls", "glob", "grep", "todo", "find_tools")


class Nudges(Extension):
    """Each of these is given at most once a turn.

    to_act: the model ends by announcing an action, and has called nothing.
    to_check: it has changed code, and has run nothing since.
    """

    def __init__(self, *, to_act: bool = True, to_check: bool = True) -> None:
        self._to_act = to_act
        self._to_check = to_check

    async def on_stop(self, context: Context) -> None:
        given = tally_of(context.state, _TOPIC)
        for name, text in self._due(context):
            if name not in given:
                nudge = Input.of(text, author="lodger", automatic=True)
                await context.append(tallied(context.state, _TOPIC, name), nudge)
                return

    def _due(self, context: Context) -> Iterator[tuple[str, str]]:
        state = context.state
        tools = [tool.name for tool in state.briefing.tools] if state.briefing else []
        ending = state.turn.output.strip()[-_ENDING_CHARACTERS:].rpartition("\n\n")[2]
        if not (tools and ending) or state.turn.cut_replies or _asks(ending):
            return
        if self._to_act and _announces(ending):
            yield "act", _ACT
        if self._to_check and "bash" in tools and not context.is_read_only and _has_unchecked_code(state):
            yield "check", _CHECK


def _asks(ending: str) -> bool:
    return "?" in ending or "\N{FULLWIDTH QUESTION MARK}" in ending


def _announces(ending: str) -> bool:
    line = ending.rpartition("\n")[2].replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    if not line[:1].isalpha():  # an item of a plan, a quotation or code
        return False
    sentence = re.split(r"(?<=[.!]) +", line)[-1]
    return bool(re.match(_ANNOUNCEMENT, sentence)) and not re.search(_PUT_OFF, sentence)


def _has_unchecked_code(state: State) -> bool:
    """Any tool that we don't know may have been a check."""
    results = [each for each in takewhile(_is_work, reversed(state.messages)) if isinstance(each, ToolResult)]
    if any(each.name == "bash" and each.is_error and "exit_status" not in each.details for each in results):
        return False  # it was not let run a command
    unchecked = takewhile(lambda result: result.name in _CHECK_NOTHING, results)
    return any(re.search(_CODE, str(result.details.get("diff", ""))) for result in unchecked)


def _is_work(message: Message) -> bool:
    return not isinstance(message, Input) or message.automatic
