"""Each page's `lodger` lines run in order, in a scratch home, against a fake provider."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from support.chat_server import say
from support.pages import blocks, pages_with

from lodger.cli.subcommands import parse

ONLY_PARSED = {
    r"$|-[cr]$|Why is CI|setup|config edit": "It needs a terminal.",
    r"serve|web|worker$": "It runs until it is stopped.",
    r"service ": "It drives this machine's service manager.",
    r"doctor|models": "It tries this machine's programs, or its local model servers.",
    r"mcp ": "It reaches a package registry or a host.",
    r"store move|store machines": "It needs PostgreSQL.",
    r"import ": "It needs another agent's home.",
    r"pairing approve": "It needs a code from a chat.",
    r"--model local": "It needs a model's weights.",
    r".*@meeting.m4a": "It downloads Whisper.",
    r"-p /goal": "It needs a model that can do the work.",
}


def lines_of(page):
    """Each with the arguments that it gives to `lodger`."""
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        if found := re.match(r"(?:.*\| )?(?:lodger|scripts/run)((?: .*)?)$", line):
            words = shlex.split(found[1], comments=True)
            yield line, words[: words.index(">")] if ">" in words else words


def excuse_for(arguments):
    return next((start for start in ONLY_PARSED if re.match(start, " ".join(arguments))), None)


PAGES = [page for page in pages_with("sh") if any(lines_of(page))]


@pytest.mark.parametrize("page", PAGES)
def test_it_runs_or_at_least_parses(page, lodger):
    lodger.server.then = say("Done.")
    lodger.configure(f'[providers.groq]\nbase_url = "{lodger.server.url}"\napi_key_env = "WORK_API_KEY"')
    if to_run := [line for line, arguments in lines_of(page) if parse(arguments) and not excuse_for(arguments)]:
        furnish(lodger)
    for line in to_run:
        if " ID" in line:
            lodger("-p", "Hello")
            line = line.replace(" ID", f" {lodger.json('sessions', 'list')[0]['id']}")
        variables = {"HOME": str(lodger.project), "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        line = re.sub(r"^lodger (?=restore|skills)", "lodger --yes ", line)  # nobody is there to confirm
        script = f"git() {{ echo '+ a line'; }}; {line}"
        done = subprocess.run(
            ["bash", "-c", script], cwd=lodger.project, env=os.environ | variables, input=b"", capture_output=True
        )
        assert done.returncode == 0, f"{line}\n{done.stderr.decode()}"


def furnish(lodger):
    """With what the examples name."""
    (lodger.project / "build.log").write_text("error: no such file\n")
    (lodger.project / "shop").mkdir()
    (lodger.project / "my-skills/release").mkdir(parents=True)
    (lodger.project / "my-skills/release/SKILL.md").write_text(blocks("docs/skills.md", "markdown")[0])
    (lodger.home / "prompts").mkdir()
    (lodger.home / "prompts/review.md").write_text(blocks("docs/extensions.md", "markdown")[0])


def test_every_excuse_is_in_use():
    assert {excuse_for(arguments) for page in PAGES for _, arguments in lines_of(page)} == {None, *ONLY_PARSED}
