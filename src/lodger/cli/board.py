"""`lodger board`."""

import sys
from argparse import ArgumentTypeError, BooleanOptionalAction, Namespace
from pathlib import Path
from typing import Any

from msgspec import to_builtins

from lodger.cli.console import note, say, say_json, say_table
from lodger.cli.parsers import Actions, Parser, invocation
from lodger.conversation.results import DONE
from lodger.core.errors import UsageError
from lodger.core.text import decode, harmless, one_line
from lodger.extensions.board.task import COLUMNS, MAX_TEXT
from lodger.extensions.board.wording import in_full, in_order, remark
from lodger.extensions.board.workspaces import repository_at
from lodger.profile.home import SERVICE_LOCK, find_home
from lodger.profile.profile import Profile


def parse(arguments: list[str]) -> Namespace:
    actions = Actions("board", "Tasks for agents to do in the background. lodger serve or lodger worker does them.")
    add = actions.add("add", _add, json=True)
    add.add_argument("title", metavar="TITLE")
    _add_fields(add)
    add.add_argument("--backlog", action="store_true", help="keep it from the workers until it is moved to todo")
    add.add_argument("--key", default="", help="with the key of an earlier task, add nothing")
    place = add.add_mutually_exclusive_group().add_argument
    place("--repository", metavar="FOLDER", help="give it a worktree of this. By default, of the one that you are in")
    place("--scratch", action="store_true", help="give it an empty folder")
    actions.add("list", _list, json=True).add_argument("--status", choices=COLUMNS)
    show, edit, move = actions.add("show", _show, json=True), actions.add("edit", _edit), actions.add("move", _move)
    comment, remove = actions.add("comment", _comment), actions.add("remove", _remove)
    for action in (show, edit, move, comment, remove):
        action.add_argument("id", metavar="ID")
    edit.add_argument("--title")
    _add_fields(edit)
    move.add_argument("column", choices=[each for each in COLUMNS if each != "running"])
    comment.add_argument("text", metavar="TEXT")
    return actions.parser.parse_args(arguments)


def _add_fields(parser: Parser) -> None:
    add = parser.add_argument
    add("--details", metavar="TEXT", help="all that a worker needs to know. With -, from stdin")
    add("--after", type=_ids, action="extend", metavar="ID,…", help="tasks that must be done first")
    add("--priority", type=int, metavar="N", help="higher goes first. By default 0")
    add("--assign", metavar="PROFILE", help="the profile whose model and settings do it")
    add("--review", action=BooleanOptionalAction, help="have it wait for you when it is finished")


def _ids(text: str) -> list[str]:
    ids = text.replace(",", " ").replace("#", " ").split()
    if not all(map(str.isdecimal, ids)):
        raise ArgumentTypeError(f"expected ids such as 3,4, not {text!r}")
    return ids


async def _add(profile: Profile, options: Namespace) -> int:
    """Add a task, and print its id."""
    repository = None if options.scratch else repository_at(options.repository or Path.cwd())
    if options.repository and not repository:
        raise UsageError(f"{options.repository} is not in a git repository.")
    status: Any = "backlog" if options.backlog else "todo"
    task = await profile.board().add(
        options.title, repository=repository, status=status, key=options.key, **_fields(options)
    )
    if options.json:
        say_json(task)
    else:
        say(task.id)
    if sys.stderr.isatty() and not options.backlog and not await profile.store.log.is_locked(SERVICE_LOCK):
        note(f"The service is not running. To have it done: {invocation(options)} worker")
    return DONE


async def _list(profile: Profile, options: Namespace) -> int:
    """List the tasks, by column."""
    tasks = {task.id: task for task in await profile.board().tasks()}
    shown = [task for task in tasks.values() if options.status in (None, task.status)]
    if options.json:
        say_json(shown)
    elif shown:
        rows = [
            (t.id, t.status, str(t.priority or ""), one_line(t.title, 50), remark(t, tasks)) for t in in_order(shown)
        ]
        say_table([("ID", "COLUMN", "PRIORITY", "TITLE", "REMARK"), *rows])
    else:
        note(f"There are no such tasks. To add one: {invocation(options)} board add TITLE")
    return DONE


async def _show(profile: Profile, options: Namespace) -> int:
    """Print a task, with its result and its comments."""
    task, comments = await profile.board().get(options.id), await profile.board().comments(options.id)
    if options.json:
        say_json(to_builtins(task) | {"comments": comments})
    else:
        say(harmless(in_full(task, comments)))
    return DONE


async def _edit(profile: Profile, options: Namespace) -> int:
    """Change a task. An empty --after or --assign takes that away."""
    if not (changes := _fields(options) | ({} if options.title is None else {"title": options.title})):
        raise UsageError("Say what to change, as in --priority 5.")
    await profile.board().edit(options.id, **changes)
    return DONE


async def _move(profile: Profile, options: Namespace) -> int:
    """Move a task to another column, which stops work that is under way."""
    await profile.board().move(options.id, options.column)
    return DONE


async def _comment(profile: Profile, options: Namespace) -> int:
    """Comment on a task, for its agent to read."""
    await profile.board().comment(options.id, options.text)
    return DONE


async def _remove(profile: Profile, options: Namespace) -> int:
    """Take a task off the board. Its session and its folder stay."""
    await profile.board().remove(options.id)
    return DONE


def _fields(options: Namespace) -> dict[str, Any]:
    """Those that were given."""
    given = {
        name: value
        for name in ("details", "after", "priority", "review")
        if (value := getattr(options, name)) is not None
    }
    if options.details == "-":
        given["details"] = decode(sys.stdin.buffer.read(4 * MAX_TEXT + 8)).strip()
    if options.assign:
        find_home(options.assign)
    return given | ({} if options.assign is None else {"profile": options.assign or None})
