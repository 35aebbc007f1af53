"""How long a long session takes to open in the web app, beside a short one: `python bench/web_open.py`."""

import asyncio
import sys
import tempfile
from pathlib import Path
from statistics import median

from browser import web_app
from harnesses import install, lodger
from playwright.sync_api import Page

from lodger import Agent
from lodger.testing import ScriptedModel, call

SIZES, OPENINGS = (50, 5_000), 21
TARGET = 1.3
_REPLY = "It has **two** parts:\n\n- a `header`\n- a body\n\n```python\nprint(total)\n```\n"
# From the change of address to the frame that has the last reply.
_OPEN = """session => new Promise(tell => {
    const began = performance.now();
    const look = () => document.querySelector(`.reply[data-seq="${session.last}"]`)
        ? setTimeout(() => tell(performance.now() - began)) : requestAnimationFrame(look);
    location.hash = `#/session/${session.name}`;
    requestAnimationFrame(look);
})"""


def look(path: str) -> str:
    return "A line of a file.\n" * 50


async def converse(store: Path, events: int) -> dict[str, object]:
    model = ScriptedModel(
        then=lambda prompt: _REPLY if len(prompt.messages) % 4 == 3 else call("look", path="a.py"),
        context_window=10**8,
    )
    async with Agent(model, tools=[look], store=store) as agent:
        session, head = agent.session(f"of-{events}"), 0
        while head < events:
            await session.run("What is in it?")
            head = (await session.info()).head
        return {"name": session.id, "last": head - 1}


def opening(page: Page, session: dict[str, object]) -> float:
    page.goto("/#/inbox")
    page.get_by_text("Nothing waits").wait_for()
    return float(page.evaluate(_OPEN, session))


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        harness = install(lodger, Path(scratch), "http://127.0.0.1:1/v1")  # no model is asked
        sessions = [asyncio.run(converse(Path(scratch, "home/lodger.db"), size)) for size in SIZES]
        with web_app(harness) as browser:
            _, *pairs = [[opening(browser.pages[0], each) for each in sessions] for _ in range(1 + OPENINGS)]
    short, long = map(median, zip(*pairs, strict=True))
    print(f"{SIZES[0]} events: {short:.0f} ms; {SIZES[1]:,} events: {long:.0f} ms")
    print(f"ratio: {long / short:.2f}{'  over target' * (long / short > TARGET)}")
    sys.exit(long / short > TARGET)


if __name__ == "__main__":
    main()
