"""The port to language models."""

from abc import ABC, abstractmethod
from typing import Literal

from msgspec import Struct

from lodger.core.codec import to_json
from lodger.core.content import Usage
from lodger.core.deltas import Emit
from lodger.core.errors import LodgerError, UsageError
from lodger.core.events import FailureKind, Reply
from lodger.core.render import Prompt


class ModelError(LodgerError):
    """A request that gave no whole reply. `kind` says what may help.

    retry: the same request later, no sooner than `retry_after` seconds. overflow: a shorter history;
    `window` is the real limit if the provider named it. bad_content: removing images. fatal: nothing.
    """

    def __init__(
        self, kind: FailureKind, message: str, *, retry_after: float | None = None, window: int | None = None
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_after = retry_after
        self.window = window
        self.is_mended = False  # the client has changed what was wrong, so another try costs no attempt


class Price(Struct, frozen=True, forbid_unknown_fields=True):
    """USD per million tokens. Cached tokens cost what input does unless they have a price of their own."""

    input: float  # for what the model reads
    output: float  # for what it writes
    cache_read: float | None = None  # for input from the cache, if not as `input`
    cache_write: float | None = None  # for input that is written to it, if not as `input`

    def __post_init__(self) -> None:
        if not all(0 <= (rate or 0) < 1e9 for rate in (self.input, self.output, self.cache_read, self.cache_write)):
            raise UsageError("A price is a number from zero up")

    def of(self, usage: Usage) -> float:
        read = self.input if self.cache_read is None else self.cache_read
        write = self.input if self.cache_write is None else self.cache_write
        fresh = max(usage.input - usage.cache_read - usage.cache_write, 0)
        cached = usage.cache_read * read + usage.cache_write * write
        return (fresh * self.input + cached + usage.output * self.output) / 1e6


class ModelProfile(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """What suits one model: more for its system prompt, the way that it learnt to edit files, and tools to spare it."""

    instructions: str = ""
    edit_format: Literal["replace", "patch"] = "replace"
    without_tools: tuple[str, ...] = ()


class Model(ABC):
    """Turns a prompt into a reply. One instance serves many sessions at once."""

    name: str  # as logged, and as `--model` would take it
    context_window: int = 128_000
    price: Price | None = None
    secrets: frozenset[str] = frozenset()  # values that tools must not see
    profile: ModelProfile = ModelProfile()

    def check(self) -> None:
        """Raises `UsageError` if it can't work as it is set up, as without a key. It starts nothing."""

    async def open(self, emit: Emit) -> None:
        """Gets ready, if that takes work. Called before every request, so it is cheap the second time."""

    @abstractmethod
    async def complete(self, prompt: Prompt, emit: Emit) -> Reply:
        """One attempt: a whole reply or a `ModelError`. Text and reasoning go to `emit` as they arrive."""

    def encode(self, prompt: Prompt) -> bytes:
        """The JSON body that `complete` sends for this prompt. It needs no key and no connection."""
        return to_json(prompt)

    async def close(self) -> None:
        """Lets go of connections and processes. The model may be opened again."""
