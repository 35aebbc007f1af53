"""Working off the board.

A claim is a lock that dies with its process, so a dead worker's task is free at once. Each round of a task is one
turn of its session, under a key. So whoever takes it over goes on with that turn, or is given the result that it had.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import msgspec
from msgspec import Struct

from lodger.core.errors import LodgerError, describe
from lodger.core.events import Asked, Input
from lodger.core.text import clip
from lodger.extensions.board.cards import Cards, NoSuchTask
from lodger.extensions.board.outlook import Outlook
from lodger.extensions.board.steering import pass_on_comments
from lodger.extensions.board.task import MAX_AFTER, MAX_TEXT, Task
from lodger.extensions.board.tools import VERDICT, Verdict
from lodger.extensions.board.wording import prompt_for
from lodger.extensions.board.workspaces import check_merged, commit, make_workspace, merge_into, uses_workspace
from lodger.runtime.result import Result
from lodger.runtime.session import Session
from lodger.runtime.threads import in_thread
from lodger.runtime.waking import SEAT
from lodger.stores.store import Store, StoreError, Unavailable, records_of

NEWS = "board.news"  # a queue, of what the owner is to be told
_POLL_SECONDS, _OUTAGE_SECONDS = 0.25, 5
Changes = dict[str, Any]


class Worksite(Protocol):
    """An `Agent`, which lies a layer above."""

    def session(self, id: str, *, folder: str | None) -> Session: ...
    async def close(self) -> None: ...


AgentFor = Callable[[Task], Worksite]


class Patience(NamedTuple):
    max_failures: int
    retry_delay: float


class News(Struct, frozen=True):
    task: str
    round: int
    asked: Asked | None = None


class Worker:
    def __init__(
        self, store: Store, agent_for: AgentFor, patience: Patience, on_change: Callable[[Task], None]
    ) -> None:
        self._store, self._cards, self._outlook = store, Cards(store), Outlook(store)
        self._agent_for, self._patience, self._on_change = agent_for, patience, on_change

    async def run(self, until_idle: bool) -> None:
        while True:
            try:
                due = await self._outlook.due()
                if until_idle and not (due or self._outlook.expects_more):
                    return
                await self._take_first(due)
            except Unavailable as error:
                logging.getLogger("lodger").warning(f"The board's worker waits. {error}")
                await asyncio.sleep(_OUTAGE_SECONDS)

    async def _take_first(self, due: list[Task]) -> None:
        for task in due:
            if await self._take(task):
                return
        await asyncio.sleep(_POLL_SECONDS)

    async def _take(self, seen: Task) -> bool:
        if not (claim := await self._cards.claim(seen.id)):
            return False
        try:
            if task := await self._begin(seen):
                self._on_change(task)
                changes = await self._attempt(task)
                await claim.confirm()
                self._on_change(await self._cards.change(task.id, lambda now: changes if _is_same(now, task) else {}))
        except NoSuchTask:  # it was removed meanwhile
            pass
        finally:
            await claim.release()
        return True

    async def _begin(self, seen: Task) -> Task | None:
        """None if the board has changed since it was seen."""
        earlier = {task.id: task for task in await self._found(*seen.after)}
        is_begun = False

        def started(now: Task) -> Changes:
            nonlocal is_begun
            if now != seen or (now.status == "todo" and now.awaited(earlier)):
                return {}
            is_begun = True
            round = now.round + 1 if now.status == "todo" else now.round
            return {"status": "running", "round": round, "is_waiting": False}

        task = await self._cards.change(seen.id, started)
        return task if is_begun else None

    async def _attempt(self, task: Task) -> Changes:
        try:
            changes = await self._in_session(await self._placed(task))
        except (StoreError, NoSuchTask):
            raise
        except Exception as error:
            changes = self._failed(task, describe(error))
        if changes.get("status") in ("blocked", "review"):
            await self._tell(News(task.id, task.round))
        return changes

    async def _placed(self, task: Task) -> Task:
        if task.workspace and Path(task.workspace).is_dir():
            return task
        place = await in_thread(lambda: make_workspace(task))
        return await self._cards.change(task.id, lambda _: place)

    async def _in_session(self, task: Task) -> Changes:
        await self._store.records.delete(records_of(task.session), SEAT)  # or the service would go on with it too
        agent = self._agent_for(task)
        try:
            session = agent.session(task.session, folder=task.workspace)
            if self._store.machine and not task.machine and await uses_workspace(session):
                await self._cards.change(task.id, lambda _: {"machine": self._store.machine})
            said = await self._prompt(session, task)
            if not _is_same(await self._cards.get(task.id), task):
                return {}
            return await self._outcome(session, task, await session.run(said, key=f"round/{task.round}"))
        finally:
            await agent.close()

    async def _prompt(self, session: Session, task: Task) -> Input:
        await session.rename(task.title)
        state, about_git = await session.state(), ""
        earlier = await self._found(*task.after)
        if task.branch and f"round/{task.round}" not in state.turn.keys:
            about_git = await merge_into(session, task, [*await self._found(task.parent), *earlier])
        await pass_on_comments(self._store, task)
        text = prompt_for(task, earlier, not state.messages, about_git)
        return Input.of(text, author="board", outside=any(each.is_outside for each in (task, *earlier)))

    async def _outcome(self, session: Session, task: Task, result: Result[str]) -> Changes:
        if result.pending:
            for asked in result.pending:
                await self._tell(News(task.id, task.round, asked))
            return {"is_waiting": True, "note": f"It waits for you: {result.pending[0].reason}"}
        trouble = await commit(session, task)  # however it ended, since a person may yet move it to done
        if result.status == "failed":
            return self._failed(task, result.reason or "")
        if result.status != "done":
            return {"status": "blocked", "note": result.reason or "It was stopped."}
        state = await session.state()
        verdict = msgspec.convert(state.saved.get(VERDICT), Verdict | None)
        verdict = verdict if verdict and verdict.round == task.round else Verdict(task.round, "complete", result.text)
        task = await self._cards.get(task.id)  # it may have been edited meanwhile
        is_outside = task.is_outside or state.has_read_outside
        if verdict.kind == "block":
            changes = {"status": "blocked", "note": verdict.text}
        elif trouble:
            raise LodgerError(trouble)
        elif verdict.kind == "split":
            changes = await self._split(task, verdict, is_outside)
        else:
            changes = await self._completed(session, task) | {"result": clip(verdict.text, MAX_TEXT)}
        return {"failures": 0, "note": "", "is_outside": is_outside} | changes

    async def _completed(self, session: Session, task: Task) -> Changes:
        """Unless something came up that its agent has not seen."""
        await pass_on_comments(self._store, task)
        if await session.queued() or isinstance((await session.state()).messages[-1], Input):
            return {"status": "todo", "note": "There are new comments."}
        earlier = await self._found(*task.after)
        if any(each.status != "done" for each in earlier):
            return {"status": "todo"}
        await check_merged(session, task, earlier)
        return {"status": "review" if task.review else "done"}

    async def _split(self, task: Task, verdict: Verdict, is_outside: bool) -> Changes:
        ids: list[str] = []
        machine = task.repository and task.machine
        inherited = {name: getattr(task, name) for name in ("priority", "profile", "repository")}
        for number, part in enumerate(verdict.parts):
            made = await self._cards.add(
                title=" ".join(part.title.split()),
                details=part.details,
                after=tuple(ids[each - 1] for each in part.after),
                parent=task.id,
                machine=machine,
                key=f"{task.session}/{task.round}/{number}",
                is_outside=is_outside,
                **inherited,
            )
            ids.append(made.id)
        return {"status": "todo", "after": tuple(dict.fromkeys([*task.after, *ids]))[-MAX_AFTER:]}

    async def _found(self, *ids: str | None) -> list[Task]:
        return [task for id in ids if id and (task := await self._cards.find(id))]

    def _failed(self, task: Task, why: str) -> Changes:
        failures, why = task.failures + 1, clip(why, 2_000)
        if failures >= self._patience.max_failures:
            return {"status": "blocked", "failures": failures, "note": f"It failed {failures} times. {why}"}
        later = time.time() + self._patience.retry_delay * 2 ** (failures - 1)
        return {"status": "todo", "failures": failures, "not_before": later, "note": f"An attempt failed. {why}"}

    async def _tell(self, news: News) -> None:
        """Before the change that it tells of, and so perhaps twice."""
        key = f"{news.task}/{news.asked.id if news.asked else news.round}"
        await self._store.queue.put(NEWS, key, news, delay=1, lane=news.task)


def _is_same(now: Task, claimed: Task) -> bool:
    """A person may have moved it."""
    return now.status == "running" and now.round == claimed.round
