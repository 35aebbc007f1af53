"""Which environment a session works in."""

import posixpath
from collections.abc import Mapping
from pathlib import Path

from msgspec import to_builtins
from msgspec.structs import replace

from lodger.core.errors import UsageError, did_you_mean
from lodger.core.paths import expanded
from lodger.environments.environment import Environment
from lodger.environments.local import Local
from lodger.environments.sandbox import Sandbox
from lodger.environments.settings import CLOUD_KINDS
from lodger.profile.settings import Settings
from lodger.runtime.context import Context
from lodger.runtime.extension import Extension
from lodger.stores.store import SessionInfo, Store, records_of

WORKSPACE = "/workspace"  # where "files", "virtual" and by default the cloud sandboxes have their files
_KEY = "environment"


def choose_environment(
    settings: Settings, name: str | None, folder: Path, variables: Mapping[str, str] | None = None
) -> tuple[Environment, str | None]:
    """With the project's folder, if it has another name there. A sandbox that the user chose is required."""
    name = name or settings.environment
    if name in (None, "sandbox"):
        return Sandbox(**to_builtins(settings.sandbox), required=bool(name or settings.sandbox.kind)), None
    if name == "local":
        return Local(), None
    if name == "files":
        from lodger.environments import Mount, Mounts, SessionFiles

        return Mounts(SessionFiles(), {WORKSPACE: Mount(Local(), str(folder))}), WORKSPACE
    if name == "virtual":
        from lodger.environments import SessionFiles

        return SessionFiles(), WORKSPACE
    if table := settings.environments.get(name):
        if table.kind in CLOUD_KINDS:
            upload = table.upload and str(folder / expanded(table.upload))
            table = replace(table, folder=posixpath.normpath(table.folder or WORKSPACE), upload=upload or None)
        if table.kind in ("ssh", *CLOUD_KINDS) and not (table.folder or "").startswith("/"):
            raise UsageError(f"environments.{name} needs `folder`: the project's full path on that host.")
        return table.build(variables), table.folder
    known = ["sandbox", "local", "files", "virtual", *settings.environments]
    raise UsageError(f"There is no environment {name!r}.{did_you_mean(name, known) or f' Choose from {known}.'}")


class KeepEnvironment(Extension):
    """A call that was approved for one machine must not be resumed on another, just for want of a flag."""

    def __init__(self, name: str) -> None:
        self._name = name

    async def open(self, context: Context) -> None:
        await context.store.records.put(records_of(context.session_id), _KEY, self._name)


async def kept_environment(store: Store, session: SessionInfo | None) -> str | None:
    for id in filter(None, (session.id, session.forked_from) if session else ()):
        if record := await store.records.get(records_of(id), _KEY):
            return str(record.value)
    return None
