"""The files that a command changes, and how much is at stake when it removes them."""

import posixpath
import re
from itertools import takewhile

from msgspec import Struct

from lodger.core.globs import matches
from lodger.environments.environment import is_temporary, is_within
from lodger.extensions.shell_reading.step import Risk, worst
from lodger.extensions.shell_reading.words import UNKNOWN, Words, shown

_SYSTEM = re.compile(
    r"/(bin|boot|dev|etc|home|lib\w*|opt|proc|root|sbin|srv|sys|usr(/(s?bin|lib|local|share))?|var(/lib)?"
    r"|Applications|Library|System|Users)"
)
_DISK = re.compile(r"/dev/((sd|hd|vd|xvd)[a-z]|nvme\d|mmcblk\d|r?disk|md\d|dm-|mapper/)")
_MADE_BY_TOOLS = (
    *("node_modules", "build", "dist", "target", "coverage", "htmlcov", ".venv", "venv", ".tox", ".nox", ".next"),
    *("__pycache__", ".*_cache", "*.egg-info", "*.pyc", "*.o", ".DS_Store"),
    *("*.log", "*.tmp", "*.bak", "*.orig", ".cache", ".coverage", "out", "tmp"),
)
_RUNS = ("-exec", "-execdir", "-ok", "-okdir")
_SELECTS_ALL = ("-type", "-depth", "-mindepth", "-xdev", "-print", "-delete")


class Whereabouts(Struct):
    project: str
    home: str
    current: str

    def path(self, word: str) -> str:
        path = posixpath.join("/" if word.startswith(UNKNOWN) else self.current, word)
        return path if UNKNOWN in path else posixpath.normpath(re.sub("^/+", "/", path))


def written_by(words: list[str]) -> list[str]:
    command = Words(words, ("-t", "--target-directory", "-S", "--suffix"))
    match command.program:
        case "rm" | "rmdir" | "unlink" | "shred" | "tee" | "mkdir":
            return Words(words, ("-m", "-n", "-s")).operands
        case "touch" | "truncate":
            return Words(words, ("-s", "--size", "-d", "-t", "-r")).operands
        case "chmod" | "chown" | "chgrp":
            return command.operands[1:] or command.operands  # the mode may look like an option
        case "cp" | "mv" | "ln" | "install" | "rsync":
            return _copied(command)
        case "sed" | "perl":
            command = Words(words, ("-e", "--expression", "-f", "--file"))
            has_script = command.has("-e", "--expression", "-f", "--file")
            return command.operands[0 if has_script else 1 :] if command.has("-i", "--in-place") else []
        case "git" if command.operands[:1] in (["mv"], ["rm"]) and not command.has("--cached"):
            return command.operands[1:]
        case "tar" if re.match(r"-?[a-z]*x|--extract", " ".join(words[1:2])):
            return Words(words, ("-C", "--directory")).values("-C", "--directory")
        case "unzip":
            return Words(words, ("-d",)).values("-d")
        case "dd":
            return [each.removeprefix("of=") for each in command.operands if each.startswith("of=")]
        case "curl" | "sort":
            return Words(words, ("-o", "--output")).values("-o", "--output")
        case "wget":
            return Words(words, ("-O", "--output-document")).values("-O", "--output-document")
    return []


def file_risk(words: list[str], where: Whereabouts, *, in_bulk: bool) -> Risk | None:
    """`in_bulk` is for a command that is run for many files."""
    command = Words(words)
    is_deep = command.has("-r", "-R") or any(
        len(name) > 2 and "--recursive".startswith(name) for name, _ in command.options
    )
    match command.program:
        case "rm" | "unlink" if is_deep or in_bulk:
            return worst(_deleting(word, where) for word in command.operands)
        case "chmod" | "chown" | "chgrp" if command.has("-R", "--recursive"):
            vital = next((word for word in command.operands if _is_vital(_whole(word, where), where)), None)
            reason = f"It changes who may use everything in {shown(vital or command.arguments[-1])}."
            return Risk(reason, "floor" if vital else "uncontained")
        case "rsync" if any(name.startswith(("--del", "--remove")) for name, _ in command.options):
            return None if command.has("-n", "--dry-run") else Risk("It deletes files as it copies.")
    return None


def removed_by(words: list[str], where: Whereabouts) -> list[str]:
    command = Words(words)
    paths = [_whole(word, where) for word in command.operands] if command.program in ("rm", "unlink", "shred") else []
    return [path for path in paths if not _is_made_by_tools(path, where)]


def history_risk(words: list[str], where: Whereabouts) -> Risk | None:
    """No checkpoint has a copy of a repository's own files."""
    command = Words(words)
    paths = [*removed_by(words, where), *map(where.path, command.operands[:-1] if command.program == "mv" else ())]
    is_ours = (path for path in paths if is_within(path, where.project) or not is_temporary(path))
    if any("/.git/" in f"{path}/" and not path.endswith(".lock") for path in is_ours):
        return Risk("It deletes git's history.", "always")
    return None


def disk_risk(paths: list[str]) -> Risk | None:
    return next((Risk(f"It overwrites the disk {shown(path)}.", "floor") for path in paths if _DISK.match(path)), None)


def run_by_find(words: list[str]) -> list[list[str]]:
    """The commands that `find` runs, each with paths that stand for what it would find."""
    if Words(words).program != "find":
        return []
    tests: list[str] = []
    commands: list[list[str]] = []
    remaining = (word for word in words[1:] if word not in ("-H", "-L", "-P"))
    for word in remaining:
        if word in _RUNS:
            commands.append(list(takewhile(lambda each: each not in (";", "+"), remaining)))
        else:
            tests.append(word)
    if "-delete" in tests:
        commands.append(["rm", "-r", "{}"])
    found = _found(tests)
    return [
        [each for word in run for each in (found if word == "{}" else [word.replace("{}", UNKNOWN)])]
        for run in commands
    ]


def _found(tests: list[str]) -> list[str]:
    first = next((number for number, word in enumerate(tests) if word[:1] in "-(!"), len(tests))
    starts, filters = tests[:first] or ["."], [word for word in tests[first:] if word[:1] in "-!"]
    if all(word in _SELECTS_ALL for word in filters):
        return starts
    is_by_name = "-name" in tests[:-1] and not {"-o", "-or", "-not", "!"} & set(filters)
    return [f"{start}/{tests[tests.index('-name') + 1] if is_by_name else UNKNOWN}" for start in starts]


def _copied(command: Words) -> list[str]:
    """The target may be a folder, so the names that the files would have in it count too."""
    *sources, target = [*command.operands, *command.values("-t", "--target-directory")] or [""]
    if not sources:
        return []
    inside = [posixpath.join(target, posixpath.basename(source)) for source in sources]
    return [target, *inside, *(sources if command.program == "mv" else ())]


def _deleting(word: str, where: Whereabouts) -> Risk | None:
    path = _whole(word, where)
    if _is_vital(path, where):
        return Risk(f"It deletes all of {path}.", "floor")
    if is_within(where.project, path):
        return Risk("It deletes the whole project.", "always")
    if UNKNOWN not in path:
        if is_within(path, where.project):
            if _is_made_by_tools(path, where):
                return None
        elif word.startswith("/") and is_temporary(path):  # after a `cd` that failed it would be elsewhere
            return None
    return Risk(f"It deletes {shown(word)} and all that is in it.")


def _is_made_by_tools(path: str, where: Whereabouts) -> bool:
    return any(
        matches(pattern, name) for name in path.removeprefix(where.project).split("/") for pattern in _MADE_BY_TOOLS
    )


def _whole(word: str, where: Whereabouts) -> str:
    """Everything in a folder is as good as the folder."""
    return re.sub(r"(/\*+)+$", "", where.path(word)) or "/"


def _is_vital(path: str, where: Whereabouts) -> bool:
    return is_within(where.home, path) or bool(_SYSTEM.fullmatch(path))
