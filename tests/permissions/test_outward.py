"""What asks once a session has read outside content. The tools only say what they would need, and do nothing."""

import pytest
from support.checks import of

from lodger import Agent, Context, Input, ToolResult, tool
from lodger.extensions import Permissions
from lodger.extensions.permissions import is_wary
from lodger.extensions.permissions.outward import to_look_up, to_site, to_visit
from lodger.testing import ScriptedModel, call

PROMPT = "See https://given.example/page and named.example."


def nothing(target: str = ""):
    return "Done."


TOOLS = [
    tool(nothing, name="visit", needs=lambda context, given: to_visit(context, given["target"])),
    tool(nothing, name="search", needs=lambda context, given: to_look_up(context, "engine", given)),
    tool(nothing, name="post", needs=lambda _, given: [to_site(given["target"])]),
    tool(nothing, name="undeclared"),
    tool(nothing, name="look", read_only=True),
]


async def session_with(*steps, outside=True, tools=TOOLS, **options):
    session = Agent(ScriptedModel(*steps, then="Done."), tools=tools, extensions=[Permissions(**options)]).session()
    await session.tell(Input.of("A page.", outside=outside))
    return session


@pytest.mark.parametrize(
    ("name", "target", "asks"),
    [
        ("visit", "https://given.example/page", []),
        ("visit", "https://named.example/other", [("send(named.example)", False)]),
        ("visit", "https://other.example./", [("send(other.example)", True)]),
        ("visit", "https://[broken", [("send", True)]),
        ("post", "other.example", [("send(other.example)", True)]),
        ("search", "the weather", []),
        ("search", "https://other.example/a", [("send(other.example)", True)]),
        ("search", "card 4111111111111111", [("send(engine)", False)]),
        ("undeclared", "", [("send(undeclared)", False)]),
        ("look", "", []),
    ],
)
async def test_sending_asks_only_after_outside_content(name, target, asks):
    async def asked(**options):
        session = await session_with(call(name, target=target), **options)
        return [(*each.rules, each.firm) for each in (await session.run(PROMPT)).pending]

    assert await asked() == asks
    assert await asked(outside=False) == await asked(after_outside="allow") == []


async def test_a_denied_domain_is_refused_a_visit_but_may_be_searched_for():
    steps = [call(name, target="https://given.example/page") for name in ("visit", "search")]
    session = await session_with(steps, deny=["domain(given.example)"])
    await session.run(PROMPT)
    visited, searched = of(ToolResult, await session.events())
    assert "forbids" in visited.text and searched.text == "Done."


@pytest.mark.parametrize(("name", "asks_again"), [("post", False), ("undeclared", True)])
async def test_the_approval_of_a_site_lasts_the_turn_and_that_of_a_tool_one_call(name, asks_again):
    step = call(name, target="other.example")
    session = await session_with(step, step, "Done.", step)
    await session.approve((await session.run("Go.")).pending[0].id)
    assert bool((await session.resume()).pending) == asks_again
    assert (await session.run("Again.")).pending


@pytest.mark.parametrize(
    ("outside", "after_outside", "expected"), [(True, "ask", True), (True, "allow", False), (False, "ask", False)]
)
async def test_extensions_learn_whether_to_be_wary(outside, after_outside, expected):
    session = await session_with(outside=outside, after_outside=after_outside)
    await session.run("Go.")
    async with session.hold() as context:
        assert is_wary(context) is expected


async def test_an_environment_is_told_what_rules_and_approvals_allow_but_no_approved_wildcard():
    steps = [call("post", target=host) for host in ("kept.example", "*.example", "once.example")]
    session = await session_with(steps, allow=["send(ruled.example)", "domain"])
    for asked, remember in zip((await session.run("Go.")).pending, ("session", "session", None), strict=True):
        await session.approve(asked.id, remember=remember)
    await session.resume()
    async with session.hold() as context:
        policy = context.find(Permissions)
        assert await policy.allowed_domains(context) == ["*"]
        assert await policy.allowed_recipients(context) == (
            ["kept.example", "ruled.example"],
            ["kept.example", "once.example", "ruled.example"],
        )


@pytest.mark.parametrize("remember", [None, "session"])
async def test_a_subagent_has_its_parents_approvals(remember):
    post = call("post", target="other.example")

    async def delegate(context: Context):
        statuses.append((await context.child("a", model=ScriptedModel(post, "Done.")).run("Post.")).status)

    statuses, between = [], ["Done."] if remember else []
    session = await session_with(post, *between, call("delegate"), tools=[*TOOLS, tool(delegate, outward=False)])
    await session.approve((await session.run("Go.")).pending[0].id, remember=remember)
    await session.resume()
    await session.run("Go on.")
    assert statuses == ["done"]


@pytest.mark.parametrize(
    ("offered", "rule", "is_denied"),
    [
        (tool(nothing, name="show", read_only=True, paths=lambda given: [given["target"]]), "read(a)", True),
        (tool(nothing, name="show", read_only=True, paths=lambda given: [given["target"]]), "write(a)", False),
        (tool(nothing, name="save", paths=lambda given: [given["target"]]), "write(a)", True),
        (tool(lambda path: "", name="read"), "read(a)", True),
        (tool(lambda path: "", name="read"), "write(a)", False),
        (tool(lambda path: "", name="route"), "read(a)", False),
        (tool(lambda command: "", name="order"), "bash(a)", False),
        (tool(nothing, name="plain"), "plain", True),
    ],
)
async def test_rules_hold_for_a_tool_that_does_not_say_what_it_needs(offered, rule, is_denied):
    (argument,) = offered.spec.parameters["properties"]
    session = await session_with(call(offered.name, **{argument: "a"}), outside=False, tools=[offered], deny=[rule])
    result = await session.run("Go.")
    assert (result.status, "forbids" in (await session.state()).messages[-2].text) == ("done", is_denied)


async def test_a_tool_that_needs_approval_asks_unless_a_rule_allows_it():
    tools = [tool(nothing, name="pay", approval=True)]
    sessions = [await session_with(call("pay"), outside=False, tools=tools, allow=each) for each in ([], ["pay"])]
    assert [(await session.run("Go.")).status for session in sessions] == ["paused", "done"]
