"""Breaks the core, the driver and the policy in one small way at a time, and lists what no quick test notices.

Usage: scripts/mutate.py core|driver|policy [--most N] [--jobs N] [--again LIST] [PYTEST ARGS]

A mutant exists only in the memory of a forked process, where Python refuses to start programs or to connect.
"""

import argparse
import ast
import gc
import importlib
import os
import random
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Generator, Iterator
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path
from types import CodeType, FrameType, FunctionType
from typing import Any

import pytest

MODULES = {
    "core": [f"lodger.core.{name}" for name in ("fold", "decide", "render", "state", "tree", "masking")],
    "driver": [f"lodger.runtime.{name}" for name in ("driver", "steps", "calls", "journal")],
    "policy": [f"lodger.extensions.permissions{name}" for name in ("", ".rules", ".needs", ".outward")],
}
POLICY_TESTS = ["tests/permissions"]  # a broken policy lets anything through, and the tools there only take notes
TESTS = ["tests/runtime", "tests/extensions", "tests/subagents", *POLICY_TESTS]
UNFORKABLE = "tests/extensions/test_scripts.py"  # its interpreter has threads and processes of its own
QUICK_SECONDS = 2  # a test that takes longer is left out
HUNG_SECONDS = 8
EFFECTS = {"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "socket.connect", "socket.getaddrinfo"}
PAIRS = [(ast.Eq, ast.NotEq), (ast.Is, ast.IsNot), (ast.In, ast.NotIn), (ast.Lt, ast.LtE), (ast.Gt, ast.GtE)]
FLIPPED: dict[type[ast.cmpop], type[ast.cmpop]] = {a: b for pair in PAIRS for a, b in (pair, pair[::-1])}

Node = ast.expr | ast.stmt


@dataclass
class Mutant:
    path: str
    function: ast.FunctionDef | ast.AsyncFunctionDef
    statement: ast.stmt
    old: Node
    new: Node

    def __str__(self) -> str:
        place = f"{self.path.rpartition('/lodger/')[2]}:{self.old.lineno}:{self.old.col_offset}"
        return f"{place} {ast.unparse(self.old)} => {ast.unparse(self.new)}"

    def lines(self) -> set[tuple[str, int]]:
        return {(self.path, n) for n in range(self.statement.lineno, (self.statement.end_lineno or 0) + 1)}

    def code(self) -> CodeType:
        """Changes the tree, so it is for a forked process."""
        old, new = self.old, self.new

        class Swap(ast.NodeTransformer):
            def visit(self, node: ast.AST) -> Any:
                return ast.copy_location(new, old) if node is old else self.generic_visit(node)

        module = ast.fix_missing_locations(ast.Module([Swap().visit(self.function)], []))
        constants = compile(module, self.path, "exec").co_consts
        return next(each for each in constants if isinstance(each, CodeType) and each.co_name == self.function.name)


def changes(node: ast.AST) -> Iterator[tuple[Node, Node]]:
    match node:
        case ast.Compare():
            for n, operator in enumerate(node.ops):
                flipped = copy(node)
                flipped.ops = [*node.ops[:n], FLIPPED[type(operator)](), *node.ops[n + 1 :]]
                yield node, flipped
        case ast.Constant(value=bool(value)):
            yield node, ast.Constant(not value)
        case ast.BoolOp():
            yield node, ast.BoolOp(ast.Or() if isinstance(node.op, ast.And) else ast.And(), node.values)
        case ast.If() | ast.IfExp() if not isinstance(node.test, ast.Compare):
            yield node.test, ast.UnaryOp(ast.Not(), node.test)
        case ast.Expr(value=ast.Call() | ast.Await()) | ast.Assign() | ast.AugAssign():
            yield node, ast.Pass()
        case ast.Raise() | ast.Break() | ast.Continue() | ast.Return(value=None):
            yield node, ast.Pass()


def within(node: ast.AST, statement: ast.stmt) -> Iterator[tuple[ast.AST, ast.stmt]]:
    """Each node from this one down, with the statement that it is part of."""
    statement = node if isinstance(node, ast.stmt) else statement
    yield node, statement
    for child in ast.iter_child_nodes(node):
        yield from within(child, statement)


def mutants_in(path: str) -> Iterator[Mutant]:
    for top in ast.parse(Path(path).read_text()).body:
        for function in top.body if isinstance(top, ast.ClassDef) else [top]:
            if isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef):
                for node, statement in (pair for each in function.body for pair in within(each, each)):
                    yield from (Mutant(path, function, statement, old, new) for old, new in changes(node))


@dataclass
class Trial:
    """What a test did with nothing broken."""

    item: pytest.Item
    seconds: float = 0
    lines: set[tuple[str, int]] = field(default_factory=set)
    kills: Counter[ast.AST] = field(default_factory=Counter)  # by function


class Mutating:
    """A pytest plugin that takes over the running of the tests."""

    def __init__(self, paths: list[str], mutants: list[Mutant], most: int | None, jobs: int) -> None:
        self._paths, self._mutants, self._most, self._jobs = set(paths), mutants, most, jobs
        self._has_failed = False
        self._seconds = QUICK_SECONDS
        functions = [each for each in gc.get_objects() if type(each) is FunctionType]
        self._functions = [each for each in functions if each.__code__.co_filename in paths]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        signal.setitimer(signal.ITIMER_REAL, self._seconds, 1)  # again, since a tool's failure is swallowed
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._has_failed |= not report.passed

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        sys.addaudithook(self._refuse_effects)
        signal.signal(signal.SIGALRM, lambda *_: pytest.skip("Too slow."))
        trials = [trial for item in session.items if (trial := self._trace(item))]
        print(f"{len(trials)} of {len(session.items)} tests are quick, in-process and passing.", flush=True)
        gc.freeze()  # or each fork would copy the heap to collect it
        for job in range(self._jobs):
            if os.fork() == 0:
                try:
                    for mutant in self._mutants[job :: self._jobs]:
                        print(f"{self._judge(mutant, trials)} {mutant}", flush=True)
                finally:
                    os._exit(0)
        for _ in range(self._jobs):
            os.wait()
        return True

    def _refuse_effects(self, event: str, _: object) -> None:
        if event in EFFECTS:
            self._has_failed = True
            raise PermissionError(f"{event} is not for a test of mutants.")

    def _passes(self, item: pytest.Item) -> bool:
        self._has_failed = False
        item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
        return not self._has_failed

    def _trace(self, item: pytest.Item) -> Trial | None:
        trial, began = Trial(item), time.monotonic()

        def note(frame: FrameType, *_: object) -> Any:
            if frame.f_code.co_filename not in self._paths:
                return None
            trial.lines.add((frame.f_code.co_filename, frame.f_lineno))
            return note

        threading.settrace(note)
        sys.settrace(note)
        has_passed = self._passes(item)
        sys.settrace(None)
        threading.settrace(None)
        trial.seconds = time.monotonic() - began
        return trial if has_passed and trial.seconds < QUICK_SECONDS else None

    def _judge(self, mutant: Mutant, trials: list[Trial]) -> str:
        lines = mutant.lines()
        reaching = [trial for trial in trials if trial.lines & lines]
        if not reaching:
            return "unreached"
        reaching.sort(key=lambda trial: (-trial.kills[mutant.function], not trial.kills, trial.seconds))
        killer = self._killer(mutant, reaching[: self._most])
        if killer is None:
            return "survived"
        if not killer.kills and self._killer(None, [killer]):
            print(f"Left out, since it fails in a fork with nothing broken: {killer.item.nodeid}", flush=True)
            trials.remove(killer)
            return self._judge(mutant, trials)
        killer.kills[mutant.function] += 1
        return "killed"

    def _killer(self, mutant: Mutant | None, trials: list[Trial]) -> Trial | None:
        """The first that fails or hangs. The fork writes a byte for each that passes."""
        reading, writing = os.pipe()
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            if (child := os.fork()) == 0:
                try:
                    # In one folder for all, pytest would slow down as its subfolders pile up.
                    vars(trials[0].item.config)["_tmp_path_factory"]._basetemp = Path(scratch).resolve()
                    self._try(mutant, trials, writing)
                finally:
                    os._exit(0)
            os.close(writing)
            with os.fdopen(reading, "rb") as progress:
                marks = progress.read()
            os.waitpid(child, 0)
        if not marks:
            print(f"This could not be put in place: {mutant}", flush=True)
            sys.exit(1)
        return trials[len(marks) - 1] if len(marks) <= len(trials) else None

    def _try(self, mutant: Mutant | None, trials: list[Trial], progress: int) -> None:
        if mutant:
            code = mutant.code()
            (function,) = (each for each in self._functions if _place(each.__code__) == _place(code))
            function.__code__ = code
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        self._seconds = HUNG_SECONDS
        os.write(progress, b".")
        for trial in trials:
            if not self._passes(trial.item):
                return
            os.write(progress, b".")


def _place(code: CodeType) -> tuple[str, int, str]:
    return code.co_filename, code.co_firstlineno, code.co_name


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=MODULES)
    parser.add_argument("--most", type=int, metavar="N", help="tests to try on each mutant, by default all")
    parser.add_argument("--jobs", type=int, default=1, metavar="N")
    parser.add_argument("--again", type=Path, metavar="LIST", help="only the mutants in these lines of earlier output")
    options, tests = parser.parse_known_args()
    tests = tests or (POLICY_TESTS if options.part == "policy" else TESTS)
    paths = [str(importlib.import_module(name).__file__) for name in MODULES[options.part]]
    mutants = [mutant for path in paths for mutant in mutants_in(path)]
    if options.again:
        wanted = {line.partition(" ")[2] for line in options.again.read_text().splitlines()}
        mutants = [mutant for mutant in mutants if str(mutant) in wanted]
    random.Random(0).shuffle(mutants)  # so that a run which is cut short is a fair sample
    print(f"{len(mutants)} mutants of {Path(paths[0]).parent}", flush=True)
    quiet = ["-p", "no:terminal", "-p", "no:cacheprovider", "--capture=no", "--assert=plain", f"--ignore={UNFORKABLE}"]
    sys.exit(pytest.main([*quiet, "--timeout=0", *tests], [Mutating(paths, mutants, options.most, options.jobs)]))


if __name__ == "__main__":
    main()
