import asyncio
from contextlib import aclosing

import pytest
from support.checks import Stall, assert_valid, of, results, texts

from lodger import Agent, Briefed, Context, Input, LodgerError, Reply, TextDelta, TurnEnded, UsageError, tool
from lodger.models import ModelError
from lodger.testing import ScriptedModel, call


async def underway(work, stall):
    task = asyncio.create_task(work)
    await stall.reached.wait()
    return task


def slow_tool(stall):
    async def slow(context: Context):
        context.progress("half done")
        return await stall()

    return slow


async def test_a_session_remembers_across_agents(tmp_path):
    await Agent(ScriptedModel("Hello."), store=tmp_path / "db").session("s").run("Hi.")
    model = ScriptedModel("Yes.")
    await Agent(model, store=tmp_path / "db").session("s").run("Still there?")
    assert texts(model.prompts[0]) == ["Hi.", "Hello.", "Still there?"]


async def test_a_stream_has_every_logged_event_in_order_and_the_deltas():
    session = Agent(ScriptedModel(call("missing"), "Hello.")).session()
    items = [item async for item in session.stream("Hi.")]
    assert [item for item in items if not isinstance(item, TextDelta)] == await session.events()
    assert of(TextDelta, items) == [TextDelta("Hello.")]


async def test_a_slow_reader_misses_deltas_but_no_events():
    async def chatter(context: Context):
        for _ in range(30_000):
            context.progress(".")

    session = Agent(ScriptedModel(call("chatter"), "Done."), tools=[chatter]).session()
    items = [item async for item in session.stream("Go.")]
    assert len(items) < 11_000
    assert [item for item in items if hasattr(item, "seq")] == await session.events()


async def test_a_broken_listener_does_not_break_the_turn(caplog):
    assert (await Agent(ScriptedModel("Hello.")).run("Hi.", on_event=lambda _: 1 / 0)).output == "Hello."
    assert "ZeroDivisionError" in caplog.text


async def test_steering_lands_after_the_calls_and_a_follow_up_after_the_turn():
    stall = Stall()
    model = ScriptedModel(call("slow"), "First.", "Second.")
    session = Agent(model, tools=[slow_tool(stall)]).session()
    task = await underway(session.run("Go."), stall)
    await session.follow_up("Afterwards.")
    await session.steer("Now.")
    assert await session.withdraw(await session.steer("Never."))
    assert [said.text for said in await session.queued()] == ["Afterwards.", "Now."]
    stall.released.set()
    assert (await task).output == "First."
    assert texts(model.prompts[-1])[2:] == ["Released.", "Now.", "First.", "Afterwards."]


async def test_steering_during_the_last_reply_keeps_the_turn_going():
    stall = Stall("First.")
    session = Agent(ScriptedModel(stall, "Second.")).session()
    task = await underway(session.run("Go."), stall)
    await session.steer("Also this.")
    stall.released.set()
    assert (await task).output == "Second."


async def test_input_withdrawn_while_it_is_being_admitted_is_not_logged():
    class Slow:
        async def on_input(self, context, said):
            if said.text == "Never.":
                assert await session.withdraw(said.key)

    model = ScriptedModel("Hello.")
    session = Agent(model, extensions=[Slow()]).session()
    await session.steer("Never.")
    await session.run("Hi.")
    assert texts(model.prompts[0]) == ["Hi."]


async def test_callers_of_a_busy_session_each_get_their_own_answer():
    async def echo(prompt):
        await asyncio.sleep(0.001)
        return prompt.messages[-1].text

    agent = Agent(ScriptedModel(then=echo))
    answers = await asyncio.gather(*(agent.session("s").run(str(n)) for n in range(12)))
    assert [answer.output for answer in answers] == [str(n) for n in range(12)]


async def test_a_repeated_key_gives_the_first_result_again():
    session = Agent(ScriptedModel("One.", "Two.")).session()
    answers = [await session.run(text, key=text) for text in ("a", "b", "a")]
    assert [answer.output for answer in answers] == ["One.", "Two.", "One."]


async def test_cancelling_keeps_partial_output_and_revives_nothing():
    stall = Stall()
    model = ScriptedModel([call("slow"), call("slow")], "Hello.")
    session = Agent(model, tools=[slow_tool(stall)]).session()
    task = await underway(session.run("Go."), stall)
    await session.follow_up("Queued.")
    await session.cancel()
    assert (await task).status == (await session.resume()).status == "cancelled"
    await session.run("Hi.")
    assert texts(model.prompts[-1])[2:] == [
        "half done\nCancelled. The call may have taken effect.",
        "Cancelled. The call did not run.",
        "Queued.",
        "Hi.",
    ]


async def test_leaving_a_stream_cancels_and_keeps_the_partial_reply():
    class Trickle(ScriptedModel):
        async def complete(self, prompt, emit):
            emit(TextDelta("Once upon"))
            await asyncio.Event().wait()

    session = Agent(Trickle()).session()
    async with aclosing(session.stream("A story.")) as stream:
        async for item in stream:
            if isinstance(item, TextDelta):
                break
    *_, reply, ending = await session.events()
    assert (reply.text, reply.stop, ending.status) == ("Once upon", "cancelled", "cancelled")


async def test_a_caller_who_gives_up_takes_only_its_own_prompt_away():
    stall = Stall()
    session = Agent(ScriptedModel(stall, "Third.")).session()
    first = await underway(session.run("1"), stall)
    second, third = asyncio.create_task(session.run("2")), asyncio.create_task(session.run("3"))
    while len(await session.queued()) < 2:
        await asyncio.sleep(0.001)
    for task in (second, first):
        task.cancel()
        await asyncio.wait([task])
    assert (await third).output == "Third."
    assert [said.text for said in of(Input, await session.events())] == ["1", "3"]


@pytest.mark.parametrize("hops", range(0, 120, 3))
async def test_a_task_cancelled_at_any_moment_leaves_no_work_to_revive(hops):
    model = ScriptedModel(call("missing"), then="Done.")
    session = Agent(model).session()
    task = asyncio.create_task(session.run("Go."))
    for _ in range(hops):
        await asyncio.sleep(0.0001)
    task.cancel()
    await asyncio.wait([task])
    assert await session.queued() == []
    assert (await session.state()).status in ("done", "cancelled")
    assert (await session.run("Again.")).status == "done"
    assert_valid(model.prompts[-1])


async def test_cancelling_an_idle_session_spares_the_next_turn():
    session = Agent(ScriptedModel(then="Hello.")).session()
    for _ in range(2):
        await session.cancel()
        assert (await session.run("Hi.")).status == "done"


async def test_a_failed_turn_can_be_resumed():
    session = Agent(ScriptedModel(ModelError("fatal", "No credit."), "Hello.")).session()
    result = await session.run("Hi.")
    assert (result.status, result.reason) == ("failed", "No credit.")
    assert (await session.resume()).output == "Hello."


async def test_a_branch_keeps_what_it_leaves():
    model = ScriptedModel("A.", "B.", "C.", "D.")
    session = Agent(model).session()
    await session.run("a")
    await session.run("b")
    first, second = of(TurnEnded, await session.events())
    await session.branch(first.seq)
    await session.run("c")
    assert texts(model.prompts[-1]) == ["a", "A.", "c"]
    assert [reply.text for reply in of(Reply, await session.events(all_branches=True))] == ["A.", "B.", "C."]
    await session.branch(second.seq)
    await session.run("d")
    assert texts(model.prompts[-1]) == ["a", "A.", "b", "B.", "d"]


async def test_a_fork_from_any_event_runs_no_call_again():
    runs = []
    model = ScriptedModel([call("pay"), call("pay")], then="Done.")
    session = Agent(model, tools=[tool(lambda: runs.append(1), name="pay")]).session()
    await session.run("Pay.")
    events = await session.events()
    for at in range(len(events) + 1):
        assert (await (await session.fork(at)).run("Hi.")).status == "done"
        assert_valid(model.prompts[-1])
    assert len(runs) == 2 and await session.events() == events
    assert results(model.prompts[-1]) == ["Done.", "Done."]


async def test_a_session_at_work_cannot_be_branched_or_deleted():
    stall = Stall()
    session = Agent(ScriptedModel(stall)).session()
    task = await underway(session.run("Go."), stall)
    for change in (session.delete, lambda: session.branch(0)):
        with pytest.raises(LodgerError, match="is at work"):
            await change()
    stall.released.set()
    assert (await task).status == "done"


async def test_the_prompt_is_frozen_until_the_settings_change(tmp_path):
    class Clock:
        ticks = iter(range(100))

        def prompt(self, context):
            return f"Tick {next(self.ticks)}."

    for instructions in ("Be brief.", "Be brief.", "Be bold."):
        options = {"system_prompt": "Mine.", "instructions": instructions, "extensions": [Clock()]}
        session = Agent(ScriptedModel("Hello."), store=tmp_path / "db", **options).session("s")
        await session.run("Hi.")
    systems = [briefed.system for briefed in of(Briefed, await session.events())]
    assert systems == ["Mine.\n\nTick 0.\n\nBe brief.", "Mine.\n\nTick 1.\n\nBe bold."]


@pytest.mark.parametrize(
    ("prompt", "complaint"), [(" \n", "empty"), ([], "empty"), (b"hi", "not bytes"), (20_000_001, "the limit is")]
)
async def test_a_bad_prompt_is_refused_before_anything_is_stored(prompt, complaint):
    agent = Agent(ScriptedModel())
    with pytest.raises(UsageError, match=complaint):
        await agent.run("x" * prompt if isinstance(prompt, int) else prompt)
    assert await agent.store.log.sessions() == []


async def test_run_sync_works_inside_a_running_loop():
    assert Agent(ScriptedModel("Hello.")).run_sync("Hi \ud800.").output == "Hello."


def test_a_store_in_the_home_of_nobody_is_refused():
    with pytest.raises(UsageError, match="No home folder is known for ~no-such-user"):
        Agent(ScriptedModel(), store="~no-such-user/agent.db")
