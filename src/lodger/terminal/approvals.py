"""Putting an approval or a question to the person."""

import json
from pathlib import Path
from typing import Literal

from rich.text import Text

from lodger.conversation.wording import lasting, options_of
from lodger.core.errors import UsageError
from lodger.core.events import Asked
from lodger.core.text import one_line
from lodger.runtime.session import Session
from lodger.terminal.cards import proposal
from lodger.terminal.dialogs import Dialogs
from lodger.terminal.markdown import markdown
from lodger.terminal.paint import Hanging, plain
from lodger.terminal.transcript import Transcript

_LASTING = {"s": "this session", "a": "always"}
_INSTEAD = {"n": "no", "r": "no, with a reason", "e": "edit", "t": "type its result"}
_LATER = {"l": "later"}


class Approvals:
    def __init__(self, dialogs: Dialogs, transcript: Transcript) -> None:
        self._dialogs = dialogs
        self._transcript = transcript

    async def put(self, asked: Asked, session: Session, folder: Path) -> Literal["answered", "later", "stop"]:
        """Esc is what stops."""
        options = _options(asked)
        if asked.kind == "approval":
            title = Text.assemble(plain(asked.call.name, "bold"), "  ", plain(asked.reason, "dim"))
            rules = [Hanging(Text("  "), plain(one_line(lasting(asked), 1_000), "dim"))] if asked.rules else []
            self._transcript.say([Hanging(Text("? ", "bold yellow"), title), *proposal(asked.call, folder), *rules])
            keys = {"y": "yes", **(_LASTING if asked.rules else {}), **_INSTEAD, **_LATER}
        else:
            listed = [Hanging(Text(f"{key}. ", "cyan"), plain(option)) for key, option in options.items()]
            self._transcript.say([*markdown(asked.reason), *listed])
            keys = {**options, "t": "type an answer", "n": "decline", **_LATER}
            if not options and (answer := await self._dialogs.text("Your answer")):
                await session.answer(asked.id, answer)
                return "answered"
        while key := await self._dialogs.key("Allow this?" if asked.kind == "approval" else "Your answer", keys):
            if key == "l":
                return "later"
            if await self._act(key, asked, session):
                return "answered"
        return "stop"

    async def _act(self, key: str, asked: Asked, session: Session) -> bool:
        """False if the person backed out of it."""
        match key:
            case "y":
                await session.approve(asked.id)
            case "s" | "a":
                await session.approve(asked.id, remember="session" if key == "s" else "always")
            case "n":
                await session.deny(asked.id)
            case "r" if (reason := await self._dialogs.text("Why not, or what instead?")) is not None:
                await session.deny(asked.id, reason)
            case "t" if answer := await self._dialogs.text("Your answer"):
                await session.answer(asked.id, answer)
            case "e":
                return await self._edit(asked, session)
            case _ if key.isdigit():
                await session.answer(asked.id, _options(asked)[key])
            case _:
                return False
        return True

    async def _edit(self, asked: Asked, session: Session) -> bool:
        arguments = asked.call.arguments
        is_command = isinstance(arguments.get("command"), str)
        text: str | None = arguments["command"] if is_command else json.dumps(arguments, indent=2, ensure_ascii=False)
        while (text := await self._dialogs.text("Edit, and enter runs it", text or "")) is not None:
            try:
                edited = arguments | {"command": text} if is_command else json.loads(text)
                if not isinstance(edited, dict):
                    raise UsageError("The arguments must be a JSON object.")
                await session.approve(asked.id, arguments=edited)
            except ValueError as error:
                self._transcript.note(str(error), "red")
            else:
                return True
        return False


def _options(asked: Asked) -> dict[str, str]:
    return {str(number): option for number, option in enumerate(options_of(asked)[:9], 1)}
