"""Writing a SKILL.md that the format's own validator accepts, and revising one that a person wrote."""

import re

from lodger.extensions.front_matter import split_front_matter, with_field, written_field
from lodger.extensions.skills.skill import MARK, MAX_DESCRIPTION, metadata_of
from lodger.runtime.tools import ToolError

_MAX_NAME = 64


def check_name(name: str) -> None:
    if len(name) > _MAX_NAME or not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", name):
        raise ToolError(f"A skill's name is up to 64 of a-z and 0-9, with single hyphens between words, not {name!r}.")


def render(name: str, description: str, body: str) -> str:
    lines = [f"name: {_quoted(name)}", f"description: {_described(description)}", "metadata:", f'  {MARK}: "wrote"']
    return "\n".join(["---", *lines, "---", "", _checked_body(body)])


def revise(text: str, description: str, body: str) -> str:
    """Of the front matter only a new description and our mark are written, since other programs read the rest."""
    fields, old_body = split_front_matter(text)
    if body != old_body:
        head = text.removesuffix(old_body).removesuffix("\n")
        gap = "\n\n" if old_body.startswith("\n") else "\n"
        text = head + gap + _checked_body(body)
    if description and description != fields.get("description"):
        text = with_field(text, "description", f" {_described(description)}")
    return text if (metadata_of(fields) | fields).get(MARK) else _marked(text)


def _marked(text: str) -> str:
    metadata = written_field(text, "metadata")
    table = re.match(r"""(?:[ \t]*(?:#.*)?\n)+([ \t]+)["']?[\w.-]+["']?:""", metadata)
    if table or not metadata:
        marked = with_field(text, "metadata", f"{metadata}\n{table[1] if table else '  '}{MARK}: edited")
        if metadata_of(split_front_matter(marked)[0]).get(MARK):
            return marked
    return with_field(text, MARK, " edited")  # `metadata` is no table that a line can be added to


def _described(description: str) -> str:
    if not (value := _plain(description)):
        raise ToolError("A skill needs a description: what it does, and when to use it.")
    if len(value) > MAX_DESCRIPTION:
        raise ToolError(f"The description has {len(value):,} characters, and may have {MAX_DESCRIPTION:,}.")
    return _quoted(value)


def _checked_body(body: str) -> str:
    if not body.strip():
        raise ToolError("A skill needs text: the steps to follow.")
    return body.strip("\n").replace("\0", "") + "\n"


def _plain(value: str) -> str:
    """On one line, and with no `---`, at which the validator would end the front matter."""
    printable = "".join(each if each.isprintable() else " " for each in value)
    return re.sub("-{3,}", "--", " ".join(printable.split()))


def _quoted(value: str) -> str:
    if re.fullmatch(r"[a-z][a-z0-9-]{5,}", value):  # shorter ones, such as `no`, are not text to YAML
        return value
    return '"{}"'.format(value.replace("\\", "\\\\").replace('"', '\\"'))
