"""A home that has been lived in, made by real runs with a scripted model."""

import asyncio
import json
import random
import subprocess
import time
from pathlib import Path

from harnesses import Harness
from picture import PROMPT, REPLIES
from standin import Json, tool_call

from lodger import Input, Reply, State, Usage
from lodger.stores import SessionInfo, SQLiteStore


def _use(name: str, /, **arguments: object) -> list[Json]:
    return [tool_call(f"{name}1", "use_tool", name=name, arguments=arguments)]


_NOTES = {"action": "create", "name": "release-notes", "description": "Write release notes from the merged changes."}
_STEPS = "1. List the changes since the last tag.\n2. Group them by what a user would notice.\n3. Keep to a page."
# The replies to each first prompt, by a part of it.
_SCRIPTS: dict[str, list[list[Json]]] = {
    PROMPT: [
        *REPLIES,
        [tool_call("5", "bash", command="git add -A && git commit -m 'Take the discount as a percentage'")],
    ],
    "Which files compute prices?": [[tool_call("1", "bash", command="grep -l total *.py")], [{"content": "`cart.py`"}]],
    "Where are prices computed?": [
        _use("task", prompt="Which files compute prices?"),
        [{"content": "Only in `cart.py`.\n\n| Function | Gives |\n|---|---|\n| `total` | A basket's price in cents |"}],
        [{"content": "It is, in `total`."}],
    ],
    "Keep my release notes short": [
        _use("memory", action="add", target="user", text="Likes release notes of one page at most."),
        _use("skill", **_NOTES, text=_STEPS),
        [{"content": "Noted, and saved as a skill."}],
    ],
    "Plan the move": [_use("ask_user", question="Which database shall it be?", options=["PostgreSQL", "SQLite"])],
    "Rotate the payment keys": [_use("block_task", reason="I need access to the vault."), [{"content": "Blocked."}]],
    "Upgrade the test runner": [_use("ask_user", question="May the oldest Python be dropped?")],
}
_WORKED = [
    ("Add tax rates by country",),
    ("Write the refund policy page", "--review"),
    ("Rotate the payment keys", "--priority", "5"),
    ("Upgrade the test runner",),
]
_WAITING = [("Show tax on the receipt", "--after", "1,2"), ("Translate the checkout", "--backlog")]


def script(messages: list[Json]) -> list[Json]:
    first = str(messages[1]["content"])
    replies = next((replies for cue, replies in _SCRIPTS.items() if cue in first), [])
    step = sum(message["role"] == "assistant" for message in messages)
    return replies[step] if step < len(replies) else [{"content": "That is done, and the tests pass."}]


def furnish(harness: Harness) -> dict[str, str]:
    """Gives the ids of the two sessions that show most."""

    def run(*arguments: str) -> str:
        command = [*harness.command, *arguments]
        done = subprocess.run(
            command, cwd=harness.project, env=harness.variables, input="", capture_output=True, text=True
        )
        if done.returncode not in (0, 3):  # or it waits for a person
            raise SystemExit(done.stderr)
        return done.stdout

    def converse(first: str, *others: str) -> str:
        run("-p", first)
        for prompt in others:
            run("-c", "-p", prompt)
        return str(json.loads(run("sessions", "list", "--json"))[0]["id"])

    home = Path(harness.variables["LODGER_HOME"])
    with (home / "config.toml").open("a") as settings:
        settings.write('[permissions]\nask = ["bash(git commit *)"]\n[learning]\nreviews = false\n')
    asyncio.run(_spend_a_month(home))
    for task in _WORKED:
        run("board", "add", "--scratch", *task)
    run("worker", "--until-idle")
    for task in _WAITING:
        run("board", "add", "--scratch", *task)
    run("cron", "add", "0 7 * * 1-5", "Brief me on yesterday's orders and on any failed payments.")
    run("-y", "-p", "Keep my release notes short, now and in future.")
    run("-p", "Plan the move to a new database.")
    prices = converse("Where are prices computed?", "Is tax included?", "/undo", "Is the discount included?")
    return {"prices": prices, "discount": converse(PROMPT, "Commit it.")}


async def _spend_a_month(home: Path) -> None:
    chance, store = random.Random(1), SQLiteStore(home / "lodger.db")
    events: list[Input | Reply] = [Input.of("Look after the shop.", seq=1, time=time.time() - 30 * 86_400)]
    for back in range(29, -1, -1):
        for model, price in ("demo/scripted", 1.5e-6), ("demo/small", 0.4e-6):
            sent = chance.randrange(50_000, 900_000)
            used = Usage(sent, sent // 40, int(sent * chance.uniform(0.6, 0.95)), cost=sent * price)
            place = {"seq": len(events) + 1, "parent": len(events), "time": time.time() - back * 86_400}
            events.append(Reply.of("All is well.", usage=used, model=model, **place))
    await store.log.create(SessionInfo("month", "Look after the shop"))
    await store.log.append("month", events, State(), head=0)
    await store.close()
