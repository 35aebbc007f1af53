"""A real SIGKILL before and after every write to the store, git command and request to the host."""

import asyncio
import os
import random
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import killable_night
from github_double import GitHub, git
from killable_night import night, patch_in

from lodger import Asked

SHARES = 2


def start(folder, github, *point):
    command = [sys.executable, killable_night.__file__, folder, github.api, *map(str, point)]
    return subprocess.Popen(command, env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}, stdout=subprocess.PIPE)


def last_words(process):
    with process:
        said = process.communicate(timeout=100)[0].decode()
    assert process.returncode in (0, -signal.SIGKILL), said
    return said.splitlines()[-1]


async def finish_and_check(folder, github):
    patch = patch_in(folder, github.api)
    assert await night(patch)
    branches = [f"patch/issue-{issue['number']}" for issue in github.issues]
    assert github.branches == sorted(pull["head"] for pull in github.pulls) == branches
    sessions = await patch.store.log.sessions()
    asked = [event for info in sessions for event in await patch.store.log.read(info.id) if isinstance(event, Asked)]
    await patch.store.close()
    approved = sorted(each.call.arguments["commit"] for each in asked)
    assert approved == sorted(git(github.remote, "rev-parse", *branches).split())
    assert {git(github.remote, "show", f"{branch}:greeting.txt") for branch in branches} == {"hello"}
    assert {info.status for info in sessions} == {"done"} and not list((folder / "clones").iterdir())


def test_a_kill_at_every_point(tmp_path):
    def kills(share):
        for point in count(1 + share, SHARES):
            with GitHub(folder := tmp_path / str(point), serves_git=False) as github:
                github.file()
                if not (said := last_words(start(folder, github, point))).startswith("killed"):
                    return
                asyncio.run(finish_and_check(folder, github))
                yield said.removeprefix("killed ")

    with ThreadPoolExecutor(SHARES) as pool:
        steps = [step for share in pool.map(list, map(kills, range(SHARES))) for step in share]
    assert len(steps) > 70 and {"create", "post", "append", "run", "send"} <= set(steps)


async def test_kill_upon_kill_with_several_issues(tmp_path):
    points = random.Random(0)
    with GitHub(tmp_path) as github:
        for _ in range(3):
            github.file()
        for number in range(8):
            assert last_words(start(tmp_path, github, points.randint(15, 25) + 6 * number)).startswith("killed")
        await finish_and_check(tmp_path, github)


async def test_a_second_run_leaves_the_work_to_the_first(tmp_path):
    said = []

    class Triggering(GitHub):
        def answer(self, route, query, fields):
            if route.endswith("/pulls") and len(said) < 3:  # up to the very request that opens the pull request
                said.append(last_words(start(tmp_path, self)))
            return super().answer(route, query, fields)

    with Triggering(tmp_path) as github:
        github.file()
        await finish_and_check(tmp_path, github)
    assert said == ["Another run is at work on this repository."] * 3
