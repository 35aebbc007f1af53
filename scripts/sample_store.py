"""Writes a small store for the tests of all later versions to open: `python scripts/sample_store.py NAME`.

Run it for each release that stores anything new. Those that it wrote before are never written again.
"""

import asyncio
import base64
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from msgspec import json

from lodger import Agent, Context, Image, tool
from lodger.channels import Place
from lodger.environments import SessionFiles
from lodger.extensions import Board, Coding, Compaction, Subagents
from lodger.models import Model, Price
from lodger.service.outbox import post_line
from lodger.service.people import People, Person
from lodger.service.schedule.jobs import Jobs, new_job
from lodger.service.seats import Address, Seat
from lodger.stores import SQLiteStore, Store
from lodger.testing import ScriptedModel, call

STORES = Path(__file__).parents[1] / "tests/compatibility/stores"
PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
_LONG_TEXT = "The dunlin flocks at dusk. " * 700  # so long that it is stored apart, by its hash


@tool(approval=True)
async def pay(invoice: str, context: Context) -> str:
    """Pay an invoice."""
    return str(await context.once(f"pay {invoice}", lambda: f"Paid {invoice}."))


def agent_on(store: Store, model: Model) -> Agent:
    """Its files are virtual, so that no path of this machine is stored."""
    extensions = [Coding("/workspace", SessionFiles()), Subagents(), Compaction(keep=0)]
    return Agent(model, tools=[pay], extensions=extensions, store=store)


async def contents(store: Store) -> dict[str, Any]:
    """What the store gives of its sessions and its ledger, as JSON."""
    infos = await store.log.sessions()
    infos += [child for info in infos for child in await store.log.sessions(parent=info.id)]
    sessions = {
        info.id: {"info": info, "events": await store.log.read(info.id), "inbox": await store.log.inbox(info.id)}
        for info in infos
    }
    ledger = sorted(await store.log.spending(), key=lambda spent: spent.session)
    return json.decode(json.encode({"sessions": sessions, "ledger": ledger}), type=dict[str, Any])


async def _converse(store: Store) -> None:
    def session(id: str, *steps: Any) -> Any:
        return agent_on(store, ScriptedModel(*steps, price=Price(3, 15))).session(id)

    notes = session("tools", call("write", path="notes.md", content="The bittern booms."), "Noted.")
    await notes.run(["Note what this albatross says.", Image(PIXEL, "image/png")])

    await session("delegated", call("task", prompt="Count the crakes."), "Three crakes.", "There are three.").run("Go.")

    compacted = session("compacted", _LONG_TEXT, "They nest.", "The user spoke of waders.", "Yes.")
    await compacted.run("Tell me of waders.")
    await compacted.run("And egrets?")
    await compacted.command("/compact")
    await compacted.run("Still there?")

    branched = session("branched", "Hello.", "A heron.", "A plover.")
    await branched.run("Hello.")
    greeted = (await branched.events())[-1].seq
    await branched.run("Name a bird.")
    await branched.branch(greeted)
    await branched.run("Name another.")

    waiting = session("waiting", call("pay", invoice="16"), call("pay", invoice="17"))
    await waiting.approve((await waiting.run("Pay both invoices.")).pending[0].id)
    await waiting.resume()
    await waiting.follow_up("Then send the receipt.")


async def _serve(store: Store) -> None:
    chat = Address("telegram", Place("77"))
    await People(store).admit(Person("telegram:77", "member", "Sailor"))
    await Jobs(store).add(new_job("0 7 * * *", "Europe/Oslo", "Say the tides.", Seat(address=chat)))
    await post_line(store, chat, "This waited in the outbox.")
    board = Board(store)
    await board.comment((await board.add("Paint the boat")).id, "Make it blue.")


async def write(file: Path) -> None:
    with TemporaryDirectory() as folder:
        store = SQLiteStore(working := Path(folder, "lodger.db"))
        await _converse(store)
        await store.index.search("", "albatross")  # so that the index is stored too
        await _serve(store)
        file.with_suffix(".json").write_bytes(json.encode(await contents(store)) + b"\n")
        await store.close()
        with closing(sqlite3.connect(working)) as database:
            database.execute("VACUUM INTO ?", [str(file)])


if __name__ == "__main__":
    if len(sys.argv) != 2 or (target := STORES / f"{sys.argv[1]}.db").exists():
        sys.exit(f"Give a name that no store in {STORES} has, such as the version.")
    asyncio.run(write(target))
