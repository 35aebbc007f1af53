import pytest
from support.checks import assert_each_call_has_one_result, extension, results, texts

from lodger import Agent, Ask, Deny, Extension, Input, Reply, ToolResult, UsageError, tool
from lodger.testing import ScriptedModel, call


def echo(text: str):
    return text


def fail(*_):
    raise RuntimeError("Broken.")


async def test_every_hook_in_one_turn():
    order = []

    class Everything(Extension):
        tools = [echo]

        async def open(self, context):
            order.append("open")

        async def on_input(self, context, said):
            return Input.of(said.text.upper())

        async def before_step(self, context):
            await context.save("steps", context.state.saved.get("steps", 0) + 1)

        async def around_model(self, context, request, proceed):
            order.append("model")
            return await proceed(request)

        async def before_call(self, context, call):
            return {"text": call.arguments["words"]}

        async def gate(self, context, call):
            order.append(call.arguments)

        async def around_tool(self, context, call, proceed):
            await context.tell("A note.")
            return ToolResult.of(f"<{(await proceed()).text}>")

        async def on_stop(self, context):
            return None if context.state.turn.nudges else "Check it."

        async def close(self, context):
            order.append(context.state.saved)

    model = ScriptedModel(call("echo", words="hi"), "Done.", "Checked.")
    assert (await Agent(model, extensions=[Everything()]).run("go")).output == "Checked."
    assert texts(model.prompts[-1]) == ["GO", "", "<hi>", "A note.", "Done.", "Check it."]
    assert order == ["open", "model", {"text": "hi"}, "model", "model", {"steps": 3}]


@pytest.mark.parametrize(
    ("gate", "told"),
    [(lambda *_: Deny("No."), "Denied. No."), (fail, "A gate failed"), (lambda *_: False, "must return Ask")],
)
async def test_the_strictest_gate_wins_and_a_broken_one_denies(gate, told):
    gates = [extension(gate=each) for each in (lambda *_: Ask("Sure?"), gate, lambda *_: None)]
    model = ScriptedModel(call("echo", text="ran"), "Done.")
    await Agent(model, tools=[echo], extensions=gates).run("Go.")
    assert told in results(model.prompts[-1])[0]


async def test_a_later_tool_replaces_an_earlier_one():
    class Builtin:
        tools = (echo,)

    model = ScriptedModel(call("echo"), "Done.")
    await Agent(model, extensions=[Builtin()], tools=[tool(lambda: "mine", name="echo")]).run("Go.")
    assert results(model.prompts[-1]) == ["mine"]


@pytest.mark.parametrize("hook", ["open", "prompt", "on_input", "before_step", "around_model", "on_stop"])
async def test_a_broken_hook_is_raised_and_leaves_a_usable_session(tmp_path, hook):
    def session(*extensions):
        model = ScriptedModel(call("echo", text="a"), "Done.")
        return Agent(model, tools=[echo], extensions=extensions, store=tmp_path / "db").session("s")

    with pytest.raises(RuntimeError, match="Broken"):
        await session(extension(**{hook: fail})).run("Go.")
    assert (await session().run("Again.")).output == "Done."
    assert_each_call_has_one_result(await session().events())


async def test_input_that_a_hook_refuses_is_never_logged():
    session = Agent(ScriptedModel(), extensions=[extension(on_input=fail)]).session()
    with pytest.raises(RuntimeError):
        await session.run("My password.")
    assert "password" not in repr(await session.events()) + repr(await session.queued())


async def test_nudging_is_bounded():
    model = ScriptedModel(then="Done.")
    result = await Agent(model, extensions=[extension(on_stop=lambda _: "More.")]).run("Go.")
    assert (result.status, len(model.prompts)) == ("paused", 21)


async def test_an_extension_cannot_forge_the_drivers_events():
    forger = extension(before_step=lambda context: context.append(Reply.of("I agree.")))
    with pytest.raises(UsageError, match="Only the driver"):
        await Agent(ScriptedModel(), extensions=[forger]).run("Go.")


async def test_a_note_sent_after_the_turn_waits_in_the_inbox():
    contexts, model = [], ScriptedModel(then="Done.")
    session = Agent(model, extensions=[extension(open=contexts.append)]).session()
    await session.run("Go.")
    await contexts[0].tell("The build has finished.")
    await session.run("And?")
    assert texts(model.prompts[-1])[2:] == ["The build has finished.", "And?"]


@pytest.mark.parametrize(
    ("wrong", "complaint"),
    [
        (extension(before_calls=fail), "Did you mean 'before_call'"),
        (Extension, "not a class"),
        (echo, "not an extension"),
    ],
)
def test_a_faulty_extension_fails_at_construction(wrong, complaint):
    with pytest.raises(UsageError, match=complaint):
        Agent(ScriptedModel(), extensions=[wrong])
