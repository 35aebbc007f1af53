"""A task, read from the log: the turn that begins with its message, up to that turn's first ending."""

from collections.abc import Iterator
from typing import Self

from a2a.types import Artifact, Message, Part, Role, Task, TaskState, TaskStatus
from a2a.utils.errors import TaskNotFoundError

from lodger.conversation.wording import in_full
from lodger.core.content import Document, Media
from lodger.core.decide import is_due
from lodger.core.events import Answered, Asked, Branched, Event, Input, Letter, Paused, Reply, Resumed, TurnEnded
from lodger.core.text import clip
from lodger.runtime.result import Result
from lodger.web.a2a.receipts import Receipt, is_context, receipts_in, session_of_task
from lodger.web.callers import Caller

MAX_HISTORY_CHARACTERS = 10_000  # of one message
MAX_MEDIA_BYTES = 10_000_000
_APPROVAL_CHARACTERS = 2_000


class TaskReader:
    """Each `read` takes in only the events that are new. After one, `asked` is what the task waits for."""

    def __init__(self, caller: Caller, first: Receipt) -> None:
        self.first = first
        self.asked: Asked | None = None
        self._caller = caller
        self._log = caller.store.log
        self._cursor = first.after
        self._events: list[Input | Reply | Asked | Answered | Paused | Resumed] = []
        self._ending: TurnEnded | Branched | None = None
        self._inbox: list[Letter] = []

    @classmethod
    async def of(cls, caller: Caller, id: str) -> Self:
        session = session_of_task(id)
        is_theirs = is_context(session) and id.isprintable() and await caller.find_session(session)
        for receipt in await receipts_in(caller.store, session, id) if is_theirs else ():
            if receipt.begins_task:
                return cls(caller, receipt)
        raise TaskNotFoundError

    async def read(self) -> Task:
        """Without history or artifacts. Raises `TaskNotFoundError` if its message was never stored."""
        self.asked = None
        self._inbox = await self._log.inbox(self.first.session)  # first, as a letter goes from here to the log
        for event in await self._log.read(self.first.session, after=self._cursor):
            self._take_in(event)
        status = await (self._status() if self._events else self._status_unread())
        return Task(id=self.first.task_id, context_id=self.first.context_id, status=status)

    async def in_full(self, task: Task, *, with_artifacts: bool = True) -> Task:
        """The task as it was last read."""
        history = self._history(await receipts_in(self._caller.store, self.first.session, task.id))
        artifacts = await self.artifacts() if with_artifacts else []
        return Task(id=task.id, context_id=task.context_id, status=task.status, history=history, artifacts=artifacts)

    async def artifacts(self) -> list[Artifact]:
        """The agent's last words, and the newest pictures and documents that its tools gave."""
        if not (isinstance(self._ending, TurnEnded) and self._ending.status == "done"):
            return []
        result = Result[str](self.first.session, await self._log.load(self.first.session, self._ending.seq), ())
        parts = {"answer": [Part(text=result.text)], "files": [*_newest(result.media)][::-1]}
        return [Artifact(artifact_id=name, name=name, parts=each) for name, each in parts.items() if each]

    def _take_in(self, event: Event) -> None:
        self._cursor = event.seq
        if self._ending or not (self._events or (isinstance(event, Input) and event.key == self.first.key)):
            return
        if isinstance(event, TurnEnded | Branched):
            self._ending = event
        elif isinstance(event, Input | Reply | Asked | Answered | Paused | Resumed):
            self._events.append(event)

    async def _status_unread(self) -> TaskStatus:
        if any(letter.key == self.first.key for letter in self._inbox):
            return self._stated(TaskState.TASK_STATE_SUBMITTED, Input((), time=self.first.time))
        if any(each.is_withdrawn for each in await receipts_in(self._caller.store, self.first.session, self.first.task_id)):
            return self._stated(TaskState.TASK_STATE_CANCELED, Input((), time=self.first.time))
        raise TaskNotFoundError

    async def _status(self) -> TaskStatus:
        match ending := self._ending:
            case TurnEnded(status="done"):
                return self._stated(TaskState.TASK_STATE_COMPLETED, ending)
            case TurnEnded(status="failed"):
                return self._stated(TaskState.TASK_STATE_FAILED, ending, self._caller.cause(ending.error or ""))
            case TurnEnded() | Branched():
                return self._stated(TaskState.TASK_STATE_CANCELED, ending)
        if (await self._caller.session(self.first.session)).status == "paused" and (waiting := await self._waiting()):
            return waiting
        # What it says on its way. Its last words are an artifact, so they are not given here too.
        latest = next((each for each in reversed(self._events) if _is_progress(each)), self._events[0])
        return self._stated(TaskState.TASK_STATE_WORKING, latest, latest.text if isinstance(latest, Reply) else "")

    async def _waiting(self) -> TaskStatus | None:
        """Not if it has gone on meanwhile, or an answer is about to be read."""
        state = await self._log.load(self.first.session)
        if state.head != self._cursor or state.status != "paused" or any(is_due(each, state) for each in self._inbox):
            return None
        if not state.pending:
            pause = next(each for each in reversed(self._events) if isinstance(each, Paused))
            text = f"Paused. {pause.reason} Any message to this task goes on from here."
            return self._stated(TaskState.TASK_STATE_INPUT_REQUIRED, pause, text)
        self.asked = asked = state.pending[0]
        if asked.kind == "question":
            return self._stated(TaskState.TASK_STATE_INPUT_REQUIRED, asked, _question(asked))
        call = clip(in_full(asked.call), _APPROVAL_CHARACTERS)
        text = f"The approval {asked.id} waits for a person, and no message can give it. {asked.reason}\n\n{call}"
        return self._stated(TaskState.TASK_STATE_AUTH_REQUIRED, asked, text)

    def _stated(self, state: TaskState, since: Event, text: str = "") -> TaskStatus:
        status = TaskStatus(state=state, message=self._ours(since, text) if text else None)
        status.timestamp.FromMilliseconds(round(since.time * 1_000))
        return status

    def _history(self, receipts: list[Receipt]) -> Iterator[Message]:
        """The caller's messages, and the questions that they answered."""
        said: list[tuple[str, object]] = [(letter.key, letter.content) for letter in self._inbox]
        said += [(each.key, each) for each in self._events if isinstance(each, Input)]
        texts = {key: each.text for key, each in said if isinstance(each, Input)}
        texts |= {each.id: each.text for each in (*self._events, *(each for _, each in said)) if isinstance(each, Answered)}
        questions = {each.id: each for each in self._events if isinstance(each, Asked)}
        for receipt in receipts:
            if question := questions.get(receipt.answers):
                yield self._ours(question, _question(question))
            if (text := texts.get(receipt.answers or receipt.key)) is not None:
                yield self._message(Role.ROLE_USER, receipt.message_id, clip(text, MAX_HISTORY_CHARACTERS))

    def _ours(self, event: Event, text: str) -> Message:
        return self._message(Role.ROLE_AGENT, f"{self.first.session}-{event.seq}", text)

    def _message(self, role: Role, id: str, text: str) -> Message:
        first = self.first
        return Message(message_id=id, task_id=first.task_id, context_id=first.context_id, role=role, parts=[Part(text=text)])


def _is_progress(event: Event) -> bool:
    return isinstance(event, Answered | Resumed) or (isinstance(event, Reply) and bool(event.calls and event.text))


def _question(asked: Asked) -> str:
    options = asked.state.get("options", ()) if isinstance(asked.state, dict) else ()
    return "\n".join([asked.reason, *(f"- {each}" for each in options)])


def _newest(media: list[Media]) -> Iterator[Part]:
    room = MAX_MEDIA_BYTES
    for each in reversed(media):
        if (room := room - len(each.data)) < 0:
            return
        yield Part(raw=each.data, media_type=each.media_type, filename=each.name if isinstance(each, Document) else "")
