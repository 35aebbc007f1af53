"""For testing agents offline, and for checking your own store, environment or channel against the port."""

from typing import TYPE_CHECKING

from lodger._lazy import lazy_exports

if TYPE_CHECKING:
    from lodger.testing.channels import ChannelConformance, Platform, Seen
    from lodger.testing.environments import EnvironmentConformance, FilesConformance
    from lodger.testing.replaying import replay
    from lodger.testing.scripted import ScriptedModel, call
    from lodger.testing.stores import StoreConformance
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            ".channels": "ChannelConformance Platform Seen",
            ".environments": "EnvironmentConformance FilesConformance",
            ".replaying": "replay",
            ".scripted": "ScriptedModel call",
            ".stores": "StoreConformance",
        },
    )

__all__ = [
    "ChannelConformance",
    "EnvironmentConformance",
    "FilesConformance",
    "Platform",
    "ScriptedModel",
    "Seen",
    "StoreConformance",
    "call",
    "replay",
]
