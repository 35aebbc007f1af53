"""Subagents and plans from the command line and the terminal, with real files."""

import json

from support.chat_server import calls, say
from support.savings import put
from support.terminal import ENTER, Terminal


def following(scripts):
    """Each session follows the script that is filed under its first message."""

    def step(body):
        _, first, *rest = body["messages"]
        script = scripts[first["content"]]
        return script[min(sum(each["role"] == "assistant" for each in rest), len(script) - 1)]

    return step


def tasks(*prompts, **arguments):
    return calls(*(("task", {"prompt": prompt, **arguments}) for prompt in prompts))


def bash(command):
    return calls(("bash", {"command": command}))


def test_parallel_writers_are_merged_without_overwriting_and_undone_together(lodger):
    (lodger.project / "shared").write_text("old\n")
    writers = {name: [bash(f"echo {name} > shared"), say("Did it.")] for name in "AB"}
    lodger.server.then = following(
        {"Go.": [tasks(*"ABC"), say("Done.")], "C": [bash("touch c"), say("Did it.")], **writers}
    )
    lodger("Go.")
    assert (lodger.project / "shared").read_text() in ("A\n", "B\n") and (lodger.project / "c").exists()
    assert sum("conflict" in text.lower() for text in lodger.said[-3:]) == 1
    (session,) = lodger.json("sessions", "list")
    lodger("sessions", "undo", session["id"])
    assert [file.read_text() for file in lodger.project.iterdir()] == ["old\n"]


def test_a_declared_subagent_gets_the_projects_instructions_and_its_approval_rises(lodger):
    put(
        lodger.home / "agents/clerk.md",
        "---\ndescription: Files things.\ntools: Bash, Grep\nmodel: work/small\n---\nBe neat.",
    )
    put(lodger.project / "AGENTS.md", "Use tabs.")
    scripts = {"Go.": [tasks("File.", agent="clerk"), say("Done.")], "File.": [bash("touch filed"), say("Filed.")]}
    lodger.asking().server.then = following(scripts)
    assert "touch filed" in lodger("Go.", status=3).stderr
    child = lodger.server.requests[-1]
    assert child["model"] == "small" and "Use tabs." in json.dumps(child) and len(child["tools"]) == 2
    (asked,) = lodger.json("approvals", "list")
    lodger("approvals", "approve", asked["id"])
    assert lodger("-c", "-p").stdout == "Done.\n" and (lodger.project / "filed").exists()


def test_a_child_in_the_background_is_watched_steered_and_approved_in_the_terminal(lodger):
    waits = bash("until [ -e /tmp/never ]; do sleep 0.1; done")
    scripts = {"Go.": [tasks("Dig.", background=True), say("Meanwhile.")], "Dig.": [waits]}
    lodger.asking().server.then = following(scripts)
    with Terminal(lodger, "Go.") as terminal:
        terminal.wait_for("The subagent general").answer("Allow this?", "y").wait_for("waiting for the background")
        terminal.type("/tasks", ENTER).wait_for("general: Dig.").type(ENTER).wait_for("To open it: lodger -r")
        terminal.type("\x1b").wait_for("Stopped.")


def test_a_plan_is_approved_in_the_terminal(lodger):
    plan = calls(("submit_plan", {"plan": "# Touch it\n1. Make `a`."}))
    lodger.will(bash("touch early"), plan, bash("touch a"), say("Done."))
    with Terminal(lodger, "--yes") as terminal:
        terminal.type("/plan ", ENTER).wait_for("· read-only")
        terminal.type("Make a.", ENTER).wait_for("1. Make `a`.").answer("Allow this?", "y").wait_for("Done.").idle()
        assert "· read-only" not in terminal.text
    assert sorted(file.name for file in lodger.project.iterdir()) == [".agents", "a"]
