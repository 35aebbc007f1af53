"""One skill, as its front matter describes it."""

import os
import re

from msgspec import Struct

from lodger.core.errors import UsageError
from lodger.core.text import decode, mend, one_line
from lodger.environments import local_files
from lodger.extensions.front_matter import split_front_matter

FILE_NAMES = ("SKILL.md", "skill.md")
TOOLS_FILE = "tools.py"
MAX_BYTES = 1_000_000
MAX_DESCRIPTION = 1024
MARK = "lodger"  # a key under `metadata`, whose value is "wrote" or "edited"


class Skill(Struct, frozen=True, array_like=True):
    """One that can't load has a `problem`. Paths are plain text, since a thousand `Path`s would slow the start."""

    name: str
    file: str
    description: str = ""
    mark: str = ""
    is_manual: bool = False  # only a person loads it
    problem: str = ""
    stamp: tuple[int, int, int] = (0, 0, 0)  # the file's two times of change, and its size

    @property
    def folder(self) -> str:
        return self.file.rpartition("/")[0]

    def text(self) -> str:
        return text_of(self.file)


def load(file: str, stamp: tuple[int, int, int] = (0, 0, 0)) -> Skill:
    folder_name = mend(file.split("/")[-2])
    try:
        if mend(file) != file:
            raise UsageError("Its path is not UTF-8. Rename the folder.")
        fields, body = split_front_matter(text_of(file))
        fields = metadata_of(fields) | fields
        name, description = skill_name(fields.get("name", ""), folder_name), _description(fields, body)
    except UsageError as error:
        return Skill(folder_name, mend(file), problem=mend(f"{file}: {error}"))
    is_manual = fields.get("disable-model-invocation", "").lower() in ("true", "yes")
    return Skill(name, file, description, fields.get(MARK, ""), is_manual, stamp=stamp)


def text_of(file: str) -> str:
    try:
        data = local_files.read(os.path.realpath(file), MAX_BYTES + 1, 0)
    except OSError as error:
        raise UsageError(f"It can't be read: {error.strerror}.") from error
    if len(data) > MAX_BYTES:
        raise UsageError(f"It is over the limit of {MAX_BYTES:,} bytes. Move the details to other files.")
    if "\0" in (text := decode(data)):
        raise UsageError("It is not text. Save it as UTF-8.")
    return text


def metadata_of(fields: dict[str, str]) -> dict[str, str]:
    return split_front_matter(f"---\n{fields['metadata']}\n---\n")[0] if "metadata" in fields else {}


def skill_name(*candidates: str) -> str:
    """It must do for a command and for a folder, so `Code Review` becomes `code-review`."""
    for candidate in candidates:
        # Folders that begin with `_` are not looked at.
        if name := "-".join(re.findall(r"\w+", candidate.lower())).lstrip("_-")[:64]:
            return name
    raise UsageError("It has no name. Give it one in the front matter.")


def _description(fields: dict[str, str], body: str) -> str:
    if description := one_line(fields.get("description", ""), MAX_DESCRIPTION):
        return description
    if not fields and body.lstrip().startswith("---"):
        raise UsageError("Its front matter is not `key: value` lines between two lines of ---.")
    raise UsageError("It has no description. Add `description:` to its front matter, to say when it is of use.")
