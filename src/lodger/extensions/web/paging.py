"""A long text, a page at a time."""

from lodger.extensions.coding.limits import quarter_of_window
from lodger.models.model import Model
from lodger.runtime.tools import ToolError

_MAX_CHARACTERS = 20_000


def page_of(text: str, number: int, model: Model, tool: str) -> str:
    """With a last line that says how to get the next from `tool`. Pages end with a line, unless that is very long."""
    size, starts = min(_MAX_CHARACTERS, quarter_of_window(model)), [0]
    while len(text) > (end := starts[-1] + size):
        starts.append(text.rfind("\n", end - size // 4, end) + 1 or end)
    if number > len(starts):
        raise ToolError(f"There is no page {number}: the last is page {len(starts)}.")
    if len(starts) == 1:
        return text
    page = text[starts[number - 1] : [*starts, len(text)][number]].removesuffix("\n")
    more = f" For more, call {tool} with page={number + 1}." if number < len(starts) else ""
    return f"{page}\n[Page {number} of {len(starts)}.{more}]"
