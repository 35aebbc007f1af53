"""Putting what was found into a profile. Nothing of the user's is overwritten, and nothing comes twice."""

import re
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from msgspec import Struct

from lodger.core.errors import UsageError
from lodger.core.text import mend
from lodger.importing.belonging import Belonging, Destination, Left
from lodger.importing.programs import Program
from lodger.profile.editing import make_private_folder
from lodger.profile.home import STORE, home_of
from lodger.profile.profile import Profile
from lodger.stores.opening import open_store

Status = Literal["imported", "present", "left", "failed"]
_LEDGER = "imported"  # what has come, so that what the user then removes or revokes does not come back


class Outcome(Struct, frozen=True):
    id: str
    kind: str
    status: Status
    note: str
    profile: str | None


async def move_in(program: Program, source: Path, into: str | None, is_dry: bool) -> AsyncIterator[Outcome]:
    """The source's further profiles become ours of the same names, after `into` and a dash if that is given."""
    if home_of(None).resolve().is_relative_to(source):
        raise UsageError(f"Lodger's home lies within {source}, which an import must not change.")
    for name, found in program.profiles(source):
        profile = "-".join(filter(None, [into, name and _profile_name(name)])) or None
        async with _destination(profile, is_dry) as destination:
            async for each, status, note in _moved(found, destination, program.name):
                id, note = (mend(destination.mask(text)) for text in (each.name, note))
                yield Outcome(id, each.kind, status, note, profile)


def _profile_name(theirs: str) -> str:
    return re.sub(r"[^\w.-]+", "-", theirs).strip(".-")[:64] or "imported"


@asynccontextmanager
async def _destination(profile: str | None, is_dry: bool) -> AsyncIterator[Destination]:
    home = home_of(profile)
    if not is_dry:
        make_private_folder(home)
    store = Profile(profile).store if home.is_dir() else open_store(None)
    if is_dry and not (store.machine or (home / STORE).exists()):
        store = open_store(None)
    try:
        with TemporaryDirectory() as scratch:
            yield Destination(home, store, Path(scratch), is_dry)
    finally:
        await store.close()


async def _moved(
    found: Iterable[Belonging | Left], destination: Destination, program: str
) -> AsyncIterator[tuple[Belonging | Left, Status, str]]:
    seen = set()
    for each in found:
        if isinstance(each, Left):
            yield each, "failed" if each.is_fault else "left", each.reason
        elif (each.kind, each.key) in seen:
            yield each, "left", "There are two of this name, and only the first counts."
        else:
            seen.add((each.kind, each.key))
            yield each, *await _tried(each, destination, program)


async def _tried(belonging: Belonging, destination: Destination, program: str) -> tuple[Status, str]:
    try:
        status = await _move(belonging, destination, program)
    except UsageError as error:
        return "left", str(error)
    except (OSError, ValueError) as error:
        return "failed", str(error)
    return status, belonging.note if status == "imported" else ""


async def _move(belonging: Belonging, destination: Destination, program: str) -> Status:
    records = destination.store.records
    key = sha256(ascii((program, belonging.kind, belonging.key)).encode()).hexdigest()
    presence, has_come = await belonging.presence(destination), bool(await records.get(_LEDGER, key))
    if presence == "other":
        raise UsageError("There is another here, which stays.")
    if presence == "absent" and has_come:
        raise UsageError("It came over before, and has been removed here.")
    if presence == "older" and not destination.is_dry:  # or a kill while it is replaced would pass for a removal
        await records.delete(_LEDGER, key)
        has_come = False
    if presence != "same":
        if not destination.is_dry:
            await belonging.put(destination)
        belonging.expect(destination)
    if not (has_come or destination.is_dry):
        await records.put(_LEDGER, key, True)
    return "present" if presence == "same" else "imported"
