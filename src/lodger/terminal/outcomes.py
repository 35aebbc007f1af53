"""What the screen says at the start, and about a command's outcome."""

from rich.text import Text

from lodger.conversation.conversation import Conversation
from lodger.core.paths import home_relative
from lodger.environments.sandbox import kinds
from lodger.runtime.commands import Table
from lodger.terminal.paint import Block, Hanging, plain

KEYS = Table(
    ("Key", "Does"),
    [
        ("enter", "Send. While it works: steer the next step"),
        ("alt+enter", "Queue for when the turn has ended"),
        ("ctrl+j, \\ enter", "New line"),
        ("esc", "Stop. Twice when idle: /tree"),
        ("alt+↑", "Take queued messages back"),
        ("↑ ↓, ctrl+r", "History, and search in it"),
        ("ctrl+o", "Unfold results"),
        ("ctrl+g", "Write in $EDITOR"),
        ("@file", "Attach a file or an image"),
        ("!cmd, !!cmd", "Run a command, which the model sees or doesn't"),
        ("ctrl+c, ctrl+d", "Clear or stop, and leave"),
    ],
)


def greeting(conversation: Conversation) -> list[Block]:
    hints = Text("/help · @ files · ! shell · ctrl+d leaves", "dim")
    return [Hanging(Text("Lodger  ", "bold"), hints), *loaded(conversation)]


def loaded(conversation: Conversation) -> list[Block]:
    profile = conversation.profile
    lists = {
        kind: [name.removeprefix(f"{profile.folder}/") for name in names] for kind, names in profile.loaded.items()
    }
    lines: list[Block] = [
        Hanging(Text(f"{kind}: ", "dim"), plain(", ".join(names), "dim")) for kind, names in lists.items()
    ]
    lines.append(_where_commands_run(conversation))
    lines += [plain(problem, "yellow") for problem in profile.problems]
    if profile.untrusted:
        lines.append(
            plain(f"Not loaded until you /trust it: {', '.join(map(home_relative, profile.untrusted))}", "yellow")
        )
    return lines


def _where_commands_run(conversation: Conversation) -> Block:
    settings = conversation.profile.settings
    name = conversation.environment or settings.environment or "sandbox"
    if name == "sandbox" and not any(kinds.available(settings.sandbox.kind)):
        return plain(f"{kinds.NONE_HERE} Risky commands will ask first.", "yellow")
    return plain(f"Environment: {name}", "yellow" if name == "local" else "dim")


def tabulated(outcome: Table) -> list[Block]:
    from lodger.terminal.tables import table

    rows = [[plain(str(cell)) for cell in row] for row in outcome.rows]
    columns = enumerate(zip(*rows, strict=False))
    numeric = [n for n, cells in columns if all(cell.plain.lstrip("$-")[:1].isdigit() for cell in cells)]
    return [
        table(map(plain, outcome.columns), rows, numeric),
        *([plain(outcome.caption, "dim")] if outcome.caption else []),
    ]
