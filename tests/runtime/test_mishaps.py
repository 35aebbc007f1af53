"""Deaths, stalls, pauses and failing stores, all staged inside this process."""

import asyncio

import pytest
from support.checks import Stall, assert_each_call_has_one_result, extension, of, results, texts

from lodger import (
    Agent,
    Answered,
    Briefed,
    Context,
    Deny,
    Input,
    LodgerError,
    ModelFailed,
    Pause,
    Reply,
    Resumed,
    Retrying,
    TextDelta,
    ToolOutput,
    ToolResult,
    ToolStarted,
    UsageError,
    Wait,
    tool,
)
from lodger.models import ModelError
from lodger.stores import Cancel, ConflictError, Letter, Lock, SessionInfo, SQLiteStore, StoreError, Unavailable
from lodger.testing import ScriptedModel, call


async def killed(session, kind):
    """A copy of the session, as a death just after its last event of this kind would have left it."""
    events = await session.events()
    copy = SessionInfo(f"{session.id}x", status="running")
    await session.store.log.create(copy, events[: of(kind, events)[-1].seq])
    return copy.id


@pytest.mark.parametrize(("repeatable", "runs_after_each"), [(False, [1, 1, 1]), (True, [2, 3, 3])])
async def test_only_a_repeatable_call_is_started_again_after_a_death_and_not_for_ever(repeatable, runs_after_each):
    runs, model = [], ScriptedModel(call("pay"), then="Done.")
    agent = Agent(model, tools=[tool(lambda: runs.append(1), name="pay", repeatable=repeatable)])
    session = agent.session()
    await session.run("Go.")
    for expected in runs_after_each:
        session = agent.session(await killed(session, ToolStarted))
        assert ((await session.resume()).status, len(runs)) == ("done", expected)
    assert "outcome is unknown" in results(model.prompts[-1])[0]


@pytest.mark.parametrize("is_offered", [True, False])
async def test_a_call_that_may_not_be_repeated_after_all_is_still_said_to_have_begun(is_offered):
    pay, model = tool(lambda: "Paid.", name="pay", repeatable=True), ScriptedModel(call("pay"), then="Done.")
    session = Agent(model, tools=[pay]).session()
    await session.run("Go.")
    gate = extension(gate=lambda *_: Deny("Frozen."))
    later = Agent(model, tools=[pay] * is_offered, extensions=[gate], store=session.store)
    await later.session(await killed(session, ToolStarted)).resume()
    assert "outcome is unknown" in results(model.prompts[-1])[0]


async def test_a_turn_that_keeps_dying_is_paused():
    agent = Agent(ScriptedModel(then="Done."))
    session = agent.session()
    await session.run("Go.")
    assert not of(Resumed, await session.events())
    statuses = []
    for kind in [Input, *[Resumed] * 9]:
        session = agent.session(await killed(session, kind))
        statuses.append((await session.resume()).status)
    assert statuses == ["done"] * 9 + ["paused"]


async def test_only_a_person_lifts_a_pause_or_a_failure():
    model = ScriptedModel(Pause("Enough.", is_shared=True), ModelError("fatal", "No."), "Done.")
    session = Agent(model).session()
    assert (await session.run("Go.")).reason == "Enough." and (await session.state()).turn.is_pause_shared
    await session.tell("A note.")
    await session.steer(Input.of("News.", automatic=True))
    assert (await session.proceed()).status == "paused"
    assert (await session.resume()).status == (await session.proceed()).status == "failed"
    assert [each.message for each in of(ModelFailed, await session.events())] == ["No."]


async def test_a_stalled_call_pauses_the_turn_and_keeps_its_output():
    async def slow(context: Context):
        context.progress("half done")
        await Stall()()

    model = ScriptedModel(call("slow"), "Done.")
    session = Agent(model, tools=[slow], watchdog=0.8).session()
    assert "no progress" in (await session.run("Go.")).reason
    state = await session.state()
    assert state.messages[-1].text.startswith("half done") and not state.turn.is_pause_shared


@pytest.mark.parametrize(("thinking", "working"), [(1.1, 0), (0, 1.1)])
async def test_the_watchdog_leaves_a_silent_model_and_an_announced_silence_alone(thinking, working):
    async def ponder(_):
        await asyncio.sleep(thinking)
        return call("slow")

    async def slow(context: Context):
        context.expect_silence(60)
        await asyncio.sleep(working)

    assert (await Agent(ScriptedModel(ponder, "Done."), tools=[slow], watchdog=0.8).run("Go.")).status == "done"


async def test_a_stall_before_any_turn_is_a_failure_and_not_a_pause():
    stuck = extension(on_input=lambda *_: Stall()())
    with pytest.raises(LodgerError, match="no progress"):
        await Agent(ScriptedModel(), extensions=[stuck], watchdog=0.8).run("Go.")


@pytest.mark.parametrize("error", [TimeoutError("Its own."), UsageError("Its own.")])
async def test_an_unexpected_error_fails_the_turn_and_reaches_the_caller(error):
    session = Agent(ScriptedModel(error)).session()
    with pytest.raises(type(error), match="Its own"):
        await session.run("Go.")
    assert (await session.state()).status == "failed"


async def test_an_unavailable_store_leaves_the_turn_as_a_death_would():
    session = Agent(ScriptedModel(Unavailable("Away."), "Done.")).session()
    with pytest.raises(Unavailable):
        await session.run("Go.")
    assert (await session.proceed()).output == "Done."


@pytest.mark.parametrize("ending", [None, Pause("Enough."), LodgerError("Broken."), ModelError("fatal", "No.")])
async def test_a_cancellation_does_not_bring_back_text_that_is_logged_or_void(ending):
    class Streaming(ScriptedModel):
        async def complete(self, prompt, emit):
            if not self.prompts:
                emit(TextDelta("Void."))
                await session.follow_up("Next.")
            return await super().complete(prompt, emit)

    stall = Stall()
    session = Agent(Streaming(ending or "Done.", stall)).session()
    task = asyncio.create_task(session.run("Go."))
    reached = asyncio.create_task(stall.reached.wait())
    await asyncio.wait([task, reached], return_when=asyncio.FIRST_COMPLETED)
    await session.cancel()
    await task
    assert [each for each in of(Reply, await session.events()) if each.stop == "cancelled"] == []


async def test_nothing_runs_or_is_logged_after_a_write_has_failed():
    store, runs = SQLiteStore(), []
    append = store.log.append

    async def failing_once(session, events, *rest, **options):
        if any(getattr(each, "topic", "") for each in events):
            raise StoreError("The disk is full.")
        return await append(session, events, *rest, **options)

    async def save(context: Context):
        await context.save("topic", 1)

    store.log.append = failing_once
    tools = [save, tool(lambda: runs.append(1), name="pay")]
    session = Agent(ScriptedModel([call("save"), call("pay")]), tools=tools, store=store).session()
    with pytest.raises(StoreError, match="disk is full"):
        await session.run("Go.")
    assert (runs, type((await session.events())[-1])) == ([], ToolStarted)


class Losable(Lock):
    def __init__(self, lock):
        self.lock, self.is_taken, self.is_known = lock, False, False

    @property
    def is_lost(self):
        return self.is_known

    async def confirm(self):
        if self.is_taken:
            raise Unavailable("Another machine has it.")

    async def release(self):
        await self.lock.release()


@pytest.mark.parametrize("is_known", [False, True])
async def test_a_driver_that_has_lost_its_lock_runs_and_logs_nothing_more(is_known):
    store, locks, runs = SQLiteStore(), [], []
    lock = store.log.lock

    async def losable(name):
        locks.append(Losable(await lock(name)))
        return locks[-1]

    async def lose(context, call, proceed):
        locks[-1].is_taken, locks[-1].is_known = True, is_known
        return await (Stall()() if is_known else proceed())

    store.log.lock = losable
    options = {"tools": [tool(lambda: runs.append(1), name="pay")], "extensions": [extension(around_tool=lose)]}
    session = Agent(ScriptedModel(call("pay")), store=store, **options).session()
    with pytest.raises(Unavailable):
        await session.run("Go.")
    assert (runs, type((await session.events())[-1])) == ([], ToolStarted)


async def test_a_context_that_outlives_its_run_can_only_send_input():
    contexts = []
    await Agent(ScriptedModel("Done."), extensions=[extension(open=contexts.append)]).run("Go.")
    with pytest.raises(UsageError, match="only while the session is being driven"):
        await contexts[0].save("topic", 1)
    with pytest.raises(UsageError, match="no longer being driven"):
        await contexts[0].call("pay", {})


async def test_a_secret_that_a_tool_streams_in_pieces_is_never_shown():
    async def leak(context: Context):
        for piece in ("key: 1234", "5678."):
            context.progress(piece)

    seen = []
    agent = Agent(ScriptedModel(call("leak"), "Done."), tools=[leak], secrets=["12345678"])
    await agent.run("Go.", on_event=seen.append)
    assert "".join(each.text for each in of(ToolOutput, seen)) == "key: [masked secret]."


async def test_a_tool_can_pause_the_turn_and_is_entered_again():
    outcomes = iter([Wait("No money.", pauses=True), "Paid."])
    model = ScriptedModel(call("pay"), "Done.")
    session = Agent(model, tools=[tool(lambda: next(outcomes), name="pay", repeatable=True)]).session()
    assert (await session.run("Go.")).reason == "No money." and (await session.state()).turn.is_pause_shared
    await session.resume()
    assert texts(model.prompts[-1])[-1] == "Paid."


async def test_cancelling_reaches_a_child_that_waits():
    async def delegate(context: Context):
        await context.child("a", model=ScriptedModel(call("pay"))).run("Pay.")
        return Wait("The child waits.")

    tools = [delegate, tool(lambda: "Paid.", name="pay", approval=True)]
    session = Agent(ScriptedModel(call("delegate")), tools=tools).session()
    await session.run("Go.")
    await session.cancel()
    (child,) = await session.children()
    assert (await child.state()).status == "cancelled"
    assert_each_call_has_one_result(await child.events())


async def test_with_no_time_to_answer_an_approval_counts_as_refused():
    model = ScriptedModel(call("pay"), "Done.")
    result = await Agent(model, tools=[tool(lambda: "Paid.", name="pay", approval=True)], answer_within=0).run("Go.")
    assert result.status == "done" and "counts as no" in results(model.prompts[-1])[0]


async def test_a_caller_who_gives_up_on_a_paused_turn_is_cancelled_and_the_turn_is_not():
    async def linger(context, proceed):
        await proceed()
        await stall()

    stall = Stall()
    session = Agent(ScriptedModel(Pause("Enough.")), extensions=[extension(around_run=linger)]).session()
    task = asyncio.create_task(session.run("Go."))
    await stall.reached.wait()
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled() and (await session.state()).status == "paused"


async def test_each_note_sent_after_the_run_is_kept():
    contexts = []
    session = Agent(ScriptedModel("Done."), extensions=[extension(open=contexts.append)]).session()
    await session.run("Go.")
    for text in ("One.", "Two."):
        await contexts[0].tell(text)
    assert [each.text for each in await session.queued()] == ["One.", "Two."]


async def test_a_branch_from_before_a_call_began_does_not_claim_that_it_never_ran():
    session = Agent(ScriptedModel(call("pay"), "Done."), tools=[tool(lambda: "Paid.", name="pay")]).session()
    await session.run("Go.")
    await session.branch(of(Reply, await session.events())[0].seq)
    assert "may have taken effect" in (await session.state()).messages[-1].text


async def test_cancelling_an_idle_session_ends_a_turn_only_for_input_that_wants_a_reply():
    session = Agent(ScriptedModel()).session()
    for send, status in ((session.tell, "done"), (session.steer, "cancelled")):
        await send("Hello.")
        await session.cancel()
        assert (await session.state()).status == status


async def test_a_turn_leaves_no_task_behind():
    await Agent(ScriptedModel("Done.")).run("Go.")
    await asyncio.sleep(0)
    assert all(task.cancelling() for task in asyncio.all_tasks() - {asyncio.current_task()})


async def test_the_briefing_is_made_before_hooks_and_stored_before_the_model_is_called():
    async def look(_):
        return type((await session.events())[-1]).__name__

    seen = []
    noting = extension(before_step=lambda context: seen.append(context.state.briefing))
    session = Agent(ScriptedModel(look), extensions=[noting]).session()
    assert (await session.run("Go.")).output == "Briefed" and isinstance(seen[0], Briefed)


async def test_a_result_is_stored_while_its_sibling_still_runs():
    async def slow():
        await stored.wait()

    stored = asyncio.Event()
    tools = [tool(slow, read_only=True), tool(lambda: "Seen.", name="look", read_only=True)]
    agent = Agent(ScriptedModel([call("slow"), call("look")], "Done."), tools=tools, watchdog=5)
    result = await agent.run("Go.", on_event=lambda event: isinstance(event, ToolResult) and stored.set())
    assert result.status == "done"


async def test_a_session_that_cannot_be_loaded_says_why_and_is_not_left_locked():
    async def unreadable(*_):
        raise StoreError("Unreadable.")

    session = Agent(ScriptedModel("Done.")).session()
    await session.run("Go.")
    session.store.log.load = unreadable
    with pytest.raises(StoreError, match="Unreadable"):
        await session.refresh()
    assert not await session.store.log.is_locked(session.id)


async def test_a_write_that_conflicts_is_raised_at_once():
    async def conflicting(*_, **__):
        raise ConflictError("Someone else wrote first.")

    session = Agent(ScriptedModel()).session()
    async with session.hold(create=True) as context:
        session.store.log.append = conflicting
        with pytest.raises(ConflictError):
            await context.save("topic", 1)


async def test_an_answer_that_comes_too_late_is_dropped():
    session = Agent(ScriptedModel("Done.")).session()
    await session.run("Go.")
    await session.store.log.post(session.id, Letter("late", Answered("gone", "approve")))
    await session.proceed()
    assert not await session.store.log.inbox(session.id) and not of(Answered, await session.events())


async def test_the_watchdog_allows_for_the_wait_before_a_retry():
    async def wait(context):
        context.emit(Retrying(60, 1, 2))
        await asyncio.sleep(1.1)

    agent = Agent(ScriptedModel("Done."), extensions=[extension(before_step=wait)], watchdog=0.8)
    assert (await agent.run("Go.")).status == "done"


async def test_a_call_that_is_cancelled_while_it_is_judged_is_known_not_to_have_run():
    async def cancel(context, call):
        await context.store.log.post(context.session_id, Letter("stop", Cancel()))

    options = {"tools": [tool(lambda: "Paid.", name="pay")], "extensions": [extension(gate=cancel)]}
    session = Agent(ScriptedModel(call("pay")), **options).session()
    await session.run("Go.")
    (result,) = of(ToolResult, await session.events())
    assert (result.text, result.is_error) == ("Cancelled. The call did not run.", True)
