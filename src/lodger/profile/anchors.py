"""Which machine has a session's folder, where several share a store. The first to work there keeps it for good."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress

from lodger.core.errors import UsageError
from lodger.environments.settings import CLOUD_KINDS
from lodger.profile.settings import Settings
from lodger.runtime.context import Context
from lodger.runtime.extension import Extension
from lodger.stores.store import ConflictError, SessionInfo, Store, records_of

_KEY, _WORKSPACES = "machine", "machines.workspaces"


class Anchor(Extension):
    """For an agent that works in a folder of this machine."""

    for_subagents = False

    async def open(self, context: Context) -> None:
        await anchor_session(context.store, context.session_id)


def needs_folder(settings: Settings, environment: str | None) -> bool:
    name = environment or settings.environment or "sandbox"
    table = settings.environments.get(name)
    return name != "virtual" and not (table and table.kind in ("ssh", *CLOUD_KINDS))


async def anchor_session(store: Store, session: str, machine: str | None = None) -> None:
    """By default, to this machine."""
    if store.machine:
        await _settled(store, records_of(session), _KEY, machine or store.machine)


async def anchor_all(store: Store, machine: str, others: Iterable[str]) -> None:
    """Every session, these other ids and every workspace, except for those that have a machine."""
    sessions = await store.log.sessions()
    places = [(records_of(id), _KEY) for id in (*(each.id for each in sessions), *others)]
    places += [(_WORKSPACES, scope) for scope in {each.scope for each in sessions}]
    await asyncio.gather(*(_settled(store, *place, machine) for place in places))


async def machine_of(store: Store, session: SessionInfo | None) -> str | None:
    for id in filter(None, (session.id, session.forked_from) if session and store.machine else ()):
        if machine := await _settled(store, records_of(id), _KEY):
            return machine
    return None


async def machine_of_workspace(store: Store, scope: str, *, claim: bool = False) -> str | None:
    """All of a person's sessions share one folder. With `claim`, it is this machine's unless it is another's."""
    return await _settled(store, _WORKSPACES, scope, store.machine if claim else None)


async def must_be_here(store: Store, session: SessionInfo | None) -> None:
    if session and (machine := await machine_of(store, session)) not in (None, store.machine):
        raise UsageError(
            f"Session {session.id} works in a folder of the machine {machine}, and this is {store.machine}. "
            "Go on there, or in the web app."
        )


async def _settled(store: Store, namespace: str, key: str, otherwise: str | None = None) -> str | None:
    while not (record := await store.records.get(namespace, key)) and otherwise:
        with suppress(ConflictError):
            await store.records.put(namespace, key, otherwise, version=0)
    return str(record.value) if record else None
