"""examples/helpdesk passes the suite, and the `lodger` command finds it once its package is installed."""

import json
import os
import runpy
import shutil
import subprocess
import sys
import zipfile
from functools import partial
from pathlib import Path

import httpx2
import pytest
from support.chat_server import say
from support.daemons import LOOPBACK, free_port, running
from support.dialogue import Dialogue
from support.served import until

from lodger.testing import ChannelConformance

EXAMPLE = Path(__file__).parents[2] / "examples/helpdesk"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = shutil.copytree(EXAMPLE, tmp_path_factory.mktemp("example") / "helpdesk")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel"], cwd=folder, check=True)
    return next(folder.glob("dist/*.whl"))


@pytest.fixture
def installed(wheel, tmp_path_factory, monkeypatch):
    """A folder on the path, with the package's module and its dist-info."""
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder := tmp_path_factory.mktemp("site-packages"))
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
    return folder


def verdict(lodger, status):
    report = json.loads(lodger("doctor", "--json", status=status).stdout)
    return next(each["detail"] for each in report if each["id"] == "channels")


def test_the_example_passes_the_suite_as_its_page_says(wheel):
    run = subprocess.run([sys.executable, "-m", "pytest"], cwd=wheel.parents[1], capture_output=True, text=True)
    count = sum(name.startswith("test_") for name in vars(ChannelConformance))
    assert run.returncode == 0 and f" {count} passed in " in run.stdout, run.stdout


async def test_it_is_set_up_checked_and_served(lodger, installed, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(installed)
    example = runpy.run_path(EXAMPLE / "test_helpdesk.py")
    token, port = example["TOKEN"], free_port()
    async with example["open_site"]() as site:
        with Dialogue([*lodger.program, "setup", "helpdesk"], lodger.project, {}) as talk:
            talk.expect("openssl").answer("takes replies", site.url).answer("The token", "wrong").expect("401")
            talk.answer("takes replies", site.url).answer("The token", token).expect("It works: The test site")
            assert talk.answer("Your own id", site.person).end() == 0
        assert verdict(lodger, 0) == "helpdesk: The test site"
        lodger.will(say(f"Hello. The token is {token}."))
        with running([*lodger.program, "serve", "--port", str(port)], port, tmp_path / "log", cwd=lodger.project):
            message = {"id": "1", "user": site.person, "text": "Anyone there?"}
            post = partial(httpx2.post, f"http://{LOOPBACK}:{port}/hooks/helpdesk", trust_env=False, timeout=60)
            bearer = {"Authorization": f"Bearer {token}"}
            answers = post(json=message), post(json={}, headers=bearer), post(json=message, headers=bearer)
            assert [each.status_code for each in answers] == [401, 400, 202]
            (reply,) = until(lambda: site.replies)
    assert reply["user"] == site.person and reply["markdown"].startswith("Hello.") and token not in reply["markdown"]
    assert "Anyone there?" in str(lodger.said)


@pytest.mark.parametrize(
    ("entry", "complaint"),
    [
        ("helpdesk = gone:Helpdesk", "can't be loaded from gone:Helpdesk: ModuleNotFoundError"),
        ("helpdesk = lodger_helpdesk:Typo", "can't be loaded from lodger_helpdesk:Typo: AttributeError"),
        ("helpdesk = broken:Helpdesk", "can't be loaded from broken:Helpdesk: SyntaxError"),
        ("helpdesk = lodger_helpdesk", "lodger_helpdesk is no subclass of lodger.channels.Channel"),
        ("helpdesk = lodger_helpdesk:Message", "lodger_helpdesk:Message is no subclass"),
        ("helpdesk = lodger_helpdesk:Channel", "with `check` and `send`"),
        ("helpdesks = lodger_helpdesk:Helpdesk", "Did you mean"),
    ],
)
def test_a_wrong_entry_point_is_named_by_each_command(lodger, installed, entry, complaint):
    offer(installed, entry)
    lodger.configure("[channels.helpdesk]")
    assert complaint in verdict(lodger, 1)
    assert complaint in lodger("serve", "--port", "0", status=2).stderr
    with Dialogue([*lodger.program, "setup", "helpdesk"], lodger.project, {}) as talk:
        assert talk.expect(complaint).end() == 2


def test_a_package_cannot_replace_a_kind_of_ours_and_is_not_loaded_unless_named(lodger, installed):
    offer(installed, "webhook = broken:Webhook\nunused = broken:Unused\nhelpdesk = lodger_helpdesk:Helpdesk")
    lodger.configure('[channels.webhook]\n[channels.site]\nkind = "helpdesk"\nurl = "nowhere"')
    with (lodger.home / ".env").open("a") as secrets:
        secrets.write("WEBHOOK_SECRET=made-up-secret\nHELPDESK_TOKEN=made-up-token\n")
    assert verdict(lodger, 1) == "webhook: POST /hooks/webhook\nsite: nowhere is no http or https address."


def offer(installed, entries):
    (installed / "broken.py").write_text("def (")
    next(installed.glob("*.dist-info/entry_points.txt")).write_text(f"[lodger.channels]\n{entries}\n")
