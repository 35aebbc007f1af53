"""Front matter and .env."""

import re
from contextlib import suppress

import yaml

from fuzz.target import ODD, Choices, Target
from lodger.core.errors import UsageError
from lodger.extensions.front_matter import split_front_matter, with_field
from lodger.profile.dotenv import assigned, parse_dotenv

_VALUE = (
    "a",
    "no",
    "1.10",
    " ",
    "\t",
    "#",
    " #",
    '"',
    "'",
    "\\",
    "\\n",
    "$",
    "=",
    ":",
    ": ",
    "- ",
    "|",
    ">",
    "é",
    "\U0001f600",
)
_FRONT = "---\n", "...\n", "name:", "description: ", "\n", "\n  ", "\\u00e9", "\\ud83d", "true", *_VALUE, *ODD
_DOTENV = "A=", "B=", "\nA=", "\nB = ", "export ", "“", "”", "\n", *_VALUE, *ODD


def check_front_matter(choices: Choices) -> None:
    text = f"---\n{choices.text(_FRONT, 20)}\n---\n{choices.text(_FRONT, 4)}"
    fields, body = split_front_matter(text)
    assert text.endswith(body) and str(fields).encode()
    if fields:
        assert split_front_matter(with_field(text, "name", " new")) == (fields | {"name": "new"}, body)

    value = choices.text(_VALUE, 12).strip()
    style, width = choices.pick([None, '"', "'"]), choices.pick([8, 80])
    written = yaml.safe_dump({"description": value}, default_style=style, width=width)
    assert split_front_matter(f"---\n{written}---\nBody") == ({"description": value}, "Body")


def check_dotenv(choices: Choices) -> None:
    text, value = choices.text(_DOTENV, 16), choices.text(_DOTENV, 8)
    assert parse_dotenv(assigned("", "A", value)) == {"A": value}
    try:
        values = parse_dotenv(text)
    except UsageError as error:
        assert re.fullmatch(r"line \d+: expected NAME=value, with any quote closed\.", str(error))  # and no secret
    else:
        assert parse_dotenv(f"FIRST=1\n{text}\nLAST=2") == {"FIRST": "1", **values, "LAST": "2"}
        assert parse_dotenv(assigned(text, "A", value)) == values | {"A": value}


def _dotenv(text: str) -> None:
    with suppress(UsageError):
        assigned(f"A={text}", "A", "new")


FRONT_MATTER = Target(check_front_matter, lambda text: split_front_matter(f"---\nname: {text}\n---\n"), _FRONT)
DOTENV = Target(check_dotenv, _dotenv, _DOTENV)
