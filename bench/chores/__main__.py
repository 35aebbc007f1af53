"""How many everyday chores a model does: `python bench/chores tuning|held-out [NAME ...] [--model NAME]`."""

import argparse
import asyncio
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from chore import Chore, chores_in

from lodger.core.events import Event, Reply, ToolResult
from lodger.core.text import one_line
from lodger.models import Model
from lodger.profile.assemble import assemble
from lodger.profile.profile import Profile

MAX_STEPS = 10
# The prompt names the folder, so a random name would make each run a different one.
SCRATCH = Path(tempfile.gettempdir(), "lodger-chores")


@contextmanager
def scratch() -> Iterator[None]:
    """With a home of its own, so that nobody's settings take part."""
    SCRATCH.mkdir(mode=0o700)
    os.environ["LODGER_HOME"] = str(SCRATCH / "home-of-lodger")
    try:
        yield
    finally:
        shutil.rmtree(SCRATCH)


async def attempt(chore: Chore, model: Model) -> bool:
    """One turn of the agent that `lodger -p --env sandbox` makes. Nobody approves anything."""
    project, began = SCRATCH / "project", time.monotonic()
    chore.lay_out(project)
    profile = Profile(folder=project)
    session = assemble(profile, model, environment="sandbox", max_steps=MAX_STEPS, is_unattended=True).session()
    try:
        result = await session.run(chore.request)
        events = await session.events()
    finally:
        await session.close()
        await profile.store.close()
    faults = chore.faults(project, result.text) + ([] if result.status == "done" else [f"it is {result.status}"])
    shutil.rmtree(project)
    print(f"{'FAIL' if faults else 'done'} {chore.name} ({time.monotonic() - began:.0f} s): {chore.request}")
    for line in [*filter(None, map(described, events)), *(f"! {fault}" for fault in faults)]:
        print(f"    {one_line(line, 300)}", flush=True)
    return not faults


def described(event: Event) -> str:
    match event:
        case Reply(usage=usage):
            said = " ".join(f"{call.name} {call.arguments}" for call in event.calls) or event.text
            return f"> [read {usage.input - usage.cache_read} of {usage.input}, wrote {usage.output}] {said}"
        case ToolResult():
            return f"< {one_line(event.text)}"
    return ""


async def run(chores: list[Chore], model_name: str) -> None:
    model = Profile().model(model_name)
    try:
        with scratch():
            done = [await attempt(chore, model) for chore in chores]
    finally:
        await model.close()
    print(f"{sum(done)} of {len(done)} done")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("group", choices=["tuning", "held-out"])
    parser.add_argument("names", nargs="*", help="only these chores")
    parser.add_argument("--model", default="local")
    options = parser.parse_args()
    chores = {chore.name: chore for chore in chores_in(options.group)}
    if unknown := set(options.names) - chores.keys():
        parser.error(f"{min(unknown)} is not among the {options.group} chores, which are: {', '.join(chores)}")
    asyncio.run(run([chores[name] for name in options.names or chores], options.model))


if __name__ == "__main__":
    main()
