"""The caller's scheduled jobs."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from lodger.service.schedule import jobs
from lodger.service.schedule.jobs import Jobs, Run, new_job
from lodger.service.seats import parse_address
from lodger.web.api.shapes import Listing, Name, PathText, Strict, existing_folder
from lodger.web.callers import Caller
from lodger.web.refusals import forbidden, missing


class NewJob(Strict, frozen=True):
    """`max_cost` is in USD a run. `model`, `check`, `folder` and `deliver` (CHANNEL:CHAT) are only for the owner."""

    schedule: Name
    prompt: str
    timezone: Name | None = None
    skills: Annotated[tuple[Name, ...], Meta(max_length=10)] = ()
    max_cost: Annotated[float, Meta(gt=0, lt=1e6)] | None = None
    model: Name | None = None
    check: str = ""
    folder: PathText | None = None
    deliver: Name | None = None


class Job(Struct, frozen=True):
    """`next` is a time in ISO 8601."""

    id: str
    status: Literal["active", "paused", "finished"]
    next: str | None
    schedule: str
    timezone: str
    prompt: str
    skills: tuple[str, ...]
    max_cost: float | None
    model: str | None
    check: str
    folder: str | None
    deliver: str | None


class JobInFull(Job, frozen=True):
    """`history` has the latest runs, oldest first. The id of each is that of its session."""

    history: list[Run]


async def list_jobs(caller: Caller) -> Listing[Job]:
    """Your jobs, oldest first."""
    return Listing([_shown(job) for job in await _jobs(caller).all()])


async def add_job(caller: Caller, body: NewJob) -> Job:
    """Schedules a prompt: after a delay (`30m`), `every 30m`, by a cron expression or at a time.

    An Idempotency-Key counts only once.
    """
    _must_have_schedule(caller)
    caller.check_model(body.model)
    if body.check or body.folder or body.deliver:
        caller.must_be_owner("give a job a check, a folder or a place to deliver to")
    address = parse_address(body.deliver, caller.config.settings.channels) if body.deliver else None
    library = caller.config.profile.skills.library.view(caller.scope)
    job = new_job(
        body.schedule,
        body.timezone or caller.config.settings.service.timezone,
        caller.config.mask(body.prompt),
        replace(caller.seat, address=address, model=body.model, max_cost=body.max_cost),
        skills=tuple(library.get(name).name for name in body.skills),
        check=body.check,
        folder=body.folder and existing_folder(body.folder),
        key=caller.idempotency_key,
    )
    if not caller.is_owner:
        job.check_pace()
    return _shown(await _jobs(caller).add(job))


async def get_job(caller: Caller, id: str) -> JobInFull:
    """A job, with its history."""
    job, runs = await _own(caller, id), await _jobs(caller).history(id)
    history = [replace(run, detail=caller.cause(run.detail)) if run.status == "failed" else run for run in runs]
    return JobInFull(**asdict(_shown(job)), history=history)


async def pause_job(caller: Caller, id: str) -> Job:
    """Keeps a job from running."""
    await _own(caller, id)
    return _shown(await _jobs(caller).pause(id))


async def resume_job(caller: Caller, id: str) -> Job:
    """Lets a paused job run again."""
    await _own(caller, id)
    _must_have_schedule(caller)
    return _shown(await _jobs(caller).resume(id))


async def run_job(caller: Caller, id: str) -> None:
    """Makes a job due now. Its history tells how that went."""
    await _own(caller, id)
    _must_have_schedule(caller)
    if not caller.is_owner:
        caller.inbound.guard.admit_run(id)
    await _jobs(caller).run_now(id)


async def remove_job(caller: Caller, id: str) -> None:
    """Removes a job and its history. Its sessions stay."""
    await _own(caller, id)
    await _jobs(caller).remove(id)


def _jobs(caller: Caller) -> Jobs:
    return Jobs(caller.store, caller.scope)


async def _own(caller: Caller, id: str) -> jobs.Job:
    if job := await _jobs(caller).find(id):
        return job
    raise missing("job")


def _must_have_schedule(caller: Caller) -> None:
    if not (caller.is_owner or caller.role.lists("schedule")):
        raise forbidden(f'Jobs need "schedule" in roles.{caller.person.role}.tools.')


def _shown(job: jobs.Job) -> Job:
    return msgspec.convert(job.summary(), Job)
