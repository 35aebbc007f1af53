"""Homes that the real programs have lived in. Each is made once, however many workers run the tests."""

import fcntl
import os
import shutil
import subprocess
import sys

import pytest
from support import lived_in
from support.importing import Move


@pytest.fixture
def move(request, lodger, tmp_path, tmp_path_factory):
    """From a copy of the home of the module's PROGRAM."""
    name = request.module.PROGRAM
    if not (lived_in.PROGRAMS[name].exists() and shutil.which("unshare")):
        pytest.skip(f"{name} or unshare is not installed. Run .ci/other-agents")
    shared = tmp_path_factory.getbasetemp()
    made = (shared.parent if "PYTEST_XDIST_WORKER" in os.environ else shared) / f"lived-in-{name}"
    with made.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (made / "done").exists():
            shutil.rmtree(made, ignore_errors=True)
            command = ["unshare", "--map-root-user", "--net", sys.executable, lived_in.__file__, name, made]
            ran = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
            assert not ran.returncode, ran.stdout[-2_000:] + ran.stderr[-3_000:]
            (made / "done").touch()
    usual = {"pi": ".pi/agent"}.get(name, f".{name}")
    return Move(lodger, name, shutil.copytree(made / usual, tmp_path_factory.mktemp("theirs") / usual))
