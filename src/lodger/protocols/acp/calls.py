"""Keeping each call's card up to date."""

import asyncio
from pathlib import Path

from acp import schema
from msgspec import Struct

from lodger.core.content import Call
from lodger.core.deltas import Delta, ToolOutput
from lodger.core.events import Asked, Event, Reply, ToolResult, ToolStarted
from lodger.protocols.acp import cards
from lodger.protocols.acp.editor import Editor

_LIVE_OUTPUT_CHARACTERS = 4_000
_REDRAW_SECONDS = 0.1  # an update replaces all of a card's content, so there isn't one for each piece
_WAITING = {"status": "pending"}


class _Card(Struct):
    call: Call
    is_shown: bool = False
    output: str = ""
    redraw: asyncio.TimerHandle | None = None


class Calls:
    """A card appears only once its call starts, asks or ends, since until then hooks may rewrite the call."""

    def __init__(self, editor: Editor, folder: Path) -> None:
        self._editor = editor
        self._folder = folder
        self._open: dict[str, _Card] = {}
        self._asked_on: dict[str, str] = {}

    def see(self, item: Event | Delta) -> bool:
        """Whether it made a card appear."""
        match item:
            case Reply():
                self._open = {call.id: _Card(call) for call in item.calls}
                self._asked_on.clear()
            case ToolStarted(call):
                fields = cards.heading(call, self._folder) | {"status": "in_progress", "content": []}
                return self._show(self._open.setdefault(call.id, _Card(call)), fields)
            case Asked():
                id = self._asked_on[item.id] = item.via or item.call.id
                fields = {} if item.via else cards.heading(item.call, self._folder)
                return self._show(self._open.setdefault(id, _Card(Call(item.call.name, id=id))), fields | _WAITING)
            case ToolOutput(id, text) if card := self._open.get(id):
                card.output = (card.output + text)[-_LIVE_OUTPUT_CHARACTERS:]
                card.redraw = card.redraw or asyncio.get_running_loop().call_later(_REDRAW_SECONDS, self._redraw, card)
            case ToolResult():
                card = self._open.pop(item.call_id, None) or _Card(Call(item.name, id=item.call_id))
                return self._show(card, cards.outcome(item, self._folder))
        return False

    def card_of(self, asked: Asked) -> str:
        """A nested call has a card of its own. A subagent's borrows that of the call which waits for it."""
        return self._asked_on.get(asked.id) or asked.via or asked.call.id

    def _redraw(self, card: _Card) -> None:
        self._show(card, {"content": [cards.verbatim(card.output)]})

    def _show(self, card: _Card, fields: cards.Fields) -> bool:
        if card.redraw:
            card.redraw.cancel()
        is_new, card.is_shown, card.redraw = not card.is_shown, True, None
        if is_new:
            fields = cards.heading(card.call, self._folder) | fields
        kind = schema.ToolCallStart if is_new else schema.ToolCallProgress
        self._editor.show(kind(tool_call_id=card.call.id, **fields))
        return is_new
