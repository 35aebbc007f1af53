"""The docs' examples run, and their links lead somewhere."""

import ast
import inspect
import re
import runpy
from pathlib import Path

import pytest
from support.chat_server import ChatServer, say

from lodger.models import OpenAIChat

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*/README.md")]


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/board.md"])
async def test_the_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": __name__}
    with ChatServer(then=say('{"rain": true}')) as server:
        monkeypatch.setattr("lodger.agent.resolve_model", lambda name: OpenAIChat(name, base_url=server.url))
        for block in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL):
            outcome = eval(compile(block, page, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
            if inspect.isawaitable(outcome):
                await outcome
    for test in [value for name, value in names.items() if name.startswith("test_")]:
        test()
    assert capsys.readouterr().out.startswith('{"rain": true}\n')


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_reference_is_up_to_date():
    reference = runpy.run_path(ROOT / "scripts/reference.py")
    assert reference["PAGE"].read_text() == reference["page"](), "Run scripts/reference.py."
