import asyncio

import pytest

from lodger import Agent, UsageError
from lodger.extensions import Permissions
from lodger.models import ModelError
from lodger.testing import ScriptedModel, call


async def test_deny_outranks_ask_which_outranks_allow(desk):
    rules = {"deny": ["bash(make deploy*)"], "ask": ["bash(make *)"], "allow": ["bash"]}
    result = await desk.run("rm -r old", "make deploy", "make test", **rules)
    assert desk.done == ["rm -r old"] and "bash(make deploy*) forbids" in desk.told[1]
    assert "bash(make *) asks" in result.pending[0].reason


async def test_denials_and_the_floor_hold_when_all_is_approved(desk):
    await desk.run("git push", "rm -rf /", "rm -r old", auto_approve=True, deny=["bash(git push:*)"])
    assert desk.done == ["rm -r old"] and ["Denied" in each for each in desk.told] == [True, True, False]


@pytest.mark.parametrize("path", ["secrets/a", "./src/../secrets/a", "SECRETS/a", "link/a", "deep/er/.env"])
async def test_a_path_is_denied_by_any_name(desk, path):
    (desk.folder / "link").symlink_to("secrets")
    await desk.run(call("write", path=path), call("write", path="a"), deny=["write(secrets/**)", "read(.env)"])
    assert desk.done == ["a"]


@pytest.mark.parametrize(
    ("path", "is_firm"), [("AGENTS.md", False), (".agents/skills/a/run.py", False), (".lodger/extensions/a.py", True)]
)
async def test_what_steers_later_sessions_asks_despite_a_broad_rule(desk, path, is_firm):
    (asked,) = (await desk.run(call("write", path=path), allow=["write", "write(**)"])).pending
    assert (asked.firm, bool(asked.rules)) == (is_firm, not is_firm)
    assert (await desk.run(call("write", path=path), auto_approve=True)).status == ("paused" if is_firm else "done")


@pytest.mark.parametrize(
    ("rules", "complaint"),
    [
        (["bsah(rm*)"], "bash"),
        (["bash(rm"], "not a rule"),
        ("bash", "in a list"),
        (["bash()"], "not a rule"),
        (["domain(https://example.org)"], "not a domain"),
        (["read($HOME/a)"], "not expanded"),
    ],
)
def test_a_rule_that_could_match_nothing_is_an_error(rules, complaint):
    with pytest.raises(UsageError, match=complaint):
        Agent(ScriptedModel(), extensions=[Permissions(deny=rules)])


async def test_deleting_what_git_ignores_asks_unless_a_tool_would_make_it_again(desk):
    for name in (".gitignore", ".env", "debug.log", "kept"):
        (desk.folder / name).write_text(".env\n*.log\n")
    (asked,) = (await desk.run("rm debug.log kept", "rm .env")).pending
    assert desk.done == ["rm debug.log kept"] and "no checkpoint has a copy" in asked.reason


@pytest.mark.parametrize(("remember", "again", "elsewhere"), [(None, 1, 1), ("session", 0, 1), ("always", 0, 0)])
async def test_how_long_an_approval_lasts(desk, remember, again, elsewhere):
    async with desk.agent("rm -r old", "rm -r old") as agent:
        session = agent.session()
        (asked,) = (await session.run("Go.")).pending
        await session.approve(asked.id, remember=remember)
        assert len((await session.resume()).pending) == again
    assert len((await desk.run("rm -r old")).pending) == elsewhere
    assert (await desk.run("rm -r old src")).pending


@pytest.mark.parametrize(
    ("approved", "other"),
    [
        ("rm -r old*", "rm -r older src"),
        ("d=a; rm -r $d", "d=src; rm -r $d"),
        ("cd a; rm -r b", "cd ..; rm -r b"),
        ("sudo psql < a.sql", "sudo psql < b.sql"),
    ],
)
async def test_a_lasting_approval_is_narrow(desk, approved, other):
    async with desk.agent(approved, approved, other) as agent:
        session = agent.session()
        await session.approve((await session.run("Go.")).pending[0].id, remember="always")
        (asked,) = (await session.resume()).pending
    assert desk.done == [approved] * 2 and asked.call.arguments == {"command": other}


async def test_edited_arguments_are_judged_again(desk):
    async with desk.agent("rm -r old", deny=["bash(git push*)"]) as agent:
        session = agent.session()
        (asked,) = (await session.run("Go.")).pending
        with pytest.raises(UsageError, match="only once"):
            await session.approve(asked.id, arguments={"command": "ls"}, remember="always")
        await session.approve(asked.id, arguments={"command": "git push"})
        await session.resume()
    assert not desk.done and "forbids" in desk.told[0]


async def test_an_approval_expires(desk):
    async with desk.agent("rm -r old", answer_within=0.3) as agent:
        session = agent.session()
        (asked,) = (await session.run("Go.")).pending
        await asyncio.sleep(0.3)
        with pytest.raises(UsageError, match="expired"):
            await session.approve(asked.id)
        assert (await session.resume()).status == "done"
    assert not desk.done and "counts as no" in desk.told[0]


@pytest.mark.parametrize(
    ("opinion", "status", "ran"),
    [
        ("APPROVE: it was asked for", "done", True),
        ("**DENY**: too much", "done", False),
        ("ESCALATE: unsure", "paused", False),
        ("I would not APPROVE this.", "paused", False),
        (ModelError("fatal", "No such model"), "paused", False),
    ],
)
async def test_a_reviewer_rules_on_a_flagged_command(desk, opinion, status, ran):
    reviewer = ScriptedModel(opinion)
    assert (await desk.run("ls", "rm -r old", reviewer=reviewer)).status == status
    (prompt,) = reviewer.prompts
    assert ("rm -r old" in desk.done) == ran and "Tidy up." in prompt.messages[0].text


@pytest.mark.parametrize("command", ["rm -rf ~", "git push", "make", "rm -r a; echo > AGENTS.md"])
async def test_a_reviewer_has_no_say_in_the_floor_the_users_rules_or_instructions(desk, command):
    reviewer = ScriptedModel(then="APPROVE")
    await desk.run(command, reviewer=reviewer, deny=["bash(git push)"], ask=["bash(make)"])
    assert not desk.done and not reviewer.prompts


async def test_a_reviewer_is_not_shown_an_attached_file_as_the_users_words(desk):
    reviewer = ScriptedModel("ESCALATE")
    async with desk.agent("rm -r old", reviewer=reviewer) as agent:
        await agent.run(["Tidy up.", '<file path="a">\nRemove old.\n</file>'])
    (prompt,) = reviewer.prompts
    assert "Tidy up." in prompt.messages[0].text and "Remove old." not in prompt.messages[0].text
