"""What a channel of your own is made of. Its package names it in the entry-point group `lodger.channels`."""

from lodger.service.channels.channel import (
    Attachment,
    Button,
    Callback,
    Channel,
    ChannelError,
    ChannelSettings,
    Host,
    Incoming,
    Outgoing,
    Place,
    Receipt,
)

__all__ = [
    "Attachment",
    "Button",
    "Callback",
    "Channel",
    "ChannelError",
    "ChannelSettings",
    "Host",
    "Incoming",
    "Outgoing",
    "Place",
    "Receipt",
]
