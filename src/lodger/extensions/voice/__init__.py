"""Speech to text, and text to speech."""

from typing import TYPE_CHECKING

from lodger._lazy import lazy_exports

if TYPE_CHECKING:
    from lodger.extensions.voice.extension import Voice

__all__ = ["Voice"]
__getattr__ = lazy_exports(__name__, {".extension": "Voice"})  # attachments and the worker need only a corner of this
