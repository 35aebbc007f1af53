"""Whether age costs anything: a turn of 5,000 steps, and a store of 10,000 sessions. See docs/performance.md."""

import asyncio
import subprocess
import tempfile
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from statistics import mean, median

from harnesses import Harness, install, lodger
from launches import turn, write_pages
from msgspec.structs import replace
from standin import StandIn

from lodger.stores import SQLiteStore

STEPS, SESSIONS, LAUNCHES = 5_000, 10_000, 15
WINDOW = 128_000  # so that the requests stop growing, and whatever else grows shows


def compared(name: str, young: Harness, old: Harness, cost: Callable[..., float], *arguments: object) -> None:
    pairs = [(cost(young, *arguments), cost(old, *arguments)) for _ in range(LAUNCHES)]
    first, second = map(median, zip(*pairs, strict=True))
    print(f"{name:44}{first:8.0f}{second:8.0f}{second / first:8.2f}")


def long_turn(short: Harness, long: Harness, model: StandIn) -> None:
    for harness, steps in (short, STEPS // 5), (long, STEPS):
        write_pages(harness, steps)
        memory = turn(harness, model, reads=steps)[2]
        print(f"Peak memory in {steps:,} steps: {memory:.0f} MB")
    gaps = [1_000 * (later.arrived - earlier.answered) for earlier, later in pairwise(model.exchanges)]
    early, late = mean(gaps[500:1_500]), mean(gaps[-1_000:])
    print(f"{'A step, in ms: 500 to 1,500, the last 1,000':44}{early:8.2f}{late:8.2f}{late / early:8.2f}")
    compared("Resuming, in ms: after 1,000 steps, 5,000", short, long, launch, model, "--continue")


async def crowd(harness: Harness) -> None:
    """Copies of its one session, all in its folder."""
    store = SQLiteStore(Path(harness.variables["LODGER_HOME"], "lodger.db"))
    (info,) = await store.log.sessions()
    events = await store.log.read(info.id)
    copies = (replace(info, id=f"copy{n}", title=f"Copy {n}", updated=info.updated - n) for n in range(1, SESSIONS))
    await asyncio.gather(*(store.log.create(copy, events) for copy in copies))
    await store.close()


def launch(harness: Harness, model: StandIn, *flags: str) -> float:
    return turn(harness, model, *flags)[0]


def command(harness: Harness, *arguments: str) -> float:
    began = time.perf_counter()
    subprocess.run([*harness.command, *arguments], env=harness.variables, capture_output=True, check=True)
    return 1_000 * (time.perf_counter() - began)


def full_store(empty: Harness, full: Harness, model: StandIn) -> None:
    for harness in empty, full:
        turn(harness, model)
    asyncio.run(crowd(full))
    compared("A new session, in ms: beside few, 10,000", empty, full, launch, model)
    compared("--continue, in ms", empty, full, launch, model, "--continue")
    compared("approvals list, in ms", empty, full, command, "approvals", "list")
    compared("sessions list, in ms", empty, full, command, "sessions", "list")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, StandIn() as model:
        homes = [install(lambda at, url: lodger(at, url, WINDOW), Path(scratch, name), model.url) for name in "abcd"]
        long_turn(homes[0], homes[1], model)
        full_store(homes[2], homes[3], model)


if __name__ == "__main__":
    main()
