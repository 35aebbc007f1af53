"""A rule, such as `bash(git push*)` or `read(.env)`, and what it matches."""

import os
import posixpath
import re
from collections.abc import Iterable

from msgspec import Struct

from lodger.core.errors import UsageError
from lodger.core.globs import any_covers, covers_host, covers_path, matches
from lodger.environments.environment import is_within
from lodger.environments.sandbox import checked_domain
from lodger.runtime.extension import Ask, Need

LEAVING = ("outside", "domain", "send")  # kinds of need that are no tool, and that allowing a tool does not grant
KINDS = ("bash", "read", "write", "edit", *LEAVING)
_MAX_CHARACTERS = 1_000


class Rule(Struct, frozen=True):
    text: str
    name: str
    pattern: str | None

    @property
    def kind(self) -> str:
        """Of the needs that its pattern is about."""
        return "write" if self.name == "edit" else self.name

    def restricts(self, tool: str, need: Need) -> bool:
        """As a rule that denies or asks, it matches widely: any spelling, and any case of a path."""
        if self.pattern is None:
            return matches(self.name, tool) or self._names_way_out(need)
        # Editing a file tells what is in it, and so does moving it.
        if not (self._is_about(need) or (self.name == "read" and need.kind == "write")):
            return False
        subjects = (need.subject, *need.spellings)
        if need.folders:
            patterns = self.paths(*need.folders)
            return any(any_covers(patterns, path) for path in subjects)
        return any(self._matches(need.kind, subject) for subject in subjects)

    def allows(self, tool: str, need: Need) -> bool:
        if self.pattern is None:
            is_ordinary = need.kind not in LEAVING and not (isinstance(need.default, Ask) and need.default.firm)
            return not need.exact and (matches(self.name, tool) if is_ordinary else self._names_way_out(need))
        if not self._is_about(need) or (need.exact and "*" in self.pattern):
            return False
        if need.folders:
            patterns = self.paths(*need.folders, anywhere=not need.exact)
            is_within_project = "/" in self.pattern or is_within(need.subject, need.folders[0])
            is_named = need.subject in patterns if need.exact else any(covers_path(p, need.subject) for p in patterns)
            return is_named and is_within_project
        return self._matches(need.kind, need.subject)

    def paths(self, folder: str, home: str, *, anywhere: bool = True) -> set[str]:
        """The pattern as absolute ones. As in .gitignore, a bare name is meant in any folder."""
        pattern = self.pattern or ""
        if anywhere and "/" not in pattern.rstrip("/") and pattern.rstrip("/") not in ("~", ".", ".."):
            return {f"/**/{pattern.rstrip('/')}"}
        path = posixpath.normpath(posixpath.join(folder, re.sub(r"^~(?=/|$)", lambda _: home, pattern)))
        return {path, os.path.realpath(path)}

    def _names_way_out(self, need: Need) -> bool:
        return need.kind in LEAVING and self.name == need.kind

    def _is_about(self, need: Need) -> bool:
        return matches(self.kind, need.kind)

    def _matches(self, kind: str, subject: str) -> bool:
        pattern = self.pattern or ""
        if kind == "domain":
            return covers_host(pattern, subject) or covers_host(pattern, subject.rpartition(":")[0])
        return matches(pattern, subject) or (pattern.endswith(" *") and matches(pattern[:-2], subject))


def parse_rules(texts: Iterable[str]) -> list[Rule]:
    if isinstance(texts, str):
        raise UsageError(f"Rules come in a list, even of one: write [{texts!r}].")
    return [_parse(text) for text in texts]


def _parse(text: str) -> Rule:
    is_text = isinstance(text, str) and len(text) <= _MAX_CHARACTERS
    found = re.fullmatch(r"\s*([\w*-]+)\s*(?:\(\s*(\S.*?)\s*\))?\s*", text, re.DOTALL) if is_text else None
    if not found:
        raise UsageError(f"{text!r:.80} is not a rule. Write TOOL or TOOL(PATTERN), as in bash(git push*).")
    name, pattern = found.groups()
    name = name.lower() if name.lower() in KINDS else name
    if re.fullmatch(r"mcp__(?!.*__)[\w-]+", name):  # a server stands for its tools
        name += "__*"
    if pattern and name == "domain":
        pattern = checked_domain(pattern, wildcard=True)
    if pattern and name in ("read", "write", "edit") and pattern.startswith("$"):
        raise UsageError(f"Variables are not expanded in the rule {text}. Write ~ for the home folder.")
    if pattern and name in ("bash", "outside"):
        pattern = re.sub(r":\*$", " *", " ".join(pattern.split()))  # `npm test:*` is how Claude Code spells a prefix
    return Rule(text.strip(), name, pattern)
