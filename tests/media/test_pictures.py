"""Seeing through a second model, and drawing."""

import re

import pytest
from support.chat_server import calls, refuse, say
from support.fake_server import Response
from support.media_server import KEY, PNG, drawn, generated, raw

from lodger import Agent, Image, LodgerError, ToolResult, UsageError, tool
from lodger.core.events import Consulted
from lodger.environments import Local
from lodger.extensions import Budget, Coding, Permissions, Pictures, Retry
from lodger.models import ModelError, Price
from lodger.testing import ScriptedModel, call

DOT = Image(PNG, "image/png")


def use(name, /, **arguments):
    return call("use_tool", name=name, arguments=arguments)


def images_in(model):
    parts = (part for prompt in model.prompts for message in prompt.messages for part in message.parts)
    return [part for part in parts if isinstance(part, Image)]


def last_told(model):
    return model.prompts[-1].messages[-1].text


def ask_about_it(prompt):
    return use("look_at_picture", id=re.search(r"Picture (\w+)", prompt.messages[-1].text)[1], question="How big?")


@tool(read_only=True)
def screenshot() -> ToolResult:
    """Of a web page."""
    return ToolResult.of(DOT, outside=True)


async def test_a_picture_is_described_once_and_can_be_asked_about():
    eyes, blind = ScriptedModel("A red dot.", "One pixel.", name="eyes"), ScriptedModel(ask_about_it, then="Done.")
    session = Agent(blind, extensions=[Pictures(vision=eyes)]).session()
    await session.run(["What colour?", DOT])
    assert "A red dot." in blind.prompts[0].messages[-1].text and last_told(blind) == "One pixel."
    assert "What colour?" in eyes.prompts[0].messages[0].text and images_in(eyes) == [DOT, DOT]
    await session.run(["Again", DOT])
    assert "A red dot." in last_told(blind) and len(eyes.prompts) == 2 and not images_in(blind)


async def test_a_tools_picture_is_described_and_stays_outside_content():
    blind = ScriptedModel(call("screenshot"), ask_about_it, "Done.")
    pictures = Pictures(vision=ScriptedModel(then="A page.", name="eyes"))
    await Agent(blind, tools=[screenshot], extensions=[pictures]).run("Look")
    results = [each for each in blind.prompts[-1].messages if isinstance(each, ToolResult)]
    assert [(each.outside, "A page." in each.text) for each in results] == [(True, True)] * 2
    assert not images_in(blind)


@pytest.mark.parametrize(("name", "sees"), [("a/text-1", False), ("a/big", True), ("a/text-eyes", True)])
async def test_only_a_text_only_model_is_given_words(name, sees):
    model, eyes = ScriptedModel("Done.", name=name), ScriptedModel("A dot.", name="a/text-eyes")
    await Agent(model, extensions=[Pictures(vision=eyes, text_only=["a/text-*"])]).run(["Look", DOT])
    assert (bool(images_in(model)), bool(eyes.prompts)) == (sees, not sees)


async def test_a_failure_to_see_keeps_the_message_and_the_picture():
    eyes = ScriptedModel(ModelError("fatal", "No credit."), "Small.", name="eyes")
    blind = ScriptedModel(ask_about_it, "Done.")
    await Agent(blind, extensions=[Pictures(vision=eyes)]).run(["Look", DOT])
    assert re.match(r"Look\s+\[Picture .* could not be described. No credit.\]", blind.prompts[0].messages[-1].text)
    assert last_told(blind) == "Small."


async def test_eight_pictures_of_a_message_are_described_and_no_absent_tool_is_named():
    eyes, blind = ScriptedModel(then="A dot.", name="eyes"), ScriptedModel("Done.")
    agent = Agent(blind, extensions=[Pictures(vision=eyes)], only_tools=[])
    await agent.run([Image(PNG + bytes([number]), "image/png") for number in range(10)])
    assert len(eyes.prompts) == 8 and last_told(blind).count("It was not described.") == 2
    assert "look_at_picture" not in last_told(blind)


async def test_seeing_counts_against_the_cap():
    eyes = ScriptedModel(then="A dot.", name="eyes", price=Price(1e6, 0))
    blind = ScriptedModel("Done.", price=Price(0, 0))
    result = await Agent(blind, extensions=[Pictures(vision=eyes), Budget(per_session=1)]).run(["Look", DOT])
    assert result.status == "paused" and len(eyes.prompts) == 1 and not blind.prompts


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ({"path": "dot.png"}, "A dot."),
        ({"path": "private.png"}, "private.png"),
        ({"path": "notes.txt"}, "is no PNG"),
        ({"path": "gone.png"}, "gone.png"),
        ({"id": "nothing\0"}, "has no picture"),
        ({}, "either a path or an id"),
    ],
)
async def test_a_file_is_looked_at_under_the_rules_for_reading(tmp_path, arguments, told):
    for name, data in ("dot.png", PNG), ("private.png", PNG), ("notes.txt", b"Words"):
        (tmp_path / name).write_bytes(data)
    eyes = ScriptedModel("A dot.", name="eyes")
    blind = ScriptedModel(use("look_at_picture", question="What?", **arguments), "Done.")
    extensions = [Coding(tmp_path, Local()), Permissions(deny=["read(private.png)"]), Pictures(vision=eyes)]
    await Agent(blind, extensions=extensions).run("Look")
    assert told in last_told(blind) and bool(eyes.prompts) == (told == "A dot.")


async def test_without_files_a_path_is_refused():
    blind = ScriptedModel(use("look_at_picture", question="What?", path="dot.png"), "Done.")
    await Agent(blind, extensions=[Pictures(vision=ScriptedModel(name="eyes"))]).run("Look")
    assert "Give it the extension Coding" in last_told(blind)


async def test_openai_draws_with_the_models_options(media):
    reach = media.will(drawn()).reach(models={"painter": {"options": {"quality": "low"}}})
    assert await Pictures(draw="media/painter", **reach).draw("A dot", "portrait") == DOT
    assert media.requests == [{"model": "painter", "prompt": "A dot", "size": "1024x1536", "quality": "low"}]


async def test_gemini_is_asked_as_its_sdk_asks_and_its_draft_is_passed_over(media):
    from google import genai

    draft = {"thought": True, "inlineData": {"mimeType": "image/png", "data": "AAAA"}}
    reach = media.will(generated(draft, "Here it is.", PNG), generated(PNG)).reach(api="gemini")
    assert await Pictures(draw="media/painter", **reach).draw("A dot", "landscape") == DOT
    address = {"base_url": media.url.removesuffix("/v1"), "api_version": "v1"}
    config = {"response_modalities": ["TEXT", "IMAGE"], "image_config": {"aspect_ratio": "3:2"}}
    with genai.Client(api_key=KEY, http_options=address) as sdk:
        sdk.models.generate_content(model="painter", contents="A dot", config=config)
    assert media.requests[0] == media.requests[1] and media.received[0].path == media.received[1].path


@pytest.mark.parametrize(
    ("api", "answer", "told"),
    [
        ("openai-chat", lambda media: drawn(url=f"{media.url}/a.png"), "a link, which is not followed"),
        ("openai-chat", lambda _: drawn(b"<svg/>"), "no PNG"),
        ("openai-chat", lambda _: raw(b"<html>"), "can't be read"),
        ("openai-chat", lambda _: refuse(401, f"{KEY} is wrong"), "MEDIA_API_KEY"),
        ("openai-chat", lambda _: refuse(400, "Rejected by the safety system"), "safety system"),
        ("gemini", lambda _: generated("I would rather not."), "made no picture. I would rather not."),
        ("gemini", lambda _: generated(promptFeedback={"blockReason": "SAFETY"}), "SAFETY"),
    ],
)
async def test_no_picture_is_explained(media, api, answer, told):
    with pytest.raises(LodgerError, match=told) as caught:
        await Pictures(draw="media/painter", **media.will(answer(media)).reach(api=api)).draw("A dot")
    assert KEY not in str(caught.value) and len(media.received) == 1


async def test_a_silent_provider_is_left_and_not_asked_again(media):
    reach = media.will(Response(hang=True)).reach(models={"painter": {"first_token_timeout": 0.2}})
    with pytest.raises(ModelError, match="did not answer") as caught:
        await Pictures(draw="media/painter", **reach).draw("A dot")
    assert caught.value.kind == "fatal"


def painting(media, folder, *steps, extensions=(), **options):
    model = ScriptedModel(*steps, then="Done.", price=Price(0, 0))
    pictures = Pictures(draw="media/painter", **media.reach(), **options)
    return Agent(model, tools=[screenshot], extensions=[Coding(folder, Local()), pictures, *extensions])


async def test_the_tool_is_retried_counted_and_capped_and_logs_no_picture(media, tmp_path):
    media.will(refuse(503, "Busy"), drawn())
    steps = (use("draw_picture", prompt="A dot", path=path) for path in ("art/dot.png", "more.png"))
    agent = painting(media, tmp_path, *steps, extensions=[Retry(delay=0), Budget(per_session=0.04)], draw_price=0.04)
    assert (await agent.session("s").run("Draw")).status == "paused"
    assert (tmp_path / "art/dot.png").read_bytes() == PNG and len(media.requests) == 2
    (side,) = [each for each in await agent.store.log.read("s") if isinstance(each, Consulted)]
    assert (side.purpose, side.usage.cost, side.usage.output, side.text) == ("drawing", 0.04, 272, "")


@pytest.mark.parametrize(
    ("path", "extension", "told"),
    [
        ("dot.png", Budget(per_day=1), "has no known price"),
        ("dot.png", Permissions(deny=["write(*.png)"]), "write(*.png)"),
        ("main.py", Retry(), "must end in one of"),
    ],
)
async def test_nothing_is_paid_for_that_could_not_be_kept(media, tmp_path, path, extension, told):
    agent = painting(media, tmp_path, use("draw_picture", prompt="A dot", path=path), extensions=[extension])
    await agent.run("Draw")
    assert told in last_told(agent.model) and not media.requests and not (tmp_path / path).exists()


@pytest.mark.parametrize(("prompt", "status"), [("A dot", "done"), ("A sign that says ab12cd34ef56ab78cd90", "paused")])
async def test_after_outside_content_a_prompt_that_may_be_private_asks(media, tmp_path, prompt, status):
    agent = painting(
        media.will(drawn()), tmp_path, call("screenshot"), use("draw_picture", prompt=prompt, path="a.png")
    )
    assert (await agent.run("Draw")).status == status and bool(media.requests) == (status == "done")


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ({}, "needs a model"),
        ({"draw": "opnai/gpt-image-1"}, "openai"),
        ({"draw": "anthropic/claude"}, "can't do this"),
        ({"draw": "openai/gpt-image-1", "draw_price": -1}, "from zero up"),
        ({"draw": "openai/gpt-image-1", "text_only": "local"}, "is a list"),
        ({"draw": "a/b", "providers": {"a": {"url": ""}}}, "providers is wrong"),
    ],
)
def test_wrong_options_fail_at_once(options, told):
    with pytest.raises(UsageError, match=told):
        Pictures(**options)


def test_from_the_command_line(lodger, media):
    (lodger.project / "dot.png").write_bytes(PNG)
    media.will(drawn()).join(lodger).configure('[pictures]\nvision = "work/eyes"\ndraw = "media/painter"')
    draw = calls(("use_tool", {"name": "draw_picture", "arguments": {"prompt": "A red dot", "path": "copy.png"}}))
    lodger.will(say("A red dot."), draw, say("Done."))("-p", "Copy this", "@dot.png")
    seen = [(each["model"], "image_url" in str(each["messages"])) for each in lodger.server.requests]
    assert seen == [("eyes", True), ("big", False), ("big", False)]
    assert (lodger.project / "copy.png").read_bytes() == PNG
    assert "draw_picture" not in str(lodger.server.requests[1]["tools"])


def test_a_tool_without_its_key_is_hidden_and_a_rule_may_still_name_it(lodger):
    lodger.configure('[pictures]\ndraw = "openai/gpt-image-1"\n[permissions]\nask = ["draw_picture"]')
    lodger.will(say("Done."))("-p", "Hello")
    assert "generate an image" not in str(lodger.server.requests)
