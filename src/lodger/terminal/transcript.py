"""Events and deltas as what is printed, and as what is still in progress."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct
from rich.text import Text

from lodger.conversation import wording
from lodger.core import deltas, events
from lodger.core.content import Call, Reasoning
from lodger.core.content import Text as Words
from lodger.core.text import one_line
from lodger.runtime.inputs import attached_path
from lodger.terminal import cards
from lodger.terminal.markdown import MarkdownStream, markdown
from lodger.terminal.paint import Block, Hanging, plain

_THOUGHT = "dim italic"
_PROMPT_LINES = 12
_RECAP_MESSAGES = 12
_LIVE_OUTPUT_CHARACTERS = 4_000


class _Running(Struct):
    call: Call
    since: float | None = None  # None until it starts
    output: str = ""


class Transcript:
    def __init__(self, print: Callable[[Iterable[Block]], None]) -> None:
        self._print = print
        self._calls: dict[str, _Running] = {}
        self._stream: MarkdownStream | None = None
        self._stream_style = ""
        self._unread: list[str] = []  # deltas are gathered, and rendered once a frame
        self._has_streamed = False
        self._is_after_one_line = False
        self._is_unfolded = False
        self._folded: deque[tuple[Call, events.ToolResult, float]] = deque(maxlen=50)

    def say(self, blocks: Iterable[Block]) -> None:
        """Prints a paragraph of its own."""
        self.catch_up()
        self._print([Text(), *blocks])
        self._is_after_one_line = False

    def note(self, text: str, style: str = "dim") -> None:
        self.say([plain(text, style)])

    def show(self, item: events.Event | deltas.Delta) -> None:
        match item:
            case deltas.TextDelta(text):
                self._stream_on(text, "")
            case deltas.ReasoningDelta(text):
                self._stream_on(text, _THOUGHT)
            case deltas.ToolOutput(id, text) if running := self._calls.get(id):
                running.output = (running.output + text)[-_LIVE_OUTPUT_CHARACTERS:]
            case deltas.Notice(text):
                self.note(text, "yellow")
            case events.Input():
                self._input(item)
            case events.Reply():
                self._reply(item)
            case events.ToolStarted(call):
                self._calls[call.id] = _Running(call, item.time)
            case events.Asked(via=""):
                self._calls[item.call.id] = _Running(item.call)
            case events.ToolResult():
                self._result(item)
            case events.ModelFailed() if self._has_streamed:
                self.end_stream()
                self.note(wording.BROKE_OFF, "yellow")
            case events.Logged() if remark := _remark(item):
                self.end_stream()
                self.note(*remark)

    def recap(self, path: Sequence[events.Event]) -> None:
        """The end of a session, from the start of a round."""
        self._calls.clear()
        starts = [n for n, event in enumerate(path) if isinstance(event, events.Input | events.Reply)]
        if earlier := max(len(starts) - _RECAP_MESSAGES, 0):
            self.note(f"… {earlier:,} earlier messages. /tree has them all.")
        for event in path[starts[earlier] if starts else 0 :]:
            if not isinstance(event, events.Branched):  # a path reads as one conversation
                self.show(event)

    def toggle_folding(self) -> None:
        """Scrollback can't be changed, so what was folded in this turn is printed again."""
        self._is_unfolded = not self._is_unfolded
        while self._is_unfolded and self._folded:
            self.say(cards.finished(*self._folded.popleft(), unfolded=True)[0])
        self.note(f"Results are shown {'in full' if self._is_unfolded else 'folded'} from here on (ctrl+o).")

    def catch_up(self) -> None:
        if self._stream and self._unread:
            text, self._unread = "".join(self._unread), []
            self._print(self._stream.feed(text))

    def end_stream(self) -> None:
        self._close_stream()
        self._has_streamed = False

    def in_progress(self, spinner: str) -> list[Block]:
        blocks = self._stream.preview() if self._stream else []
        started = [(each, each.since) for each in self._calls.values() if each.since]
        for running, since in started if spinner else ():
            blocks += cards.running(running.call, running.output, time.time() - since, spinner)
        return [Text(), *blocks] if blocks and not self._stream else blocks

    def _stream_on(self, text: str, style: str) -> None:
        if self._stream and style != self._stream_style:
            self._close_stream()
        if self._stream is None:
            if not text.strip():
                return
            self.say([])
            self._stream, self._stream_style = MarkdownStream(style), style
        self._unread.append(text)
        self._has_streamed = True

    def _close_stream(self) -> None:
        self.catch_up()
        if self._stream:
            self._print(self._stream.finish())
        self._stream = None

    def _input(self, said: events.Input) -> None:
        if said.automatic:
            self.note(f"To the model: {one_line(said.text, 200)}")
        elif said.delivery != "quiet":
            self._folded.clear()
            parts = [
                _shortened(part.text) if isinstance(part, Words) else f"[{getattr(part, 'name', 'image')}]"
                for part in said.parts
            ]
            self.say([Hanging(Text("> ", "bold cyan"), plain("\n".join(parts), "bold"))])

    def _reply(self, reply: events.Reply) -> None:
        if not self._has_streamed:  # it was read from the log
            for thought in (part.text for part in reply.parts if isinstance(part, Reasoning) and part.text.strip()):
                self.note(one_line(thought, 200), _THOUGHT)
            if reply.text.strip():
                self.say(markdown(reply.text))
        self.end_stream()
        self._calls |= {call.id: _Running(call) for call in reply.calls}

    def _result(self, result: events.ToolResult) -> None:
        running = self._calls.pop(result.call_id, None) or _Running(Call(result.name))
        outcome = running.call, result, result.time - running.since if running.since else 0
        card, is_folded = cards.finished(*outcome, unfolded=self._is_unfolded)
        if is_folded:
            self._folded.append(outcome)
        if self._is_after_one_line and len(card) == 1:
            self._print(card)
        else:
            self.say(card)
        self._is_after_one_line = len(card) == 1


def _remark(event: events.Logged) -> tuple[str, str] | None:
    match event:
        case events.Compacted():
            return wording.COMPACTED, "dim"
        case events.ImagesRemoved():
            return "The provider rejected an attachment, so it was taken out.", "yellow"
        case events.Branched():
            return "Now at another point of the session.", "dim"
        case events.Resumed(after="crash"):
            return wording.PICKING_UP, "dim"
        case events.Paused(reason):
            return wording.paused(reason), "yellow"
        case events.TurnEnded(status="cancelled"):
            return "Stopped.", "yellow"
        case events.TurnEnded(status="failed"):
            return wording.failed(event.error), "red"
    return None


def _shortened(text: str) -> str:
    if path := attached_path(text):
        return f'["{path}", attached]'
    lines = text.strip("\n").split("\n")
    if len(lines) <= _PROMPT_LINES and len(text) <= 2_000:
        return "\n".join(lines)
    return "\n".join(lines[: _PROMPT_LINES // 2])[:600] + f"\n… {len(text):,} characters in all"
