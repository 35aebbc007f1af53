"""The chats that Hermes is connected to, and who may write there."""

from pathlib import Path
from typing import Any

from lodger.core.errors import UsageError
from lodger.importing.belonging import Belonging, Destination, Found, Left, Presence
from lodger.importing.reading import json_in, shaped, variables_of
from lodger.importing.settings import Setting
from lodger.service.people import People, Person

# For each: the variable that shows it to be in use, and the settings of ours that variables give.
_CHANNELS = {
    "telegram": ("TELEGRAM_BOT_TOKEN", {}),
    "discord": ("DISCORD_BOT_TOKEN", {}),
    "slack": ("SLACK_BOT_TOKEN", {}),
    "matrix": ("MATRIX_HOMESERVER", {"homeserver": "MATRIX_HOMESERVER"}),
    "mattermost": ("MATTERMOST_TOKEN", {"url": "MATTERMOST_URL"}),
    "signal": ("SIGNAL_ACCOUNT", {"url": "SIGNAL_HTTP_URL", "account": "SIGNAL_ACCOUNT"}),
}
_SET_UP_ANEW = {  # ours need settings that Hermes has not, or reach the platform in another way
    "email": "EMAIL_ADDRESS",
    "whatsapp": "WHATSAPP_ENABLED",
    "sms": "TWILIO_ACCOUNT_SID",
    "homeassistant": "HASS_TOKEN",
    "feishu": "FEISHU_APP_ID",
    "dingtalk": "DINGTALK_CLIENT_ID",
    "wecom": "WECOM_BOT_ID",
}


class PairedPerson(Belonging):
    """Hermes does not say which of them is the owner, so all come as members."""

    kind = "person"

    def __init__(self, channel: str, id: str, name: str) -> None:
        self.name = f"{channel}:{id}"
        self.note = f"A member. If this is you: lodger config set channels.{channel}.owners '[\"{id}\"]'"
        self._channel = channel
        self._person = Person(self.name, "member", name)

    async def presence(self, destination: Destination) -> Presence:
        if self.name.endswith(":*"):
            raise UsageError("Lodger lets in only those whom you name or pair.")
        if self._channel not in (*_CHANNELS, *destination.settings.channels):
            raise UsageError(f"There is no channel {self._channel} here yet. Set it up, and import again.")
        return "same" if await People(destination.store).get(self.name) else "absent"

    async def put(self, destination: Destination) -> None:
        await People(destination.store).admit(self._person)


def channels(home: Path) -> Found:
    variables = variables_of(home / ".env")
    for name, (sign, settings) in _CHANNELS.items():
        if sign in variables:
            table = {"kind": name} | {key: variables[each] for key, each in settings.items() if each in variables}
            yield Setting(
                ("channels", name), table, "Stop Hermes's gateway before `lodger serve`, or both will answer."
            )
    for name in (name for name, sign in _SET_UP_ANEW.items() if variables.get(sign, "false") != "false"):
        yield Left("setting", f"channels.{name}", f"It needs other settings here. Run: lodger setup {name}")


def paired_people(home: Path) -> Found:
    names: dict[tuple[str, str], str] = {}
    for variable, ids in variables_of(home / ".env").items():
        if (channel := variable.removesuffix("_ALLOWED_USERS")) != variable:
            names |= {(channel.lower(), id.strip()): "" for id in ids.split(",") if id.strip()}
    for file in (
        *sorted(home.glob("pairing/*-approved.json")),
        *sorted(home.glob("platforms/pairing/*-approved.json")),
    ):
        for id, entry in shaped(json_in(file), dict[str, dict[str, Any]]).items():
            names[file.name.removesuffix("-approved.json"), id] = str(entry.get("user_name", ""))
    yield from (PairedPerson(channel, id, name) for (channel, id), name in names.items())
