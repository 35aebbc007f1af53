"""Jobs and their histories. They lie in the store, so any process can change them while the service runs."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from lodger.core.errors import UsageError
from lodger.core.events import Cancel, Letter
from lodger.profile.anchors import anchor_session
from lodger.runtime.ids import new_id
from lodger.runtime.locking import held
from lodger.runtime.waking import wake
from lodger.service.logs import SEE_LOG
from lodger.service.schedule.when import Schedule, spelt, zone_of
from lodger.service.seats import Seat
from lodger.stores.store import ConflictError, Store

TIMERS = "service.timers"
CHANGES = {
    "pause": "Keep a job from running.",
    "resume": "Let a paused job run again.",
    "run": "Have the service run a job now.",
    "remove": "Remove a job and its history, and stop a run that is under way. Its sessions stay.",
}
_JOBS, _RUNS = "service.jobs", "service.runs"
_MAX_JOBS = 100  # of one scope
_MAX_CHARACTERS = 20_000
LEAST_SECONDS = 60
_RUNS_KEPT = 100
_KEEP_FINISHED_SECONDS = 30 * 86_400


class Job(Struct, frozen=True):
    """`seat` has its creator's rights, and its model, budget and delivery target."""

    id: str
    schedule: str
    timezone: str
    prompt: str
    seat: Seat
    created: float
    skills: tuple[str, ...] = ()
    check: str = ""
    folder: str | None = None
    is_paused: bool = False
    resumed: float = 0  # failures before this are forgiven
    key: str = ""  # of the request that added it

    @property
    def anchor(self) -> str:
        """The id under which the machine with its `folder` is noted, as if it were a session."""
        return f"job-{self.id}"

    def due_after(self, moment: float) -> float | None:
        return Schedule(self.schedule, zone_of(self.timezone), self.created).after(moment)

    def check_pace(self) -> None:
        """For one that the owner has not typed."""
        first = self.due_after(self.created)
        if first and (second := self.due_after(first)) and second - first < LEAST_SECONDS:
            raise UsageError(f"A job may run at most every {LEAST_SECONDS} s.")

    def summary(self) -> dict[str, Any]:
        """As a listing shows it."""
        due, seat = self.due_after(time.time()), self.seat
        return {
            "id": self.id,
            "status": "paused" if self.is_paused else "finished" if due is None else "active",
            "next": None if self.is_paused or due is None else spelt(due, zone_of(self.timezone)),
            **{name: getattr(self, name) for name in ("schedule", "timezone", "prompt", "skills", "check", "folder")},
            **{name: getattr(seat, name) for name in ("model", "max_cost", "scope")},
            "deliver": seat.address and str(seat.address),
        }


class Timer(Struct, frozen=True):
    job: str
    due: float
    is_by_hand: bool = False

    @property
    def key(self) -> str:
        """Also the id of its run's session. There is one for a job and a time, however many set it."""
        return f"job-{self.job}-{self.due * 1_000:.0f}"


class Run(Struct, frozen=True):
    id: str
    due: float
    status: Literal["running", "done", "silent", "skipped", "missed", "failed"]
    detail: str = ""


def new_job(schedule: str, timezone: str | None, prompt: str, seat: Seat, **options: Any) -> Job:
    job = Job(new_id()[:8], schedule.strip(), zone_of(timezone).key, prompt.strip(), seat, time.time(), **options)
    if not job.prompt or len(job.prompt) + len(job.check) > _MAX_CHARACTERS:
        raise UsageError(f"A job needs a prompt, of at most {_MAX_CHARACTERS:,} characters together with its check.")
    if job.due_after(job.created) is None:
        raise UsageError(f"{job.schedule} never comes. It is now {spelt(job.created, zone_of(job.timezone))}.")
    return replace(job, seat=replace(seat, job=job.id))


class Jobs:
    """With a `scope`, the jobs of others do not exist."""

    def __init__(self, store: Store, scope: str | None = None) -> None:
        self._store = store
        self._scope = scope

    async def all(self) -> list[Job]:
        jobs = (msgspec.convert(record.value, Job) for record in await self._store.records.scan(_JOBS))
        return sorted((job for job in jobs if self._scope in (None, job.seat.scope)), key=lambda job: job.created)

    async def find(self, id: str) -> Job | None:
        record = await self._store.records.get(_JOBS, id)
        job = msgspec.convert(record.value, Job) if record else None
        return job if job and self._scope in (None, job.seat.scope) else None

    async def get(self, id: str) -> Job:
        if job := await self.find(id):
            return job
        raise UsageError(f"There is no job {id!r:.40}.")

    async def add(self, job: Job) -> Job:
        """With the `key` of an earlier job of its scope, it gives that one and adds nothing."""
        async with held(self._store.log, f"\n{_JOBS}/{job.seat.scope}"):
            others = await Jobs(self._store, job.seat.scope).all()
            if job.key and (earlier := next((each for each in others if each.key == job.key), None)):
                return earlier
            await self._make_room(others)
            if job.folder:
                await anchor_session(self._store, job.anchor)
            await self._store.records.put(_JOBS, job.id, job)
        await self.arm(job, job.created)
        return job

    async def _make_room(self, others: list[Job]) -> None:
        old = [each for each in others if each.due_after(time.time() - _KEEP_FINISHED_SECONDS) is None]
        if len(others) - len(old) >= _MAX_JOBS:
            raise UsageError(f"There are {_MAX_JOBS} jobs already, which is the limit. Remove one first.")
        for each in old:
            await self.remove(each.id)

    async def change(self, action: str, id: str) -> str:
        """One of `CHANGES`. Says what was done."""
        await {"pause": self.pause, "resume": self.resume, "run": self.run_now, "remove": self.remove}[action](id)
        if action == "resume" and (await self.get(id)).due_after(time.time()) is None:
            return "Its time has passed, so it will not run unless you run it."
        return {"pause": "Paused.", "resume": "Resumed.", "run": "It is due now.", "remove": "Removed."}[action]

    async def remove(self, id: str) -> None:
        runs, log = await self.history(id), self._store.log
        await self._store.records.delete(_JOBS, id)
        for run in runs:
            if run.status == "running" and (info := await log.info(run.id)):
                await log.post(run.id, Letter(new_id(), Cancel()))
                await wake(self._store, run.id, info.head)
        await self._store.records.delete(_RUNS, id)

    async def pause(self, id: str) -> Job:
        await self.get(id)
        await self._change(_JOBS, id, lambda job: job and job | {"is_paused": True})
        return await self.get(id)

    async def resume(self, id: str) -> Job:
        await self.get(id)
        await self._change(_JOBS, id, lambda job: job and job | {"is_paused": False, "resumed": time.time()})
        await self.arm(job := await self.get(id), time.time())
        return job

    async def run_now(self, id: str) -> None:
        await self._set(Timer((await self.get(id)).id, time.time(), is_by_hand=True))

    async def arm(self, job: Job, after: float) -> None:
        if not job.is_paused and (due := job.due_after(after)) is not None:
            await self._set(Timer(job.id, due))

    async def history(self, id: str) -> list[Run]:
        """Oldest first. A failure's cause may name the owner's accounts and files, so others don't get it."""
        await self.get(id)
        record = await self._store.records.get(_RUNS, id)
        runs = msgspec.convert(record.value, list[Run]) if record else []
        return [replace(run, detail=SEE_LOG) if self._scope and run.status == "failed" else run for run in runs]

    async def record(self, id: str, run: Run) -> None:
        """In place of an earlier entry for the same run."""

        def entered(runs: list[dict[str, Any]] | None) -> list[dict[str, Any]]:
            by_id = {each["id"]: each for each in (*(runs or ()), msgspec.to_builtins(run))}
            going_on = [each for each in by_id.values() if each["status"] == "running"]
            latest = list(by_id.values())[-_RUNS_KEPT:]
            return [*(each for each in going_on if each not in latest), *latest]

        await self._change(_RUNS, id, entered)

    async def _set(self, timer: Timer) -> None:
        await self._store.queue.put(TIMERS, timer.key, timer, delay=timer.due - time.time(), lane=timer.job)

    async def _change(self, namespace: str, id: str, change: Callable[[Any], Any]) -> None:
        while True:
            record = await self._store.records.get(namespace, id)
            with suppress(ConflictError):
                if value := change(record and record.value):
                    await self._store.records.put(namespace, id, value, version=record.version if record else 0)
                return
