"""The `bash` tool, and the tools for the jobs that it leaves running.

Jobs belong to this process. The log keeps only their names, so that the model can be told when they are gone.
"""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Annotated, Any

from msgspec import Meta
from msgspec.structs import replace

from lodger.core.errors import LodgerError, UsageError
from lodger.core.events import ToolResult
from lodger.core.masking import MASK
from lodger.core.text import mend
from lodger.environments.environment import Command, Environment
from lodger.environments.mounts import Mounts
from lodger.environments.sandbox import Sandbox
from lodger.extensions.coding.access import Access
from lodger.extensions.coding.job import Job
from lodger.extensions.coding.limits import Limits
from lodger.extensions.coding.output import Output
from lodger.extensions.coding.place import explained
from lodger.extensions.coding.workspace import Workspace
from lodger.extensions.permissions.needs import reads_outside
from lodger.runtime.context import Context
from lodger.runtime.extension import Ask, Deny, Need
from lodger.runtime.tools import ToolError, ToolSet, tool
from lodger.runtime.waking import is_served

_TOPIC = "coding.jobs"
_MAX_JOBS = 16
_MAX_WAIT_SECONDS = 3_600
_ANSWER_SECONDS = 0.3  # long enough to see a job fail at once, or answer its input
_INPUT_SECONDS = 10
_UNATTENDED = {
    "TERM": "dumb",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "EDITOR": "false",
    "VISUAL": "false",
    "GIT_EDITOR": "true",  # accepts the message that git proposes
    "GIT_TERMINAL_PROMPT": "0",
    "DEBIAN_FRONTEND": "noninteractive",
    "PYTHONUNBUFFERED": "1",
}


class Shell:
    def __init__(self, workspace: Workspace, access: Access, limits: Limits) -> None:
        self._access = access
        self._workspace = workspace
        self._limits = limits
        self._sessions: dict[str, dict[int, Job]] = {}
        self.bash = tool(
            self._bash if _is_sandbox(workspace.shared) else self._plain_bash,
            name="bash",
            needs=self._to_run,
            when_read_only="also",
            description="Run a command in a fresh bash in the project's folder, with no terminal and no input. "
            f"It is ended after `timeout` seconds, by default {limits.seconds:g}. "
            "Set `background` for a server or anything else that should keep running.",
        )
        tools = [
            tool(self.job_output, read_only=True),
            tool(self.job_input, needs=self._to_write),
            tool(self.job_end, when_read_only="also"),
        ]
        self.job_tools = ToolSet("jobs", tools, "Poll, write to and end background commands.")

    async def _plain_bash(
        self, context: Context, command: str, timeout: Annotated[float, Meta(ge=0)] = 0, background: bool = False
    ) -> ToolResult:
        return await self._bash(context, command, timeout, background)

    async def _bash(
        self,
        context: Context,
        command: str,
        timeout: Annotated[float, Meta(ge=0)] = 0,
        background: bool = False,
        domains: Annotated[tuple[str, ...], Meta(max_length=20), "Blocked hosts to allow. Asks the user"] = (),
        outside_sandbox: Annotated[bool, "Only if the sandbox blocked it. Asks the user"] = False,
    ) -> ToolResult:
        start = partial(self._start, context, command, domains, outside_sandbox)
        if background:
            await self._check_room(context)
            job = await start(timeout or None, takes_input=True)
            number = await self._keep(context, job)
            await job.wait(_ANSWER_SECONDS)
            return await self._news(context, number)
        context.expect_silence(seconds := min(timeout, _MAX_WAIT_SECONDS) or self._limits.seconds)
        job = await start(seconds)
        await job.watch()
        if await job.process.is_running():
            return await self._news(context, await self._keep(context, job))
        return job.report()

    async def job_output(
        self, context: Context, job: int, wait: Annotated[float, Meta(ge=0), "Seconds to wait for it to exit"] = 0
    ) -> ToolResult:
        """Poll a background command: its output since the last look, and whether it still runs."""
        context.expect_silence(seconds := min(wait, _MAX_WAIT_SECONDS))
        await self._job(context, job).wait(seconds)
        return await self._news(context, job)

    async def job_input(self, context: Context, job: int, text: str = "", close: bool = False) -> ToolResult:
        """Write text to a background command's stdin. End a line with a newline. `close` then ends the input."""
        running = self._job(context, job)
        try:
            async with asyncio.timeout(_INPUT_SECONDS):
                await running.process.write(mend(text).encode())
        except TimeoutError:
            raise ToolError(f"Job {job} is not reading its input, and got only part of the text.") from None
        except BrokenPipeError:
            raise ToolError(f"Job {job} takes no input: it has ended, or its stdin is closed.") from None
        if close:
            await running.process.close_input()
        await running.wait(_ANSWER_SECONDS)
        return await self._news(context, job)

    async def job_end(self, context: Context, job: int) -> ToolResult:
        """End (kill, stop) a background command and everything that it started."""
        if context.is_read_only and not self._job(context, job).is_read_only:
            raise ToolError(f"Job {job} began before, and is left running. {context.why_read_only}")
        await self._job(context, job).end()
        return replace(await self._news(context, job), is_error=False)

    async def report_lost_jobs(self, context: Context) -> None:
        ours = self._jobs(context)
        if lost := {number: title for number, title in context.state.saved.get(_TOPIC, []) if number not in ours}:
            await context.tell(f"These background commands belonged to an earlier run, and end with it: {_named(lost)}")
            await self._record(context)

    async def close(self, context: Context) -> None:
        jobs = self._sessions.pop(context.session_id, {})
        running = await _running(jobs)
        await asyncio.gather(*(job.end() for job in jobs.values()))
        for job in jobs.values():
            job.discard()
        if running:
            await context.tell(f"The run is over, so these background commands were ended: {_named(running)}")
        if jobs:
            with suppress(UsageError):  # someone else is driving the session, and has a record of their own
                await self._record(context)

    async def _to_run(self, context: Context, arguments: dict[str, Any]) -> list[Need]:
        if MASK in arguments["command"]:
            return [Need("bash", default=Deny(f"{MASK} stands for a value that you can't see. Work around it."))]
        return await self._access.to_run(context, arguments)

    async def _to_write(self, context: Context, arguments: dict[str, Any]) -> list[Need]:
        """The job may be a shell, so rules that deny a command hold for its input too."""
        job = self._jobs(context).get(arguments["job"])
        if job is None:
            return []
        needs = await self._access.to_run(context, {"command": arguments["text"]})
        needs = [
            replace(each, default=None) if isinstance(each.default, Ask) and each.kind != "send" else each
            for each in needs
        ]
        if await job.environment.containment() is None:
            has_left = job.environment is not self._workspace.stay(context).own
            ask = Ask("Input can make a running command do anything that you can.", firm=has_left)
            needs.append(Need("job_input", default=ask, grant="" if has_left else None))
        return needs

    async def _start(
        self,
        context: Context,
        script: str,
        domains: tuple[str, ...],
        leaving: bool,
        seconds: float | None,
        *,
        takes_input: bool = False,
    ) -> Job:
        stay = self._workspace.stay(context)
        self._sessions.setdefault(context.session_id, {})
        if is_read_only := context.is_read_only:
            environment = await self._access.read_only(context, leaving)
        else:
            environment = (stay.own.outside() if leaving else None) or stay.prepare()
        steps = (await self._workspace.site(context)).steps(script)
        named = [host for step in steps for host in step.hosts]
        is_outside = bool(domains) or reads_outside(steps)
        if environment.outside():
            domains = await self._access.open_network(context, [*domains, *(host for host in named if "*" not in host)])
        folder = (await self._workspace.desk(context)).folder
        command = Command(mend(script), folder, _UNATTENDED, context.secrets, takes_input, domains)
        output = partial(Output, self._limits.within(context), stay.spills)
        job = Job(command, output, None if takes_input else context.progress, is_read_only)
        connections = stay.connections
        job.reads_outside = lambda: is_outside or stay.connections > connections
        with explained(f"The command could not start in {folder}"):
            await job.start(environment, seconds)
        return job

    async def _check_room(self, context: Context) -> None:
        if len(running := await _running(self._jobs(context))) >= _MAX_JOBS:
            raise ToolError(f"At most {_MAX_JOBS} jobs may run. End one of these with job_end: {_named(running)}")

    async def _keep(self, context: Context, job: Job) -> int:
        jobs = self._jobs(context)
        running = await _running(jobs)
        for unasked_for in [number for number in jobs if number not in running][:-_MAX_JOBS]:
            jobs.pop(unasked_for).discard()
        number = context.state.head  # never used before, not even by another process or on another branch
        jobs[number] = job
        if not context.parent and await is_served(context.store, context.session_id):
            job.herald = asyncio.create_task(self._announce(context, number, job))
        await self._record(context)
        return number

    async def _announce(self, context: Context, number: int, job: Job) -> None:
        """Unless the model hears of its end within the turn."""
        await job.wait()
        with suppress(LodgerError):  # the session has gone
            while (await context.info()).status == "running":
                await context.store.log.wait(context.session_id)
            if number in self._jobs(context):
                await context.wake(f"Job {number} (`{job.title}`) has exited with status {job.status}. See job_output.")

    async def is_busy(self, session: str) -> bool:
        jobs = self._sessions.get(session, {})
        return bool(await _running(jobs)) or any(job.herald and not job.herald.done() for job in jobs.values())

    async def _news(self, context: Context, number: int) -> ToolResult:
        job = self._job(context, number)
        if await job.process.is_running():
            subject = "It runs" if job.status is None else "It has exited, but what it started runs"
            return job.report(f"{subject} in the background as job {number}. See the tools job_output and job_end.")
        await job.end()  # for its status and its last words
        self._jobs(context).pop(number, None)
        await self._record(context)
        return job.report(f"Job {number} has ended.")

    async def _record(self, context: Context) -> None:
        await context.save(_TOPIC, list(_titles(self._jobs(context)).items()))

    def _jobs(self, context: Context) -> dict[int, Job]:
        return self._sessions.get(context.session_id, {})

    def _job(self, context: Context, number: int) -> Job:
        jobs = self._jobs(context)
        if number not in jobs:
            raise ToolError(f"There is no job {number}. The jobs are: {_named(_titles(jobs)) or 'none'}")
        return jobs[number]


def _is_sandbox(environment: Environment) -> bool:
    return _is_sandbox(environment.base) if isinstance(environment, Mounts) else isinstance(environment, Sandbox)


def _titles(jobs: dict[int, Job]) -> dict[int, str]:
    return {number: job.title for number, job in jobs.items()}


async def _running(jobs: dict[int, Job]) -> dict[int, str]:
    return {number: job.title for number, job in list(jobs.items()) if await job.process.is_running()}


def _named(titles: dict[int, str]) -> str:
    return ", ".join(f"job {number} (`{title}`)" for number, title in titles.items())
