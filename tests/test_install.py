"""Installed away from the checkout, the command works. Dependencies are borrowed, so no index is asked."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from support.chat_server import ChatServer, calls, say
from support.command import Lodger

ROOT = Path(__file__).parents[1]
OFFLINE = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]


def as_wheel(source):
    subprocess.run([sys.executable, "-m", "pip", "wheel", *OFFLINE, "."], cwd=source, check=True)
    return next(source.glob("*.whl"))


def as_git_url(source):
    if not shutil.which("git"):
        pytest.skip("needs git")
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    for command in ("init -q", "add .", "commit -q -m All"):
        subprocess.run([*git, *command.split()], cwd=source, check=True)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("packaged", [as_wheel, as_git_url])
def test_an_installed_lodger_does_a_turn(packaged, home, tmp_path):
    source, installed = tmp_path / "source", tmp_path / "installed"
    for name in ("src", "docs"):
        shutil.copytree(ROOT / name, source / name)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    venv.create(installed, symlinks=True)
    (packages,) = installed.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    pip = [sys.executable, "-m", "pip", "--python", installed / "bin/python"]
    subprocess.run([*pip, "install", "--ignore-installed", *OFFLINE, packaged(source)], check=True)
    shutil.rmtree(source)
    assert (packages / "lodger/py.typed").exists() and (packages / "lodger/web/static/lib/api.js").exists()

    with ChatServer(calls(("bash", {"command": "echo $((6 * 7))"})), say("42.")) as server:
        lodger = Lodger(home, tmp_path, server)
        lodger.program = [installed / "bin/lodger"]
        assert lodger("--yes", "-p", "Six sevens?").stdout == "42.\n"
        assert lodger.said[-1].strip() == "42"
        lodger.will(calls(("use_tool", {"name": "read_manual"})), say("Read."))("-p", "Read your manual.")
        assert lodger.said[-1].startswith("# Extensions")
        assert lodger("--version").stdout.startswith("lodger 0.")
