"""What a server offers. It is kept on disk, so that a search or a slash command needn't start the server."""

import os
import time
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from lodger.core.codec import to_json
from lodger.extensions.mcp.server import McpServer

_FRESH_SECONDS = 24 * 3_600


class ListedTool(Struct, frozen=True):
    name: str
    description: str
    parameters: dict[str, Any]
    is_read_only: bool = False
    is_destructive: bool = False
    is_closed: bool = False  # it touches nothing beyond the server's own data


class ListedPrompt(Struct, frozen=True):
    name: str
    description: str
    arguments: dict[str, bool]  # whether each is required


class Prompts(Struct, frozen=True):
    """The part that every start reads."""

    prompts: list[ListedPrompt]


class Listing(Prompts, frozen=True):
    tools: list[ListedTool]
    has_resources: bool
    instructions: str
    made: float

    @property
    def is_fresh(self) -> bool:
        return 0 <= time.time() - self.made < _FRESH_SECONDS


T = TypeVar("T", bound=Prompts)


class ListingCache:
    """One server's listing in a folder, if there is one. A file that is missing or spoilt only costs a connection."""

    def __init__(self, folder: Path | None, name: str, server: McpServer) -> None:
        whose = server.command, server.env, server.folder, server.url, server.headers, server.client_id
        self._file = folder and folder / f"{name}-{sha256(to_json(whose)).hexdigest()[:16]}.json"

    def read(self, part: type[T]) -> T | None:
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode(self._file.read_bytes(), type=part) if self._file else None
        return None

    def write(self, listing: Listing) -> None:
        if self._file:
            with suppress(OSError):
                self._file.parent.mkdir(0o700, parents=True, exist_ok=True)
                draft = self._file.with_suffix(f".{os.getpid()}")
                draft.write_bytes(to_json(listing))
                draft.replace(self._file)
