"""`lodger cron`."""

import time
from argparse import Namespace
from functools import partial
from itertools import islice
from pathlib import Path

from lodger.cli.console import note, say, say_json, say_table
from lodger.cli.parsers import Actions, count, invocation, money
from lodger.conversation.lookup import handle
from lodger.conversation.results import DONE
from lodger.core.errors import UsageError
from lodger.core.paths import expanded
from lodger.core.text import mend, one_line
from lodger.profile.home import SERVICE_LOCK
from lodger.profile.profile import Profile
from lodger.service.schedule.jobs import CHANGES, Jobs, Run, new_job
from lodger.service.schedule.when import FORMS, Schedule, moment_of, spelt, zone_of
from lodger.service.seats import Seat, parse_address

_MAX_COUNT = 10_000


def parse(arguments: list[str]) -> Namespace:
    actions = Actions("cron", f"Jobs that `lodger serve` runs by the clock.\nA SCHEDULE is {FORMS}.")
    add, upcoming = actions.add("add", _add, json=True), actions.add("next", _next)
    for action in (add, upcoming):
        action.add_argument("schedule", metavar="SCHEDULE")
        action.add_argument("--tz", metavar="ZONE", help="such as Europe/Berlin. By default this machine's")
    add.add_argument("prompt", metavar="PROMPT")
    add.add_argument("--deliver", metavar="CHANNEL:CHAT", help="by default the private chat that you last wrote from")
    add.add_argument("--skill", action="append", default=[], metavar="NAME", help="load this skill first. May repeat")
    add.add_argument("-m", "--model", metavar="PROVIDER/NAME")
    add.add_argument("--max-cost", type=money, metavar="USD", help="for each run")
    add.add_argument("--check", default="", metavar="COMMAND", help="runs first. With exit status 1 the run is skipped")
    add.add_argument("--folder", type=Path, help="where it works, by default the service's folder")
    upcoming.add_argument("--after", metavar="TIME", help="by default now")
    upcoming.add_argument("--count", type=count, default=5, metavar="N", help="by default 5")
    actions.add("list", _list, json=True)
    actions.add("history", _history, json=True).add_argument("id", metavar="ID")
    for name, about in CHANGES.items():
        change = partial(_change, name)
        change.__doc__ = about
        actions.add(name, change).add_argument("id", metavar="ID")
    return actions.parser.parse_args(arguments)


async def _add(profile: Profile, options: Namespace) -> int:
    """Schedule a prompt, and print the job's id."""
    from lodger.service.owners_chat import has_owner_written

    address = parse_address(options.deliver, profile.settings.channels) if options.deliver else None
    if options.model:
        profile.model(options.model)
    folder = options.folder and expanded(options.folder).resolve()
    if folder and not folder.is_dir():
        raise UsageError(f"{folder} is not a folder.")
    job = new_job(
        options.schedule,
        options.tz or profile.settings.service.timezone,
        mend(options.prompt),
        Seat(address=address, model=options.model, max_cost=options.max_cost),
        skills=tuple(profile.skills.at_start.get(name).name for name in options.skill),
        check=mend(options.check),
        folder=folder and mend(str(folder)),
    )
    await Jobs(profile.store).add(job)
    if options.json:
        say_json([job.summary()])
    else:
        say(job.id)
    note(f"It first runs at {job.summary()['next'] or 'once'}.{await _unless_served(profile, options)}")
    if not (address or await has_owner_written(profile.store)):
        note("Until you write to the bot in private, its results go only to its history.")
    return DONE


async def _next(profile: Profile, options: Namespace) -> int:
    """Print the next times of a schedule."""
    zone = zone_of(options.tz or profile.settings.service.timezone)
    after = moment_of(options.after, zone) if options.after else time.time()
    if options.count > _MAX_COUNT:
        raise UsageError(f"--count is at most {_MAX_COUNT:,}.")
    times = list(islice(Schedule(options.schedule, zone, after).times(after), options.count))
    if not times:
        raise UsageError(f"{options.schedule} never comes after {spelt(after, zone)}.")
    say("\n".join(spelt(each, zone) for each in times))
    return DONE


async def _list(profile: Profile, options: Namespace) -> int:
    """List everyone's jobs."""
    jobs = [job.summary() for job in await Jobs(profile.store).all()]
    if options.json:
        say_json(jobs)
    elif jobs:
        rows = [
            (
                job["id"],
                job["schedule"],
                job["next"] or job["status"],
                job["scope"] or "owner",
                one_line(job["prompt"], 60),
            )
            for job in jobs
        ]
        say_table([("ID", "SCHEDULE", "NEXT", "WHOSE", "PROMPT"), *rows])
    else:
        note("There are no jobs.")
    return DONE


async def _history(profile: Profile, options: Namespace) -> int:
    """List a job's latest runs. The id of each is that of its session."""
    jobs = Jobs(profile.store)
    zone = zone_of((await jobs.get(options.id)).timezone)
    history = await jobs.history(options.id)
    runs = [(run.id, spelt(run.due, zone), run.status, await _detail(profile, run, options)) for run in history]
    if options.json:
        say_json([dict(zip(("id", "due", "status", "detail"), run, strict=True)) for run in runs])
    elif runs:
        say_table([("SESSION", "DUE", "STATUS", "DETAIL"), *((*run[:3], one_line(run[3], 80)) for run in runs)])
    else:
        note("It has not run yet.")
    return DONE


async def _detail(profile: Profile, run: Run, options: Namespace) -> str:
    is_waiting = run.status == "running" and await handle(profile, run.id).pending()
    return f"It waits for you. See: {invocation(options)} approvals list" if is_waiting else run.detail


async def _change(action: str, profile: Profile, options: Namespace) -> int:
    done = await Jobs(profile.store).change(action, options.id)
    note(done + (await _unless_served(profile, options) if action in ("run", "resume") else ""))
    return DONE


async def _unless_served(profile: Profile, options: Namespace) -> str:
    is_served = await profile.store.log.is_locked(SERVICE_LOCK)
    return "" if is_served else f" The service is not running. Start it: {invocation(options)} serve"
