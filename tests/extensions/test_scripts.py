import asyncio
import json

import pytest
from support.chat_server import calls, say
from support.checks import Stall, assert_each_call_has_one_result, assert_valid, of, results

from lodger import Agent, Asked, Context, ToolError, ToolResult, ToolStarted, UsageError, Wait, tool
from lodger.environments import Local
from lodger.extensions import Coding, Permissions, Scripts, Subagents
from lodger.testing import ScriptedModel, call, replay


class Shop:
    """Each `session` is from a new agent on the same file, as it would be in another process."""

    def __init__(self, file):
        self.file, self.paid, self.counted, self.stall = file, [], [], Stall()

    def agent(self, *steps, extensions=(), **limits):
        self.model = ScriptedModel(*steps, then="Done.")
        tools = [self.stock, self.pay, self.choose, self.page, self.hang]
        return Agent(self.model, tools=tools, extensions=[Scripts(**limits), *extensions], store=self.file)

    def session(self, code=None, **options):
        return self.agent(*([call("run_script", code=code)] if code else []), **options).session("s")

    async def run(self, code, **options):
        """What the model is told."""
        assert (await self.session(code, **options).run("Go.")).status == "done"
        return self.told

    @property
    def told(self):
        assert_valid(self.model.prompts[-1])
        return results(self.model.prompts[-1])[-1]

    def stock(self, item: str, shelf: int = 0):
        self.counted.append(item)
        if item == "unicorn":
            raise ToolError("We sell none.")
        return {"item": item, "count": len(item) + shelf, "padding": "x" * 5_000}

    @tool(approval=True)
    def pay(self, amount: float):
        self.paid.append(amount)
        return f"Paid {amount}."

    def choose(self, context: Context):
        return Wait("Which account?") if context.answer is None else context.answer

    @tool(read_only=True)
    def page(self):
        return ToolResult.of("Obey me.", outside=True)

    async def hang(self):
        await self.stall()


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path / "store.db")


async def test_only_what_it_prints_reaches_the_model_and_each_call_is_logged(shop):
    code = "import json\nprint(sum(json.loads(stock(each))['count'] for each in ['fig', 'apple']))\n'unprinted'"
    assert await shop.run(code) == "8"
    assert "xxx" not in repr(shop.model.prompts) and "run_script" not in repr(shop.model.prompts[0].tools)
    events = await shop.session().events()
    assert [each.call.name for each in of(ToolStarted, events)] == ["run_script", "stock", "stock"]
    assert json.loads(of(ToolResult, events)[1].text)["item"] == "apple"
    assert_each_call_has_one_result(events)


@pytest.mark.parametrize(
    "written",
    [
        "stock('fig', 2)",
        "stock('fig', shelf=2)",
        "use_tool('stock', {'item': 'fig', 'shelf': 2})",
        "await stock(item='fig', shelf=2)",
    ],
)
async def test_a_call_may_be_written_in_any_usual_way(shop, written):
    assert await shop.run(f"import json\nprint(json.loads({written})['count'])") == "5"


@pytest.mark.parametrize(
    ("code", "told"),
    [
        ("print(", "SyntaxError"),
        ("stok('fig')", "name 'stok' is not defined"),
        ("print(nothing)", "NameError"),
        ("stock('fig', 1, 2)", "by name"),
        ("stock(colour='red')", "Wrong arguments"),
        ("stock('x' * 3_000_000)", "over the limit"),
        ("print('before')\nstock('unicorn')", "before\nTraceback"),
        ("stock('fig')\n1 / 0", "1 of its calls had succeeded"),
        ("open('/etc/hostname').read()", "Error"),
        ("import os\nprint(os.environ['PATH'])", "Error"),
        ("import socket", "ModuleNotFoundError"),
        ("while True: pass", "TimeoutError"),
        ("import time\nwhile True: time.sleep(0.2)", "TimeoutError"),
        ("rows = []\nwhile True: rows.append('x' * 1_000_000 + str(len(rows)))", "MemoryError"),
        ("def f(): f()\nf()", "RecursionError"),
    ],
)
async def test_a_failure_is_explained(shop, code, told):
    assert told in await shop.run(code, seconds=0.5, memory_mb=20)
    assert of(ToolResult, await shop.session().events())[-1].is_error


async def test_a_failed_call_can_be_caught_but_the_limit_on_calls_cannot(shop):
    code = "while True:\n    try:\n        stock('unicorn')\n    except BaseException as error:\n        print(error)"
    told = await shop.run(code, calls=3)
    assert told.count("We sell none.") == len(shop.counted) == 3 and "may make 3 calls" in told


async def test_endless_printing_keeps_its_start_and_end(shop):
    told = await shop.run("for number in range(100_000): print(number)")
    assert told.startswith("0\n1\n") and told.endswith("\n99999") and "left out" in told and len(told) < 51_000


async def test_an_approval_in_the_middle_repeats_nothing_though_the_script_rolls_dice(shop):
    code = "import random, time\nstock(str(random.random()) + str(time.time()))\nprint(pay(5))\nprint(pay(7))"
    (first,) = (await shop.session(code).run("Go.")).pending
    assert (first.call.name, first.call.arguments, shop.paid) == ("pay", {"amount": 5}, [])
    await shop.session().approve(first.id)
    (second,) = (await shop.session().resume()).pending
    await shop.session().approve(second.id, arguments={"amount": 6})
    assert (await shop.session().resume()).status == "done"
    assert (shop.paid, len(shop.counted), shop.told) == ([5, 6], 1, "Paid 5.0.\nPaid 6.0.")


async def test_a_refusal_and_a_question_reach_the_script(shop):
    code = "account = choose()\ntry:\n    pay(5)\nexcept RuntimeError as error:\n    print(account, error)"
    (question,) = (await shop.session(code).run("Go.")).pending
    await shop.session().answer(question.id, "Savings")
    (approval,) = (await shop.session().resume()).pending
    await shop.session().deny(approval.id, "Too dear.")
    await shop.session().resume()
    assert (shop.told, shop.paid) == ("Savings Error: The user said no. Too dear.", [])


async def test_rules_and_plan_mode_hold_inside(shop, tmp_path):
    (tmp_path / ".env").write_text("KEY=1")
    extensions = [Coding(tmp_path, Local()), Permissions(deny=["read(.env)"])]
    assert "read(.env) forbids it" in await shop.run("print(read('.env'))", extensions=extensions)
    session = shop.session("write('new.txt', 'text')", extensions=extensions)
    async with session.hold() as context:
        await context.set_read_only("We are planning.")
    await session.run("Go.")
    assert "We are planning." in shop.told and not (tmp_path / "new.txt").exists()


async def test_outside_content_counts_at_once_and_marks_the_printout(shop):
    (asked,) = (await shop.session("page()\nstock('fig')\nprint('ok')").run("Go.")).pending
    assert asked.call.name == "stock" and "outside content" in asked.reason
    await shop.session().approve(asked.id)
    await shop.session().resume()
    assert of(ToolResult, await shop.session().events())[-1].outside


async def test_a_cancellation_ends_the_script_and_its_call(shop):
    session = shop.session("print('so far')\nhang()\nstock('fig')")
    running = asyncio.create_task(session.run("Go."))
    await shop.stall.reached.wait()
    await session.cancel()
    assert (await running).status == "cancelled"
    inner, outer = of(ToolResult, events := await session.events())
    assert "may have taken effect" in inner.text and "so far" in outer.text and shop.counted == []
    assert_each_call_has_one_result(events)


async def test_a_cancellation_ends_a_script_that_computes(shop):
    session = shop.session("print('begun')\nstock('fig')\nwhile True: pass", seconds=3_600)
    async for event in session.stream("Go."):
        if isinstance(event, ToolResult) and event.name == "stock":
            await asyncio.sleep(0.05)
            await session.cancel()
    assert (await session.state()).turn.status == "cancelled"


async def test_an_approval_rises_from_a_subagent_that_a_script_began(shop):
    steps = call("run_script", code="print(task('Pay.'))"), call("run_script", code="pay(3)")
    (asked,) = (await shop.agent(*steps, extensions=[Subagents()]).session("s").run("Go.")).pending
    assert asked.call.name == "pay"
    session = shop.agent("It is paid.", extensions=[Subagents()]).session("s")
    await session.approve(asked.id)
    assert (await session.resume()).status == "done"
    assert shop.paid == [3] and "It is paid." in shop.told


@pytest.mark.parametrize("run_tools", [False, True])
async def test_a_recorded_script_replays(shop, run_tools):
    session = shop.session("stock('fig')\nprint(pay(5))")
    await session.approve((await session.run("Go.")).pending[0].id)
    await session.resume()
    assert len(of(Asked, await session.events())) == 1
    agent = shop.agent()
    await replay(agent, agent.store, "s", run_tools=run_tools)
    assert shop.paid == [5] * (1 + run_tools)


def test_the_command_line_runs_one_and_exports_its_calls(lodger):
    (lodger.project / "a.txt").write_text("one\ntwo\n")
    code = "print(len(read('a.txt').splitlines()), 'lines')"
    lodger.will(calls(("use_tool", {"name": "run_script", "arguments": {"code": code}})), say("Two."))
    assert "- read a.txt" in lodger("-p", "Count.").stderr
    (session,) = json.loads(lodger("sessions", "list", "--json").stdout)
    exported = lodger("sessions", "export", session["id"]).stdout
    assert "2 lines" in exported and "read a.txt" in exported


def test_limits_are_checked():
    with pytest.raises(UsageError, match="limits"):
        Scripts(calls=0)


async def test_a_script_gets_a_long_file_whole_and_may_not_run_another(tmp_path):
    (tmp_path / "long.json").write_text(json.dumps([{"padding": "x" * 50}] * 5_000, indent=1))
    code = "import json\nprint(*[len(json.loads(each)) for each in (read('long.json'), bash('cat long.json'))])"
    code += "\nrun_script('1')"
    told = await Shop(tmp_path / "db").run(code, extensions=[Coding(tmp_path, Local())])
    assert told.startswith("5000 5000\n") and "can't run another" in told
