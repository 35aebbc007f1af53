"""What messages are made of, in a form that belongs to no provider."""

from __future__ import annotations

from typing import Any, Literal

from msgspec import Struct

Thinking = Literal["off", "minimal", "low", "medium", "high", "max"]

MAX_IMAGE_BYTES = 3_750_000  # the least that providers accept
_IMAGE_SIGNATURES = {b"\x89PNG\r\n\x1a\n": "png", b"\xff\xd8\xff": "jpeg", b"GIF87a": "gif", b"GIF89a": "gif"}


class Text(Struct, frozen=True, tag="text", omit_defaults=True):
    text: str
    native: Any = None  # as for `Reasoning`


class Image(Struct, frozen=True, tag="image"):
    data: bytes
    media_type: str


class Document(Struct, frozen=True, tag="document"):
    """A PDF."""

    data: bytes
    name: str = "document.pdf"
    media_type: str = "application/pdf"


class Reasoning(Struct, frozen=True, tag="reasoning"):
    """A model's thinking. `native` is its provider's own form, given back to that model and no other."""

    text: str
    native: Any = None


class Call(Struct, frozen=True, tag="call"):
    """A request to run a tool. The driver gives it its `id`. One with a `fault` is answered, never run."""

    name: str
    arguments: dict[str, Any] = {}
    id: str = ""
    fault: str | None = None
    native: Any = None


Media = Image | Document
Content = Text | Media


class ToolSpec(Struct, frozen=True):
    """A tool as the model sees it. `parameters` is a JSON schema."""

    name: str
    description: str
    parameters: dict[str, Any]


class Usage(Struct, frozen=True):
    """Tokens, and their cost in USD where a price is known. `input` includes the cached tokens."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cost: float | None = None

    def __add__(self, other: Usage) -> Usage:
        costs = [cost for cost in (self.cost, other.cost) if cost is not None]
        return Usage(
            self.input + other.input,
            self.output + other.output,
            self.cache_read + other.cache_read,
            self.cache_write + other.cache_write,
            sum(costs) if costs else None,
        )


def image_type(data: bytes) -> str | None:
    """The media type of a picture that models accept, judged from its first bytes."""
    if data[:4] == b"RIFF" and data[8:12] == b"WEBP":
        return "image/webp"
    return next((f"image/{kind}" for start, kind in _IMAGE_SIGNATURES.items() if data.startswith(start)), None)


def media_in(data: bytes, name: str) -> Media | None:
    if data.startswith(b"%PDF-"):
        return Document(data, name.rpartition("/")[2])
    return Image(data, media_type) if (media_type := image_type(data)) else None
