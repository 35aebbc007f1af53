"""`lodger skills`."""

import time
from argparse import Namespace
from pathlib import Path
from typing import Any

from lodger.cli.changes import add_history, shared
from lodger.cli.console import confirm, interruptible, note, say, say_json, say_table
from lodger.cli.parsers import Actions, invocation
from lodger.conversation.results import DONE, FAILED
from lodger.core.errors import LodgerError, UsageError, did_you_mean
from lodger.core.text import harmless, one_line, printable
from lodger.extensions.skills.catalogue import Catalogue
from lodger.extensions.skills.installing import Installer, Parcel
from lodger.extensions.skills.library import View
from lodger.extensions.skills.skill import Skill
from lodger.profile.profile import Profile
from lodger.profile.project import SKILLS

_MAX_PLAIN_FILES = 20  # to name of one skill. Code is always named
_UNASKED = "don't ask first"


def parse(arguments: list[str]) -> Namespace:
    actions = Actions("skills", "Instructions for a kind of task, which the agent reads when one fits.", shared)
    listing, show = actions.add("list", _list, json=True), actions.add("show", _show)
    install = actions.add("install", _install, yes=_UNASKED)
    install.add_argument("source", metavar="FOLDER|URL")
    install.add_argument("names", nargs="*", metavar="NAME", help="by default, all that are there")
    actions.add("update", _update, yes=_UNASKED).add_argument("names", nargs="*", metavar="NAME")
    remove = actions.add("remove", _remove)
    for action in (show, remove):
        action.add_argument("name", metavar="NAME")
    for action in (listing, show, remove):
        action.add_argument("--scope", default="", help="another person's or a group's")
    add_history(actions, lambda profile: profile.skills.editor.shelf)
    return actions.parser.parse_args(arguments)


async def _list(profile: Profile, options: Namespace) -> int:
    """List the skills, with whatever is wrong."""
    view = profile.skills.library.view(options.scope)
    folders = [profile.project.root / name for name in SKILLS if profile.project.root / name in profile.untrusted]
    untrusted = [skill for folder in folders for skill in Catalogue().scan(str(folder))]
    rows = [_row(view, skill, "loaded") for _, skill in sorted(view.skills.items())]
    rows += [_row(view, skill, "broken") for skill in view.broken]
    rows += [_row(view, skill, "untrusted") for skill in untrusted]
    if options.json:
        say_json(rows)
        return DONE
    table = [(r["id"], r["status"], r["last_used"] or "", r["problem"] or one_line(r["description"], 70)) for r in rows]
    say_table([("NAME", "STATUS", "USED", "DESCRIPTION"), *table])
    if untrusted:
        note(f"To load the project's: {invocation(options)} trust")
    return DONE


def _row(view: View, skill: Skill, status: str) -> dict[str, Any]:
    used = view.last_use(skill) if status == "loaded" else None
    row = {"id": skill.name, "status": status, "description": skill.description, "path": skill.file}
    last_used = used and time.strftime("%Y-%m-%d", time.localtime(used))
    return row | {"by_agent": skill.mark == "wrote", "last_used": last_used, "problem": skill.problem}


async def _show(profile: Profile, options: Namespace) -> int:
    """Print a skill."""
    skill = profile.skills.library.view(options.scope).get(options.name)
    note(skill.file)
    say(skill.text().rstrip("\n"))
    return DONE


async def _install(profile: Profile, options: Namespace) -> int:
    """Show what the skills in a folder or a git repository bring, and install them."""
    installer = Installer(profile.home / "skills")
    with interruptible(), installer.fetch(options.source, options.names) as (parcels, problems):
        if not (parcels or problems):
            raise UsageError("There is no SKILL.md in it, or in the three levels of folders below it.")
        taken = [each.skill.name for each in parcels if installer.is_taken(each.skill.name)]
        problems += [f"{name}: You have one of that name. Update it, or remove it first." for name in taken]
        return _offer(installer, [each for each in parcels if each.skill.name not in taken], problems, options)


async def _update(profile: Profile, options: Namespace) -> int:
    """Install skills again from where they came, if they differ. By default, all."""
    installer = Installer(profile.home / "skills")
    sources, status = installer.sources(), DONE
    if unknown := set(options.names) - sources.keys():
        raise UsageError(f"No skill {min(unknown)!r} was installed.{did_you_mean(min(unknown), sources)}")
    wanted = {name: source for name, source in sources.items() if name in (options.names or sources)}
    for source in dict.fromkeys(wanted.values()):
        names = [name for name in wanted if wanted[name] == source]
        try:
            with interruptible(), installer.fetch(source, names, may_lack=True) as (parcels, problems):
                changed = list(filter(installer.differs, parcels))
                if not (changed or problems):
                    note(f"Up to date: {', '.join(names)}")
                status = max(status, _offer(installer, changed, problems, options))
        except LodgerError as error:  # the other sources may do
            note(str(error))
            status = FAILED
    if not sources:
        note("No skills were installed.")
    return status


async def _remove(profile: Profile, options: Namespace) -> int:
    """Move one of the home's skills to its archive."""
    view = profile.skills.library.view(options.scope)
    own = (each for each in (*view.skills.values(), *view.broken) if view.is_own(each) and each.name == options.name)
    skill = next(own, None) or view.get(options.name)
    if not view.is_own(skill) or Path(skill.folder) == view.home:
        raise UsageError(f"{skill.name} is not a folder in {view.home}. It is at {skill.folder}.")
    note(f"Removed {skill.name}. It is kept in {Installer(profile.home / 'skills').remove(Path(skill.folder))}.")
    return DONE


def _offer(installer: Installer, parcels: list[Parcel], problems: list[str], options: Namespace) -> int:
    for problem in problems:
        note(f"Skipped {problem}")
    if parcels:
        say(harmless("\n".join(map(_described, parcels))))
        unasked = UsageError("Nothing was installed. To go ahead without being asked, add --yes.")
        if not (options.yes or confirm("The agent will follow what a skill says. Install?", unasked)):
            return FAILED
    for parcel in parcels:
        installer.put(parcel)
        note(f"Installed {parcel.skill.name}.")
    return FAILED if problems else DONE


def _described(parcel: Parcel) -> str:
    contents = parcel.contents()
    plain, code = [each for each in contents if each[0] == "file"], [each for each in contents if each[0] != "file"]
    lines = [f"{parcel.skill.name}: {parcel.skill.description}"]
    for kind, path, size in (*plain[:_MAX_PLAIN_FILES], *code):
        warning = ": Python that runs outside the sandbox, with all your rights" if kind == "tools" else ""
        lines.append(f"  {kind:7}{printable(path)} ({size:,} bytes){warning}")
    if len(plain) > _MAX_PLAIN_FILES:
        lines.append(f"  and {len(plain) - _MAX_PLAIN_FILES:,} more files")
    return "\n".join(lines)
