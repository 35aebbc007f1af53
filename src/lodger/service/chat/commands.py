"""Slash commands in a chat: the agent's, as far as the role allows, and those that only a chat needs."""

from typing import cast

from lodger.conversation.lookup import handle
from lodger.conversation.wording import when
from lodger.core.deltas import Delta, Notice
from lodger.core.errors import UsageError
from lodger.core.events import Asked, Event, Remember
from lodger.profile.service_settings import RoleName
from lodger.runtime.commands import Choice, Choose, Command, Configure, Invocation, Outcome, Send, Switch, find_command
from lodger.runtime.session import Session
from lodger.service.asking import answerable, may_approve
from lodger.service.chat.outcomes import drawn
from lodger.service.chat.visits import Visit
from lodger.service.config import Config
from lodger.service.markdown import escaped
from lodger.service.outbox import Outbox
from lodger.service.owners_chat import OwnersChat
from lodger.service.people import WELCOME, People
from lodger.service.resident import Resident
from lodger.service.roles import commands_for
from lodger.service.seats import Seat, seat_of, take_seat
from lodger.service.workers import Workers
from lodger.stores.store import SessionInfo

_NOT_TWICE = {"undo", "redo", "recover", "retry", "fork", "tree"}
_MAX_LISTED = 10


class ChatCommands:
    def __init__(self, config: Config, workers: Workers, outbox: Outbox, visit: Visit, resident: Resident) -> None:
        self._config = config
        self._workers = workers
        self._outbox = outbox
        self._visit = visit
        self._resident = resident

    async def run(self, may_have_begun: bool) -> None:
        visit, commands = self._visit, self._allowed()
        command, text = find_command(visit.message.text, commands)
        if may_have_begun and command.name in _NOT_TWICE:
            raise UsageError(f"I restarted, and /{command.name} may or may not have run. Check, and send it again.")
        await take_seat(self._config.store, visit.session, visit.seat)
        outcome = await command.run(Invocation(text, self._resident.session, commands, self._pass_on))
        if shown := outcome and await self._carry_out(outcome):
            channel = self._config.channels.get(visit.address.channel)
            await self._outbox.say(
                visit.address, f"reply/{visit.key}", *drawn(shown, bool(channel and channel.has_buttons))
            )

    def _allowed(self) -> dict[str, Command]:
        own = [
            Command(self._start),
            Command(self._stop),
            Command(self._new),
            Command(self._whoami),
            Command(self._approve, usage="[ID] [session|always]"),
            Command(self._deny, usage="[ID] [REASON]"),
            Command(self._answer, usage="[ID] TEXT"),
            Command(self._resume, usage="[ID]"),
            Command(self._pair, usage="CODE [member|guest]"),
        ]
        return commands_for(self._resident.role.name, {**self._resident.agent.commands, **{c.name: c for c in own}})

    async def _carry_out(self, outcome: Outcome) -> Outcome | str | None:
        visit = self._visit
        match outcome:
            case Send():
                await self._workers.send(visit.session, visit.seat, outcome.prompt, visit.key)
                return None
            case Switch():
                info = await self._config.store.log.info(outcome.session_id) if outcome.session_id else None
                if outcome.session_id and not (info and info.scope == visit.seat.scope):
                    raise UsageError("You have no such session. /resume lists yours.")
                if info and info.status in ("running", "paused") and await self._job_seat(info):
                    raise UsageError("That is a job's run, and it has not ended.")
                await visit.go_to(info)
                return escaped(
                    outcome.text or (f"Now in: {info.title or info.id}" if info else "This is a new session.")
                )
            case Configure():
                if outcome.model:
                    self._resident.profile.model(outcome.model).check()
                await visit.choose(outcome.model, outcome.thinking)
                return escaped(f"From the next turn on: {outcome.model or outcome.thinking}")
        return outcome

    def _pass_on(self, item: Event | Delta) -> None:
        if isinstance(item, Notice):
            self._outbox.mention(self._visit.address, escaped(item.text))

    def _start(self, _: Invocation) -> str:
        """Say hello."""
        return WELCOME

    def _whoami(self, _: Invocation) -> str:
        """Show your id and role, and this chat's address."""
        person, address = self._visit.person, self._visit.address
        lines = f"You: {person.identity} ({person.role})", f"Chat: {address.channel}:{address.place.chat}"
        return escaped("\n".join([*lines, f"Session: {self._visit.session}"]))

    async def _stop(self, invocation: Invocation) -> str:
        """Stop the work under way."""
        info, session = self._visit.info, invocation.session
        is_queued = info and any(each.delivery != "quiet" for each in await session.queued())
        if not (is_queued or (info and (await session.info()).status in ("running", "paused"))):
            return "Nothing is under way."
        await session.cancel()
        return "Stopped."

    async def _new(self, invocation: Invocation) -> Switch:
        """Stop, and start a new session."""
        await self._stop(invocation)
        return Switch()

    async def _resume(self, invocation: Invocation) -> Choose | Switch:
        """Go to another of your sessions, such as one from the terminal."""
        if self._visit.seat.is_group:
            raise UsageError("/resume works only in a private chat.")
        if invocation.text:
            return Switch(invocation.text.strip())
        sessions = await self._config.store.log.sessions(scope=self._visit.seat.scope, limit=_MAX_LISTED)
        choices = [Choice(each.title or each.id, f"/resume {each.id}", when(each.updated)) for each in sessions]
        return Choose("Your latest sessions" if choices else "You have no sessions yet.", choices)

    async def _pair(self, invocation: Invocation) -> str:
        """Let in whoever was given this code."""
        code, role = (*invocation.text.split(), "", "")[:2]
        if not code or role not in ("", "member", "guest"):
            raise UsageError("Write /pair CODE, or /pair CODE guest. An owner is paired at the command line.")
        request = await People(self._config.store).approve(code, cast(RoleName, role or "member"))
        await self._outbox.say(request.address, f"welcome/{request.code}", WELCOME)
        return escaped(f"{request.name} ({request.identity}) is now a {role or 'member'}.")

    async def _approve(self, invocation: Invocation) -> str:
        """Let the waiting call run."""
        session, asked, how = await self._waiting(invocation, ("", "session", "always"))
        if self._visit.person.role != "owner" and not may_approve(self._resident.role, asked):
            raise UsageError("Only the owner may approve this.")
        await session.approve(asked.id, remember=cast(Remember | None, how or None))
        return self._recorded("Approved.")

    async def _deny(self, invocation: Invocation) -> str:
        """Refuse the waiting call."""
        session, asked, reason = await self._waiting(invocation)
        await session.deny(asked.id, reason)
        return self._recorded("Denied.")

    async def _answer(self, invocation: Invocation) -> str:
        """Answer the waiting question."""
        session, asked, text = await self._waiting(invocation)
        if asked.kind != "question" or not text:
            raise UsageError("/answer is for a question, and needs the answer after it.")
        await session.answer(asked.id, text)
        return self._recorded("Noted.")

    def _recorded(self, word: str) -> str:
        self._workers.lanes.ring()
        return word

    async def _waiting(self, invocation: Invocation, options: tuple[str, ...] = ()) -> tuple[Session, Asked, str]:
        """What the first word names, or else the one thing that waits in this chat, and the other words."""
        visit, (first, rest) = self._visit, (*invocation.text.split(maxsplit=1), "", "")[:2]
        if len(first) == 12 and not first.strip("0123456789abcdef"):
            waiting = await answerable(self._config, visit.seat.scope, visit.person.role)
            found = [(handle(self._config.profile, info.id), asked) for info, asked in waiting if asked.id == first]
        else:
            own = [(invocation.session, asked) for asked in await invocation.session.pending()]
            found = [each for each in own or await self._asked_by_jobs() if visit.could_answer(each[1])]
            rest = invocation.text
        if len(found) != 1:
            raise UsageError("Several are waiting, so give the id." if found else "Nothing of the kind is waiting.")
        if options and rest not in options:
            raise UsageError(f"After the id comes {' or '.join(filter(None, options))}, or nothing.")
        return *found[0], rest

    async def _asked_by_jobs(self) -> list[tuple[Session, Asked]]:
        """A run that began with nowhere to deliver asks in the owner's chat."""
        visit, owners_chat = self._visit, await OwnersChat(self._config, self._outbox).address()
        return [
            (handle(self._config.profile, info.id), asked)
            for info, asked in await answerable(self._config, visit.seat.scope, visit.person.role)
            if (seat := await self._job_seat(info)) and (seat.address or owners_chat) == visit.address
        ]

    async def _job_seat(self, info: SessionInfo) -> Seat | None:
        seat = await seat_of(self._config.store, info.id)
        return seat if seat and seat.job else None
