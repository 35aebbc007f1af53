"""Running jobs. Each due time is a timer in the store's queue, and sets the next before it does anything else."""

import time
from hashlib import sha256

from msgspec.structs import replace

from lodger.conversation.lookup import handle
from lodger.core.errors import LodgerError
from lodger.core.events import Input
from lodger.core.text import one_line
from lodger.extensions.goals.check import run_check
from lodger.profile.anchors import anchor_session, machine_of
from lodger.runtime.commands import Send
from lodger.service.audience import Rested
from lodger.service.config import Config
from lodger.service.lanes import Lanes
from lodger.service.logs import log
from lodger.service.machines import Elsewhere, absence
from lodger.service.markdown import escaped
from lodger.service.metrics import Metrics
from lodger.service.outbox import Outbox
from lodger.service.owners_chat import OwnersChat
from lodger.service.resident import Resident
from lodger.service.residents import Residents
from lodger.service.schedule.deliveries import Deliveries
from lodger.service.schedule.jobs import TIMERS, Job, Jobs, Run, Timer
from lodger.service.schedule.when import spelt, zone_of
from lodger.service.seats import Address, Seat
from lodger.service.workers import Workers
from lodger.stores.store import SessionInfo, StoreError

_SILENT = "[SILENT]"
_MAX_FAILURES = 3
_CHECK_SECONDS = 60
_FRAME = f"""\
[This is a scheduled job, due at {{due}}. Nobody is watching. Your last reply is sent to the user as it stands. \
If there is nothing to tell them, reply with only {_SILENT}.]"""


class Scheduler:
    def __init__(
        self, config: Config, residents: Residents, workers: Workers, outbox: Outbox, metrics: Metrics
    ) -> None:
        self.lanes = Lanes(config.store, TIMERS, Timer, self._ring)
        self._config = config
        self._residents = residents
        self._workers = workers
        self._outbox = outbox
        self._metrics = metrics
        self._jobs = Jobs(config.store)
        self._owner = OwnersChat(config, outbox)
        workers.on_rest.append(self._settle)

    async def arm_all(self) -> None:
        """For a job that was stored by a process which died before it set the timer."""
        for job in await self._jobs.all():
            await self._jobs.arm(job, time.time())

    async def _ring(self, timer: Timer, _: bool) -> None:
        job, now = await self._jobs.find(timer.job), time.time()
        if not job or (job.is_paused and not timer.is_by_hand):
            return
        grace, runs = self._config.settings.service.grace, await self._jobs.history(job.id)
        earlier = next((run for run in runs if run.id == timer.key), None)
        is_late = now - timer.due > max(grace, 1) and not (timer.is_by_hand or earlier)
        if not timer.is_by_hand:
            await self._jobs.arm(job, max(timer.due, now - grace) if is_late else max(timer.due, now))
        run = Run(timer.key, timer.due, "running")
        if is_late:
            await self._end(job, replace(run, status="missed", detail="The service was not running."))
            if job.due_after(timer.due) is None:
                await self._deliver(
                    job, run, f"I was not running when this was due, and missed it: {escaped(job.prompt)}"
                )
        elif not earlier and await self._is_under_way(job, runs):
            await self._end(job, replace(run, status="skipped", detail="The run before had not ended."))
        elif not earlier or earlier.status == "running":
            await self._begin(job, run)

    async def _is_under_way(self, job: Job, runs: list[Run]) -> bool:
        """A run that was stopped or finished elsewhere, as in a terminal, has not told us."""
        for run in (each for each in runs if each.status == "running"):
            info = await self._config.store.log.info(run.id)
            is_open = info and (info.status in ("running", "paused") or not info.head)
            if is_open or await self._workers.lanes.items(run.id):
                return True
            await self._jobs.record(job.id, replace(run, status="skipped", detail="It was ended by hand."))
        return False

    async def _begin(self, job: Job, run: Run) -> None:
        config, store = self._config, self._config.store
        await self._jobs.record(job.id, run)
        seat = replace(job.seat, address=await self._target(job))
        folder = job.folder or str(config.folder_of(seat.scope))
        await store.log.create(SessionInfo(run.id, one_line(job.prompt, 60), folder, scope=seat.scope))
        if job.folder and (machine := await machine_of(store, SessionInfo(job.anchor))):
            await anchor_session(store, run.id, machine)
        try:
            async with self._residents.open(run.id, seat) as resident:
                is_begun = (await resident.session.state()).turn.keys or await resident.session.queued()
                said = Input.of(job.prompt) if is_begun else await self._prompt(job, run, resident)
                if said:
                    return await self._workers.send(run.id, seat, said, "job")
                await self._end(job, replace(run, status="skipped", detail="The check found nothing to do."))
                await resident.session.delete()
        except Elsewhere as elsewhere:
            await self._jobs.record(job.id, replace(run, detail=await absence(store, elsewhere.machine) or ""))
            raise
        except StoreError:
            raise
        except LodgerError as error:
            await self._end(job, replace(run, status="failed", detail=config.mask(str(error))))

    async def _prompt(self, job: Job, run: Run, resident: Resident) -> Input | None:
        """None if the check says that there is nothing to do."""
        parts = [job.prompt, _FRAME.format(due=spelt(run.due, zone_of(job.timezone)))]
        if job.check:
            if not resident.role.lists("bash"):
                raise LodgerError("Its check needs a shell, and its creator has none.")
            async with resident.session.hold() as context:
                checked = await run_check(context, job.check, _CHECK_SECONDS)
            if checked.status == 1:
                return None
            if checked.status != 0:
                raise LodgerError(f"{checked.summary} {checked.output[-500:]}")
            parts += [f"[The job's check printed:]\n{checked.output}"] if checked.output else []
        for name in job.skills:
            if isinstance(loaded := await resident.session.command(f"/skill {name}"), Send):
                parts.append(str(loaded.prompt))
        return Input.of(*parts, author=f"job:{job.id}", outside=bool(job.check))

    async def _settle(self, session: str, seat: Seat, rested: Rested) -> None:
        if not (seat.job and (job := await self._jobs.find(seat.job))):
            return
        run = next((each for each in await self._jobs.history(job.id) if each.id == session), None)
        result = rested.result
        if not run or (result and result.pending):
            return
        if result and result.status == "done":
            is_silent = result.text.strip() in ("", _SILENT) or result.text.rstrip().endswith(f"\n{_SILENT}")
            if not is_silent:
                await self._deliver(replace(job, seat=seat), run, result.text)
            ended = replace(run, status="silent" if is_silent else "done", detail=one_line(result.text, 200))
            await self._end(job, ended)
        elif run.status == "running":
            cause = (result.reason or "It was stopped.") if result else rested.error
            await self._end(job, replace(run, status="failed", detail=cause))
            await handle(self._config.profile, session).cancel()  # nobody is there to lift a pause

    async def _target(self, job: Job) -> Address | None:
        return job.seat.address or (None if job.seat.scope else await self._owner.address())

    async def _deliver(self, job: Job, run: Run, text: str) -> None:
        if address := await self._target(job):
            key = f"{run.id}/{sha256(text.encode()).hexdigest()[:8]}"
            is_outside = (await self._config.store.log.load(run.id)).has_read_outside
            told = f"[The scheduled job {job.id} sent this to the chat:]\n{text}"
            await Deliveries(self._config.store, address).note(key, run.due, told, is_outside)
            await self._outbox.post(address, key, text)

    async def _end(self, job: Job, run: Run) -> None:
        """Whoever must know is told before the record says that all is done."""
        if run.status == "failed":
            await self._report_failure(job, run)
        await self._jobs.record(job.id, run)
        self._metrics.count("job_runs", status=run.status)
        log.info("job ran", job=job.id, status=run.status, error=run.detail if run.status == "failed" else None)

    async def _report_failure(self, job: Job, run: Run) -> None:
        runs = [each for each in await self._jobs.history(job.id) if each.due > job.resumed and each.id != run.id]
        outcomes = [each.status for each in runs if each.status in ("done", "silent", "failed")]
        is_repeated = outcomes[1 - _MAX_FAILURES :] == ["failed"] * (_MAX_FAILURES - 1)
        if not is_repeated and job.due_after(run.due) is not None:
            return
        news = f"failed {_MAX_FAILURES} times in a row, and is paused" if is_repeated else "failed"
        text = f"The job {job.id} ({one_line(job.prompt, 60)}) {news}."
        if is_repeated:
            await self._jobs.pause(job.id)
        await self._owner.tell(f"{run.id}/failed", escaped(f"{text} {run.detail}"))
        if job.seat.address and job.seat.address != await self._owner.address():
            await self._outbox.post(job.seat.address, f"{run.id}/failed-too", escaped(text))
