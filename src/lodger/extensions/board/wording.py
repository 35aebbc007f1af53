"""Tasks in words: for a list, for a person, and as a worker's prompt."""

from collections.abc import Mapping, Sequence

from lodger.core.text import clip, one_line
from lodger.extensions.board.task import COLUMNS, Comment, Task

_DONE_LISTED, _OPEN_LISTED = 10, 200
_RESULTS_CHARACTERS = 40_000  # of all that a task waited for
_RULES = """\
Nobody is watching, so decide for yourself. You have this folder to yourself{git}. \
Your last message is the task's result, for a person and for the tasks that follow. \
Through use_tool you also have block_task(reason), if only a person can help; \
split_task(parts: [{{title, details, after?}}]), for work that others could do side by side; \
and comment_on_task(id, text)."""


def remark(task: Task, tasks: Mapping[str, Task]) -> str:
    awaited = task.awaited(tasks) if task.status in ("backlog", "todo") else []
    place = f"needs a worker on {task.machine}" if task.machine and task.status in ("todo", "running") else ""
    return f"after {', '.join(awaited)}" if awaited else one_line(task.note or place or task.result, 70)


def in_order(tasks: Sequence[Task]) -> list[Task]:
    """By column, and within one as workers would take them."""
    return sorted(tasks, key=lambda task: (COLUMNS.index(task.status), -task.priority, int(task.id)))


def listed(tasks: Sequence[Task]) -> list[tuple[Task, tuple[str, ...]]]:
    """With a row for each. Of those that are done, only the latest."""
    by_id, done = {task.id: task for task in tasks}, [task for task in tasks if task.status == "done"]
    shown = in_order([task for task in tasks if task.status != "done"])[:_OPEN_LISTED]
    shown += sorted(done, key=lambda task: task.updated)[-_DONE_LISTED:]
    return [(task, (task.id, task.status, task.title, remark(task, by_id))) for task in shown]


def in_full(task: Task, comments: Sequence[Comment]) -> str:
    facts = {
        "After": ", ".join(task.after),
        "Priority": task.priority,
        "Profile": task.profile,
        "Part of": task.parent,
        "Machine": task.machine,
        "Folder": task.workspace,
        "Branch": task.branch,
        "Session": task.round and task.session,
        "Note": task.note,
        "Result": task.result,
    }
    lines = [f"{name}: {value}" for name, value in facts.items() if value]
    said = [f"{each.author}: {each.text}" for each in comments]
    return "\n\n".join(
        filter(None, [f"Task {task.id} ({task.status}): {task.title}", task.details, "\n".join(lines), *said])
    )


def prompt_for(task: Task, earlier: Sequence[Task], is_first: bool, about_git: str) -> str:
    """`earlier` are the tasks that it waited for."""
    sections = [f"Task {task.id} of the work board: {task.title}", task.details]
    if is_first:
        git = ", on a branch where your changes are committed for you" if task.branch else ""
        sections.append(_RULES.format(git=git))
    else:
        sections.insert(0, f"Go on with your task, and end with its whole result. {task.note}".strip())
    for each in earlier:
        result = clip(each.result, _RESULTS_CHARACTERS // len(earlier))
        sections.append(f"Task {each.id} ({each.title}) is done{_whereabouts(each)}. Its result:\n{result}")
    return "\n\n".join(filter(None, [*sections, about_git]))


def _whereabouts(task: Task) -> str:
    if task.branch:
        return f", on the branch {task.branch}"
    return f", in {task.workspace}" if task.workspace else ""
