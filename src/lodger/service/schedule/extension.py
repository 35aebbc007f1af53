"""The tools with which the agent makes and manages its person's jobs, and `/jobs`."""

import time
from typing import Annotated, Any, Literal

from msgspec import Meta
from msgspec.structs import replace

from lodger.core.codec import to_json
from lodger.core.errors import UsageError
from lodger.core.text import one_line
from lodger.extensions.coding import Coding
from lodger.runtime.commands import Command, Invocation, Table
from lodger.runtime.context import Context
from lodger.runtime.extension import Ask, Deny, Extension, Need
from lodger.runtime.tools import Tool, ToolError, ToolSet
from lodger.service.config import Config
from lodger.service.schedule.jobs import CHANGES, Job, Jobs, new_job
from lodger.service.schedule.when import FORMS, spelt, zone_of
from lodger.service.seats import Seat, seat_of

Action = Literal["pause", "resume", "run", "remove"]
_RUNS_SHOWN = 10


class Scheduling(Extension):
    for_subagents = False

    def __init__(self, config: Config, seat: Seat) -> None:
        self._config = config
        self._jobs = Jobs(config.store, seat.scope)
        tools = [  # a job acts later and unwatched, so it must not be something that a web page asked for
            Tool(self.add_job, needs=self._needs, outward=True),
            Tool(self.list_jobs, read_only=True),
            Tool(self.change_job, outward=True),
        ]
        self.tools = [ToolSet("schedule", tools, "reminders, and jobs for later or every day")]
        self.commands = [Command(self._jobs_command, name="jobs", usage="[pause|resume|run|remove ID]")]

    async def add_job(
        self,
        context: Context,
        schedule: Annotated[str, f"Either {FORMS}"],
        prompt: Annotated[str, "What to do then. It runs in a fresh session, so it must stand alone"],
        timezone: Annotated[str, "Such as Europe/Berlin, if the user's is known"] = "",
        skills: Annotated[tuple[str, ...], Meta(max_length=10)] = (),
        check: Annotated[str, "A command that runs first. With exit status 1 the run is skipped, at no cost"] = "",
        max_cost: Annotated[float, Meta(ge=0, lt=1e6), "USD a run"] = 0,
    ) -> str:
        """Schedule a reminder or a task, once or again and again. Its result is sent to this chat."""
        if not (seat := await seat_of(context.store, context.session_id)):
            raise ToolError("This session is not the service's, so it can't make a job.")
        for name in skills:
            self._config.profile.skills.library.view(seat.scope).get(name)
        zone, folder = timezone or self._config.settings.service.timezone, (await context.info()).folder
        job = new_job(
            schedule, zone, prompt, replace(seat, max_cost=max_cost or None), skills=skills, check=check, folder=folder
        )
        job.check_pace()
        await self._jobs.add(job)
        return f"Job {job.id} first runs at {job.summary()['next'] or 'once'} ({job.timezone})."

    async def list_jobs(self, id: Annotated[str, "For one job's latest runs"] = "") -> str:
        """List the scheduled jobs, with the present time."""
        if id:
            return to_json((await self._jobs.history(id))[-_RUNS_SHOWN:]).decode()
        now = spelt(time.time(), zone_of(self._config.settings.service.timezone))
        return "\n".join([f"It is {now}.", *(to_json(job.summary()).decode() for job in await self._jobs.all())])

    async def change_job(self, context: Context, action: Action, id: str) -> str:
        """Pause, resume, run now or remove a scheduled job."""
        return await self._jobs.change(action, id)

    async def _needs(self, context: Context, arguments: dict[str, Any]) -> list[Need]:
        coding = context.find(Coding)
        if arguments.get("check") and not (coding and coding.environment.has_shell):
            return [Need("add_job", default=Deny("A check needs a shell, and there is none here."))]
        if check := arguments.get("check"):
            return [Need("bash", check, Ask("This job would run its check again and again."), grant="")]
        return [Need("add_job")]

    async def _jobs_command(self, invocation: Invocation) -> Table | str:
        """List your scheduled jobs, or change one."""
        match invocation.text.split():
            case []:
                rows = [_row(job) for job in await self._jobs.all()]
                return Table(("Job", "When", "Does"), rows) if rows else "You have no jobs. Ask me to schedule one."
            case [action, id] if action in CHANGES:
                return await self._jobs.change(action, id)
        raise UsageError("Write /jobs, or /jobs with pause, resume, run or remove, and an id.")


def _row(job: Job) -> tuple[str, ...]:
    about = job.summary()
    return job.id, f"{job.schedule} ({about['next'] or about['status']})", one_line(job.prompt, 80)
