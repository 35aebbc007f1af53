"""A command's outcome as a chat shows it."""

from lodger.core.text import fenced, one_line
from lodger.runtime.commands import Choice, Choose, Copy, Draft, Outcome, Show, Table
from lodger.service.channels.channel import MAX_COMMAND_BYTES, Button
from lodger.service.markdown import escaped

_MAX_BUTTONS, _MAX_CHOICES = 10, 30


def drawn(outcome: Outcome | str, has_buttons: bool) -> tuple[str, tuple[Button, ...]]:
    match outcome:
        case str():
            return outcome, ()
        case Show():
            return outcome.text, ()
        case Table():
            return "\n".join([*(_row(outcome.columns, row) for row in outcome.rows), "", escaped(outcome.caption)]), ()
        case Choose():
            return _choices(outcome, has_buttons)
        case Draft():
            return f"Finish this and send it:\n{fenced(outcome.text)}", ()
        case Copy():
            return fenced(outcome.text), ()
    return "That does nothing in a chat.", ()


def _row(columns: tuple[str, ...], row: tuple[str, ...]) -> str:
    """A phone is too narrow for columns."""
    cells = (f"{name} {cell}" if len(columns) > 3 else cell for name, cell in zip(columns[1:], row[1:], strict=False))
    return f"- {escaped(row[0])}: {escaped(', '.join(filter(None, cells)))}"


def _choices(outcome: Choose, has_buttons: bool) -> tuple[str, tuple[Button, ...]]:
    title, choices = escaped(outcome.title), outcome.choices[-_MAX_CHOICES:]
    all_fit = all(len(each.command.encode()) <= MAX_COMMAND_BYTES for each in choices)
    if has_buttons and all_fit and len(choices) <= _MAX_BUTTONS:
        return title, tuple(map(_button, choices))
    lines = (f"- {escaped(each.command)}: {escaped(f'{each.label} {each.detail}'.strip())}" for each in choices)
    return "\n".join([title, "", *lines]), ()


def _button(choice: Choice) -> Button:
    label = f"✓ {choice.label}" if choice.current else choice.label
    return Button(one_line(label, 60), choice.command)
