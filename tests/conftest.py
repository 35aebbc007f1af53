"""Rules for the whole suite: async tests just run, nothing touches the real home, and CI skips nothing."""

import asyncio
import inspect
import os
import signal
from fnmatch import fnmatch
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from support.chat_server import ChatServer
from support.command import Lodger

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A shell starts a background job with Ctrl+C ignored, and the programs that we test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


TESTS = Path(__file__).parent
SLOW = (TESTS / "slow.txt").read_text().partition("\n")[2].split()


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run the suites in tests/slow.txt")


def pytest_ignore_collect(collection_path, config):
    """They are not even imported, which for the vendors' SDKs takes long."""
    if config.getoption("--all") or config.args_source == config.ArgsSource.ARGS:
        return None
    return any(fnmatch(os.path.relpath(collection_path, TESTS), pattern) for pattern in SLOW) or None


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    test = pyfuncitem.obj
    if not inspect.iscoroutinefunction(test):
        return None
    wanted = inspect.signature(test).parameters
    asyncio.run(test(**{name: value for name, value in pyfuncitem.funcargs.items() if name in wanted}))
    return True


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"CI must have everything that a test needs: {report.longrepr[-1]}"
    return report


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """An empty LODGER_HOME, and none of the developer's keys."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("LODGER_HOME", str(folder))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))
    for name in ("HERMES_HOME", "PI_CODING_AGENT_DIR", "DEEPAGENTS_HOME"):  # or `setup` would offer to import them
        monkeypatch.setenv(name, str(folder / "no-other-agent"))
    for name in [name for name in os.environ if name.endswith("_API_KEY")]:
        monkeypatch.delenv(name)
    return folder


@pytest.fixture
def lodger(home, tmp_path):
    with ChatServer() as server:
        yield Lodger(home, tmp_path, server)
