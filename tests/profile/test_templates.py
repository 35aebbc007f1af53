import pytest
from support.savings import SAVINGS, put

from lodger import Send, load_agent
from lodger.extensions.front_matter import split_front_matter


@pytest.mark.parametrize(
    ("text", "typed", "sent"),
    [
        ("$2, $1", "a b c", "b, a"),
        ("$1|$2|$3", """"a b" 'it's c' “d e”""", "a b|it's c|d e"),
        ("$1|$2|$3", "don't say won't", "don't|say|won't"),
        ("$1|$2", '"never closed', '"never|closed'),
        ("$1|$2", r'C:\new\1 ""', r"C:\new\1|"),
        ("$1|$2|$@", "$2 $ARGUMENTS", "$2|$ARGUMENTS|$2 $ARGUMENTS"),
        ("Fix: $ARGUMENTS.", 'the "big"\n  one', 'Fix: the "big"\n  one.'),
        ("Fix $1.", "", "Fix ."),
        ("Review.", "a 'b c'", "Review.\n\na 'b c'"),
        (r"Pay $10 or $1.50; awk '{print \$1}'", "now", "Pay $10 or $1.50; awk '{print $1}'\n\nnow"),
        ("---\nJust a rule.\n---\nGo.", "", "---\nJust a rule.\n---\nGo."),
        ("${1:-x}|${2:-y z}|${@:-none}", "a", "a|y z|a"),
        (r"${@:2}|${@:2:1}|\${@:2}|${HOME}", "a b c", "b c|b|${@:2}|${HOME}"),
    ],
    ids=range(13),
)
async def test_arguments(home, converse, text, typed, sent):
    put(home / "prompts/do.md", text)
    async with converse() as conversation:
        assert await conversation.execute(f"/do {typed}") == Send(sent)


async def test_many_quotes_and_defaults_that_are_never_closed(home, converse):
    put(home / "prompts/do.md", "$2" + (unclosed := "${1:-" * 100_000))
    async with converse() as conversation:
        assert await conversation.execute("/do " + '"a ' * 100_000) == Send(f'"a{unclosed}')


@pytest.mark.parametrize("saving", SAVINGS)
async def test_a_template_as_people_save_it(home, converse, saving):
    text = "--- \ndescription: Review: find bugs\nargument-hint: [a] [b]\n---\n\nPrüfe $1.\nGründlich.\n"
    put(home / "prompts/review.md", text, saving)
    async with converse() as conversation:
        command = conversation.agent.commands["review"]
        assert (command.description, command.usage) == ("Review: find bugs", "[a] [b]")
        assert await conversation.execute("/review x") == Send("Prüfe x.\nGründlich.")


@pytest.mark.parametrize(
    ("lines", "fields"),
    [
        ("version: 1.10\nname: no\nEmpty:", {"version": "1.10", "name": "no", "empty": ""}),
        ("# note\na: \"x: \\\"y\\\"\" # why\n# note\nb: 'it''s'", {"a": 'x: "y"', "b": "it's"}),
        ('a: "one" or "two"\nb: fix #12', {"a": '"one" or "two"', "b": "fix #12"}),
        ("a: >-\n  one\n  use: two\nb: |\n  one\n    two", {"a": "one use: two", "b": "one\n  two"}),
        ("a: one\n  two\nb:\n  three", {"a": "one two", "b": "three"}),
        ("a:\n- one\n- two\nb:\n  c: d", {"a": "- one\n- two", "b": "c: d"}),
    ],
    ids=range(6),
)
def test_front_matter_is_text(lines, fields):
    assert split_front_matter(f"---\n{lines}\n---\nBody\n---\nMore") == (fields, "Body\n---\nMore")


def test_broken_templates_are_reported_and_skipped(home, lodger, caplog):
    put(home / "prompts/empty.md", "---\ndescription: Nothing\n---\n")
    put(home / "prompts/good.md", "# Tidy up\n\nTidy the gate.")
    put(home / "prompts/two words.md", "Text.")
    assert load_agent().commands["good"].description == "Tidy up"
    empty, spaced = caplog.messages
    assert "empty.md: The template has no text" in empty and "two words.md: " in spaced
