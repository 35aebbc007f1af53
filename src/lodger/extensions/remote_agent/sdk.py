"""Whether the SDK is there, told without the time that importing it takes."""

from importlib.util import find_spec

NEEDS_EXTRA = "A2A needs the package a2a-sdk. Run: pip install 'lodger[a2a]'"


def has_sdk() -> bool:
    return find_spec("a2a") is not None
