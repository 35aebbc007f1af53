import asyncio
import subprocess
import sys

import pytest

from lodger import Agent, Context, Image
from lodger.testing import ScriptedModel, call


async def told(store, action):
    async def charge(context: Context[dict]) -> dict:
        """Charge the card."""
        return await context.once(f"charge {context.deps['order']}", action)

    model = ScriptedModel(call("charge"), "Done.")
    async with Agent(model, tools=[charge], store=store) as agent:
        await agent.run("Go.", deps={"order": 17})
    return model.prompts[-1].messages[-1].text


async def test_sessions_that_race_share_one_run_and_its_result(tmp_path):
    runs = []

    async def action():
        runs.append(1)
        await asyncio.sleep(0.05)
        return {"receipt": len(runs)}

    assert await asyncio.gather(*(told(tmp_path / "db", action) for _ in range(3))) == ['{"receipt":1}'] * 3


@pytest.mark.parametrize(("ending", "trouble"), [("os._exit(9)", "was interrupted"), ("1 / 0", "division by zero")])
async def test_an_unknown_outcome_is_admitted_and_not_tried_again(tmp_path, ending, trouble):
    program = "import asyncio, os, sys, runpy\ntold = runpy.run_path(sys.argv[1])['told']\n"
    program += f"asyncio.run(told(sys.argv[2], lambda: {ending}))"
    subprocess.run([sys.executable, "-c", program, __file__, tmp_path / "db"])
    text = await told(tmp_path / "db", lambda: "Ran again.")
    assert trouble in text and "may or may not have taken effect" in text


async def test_run_sync_works_inside_a_running_loop_and_gives_the_turns_media():
    chart = Image(b"\x89PNG\r\n\x1a\n", "image/png")

    def draw() -> Image:
        """Draw."""
        return chart

    session = Agent(ScriptedModel(call("draw"), "There.", "Bye."), tools=[draw]).session()
    assert [session.run_sync(prompt).media for prompt in (["Like this.", chart], "Thanks.")] == [[chart], []]
