"""A task, read from the log: the turn that begins with its message, up to that turn's first ending."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Self

from a2a.types import Artifact, Message, Part, Role, Task, TaskState, TaskStatus
from a2a.utils.errors import TaskNotFoundError

from lodger.core.content import Document, Media
from lodger.core.decide import is_due
from lodger.core.events import Answered, Asked, Branched, Event, Input, Letter, Paused, Reply, Resumed, TurnEnded
from lodger.core.text import clip
from lodger.runtime.result import Result
from lodger.web.a2a import waiting
from lodger.web.a2a.receipts import Receipt, is_context, receipts_in, session_of_task
from lodger.web.callers import Caller

MAX_HISTORY_CHARACTERS = 10_000  # of one message
MAX_MEDIA_BYTES = 10_000_000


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
        if not self._ending:
            self._inbox = await self._log.inbox(self.first.session)  # first, as a letter goes from here to the log
            self.take_in(await self._log.read(self.first.session, after=self._cursor))
        status = await (self._status() if self._events else self._status_unread())
        return Task(id=self.first.task_id, context_id=self.first.context_id, status=status)

    def take_in(self, events: Sequence[Event]) -> None:
        for event in islice(events, bisect_right(events, self._cursor, key=lambda each: each.seq), None):
            self._cursor = event.seq
            if not (self._events or (isinstance(event, Input) and event.key == self.first.key)):
                continue
            if isinstance(event, TurnEnded | Branched):
                self._ending = event
                return
            if isinstance(event, Input | Reply | Asked | Answered | Paused | Resumed):
                self._events.append(event)

    async def in_full(self, task: Task, *, with_artifacts: bool = True) -> Task:
        """The task as it was last read."""
        history = self._history(await self._receipts())
        artifacts = await self.artifacts() if with_artifacts else []
        return Task(id=task.id, context_id=task.context_id, status=task.status, history=history, artifacts=artifacts)

    async def artifacts(self) -> list[Artifact]:
        """The agent's last words, and the newest pictures and documents that its tools gave."""
        if not (isinstance(self._ending, TurnEnded) and self._ending.status == "done"):
            return []
        result = Result[str](self.first.session, await self._log.load(self.first.session, self._ending.seq), ())
        parts = {"answer": [Part(text=result.text)], "files": [*_newest(result.media)][::-1]}
        return [Artifact(artifact_id=name, name=name, parts=each) for name, each in parts.items() if each]

    async def _receipts(self) -> list[Receipt]:
        return await receipts_in(self._caller.store, self.first.session, self.first.task_id)

    async def _status_unread(self) -> TaskStatus:
        if any(letter.key == self.first.key for letter in self._inbox):
            return _status(TaskState.TASK_STATE_SUBMITTED, self.first.time)
        if any(each.is_withdrawn for each in await self._receipts()):
            return _status(TaskState.TASK_STATE_CANCELED, self.first.time)
        raise TaskNotFoundError

    async def _status(self) -> TaskStatus:
        match ending := self._ending:
            case TurnEnded(status="done"):
                return _status(TaskState.TASK_STATE_COMPLETED, ending.time)
            case TurnEnded(status="failed"):
                cause = self._ours(ending, self._caller.cause(ending.error or ""))
                return _status(TaskState.TASK_STATE_FAILED, ending.time, cause)
            case TurnEnded() | Branched():
                return _status(TaskState.TASK_STATE_CANCELED, ending.time)
        if (await self._caller.session(self.first.session)).status == "paused" and (status := await self._waiting()):
            return status
        # What it says on its way. Its last words are an artifact, so they are not given here too.
        latest = next((each for each in reversed(self._events) if _is_progress(each)), self._events[0])
        said = self._ours(latest, latest.text) if isinstance(latest, Reply) else None
        return _status(TaskState.TASK_STATE_WORKING, latest.time, said)

    async def _waiting(self) -> TaskStatus | None:
        """Not if it has gone on meanwhile, or an answer is about to be read."""
        state = await self._log.load(self.first.session)
        if state.head != self._cursor or state.status != "paused" or any(is_due(each, state) for each in self._inbox):
            return None
        if not state.pending:
            pause = next(each for each in reversed(self._events) if isinstance(each, Paused))
            text = f"Paused. {pause.reason} Any message to this task goes on from here."
            return _status(TaskState.TASK_STATE_INPUT_REQUIRED, pause.time, self._ours(pause, text))
        self.asked = asked = state.pending[0]
        since = max(asked.time, (await self._receipts())[-1].time)  # so a message that was no answer is asked anew
        return _status(waiting.state_for(self._caller, asked), since, self._asking(asked))

    def _history(self, receipts: list[Receipt]) -> Iterator[Message]:
        """The caller's messages, each after what it was a response to."""
        said = [*((each.key, each.content) for each in self._inbox), *((_key(each), each) for each in self._events)]
        inputs = {key: each.text for key, each in said if isinstance(each, Input)}
        answers = {each.id: _worded(each) for _, each in said if isinstance(each, Answered)}
        unquoted = {each.id: each for each in self._events if isinstance(each, Asked)}
        for receipt in receipts:
            if (text := inputs.get(receipt.key, answers.get(receipt.answers))) is not None:
                if asked := unquoted.pop(receipt.answers, None):
                    yield self._asking(asked)
                yield self._message(Role.ROLE_USER, receipt.message_id, clip(text, MAX_HISTORY_CHARACTERS))

    def _asking(self, asked: Asked) -> Message:
        return self._ours(asked, waiting.worded(self._caller, asked))

    def _ours(self, event: Event, text: str) -> Message:
        return self._message(Role.ROLE_AGENT, f"{self.first.session}-{event.seq}", text)

    def _message(self, role: Role, id: str, text: str) -> Message:
        task_id, context_id = self.first.task_id, self.first.context_id
        return Message(message_id=id, task_id=task_id, context_id=context_id, role=role, parts=[Part(text=text)])


def _status(state: TaskState, since: float, message: Message | None = None) -> TaskStatus:
    status = TaskStatus(state=state, message=message)
    status.timestamp.FromMicroseconds(round(since * 1_000_000))
    return status


def _is_progress(event: Event) -> bool:
    return isinstance(event, Answered | Resumed) or (isinstance(event, Reply) and bool(event.calls and event.text))


def _key(event: Event) -> str:
    return event.key if isinstance(event, Input) else ""


def _worded(answer: Answered) -> str:
    return answer.text if answer.verdict == "answer" else f"{answer.verdict} {answer.id} {answer.text}".strip()


def _newest(media: list[Media]) -> Iterator[Part]:
    room = MAX_MEDIA_BYTES
    for each in reversed(media):
        if (room := room - len(each.data)) < 0:
            return
        yield Part(raw=each.data, media_type=each.media_type, filename=each.name if isinstance(each, Document) else "")
