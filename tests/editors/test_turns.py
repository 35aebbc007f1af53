"""Prompts, calls, commands and cancelling, through the ACP SDK's own client."""

import asyncio
import base64

import pytest
from acp import RequestError, schema
from support.chat_server import calls, delta, hang, refuse, say
from support.editor import editor_of
from support.fake_server import Answer
from support.http_api import PNG, until


async def test_a_reply_streams_with_its_thoughts_usage_and_title(lodger):
    async with editor_of(lodger.will(Answer("Hello there.", reasoning="A greeting."))) as editor:
        await editor.new()
        assert await editor.prompt("Say hello.") == "end_turn"
    assert editor.text == "Hello there." and len(editor.shown("agent_message_chunk")) == 2
    assert "".join(each.content.text for each in editor.shown("agent_thought_chunk")) == "A greeting."
    assert editor.shown("session_info_update")[0].title == "Say hello." and editor.shown("usage_update")[0].used
    assert not editor.shown("user_message_chunk") and editor.errors == ""


async def test_calls_have_cards_with_places_diffs_and_output(lodger):
    file = lodger.project / "a.py"
    file.write_text("one\ntwo\nthree")
    edit = {"path": "a.py", "edits": [{"old_text": "three", "new_text": "3"}]}
    lodger.will(
        calls(("read", {"path": "a.py", "offset": 2})),
        calls(("edit", edit), ("write", {"path": "new é.txt", "content": "hi\n"})),
        calls(("bash", {"command": "echo '```' '![x](y)'"}), ("read", {"path": "gone"})),
        say("Done."),
    )
    async with editor_of(lodger) as editor:
        await editor.new()
        await editor.prompt("Edit.")
    read, edited, written, ran, failed = editor.cards
    assert (read["kind"], read["status"], read["locations"]) == ("read", "completed", [{"path": str(file), "line": 2}])
    assert edited["content"] == [
        {"type": "diff", "path": str(file), "old_text": "one\ntwo\nthree", "new_text": "one\ntwo\n3"}
    ]
    assert written["content"] == [{"type": "diff", "path": str(lodger.project / "new é.txt"), "new_text": "hi\n"}]
    assert ran["kind"] == "execute" and ran["content"][0]["content"]["text"].startswith("````\n``` ![x](y)")
    assert failed["status"] == "failed"


async def test_a_prompt_may_hold_links_files_and_pictures(lodger):
    uri = (lodger.project / "my notes.md").as_uri()
    unsaved = schema.TextResourceContents(uri=f"{uri}#L1-2", text="unsaved words")
    async with editor_of(lodger.will(say("Seen."))) as editor:
        await editor.new()
        await editor.prompt(
            "Compare ",
            schema.ResourceContentBlock(name="notes", uri=uri),
            " with ",
            schema.EmbeddedResourceContentBlock(resource=unsaved),
            schema.ImageContentBlock(data=PNG, mime_type="image/png"),
        )
        for block, cause in [
            (" ", "empty"),
            (schema.ImageContentBlock(data="!", mime_type="image/png"), "base64"),
            (schema.ImageContentBlock(data=base64.b64encode(b"<svg>").decode(), mime_type="image/svg"), "PNG"),
            (schema.AudioContentBlock(data="AA==", mime_type="audio/wav"), "audio"),
        ]:
            with pytest.raises(RequestError, match=cause):
                await editor.prompt(block)
    assert all(each in str(lodger.said) for each in ("Compare my notes.md with my notes.md#L1-2", "unsaved words", PNG))


async def test_cancelling_keeps_what_was_said_and_the_session_goes_on(lodger):
    async with editor_of(lodger.will(hang(delta(content="Let me")), say("Again."))) as editor:
        await editor.new()
        turn = asyncio.create_task(editor.prompt("Go."))
        await until(lambda: editor.text)
        with pytest.raises(RequestError, match="during a turn"):
            await editor.agent.set_session_mode(session_id=editor.id, mode_id="plan")
        await editor.agent.cancel(editor.id)
        assert (await turn, editor.text) == ("cancelled", "Let me")
        assert (await editor.prompt("Once more."), editor.text) == ("end_turn", "Again.")
    assert "Let me" in str(lodger.said)


async def test_a_running_command_shows_its_output_and_can_be_cancelled(lodger):
    async with editor_of(lodger.will(calls(("bash", {"command": "echo $((6 * 7)); sleep 100"})))) as editor:
        await editor.new()
        turn = asyncio.create_task(editor.prompt("Go."))
        await until(lambda: editor.cards and "42" in str(editor.cards[0].get("content")))
        await editor.agent.cancel(editor.id)
        assert (await turn, editor.cards[0]["status"]) == ("cancelled", "failed")


async def test_a_failure_is_an_error_with_its_cause_and_a_limit_is_a_pause(lodger):
    lodger.will(refuse(403, "account 7 is shut"), calls(("bash", {"command": "true"})), say("Done."))
    async with editor_of(lodger, "--max-steps", "1") as editor:
        await editor.new()
        with pytest.raises(RequestError, match=r"account 7 is shut.*/retry"):
            await editor.prompt("Go.")
        assert await editor.prompt("/retry") == "max_turn_requests" and "Paused" in editor.text
        assert (await editor.prompt("/retry"), editor.text) == ("end_turn", "Done.")


async def test_slash_commands_are_offered_and_run(lodger):
    (lodger.home / "prompts").mkdir()
    (lodger.home / "prompts/review.md").write_text("---\nargument-hint: FILE\n---\nReview $1.")
    async with editor_of(lodger.will(calls(("write", {"path": "a.txt", "content": "a"})), say("Fine."))) as editor:
        await editor.new()
        [offer] = await until(lambda: editor.shown("available_commands_update"))
        commands = {each.name: each for each in offer.available_commands}
        assert commands["review"].input.root.hint == "FILE" and "compact" in commands and "quit" not in commands
        await editor.prompt("/review a.py")
        assert lodger.said[0].endswith("Review a.py.") and (lodger.project / "a.txt").exists()
        assert await editor.prompt("/undo") == "end_turn" and editor.text and not (lodger.project / "a.txt").exists()
        with pytest.raises(RequestError, match="review"):
            await editor.prompt("/reveiw")


async def test_the_model_and_the_thinking_can_be_chosen(lodger):
    async with editor_of(lodger.will(say("Hello."))) as editor:
        id = await editor.new()
        await editor.agent.set_config_option(config_id="model", session_id=id, value="work/small")
        chosen = await editor.agent.set_config_option(config_id="thinking", session_id=id, value="high")
        assert [each.current_value for each in chosen.config_options] == ["default", "work/small", "high"]
        with pytest.raises(RequestError, match="one of"):
            await editor.agent.set_config_option(config_id="thinking", session_id=id, value="hard")
        await editor.prompt("Hi.")
    assert (lodger.server.requests[0]["model"], lodger.server.requests[0]["reasoning_effort"]) == ("small", "high")


async def test_plan_mode_ends_with_an_approved_plan_and_to_dos_are_shown(lodger):
    config = lodger.home / "config.toml"
    config.write_text(f"todos = true\n{config.read_text()}")
    lodger.will(
        calls(("submit_plan", {"plan": "# Tidy up"})),
        calls(("todo", {"items": [{"text": "Sweep", "status": "doing"}]})),
        say("On it."),
    )
    async with editor_of(lodger) as editor:
        await editor.agent.set_session_mode(session_id=await editor.new(), mode_id="plan")
        editor.choices = ["once"]
        await editor.prompt("Tidy.")
    assert editor.requests[0][0].content[-1].content.text == "# Tidy up"
    assert editor.shown("current_mode_update")[-1].current_mode_id == "default"
    assert [(each.content, each.status) for each in editor.shown("plan")[-1].entries] == [("Sweep", "in_progress")]
