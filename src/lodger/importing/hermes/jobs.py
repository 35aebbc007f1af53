"""cron/jobs.json. Jobs come paused, or both programs would run them."""

from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from lodger.core.errors import UsageError
from lodger.core.text import mend, one_line
from lodger.extensions.skills.skill import skill_name
from lodger.importing.belonging import Belonging, Destination, Found, Presence, guarded
from lodger.importing.hermes.settings import Config
from lodger.importing.reading import json_in, shaped
from lodger.service.channels.channel import Place
from lodger.service.schedule.jobs import Job, Jobs, new_job
from lodger.service.seats import Address, Seat


class _Schedule(Struct):
    kind: str
    expr: str = ""
    minutes: int = 0
    run_at: str = ""


class _Repeat(Struct):
    times: int = 0


class _Origin(Struct):
    platform: str = ""
    chat_id: str | int = ""


class _Job(Struct):
    id: str
    schedule: _Schedule
    name: str = ""
    prompt: str = ""
    skills: list[str] = []
    model: str = ""
    provider: str = ""
    script: str = ""
    workdir: str = ""
    deliver: str = ""
    origin: _Origin | None = None
    repeat: _Repeat | None = None
    context_from: list[str] | str = []
    enabled_toolsets: list[str] = []


class PausedJob(Belonging):
    kind = "job"

    def __init__(self, theirs: _Job, config: Config) -> None:
        self._id = f"h{sha256(ascii(theirs.id).encode()).hexdigest()[:7]}"
        self.name = f"{self._id} ({one_line(theirs.name or theirs.prompt, 40)})"
        self._theirs = theirs
        self._config = config

    @property
    def key(self) -> str:
        return self._id

    async def presence(self, destination: Destination) -> Presence:
        if await Jobs(destination.store).find(self._id):
            return "same"
        if self._theirs.script:
            raise UsageError(f"It runs the script {self._theirs.script}. Add it anew with: lodger cron add --check")
        job = self._ours(destination)
        destination.check_model(job.seat.model)
        notes = [*self._losses(job), f"It is paused. Pause it in Hermes, and then run: lodger cron resume {self._id}"]
        self.note = " ".join(notes)
        return "absent"

    async def put(self, destination: Destination) -> None:
        await Jobs(destination.store).add(self._ours(destination))

    def _ours(self, destination: Destination) -> Job:
        theirs, when = self._theirs, self._theirs.schedule
        schedule = {"cron": when.expr, "interval": f"every {when.minutes}m", "once": when.run_at}.get(
            when.kind, when.kind
        )
        model = self._config.models.name(theirs.provider, theirs.model) if theirs.model else None
        seat = Seat(address=self._address(destination), model=model)
        prompt = destination.mask(mend(theirs.prompt)) or ("Follow the skills." if theirs.skills else "")
        skills = tuple(map(skill_name, theirs.skills))
        job = new_job(schedule, self._config.timezone, prompt, seat, skills=skills, folder=theirs.workdir or None)
        return replace(job, id=self._id, seat=replace(seat, job=self._id), is_paused=True)

    def _address(self, destination: Destination) -> Address | None:
        channel, _, chat = self._theirs.deliver.partition(",")[0].partition(":")
        if channel == "origin" and (origin := self._theirs.origin):
            channel, chat = origin.platform, str(origin.chat_id)
        chat = chat if channel == "matrix" else chat.partition(":")[0]  # before a thread
        return Address(channel, Place(chat)) if chat and channel in destination.settings.channels else None

    def _losses(self, job: Job) -> Iterator[str]:
        theirs = self._theirs
        if not job.seat.address:
            yield "Its results go to the private chat that you last wrote from."
        if theirs.repeat and theirs.repeat.times and theirs.schedule.kind != "once":
            yield f"It no longer ends after {theirs.repeat.times} runs."
        if theirs.context_from:
            yield "It no longer reads the results of other jobs."
        if theirs.enabled_toolsets:
            yield "It is no longer held to some sets of tools."


def jobs(home: Path, config: Config) -> Found:
    written = json_in(home / "cron/jobs.json")
    listed = written.get("jobs") if isinstance(written, dict) else written
    for number, each in enumerate(shaped(listed or [], list[Any]), 1):
        yield from guarded("job", f"number {number}", _job(each, config))


def _job(written: Any, config: Config) -> Found:
    yield PausedJob(shaped(written, _Job), config)
