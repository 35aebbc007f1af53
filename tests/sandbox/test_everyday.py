"""Work that must need no settings and no questions."""

import asyncio
import os
import shutil
import socket
import sys
import zipfile
from contextlib import suppress

import pytest

from lodger import Agent, Notice
from lodger.environments import Sandbox
from lodger.extensions import Coding
from lodger.testing import ScriptedModel, call

PYTHON = os.path.realpath(sys.executable)  # a checkout under /tmp, and so its venv, is hidden from the sandbox


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.mark.parametrize("where", ["root", "subfolder", "worktree"])
async def test_a_commit(machine, where):
    machine.repository()
    folder = {"root": machine.project, "subfolder": machine.project / "inner", "worktree": machine.home / "tree"}[where]
    if where == "worktree":
        machine.git("worktree", "add", "-q", folder)
    folder.mkdir(exist_ok=True)
    async with machine.visit(folder=folder, auto_approve=False) as visit:
        result = await visit.bash("echo a > a && git switch -qc b && git add . && git commit -qm 'use git clean -fdx'")
    assert result.text == "[No output.]"
    assert machine.git("log", "-1", "--format=%s", "b") == "use git clean -fdx"


async def test_an_approved_push_sets_its_upstream(machine):
    machine.repository()
    machine.git("init", "-q", "--bare", machine.home / "remote.git")
    machine.git("remote", "add", "origin", machine.home / "remote.git")
    async with machine.visit(auto_approve=False) as visit:
        asked = await visit.bash("git push -u origin main")
        assert asked.firm and "outside the sandbox" in asked.reason
        assert not (await visit.approve(asked)).is_error
        assert (await visit.bash("git rev-parse --abbrev-ref @{u}")).text == "origin/main"


async def test_a_venv_an_install_with_a_cache_and_tests(machine, site, tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "tiny-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "answer = 42")
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("tiny-1.dist-info/RECORD", "")
    (tmp_path / "tiny").mkdir()
    (tmp_path / "tiny/index.html").write_text('<a href="/tiny-1-py3-none-any.whl">tiny</a>')
    monkeypatch.setenv("PIP_INDEX_URL", f"http://{site.host}")
    monkeypatch.setenv("PIP_CONFIG_FILE", "/dev/null")
    monkeypatch.setenv("PIP_DISABLE_PIP_VERSION_CHECK", "1")
    tests = "import unittest, tiny\nclass T(unittest.TestCase):\n def test(self): assert tiny.answer == 42"
    machine.file("project/test_tiny.py", tests)
    async with machine.visit(auto_approve=False) as visit:
        result = await visit.bash(f"{PYTHON} -m venv .venv && .venv/bin/pip install tiny")
        assert "Successfully installed" in result.text
        assert "Ran 1 test" in (await visit.bash(".venv/bin/python -m unittest && rm -rf __pycache__")).text
        assert not (await visit.bash('mkdir -p "$PIP_CACHE_DIR" && touch "$PIP_CACHE_DIR/kept"')).is_error
    async with machine.visit() as visit:
        assert not (await visit.bash('ls "$PIP_CACHE_DIR/kept"')).is_error


async def test_a_server_is_reached_in_the_next_call_and_from_outside(machine):
    port = free_port()
    machine.file("project/index.html", "hello")
    async with machine.visit(auto_approve=False) as visit:
        await visit.bash(f"{PYTHON} -m http.server -b 127.0.0.1 {port}", background=True)
        assert (await visit.bash(f"until curl -s localhost:{port}; do sleep 0.1; done")).text == "hello"
        page = b""
        while not page:
            await asyncio.sleep(0.05)
            with suppress(ConnectionError):
                reader, writer = await asyncio.open_connection("127.0.0.1", port)
                writer.write(b"GET / HTTP/1.0\r\n\r\n")
                page = await reader.read()
                writer.close()
        assert page.endswith(b"hello")


@pytest.mark.parametrize("kind", ["bubblewrap"], indirect=True)
async def test_a_listed_port_of_this_machine(machine):
    def greet(_, writer):
        writer.write(b"a database")
        writer.close()

    async with await asyncio.start_server(greet, "127.0.0.1") as server:
        port = server.sockets[0].getsockname()[1]
        async with machine.visit(allow_domains=[f"localhost:{port}"]) as visit:
            assert (await visit.bash(f"cat < /dev/tcp/127.0.0.1/{port}")).text == "a database"


async def test_long_output_can_be_searched_and_other_folders_opened(machine):
    (machine.home / "data").mkdir()
    async with machine.visit(allow_writes=["~/data"]) as visit:
        saved = (await visit.bash("seq 50000")).text.split("All of it is in ")[1].split("]")[0]
        assert (await visit.bash(f"grep -x 25000 {saved} | tee ~/data/found")).text == "25000"
    assert (machine.home / "data/found").exists()


@pytest.mark.parametrize("kind", ["landlock"], indirect=True)
async def test_a_kind_that_fails_its_self_test_gives_way(machine, monkeypatch):
    """This bwrap confines nothing."""
    machine.file("bin/bwrap", '#!/bin/sh\nwhile [ "$1" != -- ]; do shift; done; shift; exec "$@"').chmod(0o755)
    monkeypatch.setenv("PATH", f"{machine.home}/bin:/usr/bin:/bin")
    machine.kind = None
    async with machine.visit() as visit:
        assert "Permission denied" in (await visit.bash("touch ~/a")).text
    machine.kind = "bubblewrap"
    async with machine.visit() as visit:
        assert "No sandbox works here. bubblewrap: It let a command write" in (await visit.bash("touch ~/a")).text
    assert not (machine.home / "a").exists()


@pytest.mark.parametrize("kind", ["bubblewrap"], indirect=True)
async def test_another_programs_socket_that_goes_away_at_the_start_is_no_obstacle(machine, monkeypatch):
    path, real = machine.home / "passing", shutil.which("bwrap")
    machine.file("bin/bwrap", f'#!/bin/sh\nrm -f {path}; exec {real} "$@"').chmod(0o755)
    monkeypatch.setenv("PATH", f"{machine.home}/bin:/usr/bin:/bin")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        async with machine.visit() as visit:
            assert (await visit.bash("echo in")).text == "in" and not path.exists()


async def test_with_no_sandbox_it_says_so_and_asks_more(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    for name in ("bash", "touch"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    (tmp_path / "old").mkdir()
    model, seen = ScriptedModel(call("bash", command="touch new"), call("bash", command="rm -r old")), []
    async with Agent(model, extensions=[Coding(tmp_path, Sandbox(kind="bubblewrap", required=False))]) as agent:
        result = await agent.run("Go.", on_event=seen.append)
    assert result.status == "paused" and (tmp_path / "new").exists() and (tmp_path / "old").exists()
    assert ["No sandbox" in each.text for each in seen if isinstance(each, Notice)] == [True]
