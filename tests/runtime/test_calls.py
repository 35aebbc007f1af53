"""How calls are judged and grouped, calls that tools make, and side calls to a model."""

import asyncio

import pytest
from support.checks import assert_each_call_has_one_result, of, results

from lodger import (
    Agent,
    Ask,
    Briefed,
    Consulted,
    Context,
    Deny,
    Input,
    Reply,
    TextDelta,
    ToolResult,
    Usage,
    UsageError,
    Wait,
    tool,
)
from lodger.core.render import Prompt
from lodger.core.tokens import tokens_in
from lodger.models import Price
from lodger.runtime.tools import StandIn
from lodger.testing import ScriptedModel, call

pay = tool(lambda amount=1: f"Paid {amount}.", name="pay")


class Gate:
    def __init__(self, verdict):
        self.verdict = verdict

    def gate(self, context, call):
        return self.verdict if call.name == "pay" else None


def using(name):
    async def outer(context: Context):
        outcome = await context.use(name, {})
        return outcome if isinstance(outcome, Wait) else outcome.text

    return tool(outer, repeatable=True)


@pytest.mark.parametrize(
    ("first", "then", "edit", "asks_again"),
    [
        (Ask("?", rules=("a",)), Ask("?", rules=("a",)), None, False),
        (Ask("?", rules=("a",)), Ask("?", rules=("b",)), None, True),
        (Ask("?", rules=("a",)), Ask("?", rules=("b",)), {"amount": 2}, False),
        (Ask("?"), Ask("?", rules=("b",)), None, False),
        (Ask("?"), Ask("?", firm=True), None, True),
    ],
)
async def test_an_approved_call_asks_again_if_it_has_come_to_mean_more(first, then, edit, asks_again):
    gate = Gate(first)
    session = Agent(ScriptedModel(call("pay"), "Done."), tools=[pay], extensions=[gate]).session()
    await session.approve((await session.run("Go.")).pending[0].id, arguments=edit)
    gate.verdict = then
    assert (await session.resume()).status == ("paused" if asks_again else "done")


async def test_a_call_that_asked_a_question_is_not_held_up_by_a_later_doubt():
    def choose(context: Context):
        return context.answer or Wait("Which?")

    gate = Gate(None)
    session = Agent(ScriptedModel(call("pay"), "Done."), tools=[tool(choose, name="pay")], extensions=[gate]).session()
    await session.answer((await session.run("Go.")).pending[0].id, "This.")
    gate.verdict = Ask("?", firm=True)
    assert (await session.resume()).status == "done"


async def test_a_read_only_session_refuses_only_what_may_change_something():
    model = ScriptedModel([call("pay"), call("look")], "Done.")
    session = Agent(model, tools=[pay, tool(lambda: "Seen.", name="look", read_only=True)]).session()
    async with session.hold(create=True) as context:
        await context.set_read_only("Only looking.")
    await session.run("Go.")
    assert results(model.prompts[-1]) == ["Error: Denied. Only looking.", "Seen."]


async def test_an_extensions_own_call_is_not_gated_but_the_calls_within_it_are():
    class Calling:
        async def before_step(self, context):
            if len(context.state.messages) < 5:
                await context.call("pay" if len(context.state.messages) == 1 else "outer", {})

    model = ScriptedModel("Done.")
    await Agent(model, tools=[pay, using("pay")], extensions=[Calling(), Gate(Deny("No."))]).run("Go.")
    assert results(model.prompts[-1]) == ["Paid 1.", "Error: Denied. No."]


@pytest.mark.parametrize(("parallel", "sizes"), [(False, [16, 1]), (True, [17])])
async def test_a_wave_has_at_most_sixteen_calls_unless_its_tool_is_made_for_more(parallel, sizes):
    async def look(context: Context):
        seen.add(frozenset(each.call.id for each in context.state.open_calls if each.phase == "started"))
        await asyncio.sleep(0)

    seen, offered = set(), tool(look, read_only=not parallel, parallel=parallel)
    await Agent(ScriptedModel([call("look")] * 17, "Done."), tools=[offered]).run("Go.")
    assert sorted(map(len, seen), reverse=True) == sizes


async def test_a_calls_hooks_run_once_and_only_after_the_calls_that_could_disturb_it():
    class Noting:
        def before_call(self, context, call):
            order.append(f"before {call.name}")

    order = []
    tools = [tool(lambda: order.append("ran"), name=name, paths=lambda _: ["a"]) for name in ("first", "second")]
    tools.append(tool(lambda: order.append("ran"), name="third"))
    model = ScriptedModel([call(each.name) for each in tools], "Done.")
    await Agent(model, tools=tools, extensions=[Noting()]).run("Go.")
    assert order == ["before first", "before second", "ran", "ran", "before third", "ran"]


@pytest.mark.parametrize(
    ("inner", "told"),
    [
        (tool(lambda: "x" * 5_000_000, name="inner"), "xxx"),
        (tool(lambda: "x" * 5_000_001, name="inner"), "Error: The call ran, but its result is over the limit"),
        (pay, "Error: There is no tool 'inner'"),
    ],
)
async def test_what_a_tool_gets_from_a_call_of_its_own(inner, told):
    model = ScriptedModel(call("outer"), "Done.")
    await Agent(model, tools=[inner, using("inner")]).run("Go.")
    assert results(model.prompts[-1])[0].startswith(told)


async def test_outside_content_marks_the_call_around_it():
    page = tool(lambda: ToolResult.of("A page.", outside=True), name="page")
    model = ScriptedModel(call("outer"), "Done.")
    await Agent(model, tools=[page, using("page")]).run("Go.")
    assert model.prompts[-1].messages[-1].outside


@pytest.mark.parametrize("approval", [True, False])
async def test_what_a_nested_call_waits_for_is_asked_and_answered_through_the_outer_one(approval):
    def inner(context: Context):
        return "This." if approval else context.answer or Wait("Which?")

    model = ScriptedModel(call("outer"), "Done.")
    session = Agent(model, tools=[tool(inner, approval=approval), using("inner")]).session()
    (asked,) = (await session.run("Go.")).pending
    await (session.approve(asked.id) if approval else session.answer(asked.id, "This."))
    await session.resume()
    assert (asked.call.name, results(model.prompts[-1])) == ("inner", ["This."])


async def test_cancelling_closes_a_nested_call_and_the_one_around_it_as_errors():
    session = Agent(ScriptedModel(call("outer")), tools=[pay, using("pay")], extensions=[Gate(Ask("?"))]).session()
    await session.run("Go.")
    await session.cancel()
    assert [(each.text, each.is_error) for each in of(ToolResult, await session.events())] == [
        ("Cancelled. The call did not run.", True),
        ("Cancelled. The call may have taken effect.", True),
    ]
    assert_each_call_has_one_result(await session.events())


async def test_a_side_call_is_masked_logged_and_not_streamed():
    model, seen = ScriptedModel("Notes."), []
    session = Agent(model, secrets=["12345678"]).session()
    async with session.hold(seen.append, create=True) as context:
        await context.consult(Prompt("12345678", (Input.of("12345678"),)), "summary")
    assert "12345678" not in repr(model.prompts) and not of(TextDelta, seen)
    assert [each.text for each in of(Consulted, await session.events())] == ["Notes."]


@pytest.mark.parametrize(("usage", "cost"), [(Usage(2, 3), 2), (Usage(2, 3, cost=7), 7), (Usage(), None)])
async def test_a_reply_costs_what_the_host_says_or_else_what_it_counted_or_else_a_guess(usage, cost):
    session = Agent(ScriptedModel(Reply.of("Done.", usage=usage), price=Price(1e6, 0))).session()
    await session.run("Go.")
    state = await session.state()
    assert state.usage.cost == (cost or state.tokens - tokens_in(state.messages[-1]))


async def test_refreshing_logs_a_briefing_only_if_it_differs():
    class Motto:
        def prompt(self, context):
            return motto

    session, motto = Agent(ScriptedModel("Done."), extensions=[Motto()], system_prompt="").session(), "Old."
    await session.run("Go.")
    await session.refresh()
    motto = "New."
    await session.refresh()
    assert [each.system for each in of(Briefed, await session.events())] == ["Old.", "New."]


async def test_a_stand_in_is_judged_as_the_calls_that_it_equals():
    class Noting:
        def gate(self, context, call):
            return Deny("No.") if (context.tool.name, call.arguments) == ("pay", {"amount": 2}) else None

    stand_in = StandIn("pay", lambda _: True, lambda _: [call("pay", amount=2)])
    model = ScriptedModel(call("transfer"), "Done.")
    await Agent(model, tools=[pay, tool(lambda: "", name="transfer", stand_in=stand_in)], extensions=[Noting()]).run(
        "Go."
    )
    assert results(model.prompts[-1]) == ["Error: Denied. No."]


async def test_a_tool_that_has_ended_can_use_no_other():
    def keep(context: Context):
        contexts.append(context)

    contexts = []
    await Agent(ScriptedModel(call("keep"), "Done."), tools=[keep, pay]).run("Go.")
    with pytest.raises(UsageError, match="Only a running tool"):
        await contexts[0].use("pay", {})


async def test_a_model_is_opened_before_hooks_see_it_and_a_side_model_is_checked_and_opened():
    class Noting(ScriptedModel):
        def check(self):
            order.append(f"check {self.name}")

        async def open(self, emit):
            order.append(f"open {self.name}")

    class Consulting:
        async def before_step(self, context):
            await context.consult(Prompt("", (Input.of("Sum up."),)), "summary")

    order, main, side = [], Noting("Done.", name="main"), Noting("Notes.", name="side")
    await Agent(main, side_model=side, extensions=[Consulting()]).run("Go.")
    assert order == ["open main", "check side", "open side", "open main"]


async def test_wrong_arguments_are_an_error_before_any_gate_is_asked():
    class Doubting:
        def gate(self, context, call):
            return Ask("?")

    model = ScriptedModel(call("pay", wrong=1), "Done.")
    await Agent(model, tools=[pay], extensions=[Doubting()]).run("Go.")
    assert model.prompts[-1].messages[-1].is_error and "Error: Wrong arguments" in results(model.prompts[-1])[0]


async def test_a_tool_that_ignores_a_wait_asks_nobody_and_has_read_nothing_outside():
    async def outer(context: Context):
        await context.use("look", {})
        await context.use("pay", {})

    tools = [outer, pay, tool(lambda: "Seen.", name="look")]
    session = Agent(ScriptedModel(call("outer"), "Done."), tools=tools, extensions=[Gate(Ask("?"))]).session()
    assert not (await session.run("Go.")).pending and not (await session.state()).has_read_outside


async def test_a_call_that_still_waits_does_not_run_with_the_one_approved_before_it():
    tools = [tool(lambda: "Seen.", name="look", read_only=True, approval=True)]
    session = Agent(ScriptedModel([call("look")] * 2), tools=tools).session()
    first, second = (await session.run("Go.")).pending
    await session.approve(first.id)
    assert (await session.resume()).pending == [second] and len(of(ToolResult, await session.events())) == 1
