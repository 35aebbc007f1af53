"""Approvals and questions in a chat: who is asked, and who may answer."""

from lodger.conversation.lookup import handle
from lodger.conversation.wording import in_full, lasting, options_of
from lodger.core.events import Asked
from lodger.core.text import fenced, harmless
from lodger.profile.service_settings import RoleName
from lodger.service.channels.channel import MAX_COMMAND_BYTES, Button
from lodger.service.config import Config
from lodger.service.markdown import escaped
from lodger.service.outbox import Outbox
from lodger.service.owners_chat import OwnersChat
from lodger.service.roles import Role
from lodger.service.schedule.deliveries import Deliveries
from lodger.service.seats import Seat, seat_of
from lodger.stores.store import SessionInfo


def may_approve(role: Role, asked: Asked) -> bool:
    """One's own calls. What would leave the sandbox is always for the owner."""
    return role.may_approve and (role.name == "owner" or not asked.firm)


async def answerable(config: Config, scope: str, role: RoleName) -> list[tuple[SessionInfo, Asked]]:
    """For the owner, all that waits. Sessions of one scope may differ in role, and none answers for another."""
    waiting = []
    for info in await config.store.log.sessions(status="paused", scope=None if role == "owner" else scope):
        if role == "owner" or ((seat := await seat_of(config.store, info.id)) and seat.role == role):
            waiting += [(info, asked) for asked in await handle(config.profile, info.id).pending()]
    return waiting


class Asking:
    def __init__(self, config: Config, outbox: Outbox) -> None:
        self._config = config
        self._outbox = outbox

    async def announce(self, asked: Asked, seat: Seat, role: Role) -> None:
        key, about = f"asked/{asked.id}", f"The job {seat.job} asks. " if seat.job else ""
        text, buttons = worded(asked)
        is_theirs = asked.kind == "question" or may_approve(role, asked)
        if is_theirs and seat.address:
            if seat.job:  # the chat's own session may be asked what this is about
                told = f"[{about}The user was sent this:]\n{text}"
                await Deliveries(self._config.store, seat.address).note(key, asked.time, told, is_outside=True)
            await self._outbox.say(seat.address, key, about + text, buttons)
            return
        if seat.job or not is_theirs:
            about += f"This is for {escaped(seat.identity)}. " if seat.scope else ""
            await OwnersChat(self._config, self._outbox).tell(key, about + text, buttons)
        if seat.address and seat.role != "webhook":
            waiting, way_out = (f"The job {seat.job}", f"`/deny {asked.id}`") if seat.job else ("This", "/stop")
            note = f"{waiting} waits for the owner's approval. {way_out} gives up."
            await self._outbox.say(seat.address, f"{key}/note", note)


def worded(asked: Asked) -> tuple[str, tuple[Button, ...]]:
    return _question(asked) if asked.kind == "question" else _approval(asked)


def _approval(asked: Asked) -> tuple[str, tuple[Button, ...]]:
    id = asked.id
    lines = [escaped(asked.reason), fenced(harmless(in_full(asked.call))), f"`/approve {id}` or `/deny {id} REASON`"]
    buttons = [Button("Approve", f"/approve {id}"), Button("Deny", f"/deny {id}")]
    if asked.rules:
        lines.append(f"Add `session` or `always` for it to last. {escaped(lasting(asked))}")
        buttons.insert(1, Button("For this session", f"/approve {id} session"))
    return "\n\n".join(lines), tuple(buttons)


def _question(asked: Asked) -> tuple[str, tuple[Button, ...]]:
    options = options_of(asked)
    buttons = tuple(Button(each, f"/answer {asked.id} {each}") for each in options)
    all_fit = all(len(each.command.encode()) <= MAX_COMMAND_BYTES for each in buttons)
    listed = "\n".join(f"- {each}" for each in options)
    return "\n\n".join(filter(None, [asked.reason, listed, f"`/answer {asked.id} TEXT`"])), buttons if all_fit else ()
