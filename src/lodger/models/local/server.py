"""llama.cpp's server, on loopback and behind a key."""

import asyncio
import os
import shutil
import socket

import msgspec
from msgspec import Struct

from lodger.core.errors import LodgerError
from lodger.models.local import machine
from lodger.models.local.child import POLL_SECONDS, Child, program
from lodger.models.local.traits import Traits
from lodger.models.local.weights import Weights
from lodger.models.model import ModelError
from lodger.models.refusals import Refusal
from lodger.models.transport import fetch

_HOST = "127.0.0.1"
_START_SECONDS = 600  # a large file on a slow disk
_LOG_LINES = 8
_PROMPT_CACHE_MIB = 512  # for the sessions whose turn it isn't. llama.cpp's default is 8 GiB


class Server:
    """One process with one slot: on a CPU, requests finish soonest when they take turns."""

    def __init__(self, command: list[str], weights: Weights, key: str) -> None:
        port = _free_port()
        self.url = f"http://{_HOST}:{port}"
        self._weights, self._key = weights, key
        options = {"--model": weights.path, "--host": _HOST, "--port": port, "--ctx-size": weights.window}
        arguments = [str(word) for option in options.items() for word in option]
        # Any user can see a command line, so the key travels in the environment.
        variables = {"LLAMA_API_KEY": key, "LLAMA_ARG_CACHE_RAM": str(_PROMPT_CACHE_MIB)}
        # Threads that spin while they wait take the core from the thread that they wait for.
        variables["OMP_WAIT_POLICY"] = os.environ.get("OMP_WAIT_POLICY", "passive")
        self._child = Child([*command, *arguments, "--parallel", "1", "--jinja"], variables)

    @property
    def is_running(self) -> bool:
        return self._child.status is None

    async def ready(self) -> Traits:
        """Waits until the weights are loaded."""
        try:
            async with asyncio.timeout(_START_SECONDS):
                while self.is_running:
                    if traits := await self._ask():
                        return traits
                    await asyncio.sleep(POLL_SECONDS)
        except TimeoutError:
            raise LodgerError(self.report(f"did not load {self._weights.path} in {_START_SECONDS} s")) from None
        raise LodgerError(self.report(f"could not load {self._weights.path}"))

    def report(self, what: str) -> str:
        return f"llama.cpp {what}. Its log ends:\n{self._child.last_words(_LOG_LINES)}"

    async def stop(self) -> None:
        await self._child.stop()

    async def _ask(self) -> Traits | None:
        try:
            body = await fetch(self.url, "/props", {"Authorization": f"Bearer {self._key}"})
            props = msgspec.json.decode(body, type=_Props)
        except ModelError:  # it is not listening yet
            return None
        except Refusal as refusal:
            if refusal.status == 503:  # still loading
                return None
            raise LodgerError(self.report(f"gave no window at /props (HTTP {refusal.status})")) from refusal
        except msgspec.DecodeError as error:
            raise LodgerError(self.report("gave no window at /props")) from error
        return Traits(props.default_generation_settings.n_ctx, props.chat_template_caps.supports_tools)


class _Settings(Struct):
    n_ctx: int


class _Capabilities(Struct, frozen=True):
    supports_tools: bool = False


class _Props(Struct):
    default_generation_settings: _Settings
    chat_template_caps: _Capabilities = _Capabilities()


def server_command() -> list[str]:
    """The user's own build comes first, since it may use their GPU."""
    if installed := shutil.which("llama-server"):
        return [installed]
    machine.require_packages("xllamacpp")
    return program("embedded")


def _free_port() -> int:
    with socket.create_server((_HOST, 0)) as probe:
        return int(probe.getsockname()[1])
