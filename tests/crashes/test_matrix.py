"""A real SIGKILL before and after every commit and every effect, and at moments that nobody chose."""

import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter
from itertools import count
from pathlib import Path

import pytest
from support.checks import assert_each_call_has_one_result, of
from support.delegation import SCRIPTS, Delegation
from support.errand import ASK, STEER, Errand
from support.scripted import EFFECTS, Scripted

from lodger import Answered, Asked, Compacted, Input, ToolResult, ToolStarted

SHARES = 4


def start(folder, *point, program="errand"):
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    command = [sys.executable, "-m", f"support.{program}", folder, *map(str, point)]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE)


async def finish_and_check(folder):
    errand = Errand(folder)
    result = await errand.run()
    events, effects = await errand.session.events(), Counter(errand.effects)
    await errand.agent.close()
    assert (result.status, result.output) == ("done", "Finished.")
    assert_each_call_has_one_result(events)
    assert len(of(Asked, events)) == len(of(Answered, events)) == len(of(Compacted, events)) == 1

    said = Counter(event.text for event in of(Input, events))
    assert said[ASK] == 1
    assert effects["accepted steer"] <= said[STEER] <= 1

    started = {event.call.id: event.call for event in of(ToolStarted, events)}
    for outcome in of(ToolResult, events):
        call = started[outcome.call_id]
        runs = effects[" ".join([call.name, *call.arguments.values()])]
        if outcome.is_error:
            assert "outcome is unknown" in outcome.text
            assert runs <= (3 if call.name == "look" else 1)
        else:
            assert runs >= 1 if call.name == "look" else runs == 1


async def finish_delegating_and_check(folder):
    errand = Delegation(folder)
    assert (await errand.run()).output == f"Over: {ASK}"
    events, children = await errand.session.events(), [await each.events() for each in await errand.session.children()]
    await errand.agent.close()
    assert len(children) == 3 and len(of(Asked, events)) == len(of(Answered, events)) == 1
    heard = "\n".join(each.text for each in of(Input | ToolResult, events))
    for log in (events, *children):
        assert_each_call_has_one_result(log)
    for log in children:
        (prompt,), (result,), (started,) = of(Input, log), of(ToolResult, log), of(ToolStarted, log)
        runs = errand.effects.count(" ".join([started.call.name, *started.call.arguments.values()]))
        assert prompt.text in SCRIPTS and heard.count(f"Over: {prompt.text}") == 1
        assert runs <= 1 if "outcome is unknown" in result.text else runs == 1


async def finish_script_and_check(folder):
    errand = Scripted(folder)
    assert (await errand.run()).output == "Finished."
    events, effects = await errand.session.events(), Counter(errand.effects)
    await errand.agent.close()
    assert_each_call_has_one_result(events)
    assert len(of(Asked, events)) == len(of(Answered, events)) == 1
    *inner, script = of(ToolResult, events)
    assert [each.name for each in inner] == ["note", "look", "note", "pay", "note"] and not script.is_error
    for effect, line in zip(EFFECTS, script.text.splitlines(), strict=True):
        assert effects[effect] <= 1 if "outcome is unknown" in line else effects[effect] == 1


@pytest.mark.parametrize("share", range(SHARES))
@pytest.mark.parametrize(
    ("program", "finish"),
    [("errand", finish_and_check), ("delegation", finish_delegating_and_check), ("scripted", finish_script_and_check)],
)
async def test_a_kill_at_every_point(tmp_path, share, program, finish):
    for point in count(1 + share, SHARES):
        folder = tmp_path / str(point)
        with start(folder, point, program=program) as process:
            assert process.wait() in (0, -signal.SIGKILL)
        await finish(folder)
        if process.returncode == 0:
            break
    assert point > (40 if program == "scripted" else 80)


@pytest.mark.parametrize("seed", range(8))
async def test_kills_at_seeded_moments(tmp_path, seed):
    moments = random.Random(seed)
    for _ in range(3):
        with start(tmp_path) as process:
            process.stdout.readline()
            time.sleep(moments.uniform(0, 0.12))
            process.kill()
            assert process.wait() in (0, -signal.SIGKILL)
    await finish_and_check(tmp_path)


def test_a_turn_that_keeps_killing_its_process_pauses(tmp_path):
    program = (
        "import os, sys, asyncio, lodger, lodger.testing as t\n"
        "session = lodger.Agent(t.ScriptedModel(lambda _: os._exit(9)), store=sys.argv[1]).session('s')\n"
        "print(asyncio.run(session.run('Go.', key='k')).reason)"
    )
    command = [sys.executable, "-c", program, tmp_path / "store.db"]
    runs = [subprocess.run(command, capture_output=True, text=True) for _ in range(11)]
    assert [run.returncode for run in runs] == [9] * 10 + [0]
    assert runs[-1].stdout == "This turn has been interrupted 10 times.\n"
