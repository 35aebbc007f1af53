"""A run, a yes to every fix, and another run, which can be killed at any point.

`python killable_night.py FOLDER API [POINT]` does what is left of that. Before and after each write to the store, each
git command and each request comes a point, and at the one numbered POINT the process gets a SIGKILL.
"""

import asyncio
import os
import signal
import subprocess
import sys
from itertools import count
from pathlib import Path

import httpx2
from github_double import TESTS, TOKEN
from nightly import Patch

from lodger import Agent, ToolResult
from lodger.models import Price
from lodger.stores import SQLiteStore
from lodger.testing import ScriptedModel, call


def mend(prompt):
    """Like a real model, it tries again when it is told that a call's outcome is unknown."""
    last = prompt.messages[-1]
    is_done = isinstance(last, ToolResult) and not last.is_error
    return "Spelt it right." if is_done else call("bash", command="echo hello > greeting.txt")


def patch_in(folder, api, model=None, **options):
    model = model or ScriptedModel(then=mend, price=Price(0, 0))
    settings = {"tests": TESTS, "token": TOKEN, "home": folder / "home", "folder": folder / "clones"} | options
    return Patch("acme/shop", model, api=api, store=SQLiteStore(settings["home"] / "lodger.db"), **settings)


async def waiting(store):
    agent = Agent(ScriptedModel(), store=store)
    sessions = [agent.session(info.id) for info in await store.log.sessions(status="paused")]
    return [(session, asked) for session in sessions for asked in await session.pending()]


async def night(patch):
    is_well = await patch.run()
    for session, asked in await waiting(patch.store):
        await session.approve(asked.id)
    is_well &= await patch.run()
    await patch.store.close()
    return is_well


def kill_at(last, store):
    points = count(1)

    def point(name):
        if next(points) == last:
            print(f"killed {name}", flush=True)
            os.kill(os.getpid(), signal.SIGKILL)

    def watch(owner, name):
        step = getattr(owner, name)

        def blocking(*arguments, **options):
            point(name)
            outcome = step(*arguments, **options)
            point(name)
            return outcome

        async def awaiting(*arguments, **options):
            point(name)
            outcome = await step(*arguments, **options)
            point(name)
            return outcome

        setattr(owner, name, awaiting if owner is store.log else blocking)

    for name in ("create", "rename", "post", "append"):
        watch(store.log, name)
    watch(subprocess, "run")
    watch(httpx2.Client, "send")


if __name__ == "__main__":
    folder, api, *point = sys.argv[1:]
    patch = patch_in(Path(folder), api)
    if point:
        kill_at(int(point[0]), patch.store)
    sys.exit(0 if asyncio.run(night(patch)) else 1)
