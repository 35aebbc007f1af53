"""Follows a script from command to command, and makes a step of each."""

import re
import shlex

from lodger.extensions.shell_reading import files
from lodger.extensions.shell_reading.git import Git
from lodger.extensions.shell_reading.network import hosts_of, sending_risk
from lodger.extensions.shell_reading.programs import program_risk
from lodger.extensions.shell_reading.quoting import DOWNLOADS
from lodger.extensions.shell_reading.step import Risk, Step, worst
from lodger.extensions.shell_reading.syntax import Function, Inner, Item, Simple, TooLargeError, Unreadable, parse
from lodger.extensions.shell_reading.words import FETCHED, UNKNOWN, Words, shown
from lodger.extensions.shell_reading.wrappers import SHELLS, program_source, script_in, unwrapped

_MAX_STEPS = 2_000
_MAX_DEPTH = 16
_TRIVIAL = ("echo", "printf", "true", "false", "pwd", "sleep")
_OPENS_NOTHING = (*_TRIVIAL, "export", "set")
_INERT = (*_TRIVIAL, "cd", "head", "tail", "cat", "grep")
_LOOKS = ("echo", "true", "pwd", "cd", "ls", "head", "tail", "cat", "grep", "wc", "diff", "stat")
_ONLY_NAMES = {"check-ignore", "ls-files", "status"}
_UNREADABLE = Risk("What it would run can't be told from its text.")
_DOWNLOADED = Risk("It runs what it downloads, unseen.")


class Reader:
    def __init__(self, folder: str, home: str) -> None:
        self.steps: list[Step] = []
        self._where = files.Whereabouts(folder, home, folder)
        self._depth = 0

    def read(self, script: list[Item] | str) -> None:
        """A `cd` in it is forgotten at its end."""
        current, self._depth = self._where.current, self._depth + 1
        for item in parse(script, self._where.home) if isinstance(script, str) else script:
            if len(self.steps) >= _MAX_STEPS or self._depth > _MAX_DEPTH:
                raise TooLargeError
            match item:
                case Simple():
                    self._command(item)
                case Inner(body):
                    self.read(body)
                case Unreadable(text):
                    self.steps.append(Step(text, risk=_UNREADABLE, is_opaque=True))
                case Function(name, text) if f"{name}|{name}&" in "".join(text.split()):
                    self.steps.append(Step(text, risk=Risk("It starts processes without end.", "floor")))
        self._where.current, self._depth = current, self._depth - 1

    def _command(self, simple: Simple, *, in_bulk: bool = False) -> None:
        layers = [simple.words or ["true"]]  # the command, and each that it wraps
        while inner := unwrapped(layers[-1]):
            if len(layers) > _MAX_DEPTH:
                raise TooLargeError
            layers.append(inner)
        words, command = layers[-1], Words(layers[-1])
        in_bulk = in_bulk or any(Words(layer).program in ("xargs", "parallel") for layer in layers)
        self.steps.append(self._step(simple, layers, in_bulk))
        script = next((script for layer in layers if (script := script_in(layer)) is not None), None)
        if script is None and command.program in SHELLS and program_source(words) == "-":
            script = simple.input
        if script:
            self.read(shown(script, "${_}"))
        for run in filter(None, files.run_by_find(words)):
            self._command(Simple([shlex.quote(shown(word)) for word in run], run), in_bulk=True)
        if command.program in ("cd", "pushd", "popd"):
            target = next(iter(command.operands), self._where.home if command.program == "cd" else "-")
            self._where.current = self._where.path(UNKNOWN if target == "-" else target)

    def _step(self, simple: Simple, layers: list[list[str]], in_bulk: bool) -> Step:
        words, command, where = layers[-1], Words(layers[-1]), self._where
        git = Git(words) if command.program == "git" else None
        writes = [where.path(word) for word in (*simple.writes, *files.written_by(words)) if word]
        named = [word.rpartition("=")[2] for word in _naming_files(command)]
        names = [
            where.path(word.lstrip("@")) for word in (*simple.reads, *named) if re.fullmatch(r"[^-\n][^\n]*", word)
        ]
        unseen = _unseen(simple, words)
        risks = [
            files.file_risk(words, where, in_bulk=in_bulk),
            unseen,
            *map(program_risk, layers),
            sending_risk(words),
            git.risk() if git else None,
        ]
        spellings = [[Words(layer).program, *layer[1:]] for layer in layers] + (git.spellings if git else [])
        is_bare = len(layers) == 1 and not (simple.sets_variables or simple.writes) and words[0] == command.program
        is_fed = in_bulk or simple.input or simple.piped_from or {*simple.reads, *simple.writes} - {"/dev/null"}
        is_known = not (is_fed or simple.sets_variables or any(UNKNOWN in word for word in words))
        return Step(
            text=" ".join(simple.written),
            spellings=tuple(dict.fromkeys(shown(" ".join(spelling)) for spelling in spellings)),
            risk=worst([*risks, files.disk_risk(writes), files.history_risk(words, where)]),
            is_plain=is_known and not unseen and where.current == where.project,
            is_opaque=unseen is not None,
            names=_known(names),
            writes=_known(writes),
            removes=_known(files.removed_by(words, where)),
            hosts=tuple(dict.fromkeys(hosts_of(words))),
            needs_outside=git.needs_outside() if git else command.program in ("gh", "glab"),
            is_inert=is_bare and (git.is_inert if git else command.program in _INERT),
            only_looks=is_bare and not simple.reads and (git.only_looks if git else command.program in _LOOKS),
        )


def _naming_files(command: Words) -> list[str]:
    if command.program in _OPENS_NOTHING or (command.program == "git" and _ONLY_NAMES & set(command.operands[:1])):
        return []
    has_pattern = command.program in ("grep", "rg") and not command.has("-e", "-f")
    return command.operands[1:] if has_pattern else command.arguments


def _unseen(simple: Simple, words: list[str]) -> Risk | None:
    """The risk of a command that runs something which is not in the script, nor in a file."""
    program, source = Words(words).program, program_source(words)
    if program != "[" and re.search(rf"[{UNKNOWN}*?[]", program):
        return _UNREADABLE
    if source is None:
        return None
    fed = [simple.input or "", *simple.reads] if source == "-" else [source]
    if any(FETCHED in each for each in fed) or (source == "-" and DOWNLOADS.search(simple.piped_from or "")):
        return _DOWNLOADED
    is_piped = source == "-" and simple.piped_from is not None and simple.input is None
    is_computed = any(word.startswith("<(") for word in simple.written)
    return _UNREADABLE if program in (*SHELLS, "source", ".") and (is_piped or is_computed) else None


def _known(paths: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(path for path in paths if UNKNOWN not in path))
