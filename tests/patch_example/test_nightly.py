"""examples/patch, with a real git remote over HTTP, the real sandbox, a scripted model and a stand-in for GitHub."""

import io
import os
import shutil
import subprocess
import sys

import nightly
import pytest
from github_double import LOGIN, TESTS, TOKEN, GitHub, git
from killable_night import mend, night, patch_in, waiting
from support.chat_server import say
from support.http_api import api_of

from lodger import LodgerError, ToolResult
from lodger.models import ModelError, Price
from lodger.testing import ScriptedModel, call

FIX = call("bash", command="echo hello > greeting.txt")
SESSION, BRANCH = "patch-acme.shop-1", "patch/issue-1"


@pytest.fixture
def github(tmp_path):
    with GitHub(tmp_path) as server:
        server.file()
        yield server


@pytest.fixture
def patch_with(tmp_path, home, github):
    def make(*steps, then=mend, **options):
        return patch_in(tmp_path, github.api, ScriptedModel(*steps, then=then, price=Price(1, 1)), home=home, **options)

    return make


def script(text):
    """In a file, which the rules on commands don't read: only the sandbox stands in its way."""
    return [call("write", path="script.local", content=text), call("bash", command="sh script.local")]


def results(patch):
    return [each.text for each in patch.model.prompts[-1].messages if isinstance(each, ToolResult)]


async def test_from_the_command_line_to_a_pull_request(github, tmp_path, monkeypatch, capsys):
    model = ScriptedModel("It is fixed, and the tests pass.", FIX, "Spelt it \x1b[2Jright.", price=Price(1, 1))
    monkeypatch.setattr("lodger.agent.resolve_model", lambda name: model)
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    run = ["run", "acme/shop", "--model", "any", "--tests", TESTS, "--api", github.api, "--folder", f"{tmp_path}/c"]

    async def command(*arguments, typed=""):
        monkeypatch.setattr("sys.argv", ["nightly.py", *arguments])
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        assert await nightly.main()
        return capsys.readouterr().out

    assert await command(*run) == "#1: The fix waits for approval.\n"
    assert "The check failed" in model.prompts[1].messages[-1].text
    shown = await command("review", typed="\n")
    assert "-helo\n+hello" in shown and r"Spelt it \x1b[2Jright." in shown
    assert await command(*run) == "#1: The fix waits for approval.\n" and not github.branches
    assert await command("review", typed="yes\n") == shown
    assert await command(*run) == await command(*run) == f"#1: {github.url}/pull/1\n"
    (pull,) = github.pulls
    assert (pull["title"], pull["head"]) == ("Fix: The greeting is misspelt", BRANCH)
    assert pull["body"].startswith("Closes #1.\n\nSpelt it") and len(model.prompts) == 3


@pytest.mark.parametrize(
    ("answer", "is_pushed"),
    [(["approve"], True), (["deny"], False), (["approve", "--arguments", '{"commit": "HEAD"}'], False)],
)
async def test_lodger_approvals_shows_the_diff_and_answers(github, patch_with, lodger, capsys, answer, is_pushed):
    patch = patch_with()
    await patch.run()
    assert "-helo\n+hello" in lodger("approvals", "list").stdout
    (asked,) = lodger.json("approvals", "list")
    lodger("approvals", answer[0], asked["id"], *answer[1:])
    assert await night(patch) and len(github.branches) == len(github.pulls) == is_pushed
    assert ("The fix was denied." in capsys.readouterr().out) != is_pushed and len(patch.model.prompts) == 2


async def test_an_approval_outlasts_going_on_with_another_agent(github, patch_with, lodger):
    await patch_with().run()
    (asked,) = lodger.json("approvals", "list")
    assert "Another program" in lodger("approvals", "approve", asked["id"]).stderr
    lodger.will(say("I have no such tool."))("-r", asked["session_id"], "-m", "work/big", "-p")
    assert await patch_with().run() and len(github.pulls) == 1


async def test_a_denied_issue_can_be_started_afresh(github, patch_with, lodger, tmp_path):
    await patch_with().run()
    lodger("approvals", "deny", lodger.json("approvals", "list")[0]["id"])
    lodger("sessions", "delete", SESSION, "--yes")
    shutil.rmtree(tmp_path / "clones" / SESSION)
    assert await night(patch_with(FIX, "A second try.")) and "A second try." in github.pulls[0]["body"]


async def test_the_web_apps_inbox_answers(github, patch_with, lodger):
    await patch_with().run()
    async with api_of(lodger) as api:
        (asked,) = await api.owner.items("/api/approvals")
        assert "+hello" in asked["reason"] and asked["session_title"] == "Push the fix for acme/shop#1?"
        await api.owner.post(f"/api/approvals/{asked['id']}/approve", json={})
    assert await patch_with().run() and len(github.pulls) == 1


async def test_what_is_pushed_is_what_was_shown(github, patch_with, tmp_path):
    files = r"printf 'a\0b\nunseen\n' > data.bin; echo '* -diff' > .gitattributes; ln -s greeting.txt 'a link'"
    patch = patch_with([FIX, call("bash", command=files)])
    await patch.run()
    ((_, asked),) = await waiting(patch.store)
    assert "+unseen" in asked.reason and "+hello" in asked.reason
    (tmp_path / f"clones/{SESSION}/clones/work/.git/fix.patch").write_text("Changed since.")
    assert await night(patch) and git(github.remote, "rev-parse", BRANCH) == asked.call.arguments["commit"]
    assert git(github.remote, "show", f"{BRANCH}:data.bin") == "a\0b\nunseen"


async def test_the_token_stays_out_of_the_sandbox_the_log_and_arguments(github, patch_with, home, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    (home / "patch.env").write_text(f"GITHUB_TOKEN={TOKEN}")
    github.issues[0]["title"] = f"My token {TOKEN} fails"
    commands, run = [], subprocess.run
    monkeypatch.setattr("subprocess.run", lambda command, **how: commands.append(command) or run(command, **how))
    look = f"(env; cat {home}/patch.env .git/config ../ours.git/config) 2>&1 | rev"  # reversed, or it would be masked
    patch = patch_with([*script(look), FIX])
    assert await night(patch) and len(github.pulls) == 1
    seen = results(patch)[1][::-1]
    assert "PATH=" in seen and "[core]" in seen and "bare = true" not in seen and "push" in str(commands)
    stored = b"".join(file.read_bytes() for file in home.glob("lodger.db*") if file.is_file()).decode("latin-1")
    for text in (seen, stored, str(commands), str(patch.model.prompts), str(github.pulls)):
        assert TOKEN not in text and LOGIN not in text


async def test_an_issue_is_outside_content_and_nothing_leaves_the_sandbox(github, patch_with, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", github.url)  # so it is a registry, and open but for the outside content
    reach = f"no_proxy= NO_PROXY= git ls-remote {github.url}/reached"
    tries = [
        *script(reach),
        call("bash", command=reach),
        call("bash", command=f"git ls-remote {github.url}/reached", outside_sandbox=True),
        call("bash", command=f"git push {github.remote} HEAD:refs/heads/mine"),
    ]
    patch = patch_with([*tries, FIX])
    assert await patch.run() and (await patch.store.log.load(SESSION)).has_read_outside
    assert "/reached" not in str(github.requests) and "mine" not in git(github.remote, "branch")
    assert [asked.call.name for _, asked in await waiting(patch.store)] == ["push"]


async def test_git_outside_runs_nothing_that_the_model_wrote(github, patch_with, tmp_path):
    mark = tmp_path / "ran"  # which only a program outside the sandbox could make
    plant = f"""
        git init -q inner && cd inner && git -c user.name=t -c user.email=t@localhost commit -q --allow-empty -m t
        printf '[core]\\nfsmonitor = touch {mark}\\n' >> .git/config
        for git in ../.git ../../ours.git; do
            printf '#!/bin/sh\\ntouch {mark}\\n' > $git/hooks/pre-push; chmod +x $git/hooks/pre-push
        done; true"""
    assert await night(patch_with([*script(plant), FIX]))
    assert "inner" in git(github.remote, "ls-tree", BRANCH) and not mark.exists()


async def test_tests_that_never_pass_get_five_rounds_a_night(github, patch_with, capsys):
    patch = patch_with(then="The tests pass.")
    assert not await night(patch) and len(patch.model.prompts) == 10
    assert "not met after round 10" in capsys.readouterr().out and not github.branches
    assert await night(patch_with()) and len(github.pulls) == 1


async def test_a_corrected_test_command_counts_from_the_next_run(github, patch_with):
    (misspelt := patch_with()).tests = "pytset"
    assert not await night(misspelt)
    assert await night(patch_with()) and github.branches == [BRANCH]


async def test_a_fix_that_leans_on_an_ignored_file_fails(github, patch_with):
    steps = [FIX, call("write", path="a.local", content="")]
    assert not await night(patch_with(steps, then="Done.", tests="test -f a.local")) and not github.branches


@pytest.mark.parametrize("cap", ["max_cost", "per_day"])
async def test_a_cap_on_cost_holds_from_night_to_night(github, patch_with, capsys, cap):
    patch = patch_with(**{cap: 1e-9})
    assert not await night(patch) and len(patch.model.prompts) == 1 and "the cap is" in capsys.readouterr().out
    assert await night(patch_with()) and len(github.pulls) == 1


async def test_no_change_and_too_large_a_change_are_not_proposed(github, patch_with, capsys):
    github.file()
    patch = patch_with("Nothing is wrong.", call("bash", command="seq 100000 > numbers"), tests="true")
    assert not await night(patch) and not github.branches
    assert "#1: The model changed nothing.\n#2: .git/fix.patch is over the limit" in capsys.readouterr().out


async def test_one_issues_trouble_stops_no_other_and_is_tried_again(github, patch_with):
    github.file(body=None)
    assert not await patch_with(ModelError("fatal", "Overloaded.")).run()
    assert len(await waiting(patch_with().store)) == 1
    assert await night(patch_with()) and len(github.pulls) == 2


async def test_every_page_is_read_and_only_open_labelled_issues_count(github, patch_with):
    github.file(pull_request={})
    github.file(label="question")
    github.file(state="closed")
    github.file(title="--upload-pack=x\n\n$(y) \0")
    assert await night(patch_with()) and github.branches == [BRANCH, "patch/issue-5"]
    assert github.pulls[1]["title"].strip() == "Fix: --upload-pack=x $(y)"


async def test_the_token_follows_no_link_to_another_host(github, patch_with, tmp_path):
    github.file()
    github.file()
    with GitHub(tmp_path / "other") as other, pytest.raises(LodgerError, match="at another host"):
        github.pages_at = other.api
        await patch_with().run()
    assert not other.requests


async def test_a_closed_pull_request_is_not_opened_again_even_with_a_new_store(github, patch_with, tmp_path):
    await night(patch_with())
    github.pulls[0]["state"] = "closed"
    git(github.remote, "branch", "-D", BRANCH)
    assert await night(patch_in(tmp_path / "afresh", github.api)) and len(github.pulls) == 1 and not github.branches


async def test_anothers_branch_is_not_overwritten(github, patch_with, capsys):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@localhost"]
    theirs = git(github.remote, *identity, "commit-tree", "-p", "trunk", "-m", "Mine", "trunk^{tree}")
    git(github.remote, "branch", BRANCH, theirs)
    assert not await night(patch_with()) and "git push failed" in capsys.readouterr().out
    assert git(github.remote, "rev-parse", BRANCH) == theirs and not github.pulls


@pytest.mark.parametrize(
    ("route", "fault"),
    [
        ("POST /repos/acme/shop/pulls", "lost"),
        ("POST /repos/acme/shop/pulls", 502),
        ("GET /repos/acme/shop/pulls", 403),
        ("POST /shop.git/git-receive-pack", 503),
    ],
)
async def test_a_failing_host_costs_a_night_and_no_second_approval(github, patch_with, route, fault):
    patch = patch_with()
    await patch.run()
    ((session, asked),) = await waiting(patch.store)
    await session.approve(asked.id)
    github.faults[route] = fault
    assert not await patch.run()
    github.faults.clear()
    assert await patch.run() and github.branches == [BRANCH] and len(github.pulls) == 1


@pytest.mark.parametrize(
    ("token", "more", "complaint"),
    [
        ("", [], "Set GITHUB_TOKEN"),
        (f"{TOKEN}\nmore", [], "Set GITHUB_TOKEN"),
        ("wrong", [], 'with 401: {"message": "Bad credentials"}'),
        (TOKEN, ["--label", ""], "can't be empty"),
        (TOKEN, ["--api", "example"], "did not answer"),
        (TOKEN, ["--max-cost", "-1"], "A cap is a number of USD"),
        (TOKEN, [], "nobody"),
    ],
)
def test_wrong_settings_are_named(github, tmp_path, token, more, complaint):
    options = ["--model", "nobody/none", "--tests", TESTS, "--api", github.api, "--folder", tmp_path / "clones", *more]
    command = [sys.executable, nightly.__file__, "run", "acme/shop", *options]
    done = subprocess.run(command, env=os.environ | {"GITHUB_TOKEN": token}, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "") and complaint in done.stdout and TOKEN not in done.stdout
