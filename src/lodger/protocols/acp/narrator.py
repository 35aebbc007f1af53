"""Events and deltas as the editor's transcript. A history is told in the same way as a turn that is under way."""

from pathlib import Path

from acp import schema

from lodger.conversation.wording import BROKE_OFF, COMPACTED, retrying
from lodger.core import deltas, events
from lodger.core.content import Reasoning
from lodger.core.text import one_line
from lodger.protocols.acp.calls import Calls
from lodger.protocols.acp.editor import Editor
from lodger.protocols.acp.prompts import Block, block_of, text_block
from lodger.service.markdown import escaped

_Voice = type[schema.UserMessageChunk | schema.AgentMessageChunk | schema.AgentThoughtChunk]


class Narrator:
    def __init__(self, editor: Editor, folder: Path) -> None:
        self.calls = Calls(editor, folder)
        self.own_key = ""  # of the input that the editor sent, and so has shown already
        self._editor = editor
        self._last_voice: _Voice | None = None
        self._is_streaming = False  # whether the next delta goes on from the last thing shown
        self._has_streamed = False  # any of the present reply
        self._failure = ""
        self._progress = ""

    def see(self, item: events.Event | deltas.Delta) -> None:
        match item:
            case deltas.TextDelta(text):
                self._stream(schema.AgentMessageChunk, text)
            case deltas.ReasoningDelta(text):
                self._stream(schema.AgentThoughtChunk, text)
            case deltas.Notice(text):
                self.note(text)
            case deltas.Retrying():
                self.note(retrying(item, self._failure))
            case deltas.Progress(label) if label != self._progress:
                self._progress = label
                self.note(f"{label}...")
            case events.Input(automatic=False) if item.delivery != "quiet" and item.key != self.own_key:
                for part in item.parts:
                    self._paragraph(schema.UserMessageChunk, block_of(part))
            case events.Reply():
                self._reply(item)
            case events.ModelFailed():
                if self._has_streamed:
                    self.say(BROKE_OFF)
                self._has_streamed, self._failure = False, one_line(item.message, 300)
            case events.Compacted():
                self.note(COMPACTED)
            case events.TurnEnded():
                self._has_streamed = False
        if self.calls.see(item):
            self._last_voice = None

    def begin(self) -> None:
        """The editor has put a prompt after all that we showed."""
        self._last_voice, self._progress = None, ""

    def say(self, markdown: str) -> None:
        self._paragraph(schema.AgentMessageChunk, text_block(markdown))

    def note(self, text: str) -> None:
        """Plain news that is no part of the conversation, and is kept out of it if the editor can."""
        if self._editor.has_notices and text.strip():
            self._editor.show(schema.SessionUpdateNotice(severity="info", title=text))
        else:
            self.say(escaped(text))

    def _reply(self, reply: events.Reply) -> None:
        if not self._has_streamed:
            for thought in (part.text for part in reply.parts if isinstance(part, Reasoning)):
                self._paragraph(schema.AgentThoughtChunk, text_block(thought))
            self.say(reply.text)
        self._has_streamed = self._is_streaming = False

    def _stream(self, voice: _Voice, text: str) -> None:
        if self._is_streaming and voice is self._last_voice:
            self._editor.show(voice(content=text_block(text)))
        elif text.strip():
            self._paragraph(voice, text_block(text))
            self._has_streamed = self._is_streaming = True

    def _paragraph(self, voice: _Voice, block: Block) -> None:
        """An editor runs chunks of one kind together."""
        if isinstance(block, schema.TextContentBlock):
            if not block.text.strip():
                return
            block = text_block(f"\n\n{block.text}") if voice is self._last_voice else block
        self._editor.show(voice(content=block))
        self._last_voice, self._is_streaming = voice, False
