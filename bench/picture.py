"""Remakes the README's picture from a real run with a scripted model: `python bench/picture.py`."""

import subprocess
import tempfile
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import pyte
from harnesses import Harness, install, lodger
from pseudoterminal import PseudoTerminal
from pyte.screens import Char
from standin import StandIn, tool_call

PICTURE = Path(__file__).parents[1] / "assets/terminal.svg"
COLUMNS, ROWS = 88, 60
CELL_WIDTH, CELL_HEIGHT, MARGIN = 8.4, 19, 18

DARK, LIGHT = 0, 1
_COLOURS = {
    "background": ("#14181f", "#f6f8fa"),
    "default": ("#e6edf3", "#1f2328"),
    "red": ("#ff7b72", "#cf222e"),
    "green": ("#56d364", "#116329"),
    "brown": ("#e3b341", "#7d4e00"),  # pyte's name for yellow
    "magenta": ("#d2a8ff", "#8250df"),
    "cyan": ("#56d4dd", "#1b7c83"),
}

_FILES = {
    "cart.py": '''\
"""What a basket costs."""


def total(prices, discount=0):
    """In cents. The discount is a percentage."""
    subtotal = sum(prices)
    return subtotal - discount
''',
    "test_cart.py": """\
import unittest

from cart import total


class TestTotal(unittest.TestCase):
    def test_plain(self):
        self.assertEqual(total([1500, 500]), 2000)

    def test_discount(self):
        self.assertEqual(total([1500, 500], discount=10), 1800)
""",
}
PROMPT = "A 10% discount takes off only 10 cents. Fix it, and run the tests."
_EDIT = {"old_text": "subtotal - discount", "new_text": "subtotal - subtotal * discount // 100"}
_ANSWER = """\
`total` subtracted the discount as **cents**. It now takes a percentage:

```python
assert total([1500, 500], discount=10) == 1800  # was 1990
```

- Both tests pass.
- The discount is rounded *down* to a whole cent.
"""
REPLIES = [
    [tool_call("1", "read", path="cart.py")],
    [tool_call("2", "edit", path="cart.py", edits=[_EDIT])],
    [tool_call("3", "bash", command="python3 -m unittest")],
    [{"content": _ANSWER}],
]


class Screen(pyte.Screen):
    """pyte has no dim, so it is kept as blink, which Lodger never uses."""

    def select_graphic_rendition(self, *attrs: int) -> None:
        codes = {2: (5,), 22: (22, 25)}
        super().select_graphic_rendition(*(code for each in attrs for code in codes.get(each, (each,))))


def shop(scratch: Path, url: str) -> Harness:
    harness = lodger(scratch, url)
    settings = f'model = "demo/scripted"\n[providers.demo]\nbase_url = "{url}"\n'
    (scratch / "home/config.toml").write_text(settings + "models.scripted.price = { input = 3, output = 15 }\n")
    harness.project = harness.project.rename(scratch / "shop")
    for name, text in _FILES.items():
        (harness.project / name).write_text(text)
    subprocess.run(["git", "init", "-q", "-b", "main"], cwd=harness.project, env=harness.variables, check=True)
    return harness


def photograph() -> Screen:
    screen, replies = Screen(COLUMNS, ROWS), iter(REPLIES)
    with tempfile.TemporaryDirectory() as scratch, StandIn() as model:
        model.script = lambda _: next(replies)
        model.usage = {"prompt_tokens": 1900, "completion_tokens": 60, "prompt_tokens_details": {"cached_tokens": 1400}}
        harness, watch = install(shop, Path(scratch).resolve(), model.url), pyte.ByteStream(screen).feed
        with PseudoTerminal(harness, columns=COLUMNS, rows=ROWS, watch=watch) as terminal:
            terminal.wait_for("ctrl+d")
            terminal.type(f"{PROMPT}\r")
            terminal.wait_for("whole cent")
            terminal.wait_for_quiet()
    if "✗" in (shown := "\n".join(screen.display)):
        raise SystemExit(f"A call failed, so the picture stays as it is:\n{shown.rstrip()}")
    return screen


def as_svg(screen: Screen, style: str) -> str:
    rows = max(y for y, line in enumerate(screen.display) if line.strip()) + 1
    width, height = f"{(COLUMNS - 1) * CELL_WIDTH + 2 * MARGIN:.0f}", str(rows * CELL_HEIGHT + 2 * MARGIN)
    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", width=width, height=height)
    svg.set("viewBox", f"0 0 {width} {height}")
    SubElement(svg, "style").text = (
        'text{font:14px ui-monospace,Menlo,Consolas,"DejaVu Sans Mono",monospace;white-space:pre}'
        ".bold{font-weight:bold}.italic{font-style:italic}.dim{opacity:.62}" + style
    )
    SubElement(svg, "rect", {"class": "background"}, width=width, height=height, rx="8")
    for y in range(rows):
        svg.extend(_row([screen.buffer[y][x] for x in range(COLUMNS)], y))
    svg.append(_box("default", screen.cursor.x, screen.cursor.y + 0.1, 1, CELL_HEIGHT * 0.85))
    indent(svg, "")
    return tostring(svg, encoding="unicode") + "\n"


def palette(theme: int) -> str:
    return "".join(f".{name}{{fill:{colours[theme]}}}" for name, colours in _COLOURS.items())


def _row(cells: list[Char], y: int) -> Iterator[Element]:
    """Each run is pinned to its cells, since the reader's font may have another width."""
    for (classes, is_rule), run in groupby(enumerate(cells), lambda each: (_classes(each[1]), each[1].data == "─")):
        if inked := [x for x, cell in run if cell.data != " "]:
            x, text = inked[0], "".join(cell.data for cell in cells[inked[0] : inked[-1] + 1])
            if is_rule:
                yield _box(classes, x, y + 0.5, len(text), 1)
                continue
            place = _numbers(x=MARGIN + x * CELL_WIDTH, y=MARGIN + y * CELL_HEIGHT + 14)
            element = Element("text", place | _numbers(textLength=len(text) * CELL_WIDTH) | {"class": classes})
            element.text = text.replace(" ", "\N{NO-BREAK SPACE}")
            yield element


def _box(classes: str, x: int, y: float, cells: int, height: float) -> Element:
    place = _numbers(x=MARGIN + x * CELL_WIDTH, y=MARGIN + y * CELL_HEIGHT, width=cells * CELL_WIDTH, height=height)
    return Element("rect", place | {"class": classes})


def _classes(cell: Char) -> str:
    return " ".join([cell.fg, *["bold"] * cell.bold, *["italic"] * cell.italics, *["dim"] * cell.blink])


def _numbers(**values: float) -> dict[str, str]:
    return {name: f"{value:g}" for name, value in values.items()}


if __name__ == "__main__":
    both = f"{palette(DARK)}@media(prefers-color-scheme:light){{{palette(LIGHT)}}}"
    PICTURE.write_text(as_svg(photograph(), both), encoding="utf-8")
