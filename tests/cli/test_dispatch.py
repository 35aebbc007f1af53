"""What was meant as a command never reaches the model."""

import re

import pytest
from support.chat_server import say


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("session list", "Did you mean 'sessions'?"),
        ("--profile job Sessions show 1", "Did you mean 'sessions'?"),
        ("docter", "Did you mean 'doctor'?"),
        ("-m work/big sessions list", "must come before"),
        ("help me out", "help takes one of"),
        ("import this module", "invalid choice"),
        ("worker --port 8000", "--port"),
        ("sessions frobnicate", "invalid choice"),
    ],
)
def test_a_near_miss_is_a_usage_error(lodger, line, complaint):
    (error,) = lodger(*line.split(), status=2).stderr.splitlines()
    assert complaint in error and lodger.server.requests == []


@pytest.mark.parametrize(
    "arguments", [["-p", "help"], ["--", "sessions", "list"], ["session list"], ["configure", "the", "build"]]
)
def test_a_prompt_may_look_like_a_command(lodger, arguments):
    lodger.will(say("Yes."))(*arguments)
    assert lodger.said == [" ".join(word for word in arguments if not word.startswith("-"))]


def test_help_lists_the_commands_and_each_has_its_own(lodger):
    overview = lodger("help").stdout
    assert overview == lodger("--help").stdout
    names = re.findall(r"^  lodger (\w+)  ", overview, re.MULTILINE)
    assert {"setup", "doctor", "config", "sessions", "completion"} < set(names)
    for name in names:
        assert lodger("help", name).stdout.startswith(f"usage: lodger {name}")
    assert lodger("help", "config", "set").stdout.startswith("usage: lodger config set")


def test_shared_options_may_come_first(lodger):
    assert lodger("--json", "-y", "sessions", "list").stdout == "[]\n"


@pytest.mark.parametrize("closing", [">&-", "2>&-", "<&- >&- 2>&-"])
def test_a_closed_stream_is_no_obstacle(lodger, closing):
    lodger.program = ["sh", "-c", f'exec "$@" {closing}', "sh", *lodger.program]
    for arguments in (["--help"], ["--version"], ["sessions", "list", "--json"]):
        lodger(*arguments)
    lodger.will(say("Hello."))("Hi.")
    assert lodger.said == ["Hi."]
    assert lodger("docter", status=2).stdout == ""
