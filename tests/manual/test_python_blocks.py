"""Each page's Python runs from top to bottom, against a scripted model and doubles on loopback."""

import ast
import inspect
import json
import os
import shutil
import sys
from contextlib import asynccontextmanager, nullcontext
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.chat_server import say
from support.media_server import MediaServer, drawn, heard
from support.memory_doubles import KEY, Mem0Double
from support.pages import blocks, pages_with
from support.served import TOKEN, Served
from support.telegram_server import TelegramServer

from lodger import Agent, Input, Tool, extensions, testing
from lodger.models import Price
from lodger.testing import ScriptedModel, call

ANSWER = '{"rain": true}'  # it also fits the typed output of docs/python.md
ONLY_COMPILED = {"docs/local-model.md": "It downloads 3 GB. `pytest --all -m real_model` runs that model."}
STAGES = {}


def stage(*pages):
    """What these pages take for granted: a generator that prepares it, yields, and may then check the outcome."""
    return lambda function: STAGES.update(dict.fromkeys(pages, asynccontextmanager(function)))


@pytest.mark.parametrize("page", pages_with("python"))
async def test_it_runs(page, lodger, monkeypatch, capsys):
    monkeypatch.chdir(lodger.project)
    monkeypatch.setattr("lodger.models.providers.resolve._hosted", scripted)
    monkeypatch.setattr("lodger.models.providers.resolve._local", scripted)
    lodger.server.then = say(ANSWER)
    names = {"__name__": __name__}
    reader = SimpleNamespace(
        blocks=blocks(page, "python"), names=names, lodger=lodger, patch=monkeypatch, printed=capsys.readouterr
    )
    async with STAGES.get(page, nullcontext)(reader):
        for block in reader.blocks:
            code = compile(block, page, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            if page not in ONLY_COMPILED and inspect.isawaitable(outcome := eval(code, names)):
                await outcome
        for test in [value for name, value in names.items() if name.startswith("test_")]:
            test()
    for agent in [value for value in names.values() if isinstance(value, Agent)]:
        await agent.close()


def scripted(name, *_, **__):
    return ScriptedModel(name=name, then=ANSWER, price=Price(1, 1))


def test_every_stage_and_excuse_is_in_use():
    assert {*STAGES, *ONLY_COMPILED} <= set(pages_with("python"))


@stage("README.md", "docs/python.md", "docs/board.md")
async def answer_is_printed(reader):
    yield
    assert reader.printed().out.startswith(f"{ANSWER}\n")


@stage("docs/a2a.md", "docs/http.md")
async def service(reader):
    with TelegramServer() as telegram:
        served = Served(reader.lodger, telegram)
        try:
            url = served.start().logged("listening")[0]["url"]
            reader.blocks = [block.replace("http://127.0.0.1:8642", url) for block in reader.blocks]
            reader.names["token"] = TOKEN
            yield
        finally:
            served.stop()
    assert reader.printed().out == f"{ANSWER}\n"


@stage("docs/rpc.md")
async def command_on_path(reader):
    reader.patch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    yield
    assert reader.printed().out == ANSWER


@stage("docs/channels/your-own.md")
async def file_around_it(reader):
    reader.names |= {"pytest": pytest, "ChannelConformance": testing.ChannelConformance}
    yield


@stage("docs/coding.md", "docs/undo.md")
async def projects(reader):
    Path("path/to/project").mkdir(parents=True)
    Path("project").mkdir()
    yield


@stage("docs/goals.md")
async def passing_check(reader):
    reader.blocks = [block.replace("pytest -q", "true") for block in reader.blocks]
    reader.patch.setattr(sys.modules[__name__], "ANSWER", "DONE: it is ported.")
    yield
    assert reader.names["result"].status == "done"


@stage("docs/memory-services.md")
async def memory_service(reader):
    async with Mem0Double.serving() as double:
        reader.patch.setattr(extensions, "Mem0", partial(extensions.Mem0, url=double.url))
        reader.names["api_key"] = KEY
        yield
    assert "I only drink tea." in double.told[0]


@stage("docs/pictures.md")
async def provider_that_draws(reader):
    with MediaServer(drawn()) as server:
        reach = server.reach() | {"providers": {"openai": server.table()}}
        reader.patch.setattr(extensions, "Pictures", partial(extensions.Pictures, **reach))
        yield
    assert reader.names["image"].media_type == "image/png"


@stage("docs/voice.md")
async def provider_in_place_of_whisper(reader):
    if not (shutil.which("ffmpeg") and shutil.which("espeak-ng")):
        pytest.skip("ffmpeg or espeak-ng is missing. See .ci/voice")
    with MediaServer(then=heard("Good morning.")) as server:
        reader.patch.setattr(extensions, "Voice", partial(extensions.Voice, **server.reach()))
        reader.blocks = [block.replace("whisper/tiny", "media/whisper-1") for block in reader.blocks]
        yield
    assert reader.printed().out == "Good morning.\n"


@stage("docs/scripts.md")
async def model_that_writes_it(reader):
    def list_invoices() -> str:
        """List them."""
        return json.dumps([{"days": 40, "amount": 7}, {"days": 3, "amount": 1}])

    model = ScriptedModel(call("run_script", code=reader.blocks.pop()), "Done.")
    tools = [Tool(list_invoices, name="mcp__billing__list_invoices")]
    yield
    async with Agent(model, tools=tools, extensions=[extensions.Scripts()]) as agent:
        await agent.run("What is late?")
    assert model.prompts[-1].messages[-1].text.strip() == "1 7"


@stage("docs/subagents.md")
async def reviewers_file(reader):
    Path("agents").mkdir()
    Path("agents/reviewer.md").write_text(blocks("docs/subagents.md", "markdown")[0])
    yield


@stage("docs/testing.md")
async def recording(reader):
    names = {}
    exec(reader.blocks[0], names)
    model = ScriptedModel(call("weather", city="Oslo"), "Take an umbrella.")
    async with Agent(model, tools=[names["weather"]], store=reader.lodger.home / "lodger.db") as agent:
        await agent.session("umbrella").run("Umbrella?")
    reader.lodger("sessions", "export", "umbrella", "-o", "umbrella.jsonl")
    yield


@stage("docs/virtual-files.md")
async def user_and_report(reader):
    reader.names["user"] = SimpleNamespace(user_id="user-17")
    model = ScriptedModel(call("write", path="/report.md", content="On tea."), then=ANSWER)
    reader.patch.setattr("lodger.models.providers.resolve._local", lambda *_, **__: model)
    yield
    assert reader.printed().out == "On tea.\n"


@stage("examples/patch/README.md")
async def function_around_it(reader):
    reader.names |= {"agent": Agent("local"), "name": "fix-17", "text": "It crashes.", "Input": Input}
    yield
    assert reader.names["result"].output == ANSWER
