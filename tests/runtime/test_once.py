import asyncio
import subprocess
import sys
from typing import Any

import pytest

from lodger import Agent, Context, Image, UsageError, tool
from lodger.extensions import Subagents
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


@pytest.mark.parametrize("in_subagent", [False, True])
async def test_a_resume_that_lacks_the_deps_is_refused_and_keeps_the_approval(in_subagent):
    @tool(approval=True)
    async def charge(context: Context[dict]) -> str:
        """Charge the card."""
        return f"Charged for {context.deps['order']}."

    def step(prompt):
        if len(prompt.messages) > 1:
            return prompt.messages[-1].text
        return call("task", prompt="Charge.") if prompt.messages[0].text == "Delegate." else call("charge")

    session = Agent(ScriptedModel(then=step), tools=[charge], extensions=[Subagents()]).session()
    (asked,) = (await session.run("Delegate." if in_subagent else "Charge.", deps={"order": 17})).pending
    await session.approve(asked.id)
    with pytest.raises(UsageError, match="charge, which needs deps"):
        await session.resume()
    assert "Charged for 17." in (await session.resume(deps={"order": 17})).output


@pytest.mark.parametrize("kind", [Context, Context[None], Context[dict | None], Context[Any]])
async def test_a_tool_that_can_do_without_deps_is_resumed_without(kind):
    def greet(context):
        return "Hello."

    greet.__annotations__["context"] = kind
    session = Agent(ScriptedModel(call("greet"), "Done."), tools=[tool(greet, approval=True)]).session()
    await session.approve((await session.run("Go.")).pending[0].id)
    assert (await session.resume()).output == "Done."
