import asyncio
import sys
import threading
from dataclasses import dataclass
from typing import Annotated, Literal

import pydantic
import pytest
from support.checks import of, results

from lodger import (
    Agent,
    Call,
    Context,
    Image,
    ToolError,
    ToolOutput,
    ToolResult,
    ToolSet,
    ToolStarted,
    UsageError,
    tool,
)
from lodger.testing import ScriptedModel, call


async def outcome(tools, *calls, **options):
    model = ScriptedModel(list(calls), "Done.")
    assert (await Agent(model, tools=tools, **options).run("Go.")).status == "done"
    return results(model.prompts[-1])


@dataclass
class Point:
    x: int
    y: int


class Person(pydantic.BaseModel):
    name: str


def weather(city: Annotated[str, "In English."], unit: Literal["C", "F"] = "C") -> str:
    """Today's forecast."""
    return f"20 {unit} in {city}"


def test_a_function_describes_itself():
    model = ScriptedModel("Hello.")
    Agent(model, tools=[weather]).run_sync("Hi.")
    (spec,) = model.prompts[0].tools
    assert (spec.name, spec.description, spec.parameters["required"]) == ("weather", "Today's forecast.", ["city"])
    assert spec.parameters["properties"]["city"] == {"type": "string", "description": "In English."}
    assert spec.parameters["properties"]["unit"]["enum"] == ["C", "F"]


async def test_arguments_arrive_as_their_types_and_values_go_back_as_json():
    async def move(point: Point, who: Person, by: int = 1) -> dict:
        return {"to": Point(point.x + by, point.y), "who": who}

    calls = (
        call("move", point={"x": 1, "y": 2}, who={"name": "A"}, by="3"),
        call("move", point='{"x":0,"y":0}', who={"name": "B"}, by=None),
    )
    assert await outcome([move], *calls) == [
        '{"to":{"x":4,"y":2},"who":{"name":"A"}}',
        '{"to":{"x":1,"y":0},"who":{"name":"B"}}',
    ]


async def test_a_tool_can_give_a_picture_and_report_progress():
    def draw(context: Context):
        context.progress(f"drawing for {context.session_id}")
        return Image(b"png", "image/png")

    model, seen = ScriptedModel(call("draw"), "Done."), []
    await Agent(model, tools=[draw]).session("s").run("Go.", on_event=seen.append)
    assert model.prompts[0].tools[0].parameters["properties"] == {}
    assert model.prompts[1].messages[-1].parts == (Image(b"png", "image/png"),)
    assert [delta.text for delta in of(ToolOutput, seen)] == ["drawing for s"]


@pytest.mark.parametrize(
    ("wrong", "help"),
    [
        (call("wether", city="Oslo"), "Did you mean 'weather'?"),
        (call("weather"), "missing required field `city`"),
        (call("weather", city="Oslo", units="F"), "unknown field `units`"),
        (call("weather", city="Oslo", unit="K"), '"enum":["C","F"]'),
        (Call("weather", fault="its arguments are not JSON."), "did not run: its arguments are not JSON."),
    ],
)
async def test_a_wrong_call_gets_help_and_its_sibling_runs(wrong, help):
    first, second = await outcome([weather], wrong, call("weather", city="Oslo"))
    assert help in first
    assert second == "20 C in Oslo"


@pytest.mark.parametrize(
    ("error", "told"),
    [
        (KeyError("x"), "Error: KeyError: 'x'"),
        (ToolError("Try later."), "Error: Try later."),
        (asyncio.CancelledError(), "Error: CancelledError: "),
        (StopIteration(), "Error: RuntimeError: StopIteration()"),
    ],
)
async def test_an_exception_becomes_a_result(error, told):
    def fail():
        raise error

    assert await outcome([fail], call("fail")) == [told]


async def test_a_tool_that_exits_does_not_end_the_program():
    async def leave():
        sys.exit(2)

    assert await outcome([leave], call("leave")) == ["Error: SystemExit: 2"]


async def test_odd_results_are_mended_and_long_ones_clipped():
    def give(what: str):
        return {"half": "a\ud800b", "long": "start" + "x" * 200_000 + "end", "bad": ToolResult(("raw",))}[what]

    half, long, bad = await outcome([give], *(call("give", what=what) for what in ("half", "long", "bad")))
    assert half == "a\ufffdb"
    assert len(long) < 80_100 and long.startswith("start") and long.endswith("end") and "left out" in long
    assert bad.startswith("Error: ")


async def test_read_only_calls_run_together_and_are_rendered_in_call_order():
    everyone, last_done = threading.Barrier(3, timeout=30), threading.Event()

    @tool(read_only=True)
    def meet(n: int):
        everyone.wait()
        last_done.set() if n == 2 else last_done.wait()
        return n

    assert await outcome([meet], *(call("meet", n=n) for n in range(3))) == ["0", "1", "2"]


async def test_only_calls_that_cannot_disturb_each_other_overlap():
    running, waves = set(), []

    async def work(path: str):
        waves.append([]) if not running else None
        waves[-1].append(path)
        running.add(path)
        await asyncio.sleep(0.01)
        running.remove(path)

    def paths(arguments):
        return [arguments["path"]]

    tools = [tool(work, name="write", paths=paths), tool(work, name="read", paths=paths, read_only=True), work]
    plan = "write a, read b, read A, write d, write d/x, work 1, work 2, read c"
    await outcome(tools, *(call(name, path=path) for name, path in map(str.split, plan.split(","))))
    assert waves == [["a", "b"], ["A", "d"], ["d/x"], ["1"], ["2"], ["c"]]


async def test_hidden_tools_are_found_and_used_as_themselves():
    model = ScriptedModel(
        [call("find_tools", query="forecast"), call("find_tools", query="zzz")],
        [call("use_tool", name="weather", arguments={"city": "Oslo"}), call("use_tool", name="nope")],
        "Done.",
    )
    session = Agent(model, tools=[ToolSet("sky", [weather], "rain and sun")]).session()
    await session.run("Go.")
    found, none, used, unknown = results(model.prompts[-1])
    assert [spec.name for spec in model.prompts[0].tools] == ["find_tools", "use_tool"]
    assert "sky (rain and sun)" in model.prompts[0].system
    assert '"name":"weather"' in found and "Nothing matches" in none
    assert used == "20 C in Oslo" and "no tool 'nope'" in unknown
    assert of(ToolStarted, await session.events())[-1].call.name == "weather"


async def test_only_the_named_tools_are_kept():
    other = tool(weather, name="other")
    assert "no tool 'other'" in (await outcome([weather, other], call("other"), only_tools=["weather"]))[0]


def untyped_rest(*args): ...
def takes_a_lock(lock: threading.Thread): ...


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"tools": [weather, weather]}, "Two tools are named 'weather'"),
        ({"tools": [lambda: 1]}, "can't name a tool"),
        ({"tools": ["weather"]}, "must be a function"),
        ({"tools": [untyped_rest]}, "can't be passed by name"),
        ({"tools": [ToolSet("s", [takes_a_lock])]}, "Thread can't be described"),
        ({"tools": [weather], "only_tools": ["wether"]}, "Did you mean 'weather'"),
        ({"tools": weather}, "takes a list"),
        ({"secrets": "abc"}, "takes a list"),
        ({"tools": [tool(weather)], "instructions": ["Be brief."]}, "are text"),
        ({"store": "mysql://host/db"}, "begins with postgresql"),
        ({"thinking": "hard"}, "thinking is one of"),
    ],
)
def test_mistakes_fail_at_construction(options, complaint):
    with pytest.raises(UsageError, match=complaint):
        Agent(ScriptedModel(), **options)
