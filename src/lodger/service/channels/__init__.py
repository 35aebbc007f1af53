"""Chat platforms, a module or package each, and `shared`.

One is imported, with its libraries, only if the settings name it.
"""

import re
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from inspect import isabstract
from pathlib import Path
from typing import Any

from lodger.core.errors import UsageError, did_you_mean
from lodger.profile.settings import converted
from lodger.service.channels.channel import Channel, Host

_RESERVED = ("api", "person", "group")  # they begin identities and scopes of other kinds
KINDS = {
    "telegram": "Telegram",
    "discord": "Discord",
    "slack": "Slack",
    "matrix": "Matrix",
    "email": "Email",
    "webhook": "Webhook",
    "whatsapp": "WhatsApp",
    "signal": "Signal",
    "sms": "Sms",
    "mattermost": "Mattermost",
    "teams": "Teams",
    "googlechat": "GoogleChat",
    "line": "Line",
    "feishu": "Feishu",
    "dingtalk": "DingTalk",
    "wecom": "WeCom",
    "irc": "Irc",
    "xmpp": "Xmpp",
    "ntfy": "Ntfy",
    "mqtt": "Mqtt",
    "homeassistant": "HomeAssistant",
}


def channel_class(kind: str) -> type[Channel]:
    if kind not in KINDS:
        return _installed(kind)
    try:
        found: type[Channel] = getattr(import_module(f"{__name__}.{kind}"), KINDS[kind])
    except ModuleNotFoundError as error:
        raise UsageError(f"The channel {kind} needs the extra lodger[{kind}] ({error}).") from error
    return found


@cache
def _installed(kind: str) -> type[Channel]:
    """One that another package offers."""
    from importlib.metadata import entry_points

    offered = entry_points(group="lodger.channels")
    if kind not in offered.names:
        kinds = [*KINDS, *sorted(offered.names)]
        hint = did_you_mean(kind, kinds) or f" Name the table after one, or give it a `kind`: {', '.join(kinds)}."
        raise UsageError(f"There is no kind of channel {kind!r}.{hint}")
    try:
        found = offered[kind].load()
    except Exception as error:
        raise UsageError(f"The channel {kind} can't be loaded from {offered[kind].value}: {error!r}") from error
    if not (isinstance(found, type) and issubclass(found, Channel)) or isabstract(found):
        raise UsageError(f"{offered[kind].value} is no subclass of lodger.channels.Channel with `check` and `send`.")
    return found


def kind_of(name: str, table: Mapping[str, Any]) -> type[Channel]:
    return channel_class(str(table.get("kind", name)))


def make_channel(name: str, table: dict[str, Any], variables: Mapping[str, str], file: Path, host: Host) -> Channel:
    """`file` is where the table stands, for naming the line of a mistake."""
    if not re.fullmatch(r"[a-z][a-z0-9_-]{0,31}", name) or name in _RESERVED:
        raise UsageError(f"A channel's name is up to 32 of a-z, 0-9, '_' and '-', and none of {_RESERVED}: {name!r}.")
    kind = kind_of(name, table)
    settings = converted(table, kind.Settings, file, ("channels", name))
    for sender in (*settings.owners, *settings.members, *settings.guests):
        if not re.fullmatch(kind.id_form, str(sender)):
            raise UsageError(f"channels.{name} lists {sender!r}, which is no id there. Pairing shows a sender's id.")
    return kind(name, settings, variables, host)
