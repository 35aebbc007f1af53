"""The text being typed: its history, its folded pastes and its completions."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document

from lodger.conversation.conversation import Conversation
from lodger.core.text import mend
from lodger.runtime.commands import is_command
from lodger.terminal.completion import command_choices, file_choices, word_being_typed
from lodger.terminal.files import ProjectFiles
from lodger.terminal.menu import Menu
from lodger.terminal.outside import edited_outside

_FOLD_LINES, _FOLD_CHARACTERS = 10, 1_000
_FOLDED = re.compile(r"\[paste #\d+: [\d,]+ \w+\]")


def is_message(typed: str) -> bool:
    return not (typed.startswith("!") or is_command(typed))


def as_message(text: str) -> str:
    """A message may begin as a command does, and Enter must not run it once it is back in the editor."""
    return text if is_message(text) else f" {text}"


class Editor:
    def __init__(self, conversation: Conversation, spawn: Callable[[Coroutine[Any, Any, None]], object]) -> None:
        self.buffer = Buffer(multiline=True, tempfile_suffix=".md", on_text_changed=self._changed)
        self.buffer.on_cursor_position_changed += self._changed
        self.history: list[str] = []  # as typed, with pastes folded
        self.suggestions = Menu()
        self._conversation = conversation
        self._spawn = spawn
        self._files = ProjectFiles(conversation.profile.folder)
        self._word = ""
        self._pastes: dict[str, str] = {}
        self._steps_back = 0
        self._draft = ""
        self._set_aside: Document | None = None
        self._outside = asyncio.Lock()

    @property
    def is_lent(self) -> bool:
        """To a dialog, which wants neither history nor completions."""
        return self._set_aside is not None

    @property
    def text(self) -> str:
        return self.unfolded(self.buffer.text)

    def unfolded(self, typed: str) -> str:
        return _FOLDED.sub(lambda found: self._pastes.get(found[0], found[0]), typed)

    def spelt_out(self, typed: str) -> str:
        """Unfolded, and still a message if it was one."""
        return as_message(self.unfolded(typed)) if is_message(typed) else self.unfolded(typed)

    def take(self) -> str:
        """Moves the text to the history, and gives it as typed."""
        typed = self.buffer.text
        if typed.strip():
            self.history = [*(entry for entry in self.history if entry != typed), typed]
        self.buffer.reset()
        self._steps_back = 0
        self.dismiss()
        return typed

    def put(self, text: str) -> None:
        self.buffer.document = Document(self._fitted(text))
        self.dismiss()

    def put_back(self, texts: list[str]) -> None:
        """Ahead of whatever has been typed since. Several make one message, even if the first was a command."""
        if not any(texts):
            return
        parts = list(filter(None, [*texts, (self._set_aside or self.buffer.document).text]))
        text = as_message("\n\n".join(parts)) if len(parts) > 1 else parts[0]
        if self.is_lent:
            self._set_aside = Document(self._fitted(text))
        else:
            self.put(text)

    @asynccontextmanager
    async def lent(self, initial: str) -> AsyncIterator[None]:
        async with self._outside:  # or what is being written there would land in the dialog
            self._set_aside = self.buffer.document
        self.buffer.reset(Document(initial))
        self.dismiss()
        try:
            yield
        finally:
            self.buffer.reset(self._set_aside)
            self._set_aside = None

    async def edit_outside(self) -> None:
        async with self._outside:
            self.put(await edited_outside(self.text if self.is_lent else self.spelt_out(self.buffer.text)))

    def paste(self, text: str) -> None:
        text = mend(text).replace("\r\n", "\n").replace("\r", "\n")
        is_large = text.count("\n") >= _FOLD_LINES or len(text) > _FOLD_CHARACTERS
        self.buffer.insert_text(self._folded(text) if is_large else text)
        self.dismiss()

    def backspace(self) -> None:
        """A folded paste goes as a whole."""
        before = self.buffer.document.text_before_cursor
        self.buffer.delete_before_cursor(next((len(mark) for mark in self._pastes if before.endswith(mark)), 1))

    def up(self) -> None:
        if self.buffer.document.cursor_position_row or self.is_lent:
            self.buffer.cursor_up()
        elif self._steps_back < len(self.history):
            self._draft = self._draft if self._steps_back else self.buffer.text
            self._recall(self._steps_back + 1)

    def down(self) -> None:
        if not self.buffer.document.on_last_line or self.is_lent:
            self.buffer.cursor_down()
        elif self._steps_back:
            self._recall(self._steps_back - 1)

    def complete(self) -> bool:
        """Takes the selected suggestion. True if there is nothing more to type: it is a command, or was there."""
        word, choice = self._word, self.suggestions.selected
        assert choice
        self.buffer.delete_before_cursor(len(word))
        self.buffer.insert_text(choice.command)
        return word.startswith("/") or word == choice.command.strip()

    def dismiss(self) -> None:
        self.suggestions, self._word = Menu(), ""

    def _recall(self, steps_back: int) -> None:
        self._steps_back = steps_back
        self.put(self.history[-steps_back] if steps_back else self._draft)

    def _fitted(self, text: str) -> str:
        """A long text is folded, but for the start that makes it a command."""
        if len(text) < 5 * _FOLD_CHARACTERS:
            return text
        start = "" if is_message(text) else re.split(r"(?<=\s)", text[:100], maxsplit=1)[0]
        return start + self._folded(self.unfolded(text.removeprefix(start)))

    def _folded(self, text: str) -> str:
        lines = text.rstrip("\n").count("\n") + 1
        size = f"{lines:,} lines" if lines > 1 else f"{len(text):,} characters"
        mark = f"[paste #{len(self._pastes) + 1}: {size}]"
        self._pastes[mark] = text
        return mark

    def _changed(self, _: Buffer) -> None:
        word = "" if self.is_lent else word_being_typed(self.buffer.document.text_before_cursor)
        if word == self._word:
            return
        self.suggestions, self._word = Menu(), word
        if word.startswith("/"):
            self.suggestions = Menu(command_choices(word, self._conversation.agent.commands))
        elif word:
            self._spawn(self._suggest_files(word))

    async def _suggest_files(self, word: str) -> None:
        if self._files.folder != self._conversation.profile.folder:
            self._files = ProjectFiles(self._conversation.profile.folder)
        choices = await file_choices(word, self._files) if word == self._word else []
        if word == self._word:
            self.suggestions = Menu(choices)
