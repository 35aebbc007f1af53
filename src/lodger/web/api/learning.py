"""The owner's memory and skills, and the changes that the agent has made to them."""

from collections.abc import Callable
from functools import partial
from typing import Literal

from msgspec import Struct

from lodger.extensions.learning import shelf
from lodger.extensions.skills import skill
from lodger.runtime.threads import in_thread
from lodger.web.api.shapes import Limit, Listing, Strict
from lodger.web.callers import Caller
from lodger.web.refusals import missing

_MAX_FILES = 500


class MemoryFile(Struct, frozen=True):
    """Its `id` is its path within the memory's folder."""

    id: str
    text: str


class Skill(Struct, frozen=True):
    """`problem` says why it can't be loaded."""

    id: str
    description: str
    path: str
    by_agent: bool
    problem: str


class SkillInFull(Struct, frozen=True):
    id: str
    text: str


class Change(Struct, frozen=True):
    """One that is `held` waits for you to accept it. `diff` is a unified one."""

    id: str
    time: float
    session: str
    summary: str
    status: Literal["made", "held", "reverted", "rejected"]
    diff: str


class Latest(Strict, frozen=True):
    limit: Limit = 100


async def list_memory(caller: Caller) -> Listing[MemoryFile]:
    """What the agent remembers of you and of each project."""
    memory = _shelf(caller, "memory")

    def read() -> list[MemoryFile]:
        paths = (file.relative_to(memory.folder) for file in memory.folder.rglob("*.md"))
        own = sorted((path for path in paths if path.parts[0] != "scopes"), key=lambda path: (len(path.parts), path))
        return [MemoryFile(str(path), memory.read(str(path)) or "") for path in own[:_MAX_FILES]]

    return Listing(await in_thread(read))


async def list_skills(caller: Caller) -> Listing[Skill]:
    """By name."""
    return Listing([Skill(s.name, s.description, s.file, s.mark == "wrote", s.problem) for s in _skills(caller)])


async def get_skill(caller: Caller, name: str) -> SkillInFull:
    """With the text of its file."""
    if found := next((each for each in _skills(caller) if each.name == name), None):
        return SkillInFull(name, found.text())
    raise missing("skill")


async def list_changes(caller: Caller, of: str, query: Latest) -> Listing[Change]:
    """Those to `memory` or to `skills`: all that are held, and then the latest."""
    changes = sorted(await in_thread(_shelf(caller, of).history), key=lambda each: (each.status != "held", -each.time))
    return Listing(await in_thread(lambda: [_shown(each) for each in changes[: query.limit]]))


async def accept_change(caller: Caller, of: str, id: str) -> Change:
    """Makes one that is held."""
    return await _changed(caller, (await _holding(caller, of, id)).accept, id)


async def revert_change(caller: Caller, of: str, id: str) -> Change:
    """Takes one back, and keeps what has been changed since. One that is held is rejected."""
    return await _changed(caller, (await _holding(caller, of, id)).revert, id)


async def _changed(caller: Caller, action: Callable[[str], shelf.Change], id: str) -> Change:
    change = await in_thread(partial(action, id))
    await caller.config.profile.share()
    return _shown(change)


def _shelf(caller: Caller, of: str) -> shelf.Shelf:
    caller.must_be_owner("see or change what the agent has learnt")
    if of not in ("memory", "skills"):
        raise missing("kind of change")
    return caller.config.profile.memory().shelf if of == "memory" else caller.config.profile.skills.editor.shelf


async def _holding(caller: Caller, of: str, id: str) -> shelf.Shelf:
    found = _shelf(caller, of)
    await caller.config.profile.share()
    if not any(each.id == id for each in await in_thread(found.history)):
        raise missing("change")
    return found


def _skills(caller: Caller) -> list[skill.Skill]:
    caller.must_be_owner("see the skills")
    view = caller.config.profile.skills.library.view()
    return sorted([*view.skills.values(), *view.broken], key=lambda each: each.name)


def _shown(change: shelf.Change) -> Change:
    return Change(change.id, change.time, change.session, change.summary, change.status, change.diff)
