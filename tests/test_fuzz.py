"""Every fuzz target on seeded input, and whatever fuzzing has found. A slow parser would run into the timeout."""

from random import Random

import pytest
import yaml

from fuzz.target import Choices
from fuzz.targets import TARGETS
from lodger.extensions.coding.patches import parse_patch
from lodger.extensions.coding.splicing import Edit, splice
from lodger.extensions.front_matter import split_front_matter, with_field
from lodger.profile.dotenv import assigned, parse_dotenv
from lodger.runtime.tools import ToolError
from lodger.service.channels.shared.html_markup import with_links, without_links
from lodger.service.channels.shared.plain import plain
from lodger.service.channels.shared.splitting import split
from lodger.service.channels.slack.markup import to_mrkdwn
from lodger.service.channels.telegram.html import to_html

LONG = 500_000


@pytest.mark.parametrize("name", TARGETS)
def test_the_properties_hold_for_seeded_input(name):
    random, target = Random(name), TARGETS[name]
    for _ in range(100):
        target.check(Choices(random.randbytes(256)))
    target.parse("".join(target.pieces))


def test_an_edit_among_mixed_line_ends_keeps_its_blank_lines():
    assert splice(b"a\rb\n", [Edit("a\nb\n", "a\n\nc")])[0].splitlines() == [b"a", b"", b"c"]
    assert splice(b"a\rb\n", [Edit("b", "")])[0].splitlines() == [b"a", b""]


@pytest.mark.parametrize("piece", ["\n", "\n\t", "*** Begin Patch\n"])
def test_a_long_text_that_is_no_patch_is_refused(piece):
    with pytest.raises(ToolError, match="A patch has this form"):
        parse_patch(piece * LONG)


def test_a_patch_may_hold_long_runs_of_blanks():
    path, content = f"a{' ' * LONG}b", "\n" * LONG
    [change] = parse_patch(f"*** Begin Patch\n*** Add File: {path}\n+{content}+end\n*** End Patch")
    assert (change.path, change.content) == (path, f"{content}end\n")


@pytest.mark.parametrize("value", ["Zoë's café", "Résumé  and more words " * 9 + "end"])
def test_front_matter_that_a_yaml_library_wrote(value):
    assert split_front_matter(f"---\n{yaml.safe_dump({'description': value})}---\n")[0] == {"description": value}


def test_setting_a_field_keeps_the_indentation_of_the_others():
    text = "---\n  description: A rule:\n  ---\n---\nBody"
    assert with_field(text, "name", " new") == "---\n  description: A rule:\n  ---\n  name: new\n---\nBody"


def test_a_value_may_hold_a_long_run_of_spaces():
    value = f"a{' ' * LONG}b"
    assert split_front_matter(f"---\nname: {value}\n---\n")[0] == {"name": value}
    assert parse_dotenv(f"A={value}") == {"A": value}
    assert assigned(f"A={value}", "A", "new") == "A=new"


@pytest.mark.parametrize("password", ["pa'#ss", 'pa"#ss'])
def test_a_hash_after_a_quote_within_a_bare_value_begins_no_comment(password):
    assert parse_dotenv(f"A={password}") == {"A": password}


@pytest.mark.parametrize("text", ['A="old"# mine', "A=#old", "A=\N{NO-BREAK SPACE}'old'", "B='\nA=inner\n'"])
def test_setting_a_variable_changes_just_that_one(text):
    assert parse_dotenv(assigned(text, "A", "new")) == parse_dotenv(text) | {"A": "new"}


def test_a_cut_within_a_long_run_of_tildes_makes_no_fence():
    parts = split("a" + "~" * 140 + "kumquat" * 40, lambda part: len(part) <= 130)
    assert "".join(map(plain, parts)).count("k") == 40


@pytest.mark.parametrize("write", [plain, to_html, to_mrkdwn, with_links, without_links])
@pytest.mark.parametrize("nesting", ["- " * 11, "- " * 60, ">" * 120, "*" * 3_000], ids=range(4))
def test_deeply_nested_markdown_keeps_its_words(write, nesting):
    assert "kumquat" in write(f"{nesting}kumquat{nesting}")
