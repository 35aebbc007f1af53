"""What must be on the disk by when, and what may happen in between."""

import asyncio
import gc
from contextlib import suppress

import pytest
from support.checks import Stall, assert_each_call_has_one_result, extension, of

from lodger import Agent, Asked, Context, Pause, Reply, Saved, TextDelta, ToolResult, TurnEnded, tool
from lodger.stores import Cancel, Letter, StoreError
from lodger.testing import ScriptedModel, call

PAY = tool(lambda: "Paid.", name="pay", approval=True)
LOOK = tool(lambda: "Seen.", name="look", read_only=True)


async def given_up(work, moment):
    task = asyncio.create_task(work)
    await moment.wait()
    task.cancel()
    await asyncio.wait([task])
    return task


async def test_a_nested_result_is_stored_before_the_outer_tool_sees_it():
    async def outer(context: Context):
        await context.use("look", {})
        return (await session.events())[-1].text

    session = Agent(ScriptedModel(call("outer"), "Done."), tools=[outer, LOOK]).session()
    await session.run("Go.")
    assert [each.text for each in of(ToolResult, await session.events())] == ["Seen.", "Seen."]


async def test_the_end_of_a_turn_is_stored_before_the_next_input_is_heard():
    async def queue(_):
        await session.follow_up("Next.")
        return "Done."

    async def hear(context, said):
        ends.append(len(of(TurnEnded, await session.events())))

    ends = []
    session = Agent(ScriptedModel(queue, "Done."), extensions=[extension(on_input=hear)]).session()
    await session.run("Go.")
    assert ends == [0, 1]


async def test_a_question_is_stored_before_it_expires_and_the_same_run_goes_on():
    async def post(id, letter):
        asked.append(len(of(Asked, await session.events())))
        return await real(id, letter)

    asked, runs = [], []
    options = {"tools": [PAY], "extensions": [extension(open=runs.append)], "answer_within": 0}
    session = Agent(ScriptedModel(call("pay"), "Done."), **options).session()
    real, session.store.log.post = session.store.log.post, post
    await session.run("Go.")
    assert (asked, len(runs)) == ([0, 1], 1)


async def test_a_question_outlives_a_caller_who_gives_up_while_the_next_call_is_judged():
    stall = Stall()
    gate = extension(gate=lambda _, call: stall() if call.name == "look" else None)
    session = Agent(ScriptedModel([call("pay"), call("look")]), tools=[PAY, LOOK], extensions=[gate]).session()
    await given_up(session.run("Go."), stall.reached)
    assert [each.call.name for each in await session.pending()] == ["pay"]


async def test_a_resume_holds_though_the_message_behind_it_is_taken_back():
    async def take_back(context, said):
        await context.store.log.withdraw(context.session_id, "oops")

    session = Agent(ScriptedModel(Pause("Enough."), "Done."), extensions=[extension(on_input=take_back)]).session()
    await session.run("Go.")
    await session.steer("Oops.", key="oops")
    assert (await session.resume()).output == "Done."


async def test_what_is_added_on_top_of_a_message_that_is_taken_back_goes_with_it():
    async def append(id, events, state, *, head, admit=()):
        if "oops" in admit:
            await session.store.log.withdraw(id, "oops")
            saving.append(asyncio.create_task(contexts[-1].save("topic", 1)))
            await asyncio.sleep(0)
        return await real(id, events, state, head=head, admit=admit)

    contexts, saving = [], []
    session = Agent(ScriptedModel(then="Done."), extensions=[extension(open=contexts.append)]).session()
    await session.run("Go.")
    real, session.store.log.append = session.store.log.append, append
    await session.steer("Oops.", key="oops")
    await session.run("Again.")
    await saving[0]
    events = await session.events(all_branches=True)
    assert [each.seq for each in events] == list(range(1, len(events) + 1)) and not of(Saved, events)


@pytest.mark.parametrize("fails_first", [True, False])
async def test_a_caller_who_gives_up_hears_of_a_failed_write_only_if_it_was_under_way(fails_first, caplog):
    async def append(id, events, *rest, **options):
        if not of(Saved, events):
            return await real(id, events, *rest, **options)
        if not fails_first:
            stall.reached.set()
            await asyncio.sleep(0.05)
        raise StoreError("The disk is full.")

    async def save(context: Context):
        with suppress(StoreError):
            await context.save("topic", 1)
        await stall()

    stall = Stall()
    session = Agent(ScriptedModel(call("save")), tools=[save]).session()
    real, session.store.log.append = session.store.log.append, append
    task = await given_up(session.run("Go."), stall.reached)
    assert task.cancelled() if fails_first else isinstance(task.exception(), StoreError)
    del task
    gc.collect()
    assert "never retrieved" not in caplog.text


async def test_a_tool_that_ignores_its_cancellation_gets_no_second_result(monkeypatch):
    async def stubborn():
        with suppress(asyncio.CancelledError):
            await session.store.log.post(session.id, Letter("stop", Cancel()))
            await Stall()()
        await session.follow_up("Next.")
        await released.wait()
        return "Late."

    async def release(_):
        released.set()
        await asyncio.sleep(0.05)
        return "Done."

    monkeypatch.setattr("lodger.runtime.threads._UNWIND_SECONDS", 0.3)
    released = asyncio.Event()
    session = Agent(ScriptedModel(call("stubborn"), release), tools=[stubborn]).session()
    await session.run("Go.")
    assert released.is_set()
    assert_each_call_has_one_result(await session.events())


@pytest.mark.parametrize(("ending", "kept"), [(Pause("Enough."), []), (None, ["Half."])])
async def test_a_cancellation_keeps_streamed_text_across_a_save_but_not_across_a_pause(ending, kept):
    class Streaming(ScriptedModel):
        async def complete(self, prompt, emit):
            if not self.prompts:
                emit(TextDelta("Half."))
                await (session.steer("Go on.") if ending else contexts[0].save("topic", 1))
                await asyncio.sleep(0.05)
            return await super().complete(prompt, emit)

    stall, contexts = Stall(), []
    session = Agent(Streaming(ending or stall, stall), extensions=[extension(open=contexts.append)]).session()
    await given_up(session.run("Go."), stall.reached)
    assert [each.text for each in of(Reply, await session.events())] == kept


async def test_an_announced_silence_ends_with_its_call():
    async def announce(context: Context):
        context.expect_silence(60)

    tools = [announce, tool(Stall().__call__, name="stall")]
    result = await Agent(ScriptedModel([call("announce"), call("stall")]), tools=tools, watchdog=0.3).run("Go.")
    assert "no progress" in result.reason


async def test_the_silence_allowed_to_a_model_is_not_allowed_to_a_hook_after_it():
    async def linger(context, request, proceed):
        await proceed(request)
        await Stall()()

    result = await Agent(ScriptedModel("Done."), extensions=[extension(around_model=linger)], watchdog=0.3).run("Go.")
    assert "no progress" in result.reason


async def test_logging_counts_as_progress():
    async def busy(context: Context):
        for count in range(22):
            await context.save("count", count)
            await asyncio.sleep(0.05)

    assert (await Agent(ScriptedModel(call("busy"), "Done."), tools=[busy], watchdog=0.8).run("Go.")).status == "done"


async def test_a_cancellation_between_actions_leaves_the_watchdog_at_work():
    async def twice(context, proceed):
        await proceed()
        await session.store.log.post(session.id, Letter("stop", Cancel()))
        await session.steer("Again.")
        await asyncio.sleep(0.3)
        await proceed()

    session = Agent(
        ScriptedModel("Done.", call("stall")),
        tools=[tool(Stall().__call__, name="stall")],
        extensions=[extension(around_run=twice)],
        watchdog=0.5,
    ).session()
    await session.run("Go.")
    assert (await session.state()).status == "paused"


async def test_a_request_is_briefed_afresh_if_a_hook_around_it_changes_the_settings():
    async def freeze(context, request, proceed):
        await context.set_read_only("Only look.")
        return await proceed(request)

    model = ScriptedModel("Done.")
    await Agent(model, tools=[PAY, LOOK], extensions=[extension(around_model=freeze)]).run("Go.")
    assert [each.name for each in model.prompts[0].tools] == ["look"]
