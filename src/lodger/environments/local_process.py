"""A command on this machine, which can't outlive us.

Beside each command waits a guard: a small shell that reads a pipe, the lifeline, whose other end only we
hold. However we die, the kernel closes that end, and the guard wakes and kills the command's family. The
command tells the guard its own id before it does anything else, so it is never unguarded.
"""

import asyncio
import os
import re
import shutil
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from subprocess import DEVNULL, PIPE, Popen, TimeoutExpired

from lodger.environments import process_family
from lodger.environments.environment import Command, OnOutput, Process
from lodger.environments.pipes import Pipes

_GUARD = 'read leader || exit; read never; kill -s KILL -- "-$leader"; exec "$@" "$leader"'
_REPORT_AND_RUN = 'echo $$ >&2 && exec "$@" 2>&1'  # stderr starts out as the lifeline
_GRACE_SECONDS = 2
_LONG_SECRET = 16  # a shorter one, such as the dummy key "local", may be part of an innocent value
_PROVIDER_KEY = re.compile(
    r"(ANTHROPIC|AZURE_OPENAI|CEREBRAS|CLAUDE|COHERE|DASHSCOPE|DEEPSEEK|FIREWORKS|GEMINI|GROQ|HF|HUGGING_?FACE|LODGER"
    r"|MINIMAX|MISTRAL|MOONSHOT|NVIDIA|OLLAMA|OPENAI|OPENROUTER|PERPLEXITY|TOGETHER|XAI|ZAI)(_\w+)?_(KEY|TOKEN)"
    r"|GOOGLE_API_KEY|AWS_BEARER_TOKEN_BEDROCK"
)


class LocalProcess(Process):
    def __init__(self, command: Command, on_output: OnOutput) -> None:
        variables = inherited(command.secrets) | command.variables
        self._guard = _start_guard(variables)
        try:
            self._leader = _start_command(command, variables, self._guard)
        except BaseException:
            _dismiss(self._guard)
            raise
        assert self._leader.stdout
        self._pipes = Pipes(self._leader.stdin, self._leader.stdout, on_output)
        self._exited, self._released = asyncio.Event(), asyncio.Event()
        self._watching = asyncio.create_task(self._watch())
        self._watching.add_done_callback(lambda _: self._let_go())

    async def write(self, data: bytes) -> None:
        await self._pipes.write(data)

    async def close_input(self) -> None:
        self._pipes.close_input()

    async def wait(self) -> int:
        await self._exited.wait()
        status = self._leader.returncode
        return status if status >= 0 else 128 - status

    async def is_running(self) -> bool:
        return not self._watching.done() and self._has_members()

    async def kill(self) -> None:
        try:
            if await self.is_running():
                process_family.send(self._leader.pid, signal.SIGTERM)
                with suppress(TimeoutError):
                    async with asyncio.timeout(_GRACE_SECONDS):
                        await _while(self._has_members, slowest=0.05)
        finally:
            self._watching.cancel()
            await self._released.wait()

    def _has_members(self) -> bool:
        return bool(process_family.members(self._leader.pid))

    async def _watch(self) -> None:
        await _while(lambda: self._leader.poll() is None, slowest=0.05)
        self._pipes.deliver()
        self._exited.set()
        await _while(self._has_members, slowest=1)

    def _let_go(self) -> None:
        """Runs when the family has ended, when it must be forced to, and when the event loop shuts down."""
        if self._watching.cancelled():
            process_family.kill(self._leader.pid)
            _collect(self._leader)
        self._pipes.close()
        _dismiss(self._guard)
        self._exited.set()
        self._released.set()


@contextmanager
def guarded(leader: int) -> Iterator[None]:
    """For a process that leads a session and was started some other way: its family dies if we do."""
    guard = _start_guard({})
    try:
        assert guard.stdin
        os.write(guard.stdin.fileno(), b"%d\n" % leader)
        yield
    finally:
        _dismiss(guard)


def inherited(secrets: frozenset[str]) -> dict[str, str]:
    def is_secret(name: str, value: str) -> bool:
        embedded = any(secret in value for secret in secrets if len(secret) >= _LONG_SECRET)
        return embedded or value.strip() in secrets - {""} or bool(_PROVIDER_KEY.fullmatch(name))

    return {name: value for name, value in os.environ.items() if not is_secret(name, value)}


def _start_guard(variables: dict[str, str]) -> Popen[bytes]:
    arguments = ["/bin/sh", "-c", _GUARD, "lodger-guard", sys.executable, "-I", "-S", process_family.__file__]
    return Popen(arguments, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, cwd="/", env=variables, start_new_session=True)


def _start_command(command: Command, variables: dict[str, str], guard: Popen[bytes]) -> Popen[bytes]:
    return Popen(
        ["/bin/sh", "-c", _REPORT_AND_RUN, "sh", shutil.which("bash") or "/bin/sh", "-c", command.script],
        stdin=PIPE if command.takes_input else DEVNULL,
        stdout=PIPE,
        stderr=guard.stdin,
        bufsize=0,
        cwd=command.folder,
        env=variables,
        start_new_session=True,  # which also leaves it no terminal to wait on
    )


def _dismiss(guard: Popen[bytes]) -> None:
    with guard:  # closes the lifeline and collects the guard
        guard.kill()


def _collect(killed: Popen[bytes]) -> None:
    """One that is stuck in the kernel, or belongs to another user, must not hold us up."""
    try:
        killed.wait(_GRACE_SECONDS)
    except TimeoutExpired:
        killed.returncode = -signal.SIGKILL


async def _while(condition: Callable[[], bool], *, slowest: float) -> None:
    """Polling needs no thread and no signal handler, and backing off keeps it both prompt and cheap."""
    pause = 0.001
    while condition():
        await asyncio.sleep(pause)
        pause = min(pause * 1.3, slowest)
