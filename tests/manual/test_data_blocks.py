"""The pages' settings load, and their JSON is what it claims to be."""

import json
import tomllib

import pytest
from support.pages import PAGES, blocks, fenced, pages_with

from lodger.profile.settings import converted, read_settings
from lodger.service.channels import channel_class

TESTED = {"python", "sh", "toml", "json", "markdown"}  # each markdown block is a file that another example uses
NO_EXAMPLES = {"", "text"}  # diagrams, output, and other programs' files


def examples(language):
    return [pytest.param(block, id=page) for page in pages_with(language) for block in blocks(page, language)]


@pytest.mark.parametrize("block", examples("toml"))
def test_settings_load(block, home):
    if project := tomllib.loads(block).get("project"):  # it is part of a pyproject.toml
        assert project["entry-points"].keys() <= {"lodger.extensions", "lodger.channels"}
        return
    (file := home / "config.toml").write_text(block)
    settings = read_settings(file)
    for name, table in settings.channels.items():
        converted(table, channel_class(table.get("kind", name)).Settings, file, ("channels", name))
    for environment in settings.environments.values():
        environment.build({})


@pytest.mark.parametrize("block", examples("json"))
def test_json_is_an_object_or_one_a_line(block):
    documents = block.splitlines() if all(line.startswith("{") for line in block.splitlines()) else [block]
    assert all(isinstance(json.loads(each), dict) for each in documents)


def test_no_block_escapes_under_another_language():
    assert {language for page in PAGES for language, _ in fenced(page)} <= TESTED | NO_EXAMPLES
