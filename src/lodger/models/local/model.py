"""The built-in model's life: find weights, start a server, talk to it, stop it."""

import asyncio
import os
from secrets import token_urlsafe

from lodger.core.deltas import Emit, Progress
from lodger.core.events import Reply
from lodger.core.paths import expanded
from lodger.core.render import Prompt
from lodger.models.local import machine, traits, weights
from lodger.models.local.chat import chat_for
from lodger.models.local.install import install
from lodger.models.local.server import Server, server_command
from lodger.models.model import Model, ModelError, ModelProfile

_EXIT_SECONDS = 0.5  # a dying server drops its connections a moment before it is seen to have exited


class LocalModel(Model):
    """A model run by llama.cpp on this machine.

    weights: the path of a GGUF file. Without one, the first `open` downloads a small model.
    """

    profile = ModelProfile(without_tools=("task", "memory", "skill"))  # they would only distract it, and slow it

    def __init__(self, weights: str | os.PathLike[str] | None = None) -> None:
        self.name = "local" if weights is None else f"local/{os.fspath(weights)}"
        self._path = None if weights is None else expanded(weights).absolute()
        self._key = token_urlsafe()
        self.secrets = frozenset({self._key})
        self._chat = chat_for(self.name, traits.recall(self._path))
        self.context_window, self.price = self._chat.context_window, self._chat.price
        self._server: Server | None = None
        self._opening = asyncio.Lock()

    def download_notice(self) -> str | None:
        """A sentence that says what `open` would download and how large it is, or None if nothing is needed."""
        return None if self._path else weights.download_notice()

    async def open(self, emit: Emit) -> None:
        async with self._opening:
            if not (self._server and self._server.is_running):
                await self.close()
                await self._start(emit)

    async def complete(self, prompt: Prompt, emit: Emit) -> Reply:
        await self.open(emit)
        try:
            return await self._chat.complete(prompt, emit)
        except ModelError as error:
            if error.kind == "retry":
                await asyncio.sleep(_EXIT_SECONDS)
            if self._server and not self._server.is_running:  # the next attempt starts another
                raise ModelError("retry", self._server.report("stopped")) from error
            raise

    def encode(self, prompt: Prompt) -> bytes:
        return self._chat.encode(prompt)

    async def close(self) -> None:
        server, self._server = self._server, None
        if server:
            await server.stop()
        await self._chat.close()

    async def _start(self, emit: Emit) -> None:
        command = server_command()  # before a download that would be of no use without it
        chosen = weights.given(self._path) if self._path else weights.cached() or await install(emit)
        machine.require_memory(chosen.path.name, chosen.memory)
        emit(Progress(f"Loading {chosen.path.stem}"))
        server = Server(command, chosen, self._key)
        try:
            found = await server.ready()
        except BaseException:
            await server.stop()
            raise
        traits.remember(self._path, found)
        self._server, self._chat = server, chat_for(self.name, found, server.url, self._key)
        self.context_window = found.window
