"""The real acpx, a client on the protocol's TypeScript SDK, drives `lodger acp`."""

import json
import os
import shlex
import shutil
import subprocess

import pytest
from support.chat_server import calls, say

PATH = os.pathsep.join(["/opt/acpx/bin", os.environ["PATH"]])
pytestmark = pytest.mark.skipif(not shutil.which("acpx", path=PATH), reason="acpx is not installed: run .ci/editors")


@pytest.mark.parametrize(("policy", "status"), [("--approve-all", "completed"), ("--deny-all", "failed")])
def test_a_turn_with_an_approval(lodger, tmp_path_factory, policy, status):
    lodger.asking().will(calls(("write", {"path": "note.txt", "content": "hello"}))).server.then = say("Over.")
    ran = subprocess.run(
        ["acpx", "--agent", shlex.join([*lodger.program, "acp"]), policy, "--format", "json", "exec", "Write a note."],
        cwd=lodger.project,
        env=os.environ | {"PATH": PATH, "HOME": str(tmp_path_factory.mktemp("user"))},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=100,
    )
    messages = [json.loads(line) for line in ran.stdout.splitlines()]
    updates = [each["params"]["update"] for each in messages if each.get("method") == "session/update"]
    assert [each.get("method") for each in messages].count("session/request_permission") == 1, ran.stderr
    assert [each["status"] for each in updates if "toolCallId" in each][-1] == status
    assert {"stopReason": "end_turn"} in [each.get("result") for each in messages]
    assert (lodger.project / "note.txt").exists() == (status == "completed") == (ran.returncode == 0)
