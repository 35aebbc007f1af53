"""`lodger store`."""

import time
from argparse import Namespace
from contextlib import AsyncExitStack
from typing import cast

from lodger.cli.console import note, say, say_json, say_table
from lodger.cli.parsers import Actions
from lodger.conversation.results import DONE
from lodger.core.errors import LodgerError, UsageError
from lodger.extensions.board.cards import Cards
from lodger.profile.anchors import anchor_all
from lodger.profile.editing import change_settings
from lodger.profile.home import SERVICE_LOCK
from lodger.profile.profile import Profile
from lodger.runtime.waking import WORK
from lodger.service.machines import MACHINES, lock_of
from lodger.service.schedule.jobs import Jobs
from lodger.stores.copying import SQLStore, copy_all, is_in_use, prepare_target
from lodger.stores.opening import is_url
from lodger.stores.store import Store


def parse(arguments: list[str]) -> Namespace:
    actions = Actions("store", "Where this profile's sessions are kept: in a file, or in PostgreSQL for many machines.")
    actions.add("machines", _machines, json=True)
    actions.add("move", _move).add_argument("to", metavar="TO", help="postgresql://USER@HOST/DATABASE, or sqlite")
    return actions.parser.parse_args(arguments)


async def _machines(profile: Profile, options: Namespace) -> int:
    """List the machines that have worked on this store, and say which are running."""
    store = profile.store
    if not store.machine:
        raise UsageError("This store is a file, for one machine. See: lodger store move --help")
    running = {each.key: await store.log.is_locked(lock_of(each.key)) for each in await store.records.scan(MACHINES)}
    if options.json:
        say_json([{"id": name, "is_running": is_running} for name, is_running in running.items()])
    else:
        say_table([("MACHINE", "RUNNING"), *((name, "yes" if up else "no") for name, up in running.items())])
        note(f"This one is {store.machine}. Turns that are queued or under way: {await store.queue.length(WORK):,}")
    return DONE


async def _move(profile: Profile, options: Namespace) -> int:
    """Copy everything to another store, verify the copy, and change the settings to use it."""
    source, url = cast(SQLStore, profile.store), None if options.to == "sqlite" else options.to
    if url and not is_url(url):
        raise UsageError("Move to a URL that begins with postgresql://, or to sqlite.")
    if not (url or source.machine):
        raise UsageError("The store is in SQLite already.")
    async with AsyncExitStack() as stack:
        target = cast(SQLStore, profile.store_at(url))
        stack.push_async_callback(target.close)
        if lock := await source.log.lock(SERVICE_LOCK):
            stack.push_async_callback(lock.release)
        if not lock or await is_in_use(source):
            raise LodgerError("Stop the service, every worker and every terminal first, or their work would be lost.")
        await profile.share()
        if not url:
            _put_aside(target)
        await prepare_target(target)
        if not source.machine:
            await _anchor_here(source, str(target.machine))
        counts = await copy_all(source, target)
        change_settings(profile.home / "config.toml", {("store",): url})
        await Profile(profile.name, store=target).share()
    say(f"Moved and verified. Sessions: {counts['sessions']:,}; events: {counts['events']:,}.")
    note("The settings now name the new store. The old one is kept, but no longer used.")
    return DONE


async def _anchor_here(store: Store, machine: str) -> None:
    """Every folder that a file's sessions, jobs and tasks know is on this machine, unless they name another."""
    await anchor_all(store, machine, [job.anchor for job in await Jobs(store).all() if job.folder])
    cards = Cards(store)
    for task in (await cards.all()).values():
        if task.repository or task.workspace:
            await cards.change(task.id, lambda now: {"machine": now.machine or machine})


def _put_aside(store: Store) -> None:
    """What an earlier move left behind. A log and its file go together."""
    stem = f"lodger-{time.strftime('%Y%m%d-%H%M%S')}"
    if store.files[0].exists():
        note(f"The earlier lodger.db is now {stem}.db.")
    for file in filter(lambda each: each.is_file(), store.files):
        file.rename(file.with_name(stem + file.name.removeprefix("lodger")))
