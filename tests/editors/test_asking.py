"""Approvals and questions."""

import asyncio

import pytest
from acp import RequestError
from support.chat_server import calls, say
from support.editor import editor_of
from support.http_api import until

WRITE = calls(("write", {"path": "note.txt", "content": "new"}))
QUESTION = calls(("use_tool", {"name": "ask_user", "arguments": {"question": "Tea?", "options": ["Yes", "No"]}}))


@pytest.mark.parametrize(
    ("choice", "stop", "status", "content"),
    [
        ("once", "end_turn", "completed", "new"),
        ("deny", "end_turn", "failed", "old"),
        (None, "cancelled", "failed", "old"),
    ],
)
async def test_an_approval_shows_the_change_and_its_answer_holds(lodger, choice, stop, status, content):
    (file := lodger.project / "note.txt").write_text("old")
    lodger.asking().will(calls(("read", {"path": "note.txt"})), WRITE).server.then = say("Over.")
    async with editor_of(lodger) as editor:
        await editor.new()
        editor.choices = [choice]
        assert await editor.prompt("Write.") == stop
    [(request, options)] = editor.requests
    assert options == ["once", "session", "deny"] and request.tool_call_id == editor.cards[1]["tool_call_id"]
    assert (request.content[-1].old_text, request.content[-1].new_text) == ("old", "new")
    assert (editor.cards[1]["status"], file.read_text()) == (status, content)
    assert lodger.json("approvals", "list") == []


async def test_an_approval_for_the_session_is_not_asked_again(lodger):
    async with editor_of(lodger.asking().will(WRITE, say("One."), WRITE, say("Two."))) as editor:
        await editor.new()
        editor.choices = ["session"]
        await editor.prompt("Write.")
        await editor.prompt("Again.")
    assert (len(editor.requests), editor.text) == (1, "Two.")


async def test_a_choice_that_was_not_offered_approves_nothing(lodger):
    async with editor_of(lodger.asking().will(WRITE, say("Written."))) as editor:
        await editor.new()
        editor.choices = ["always", "once"]
        with pytest.raises(RequestError, match="still waits"):
            await editor.prompt("Write.")
        assert not (lodger.project / "note.txt").exists()
        assert (await editor.prompt("/retry"), editor.text) == ("end_turn", "Written.")


async def test_an_open_request_can_be_cancelled_or_answered_from_elsewhere(lodger):
    async with editor_of(lodger.asking().will(WRITE, WRITE, say("Written."))) as editor:
        await editor.new()
        turn = asyncio.create_task(editor.prompt("Write."))
        await until(lambda: editor.requests)
        await editor.agent.cancel(editor.id)
        assert await turn == "cancelled"
        turn = asyncio.create_task(editor.prompt("Do write."))
        await until(lambda: editor.requests[1:])
        [waiting] = await asyncio.to_thread(lodger.json, "approvals", "list")
        await asyncio.to_thread(lodger, "approvals", "approve", waiting["id"])
        assert await turn == "end_turn" and editor.text == "Written."
    assert (lodger.project / "note.txt").read_text() == "new"


@pytest.mark.parametrize("is_killed", [False, True])
async def test_an_approval_outlives_the_process(lodger, is_killed):
    async with editor_of(lodger.asking().will(WRITE, say("Written."))) as editor:
        id = await editor.new()
        turn = asyncio.create_task(editor.prompt("Write."))
        await until(lambda: editor.requests)
        if is_killed:
            editor.process.kill()
    await asyncio.gather(turn, return_exceptions=True)
    async with editor_of(lodger) as editor:
        editor.choices = ["once"]
        await editor.load(id)
        await until(lambda: editor.text == "Written.")
    assert editor.cards[0]["status"] == "completed" and (lodger.project / "note.txt").read_text() == "new"


async def test_a_subagents_approval_is_asked_on_its_tasks_card(lodger):
    lodger.asking().will(calls(("task", {"prompt": "Write it."})), WRITE, say("Written."), say("All done."))
    async with editor_of(lodger) as editor:
        await editor.new()
        editor.choices = ["once"]
        await editor.prompt("Delegate.")
    [card], [(request, _)] = editor.cards, editor.requests
    assert (request.tool_call_id, request.title) == (card["tool_call_id"], "write note.txt")
    assert (card["status"], editor.text) == ("completed", "All done.")


async def test_yes_asks_nothing(lodger):
    async with editor_of(lodger.asking().will(WRITE, say("Written.")), "--yes") as editor:
        await editor.new()
        await editor.prompt("Write.")
    assert (lodger.project / "note.txt").exists() and not editor.requests


async def test_a_question_is_a_form_where_the_editor_has_them(lodger):
    async with editor_of(lodger.will(QUESTION, say("Poured.")), elicitation={"form": {}}) as editor:
        await editor.new()
        editor.filling = {"action": "accept", "content": {"choice": "Yes", "answer": "with milk"}}
        await editor.prompt("Serve.")
    [(message, form)] = editor.forms
    assert (message, form.properties["choice"].enum, lodger.said[-1]) == ("Tea?", ["Yes", "No"], "Yes\nwith milk")


async def test_elsewhere_the_next_prompt_answers_a_question(lodger):
    async with editor_of(lodger.will(QUESTION, say("Poured."))) as editor:
        await editor.new()
        assert (await editor.prompt("Serve."), editor.text) == ("end_turn", "Tea?\n\n- Yes\n- No")
        await editor.prompt("With milk")
    assert editor.text == "Poured." and lodger.server.requests[-1]["messages"][-1]["role"] == "tool"
    assert lodger.said[-1] == "With milk"
