"""Which of a reply's calls go together, in the odd cases."""

import asyncio

from support.checks import assert_each_call_has_one_result, extension, of, results

from lodger import Agent, Context, ToolError, ToolResult, Wait, tool
from lodger.runtime.toolbox import GrowingSet
from lodger.runtime.tools import StandIn
from lodger.testing import ScriptedModel, call


async def test_a_call_of_an_unknown_tool_keeps_no_others_apart():
    met = asyncio.Event()

    async def wait():
        await met.wait()

    async def meet():
        met.set()

    model = ScriptedModel([call("wait"), call("unknown"), call("meet")], "Done.")
    result = await Agent(model, tools=[tool(wait, read_only=True), tool(meet, read_only=True)], watchdog=1).run("Go.")
    assert result.status == "done"


async def test_a_tool_that_is_fetched_for_its_call_waits_for_a_write_before_it():
    async def write():
        await asyncio.sleep(0.05)
        order.append("write")

    async def fetch(context):
        gained[:] = [tool(lambda: order.append("late"), name="far__late")]

    order, gained = [], []
    tools = [tool(write, paths=lambda _: ["/a"]), GrowingSet("far", [], "", lambda _: gained, fetch)]
    await Agent(ScriptedModel([call("write"), call("far__late")], "Done."), tools=tools).run("Go.")
    assert order == ["write", "late"]


async def test_a_call_that_waits_is_not_judged_again_when_another_is_answered():
    judged = []
    options = {
        "tools": [tool(lambda amount: "Paid.", name="pay", approval=True)],
        "extensions": [extension(gate=lambda _, call: judged.append(call.arguments["amount"]))],
    }
    session = Agent(ScriptedModel([call("pay", amount=1), call("pay", amount=2)]), **options).session()
    first, _ = (await session.run("Go.")).pending
    await session.approve(first.id)
    await session.resume()
    assert judged == [1, 2, 1]


async def test_a_stand_in_that_cannot_say_what_it_stands_for_gives_an_error():
    def calls(arguments):
        raise ToolError("That is no patch.")

    patch = tool(lambda: "Patched.", name="patch", stand_in=StandIn("edit", lambda _: True, calls))
    model = ScriptedModel(call("patch"), "Done.")
    await Agent(model, tools=[tool(lambda: "Edited.", name="edit"), patch]).run("Go.")
    assert results(model.prompts[-1]) == ["Error: That is no patch."]


async def test_a_nested_call_that_is_left_waiting_ends_with_the_call_around_it():
    async def outer(context: Context):
        await context.use("ask", {})
        return "Never mind."

    session = Agent(
        ScriptedModel(call("outer"), "Done."), tools=[outer, tool(lambda: Wait("Sure?"), name="ask")]
    ).session()
    await session.run("Go.")
    assert [each.name for each in of(ToolResult, await session.events())] == ["ask", "outer"]
    assert_each_call_has_one_result(await session.events())


async def test_a_tool_whose_paths_cannot_be_told_does_not_run():
    def paths(arguments):
        raise ToolError("That lies outside.")

    model = ScriptedModel(call("wipe"), "Done.")
    await Agent(model, tools=[tool(lambda: "Wiped.", name="wipe", paths=paths, needs=lambda *_: [])]).run("Go.")
    assert results(model.prompts[-1]) == ["Error: That lies outside."]
