"""Files that are typed in a word processor, or damaged, are understood or refused at once."""

import pytest
from support.chat_server import say

from lodger.core.errors import UsageError
from lodger.extensions.mcp.mcp_json import read_mcp_json
from lodger.profile.dotenv import parse_dotenv


def test_curly_quotes_are_no_part_of_a_key():
    assert parse_dotenv("KEY=“a #b” # mine") == {"KEY": "a #b"}


@pytest.mark.parametrize("value", ["[" * 10_000, "1" * 10_000], ids=["deep", "long"])
def test_settings_past_pythons_own_limits_are_refused(lodger, value):
    (lodger.home / "config.toml").write_text(f"model = {value}")
    assert "not valid TOML" in lodger("-p", "Hello", status=2).stderr


def test_the_user_is_told_that_instructions_were_cut(lodger):
    (lodger.project / "AGENTS.md").write_text("Be brief.\n" * 5_000)
    assert "only the first 32,000 bytes of" in lodger.will(say("Hello."))("-p", "Hello").stderr


@pytest.mark.parametrize("piece", ["/* ", '"\\', "1", "["])
def test_a_long_and_broken_mcp_json_is_refused(tmp_path, piece):
    (file := tmp_path / ".mcp.json").write_text(piece * 300_000)
    with pytest.raises(UsageError, match=r"\.mcp\.json"):
        read_mcp_json(file)
