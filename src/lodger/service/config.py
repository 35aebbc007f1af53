"""The settings that the service runs on. New ones take over only if all of them are sound."""

import re
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path

from lodger.core.errors import UsageError, did_you_mean
from lodger.core.masking import Mask, secret_variables
from lodger.core.paths import expanded
from lodger.models.model import Model
from lodger.profile.absent_tools import is_of_some_sessions
from lodger.profile.assemble import assemble
from lodger.profile.environments import choose_environment
from lodger.profile.home import OWNERS_WORKSPACE
from lodger.profile.profile import Profile
from lodger.service.channels import make_channel
from lodger.service.channels.channel import Channel, Host
from lodger.service.people import People, Person
from lodger.service.roles import roles_of
from lodger.service.schedule.when import zone_of
from lodger.service.seats import parse_address


class _SharingProfile(Profile):
    """Every session gets the same client for a model, and so its connections."""

    models: dict[tuple[str, str], Model]

    def model(self, name: str) -> Model:
        key = name, repr((self.settings.providers, self.variables)) if name != "local" else ""
        if key not in self.models:
            self.models[key] = super().model(name)
        return self.models[key]


class Config:
    """`version` counts the loads."""

    def __init__(self, first: Profile, host_for: Callable[[str], Host]) -> None:
        self.store = first.store
        self.version = 0
        self.channels: dict[str, Channel] = {}
        self.models: dict[tuple[str, str], Model] = {}
        self._first = first
        self._host_for = host_for
        self.load()

    def load(self) -> None:
        """Raises `UsageError`, and then changes nothing."""
        self._stamp = self._present_stamp()
        profile = _SharingProfile(self._first.name, self._first.workspaces / OWNERS_WORKSPACE, self.store)
        profile.models = self.models
        profile.folder.mkdir(0o700, parents=True, exist_ok=True)
        channels = {
            name: self._kept(
                make_channel(name, table, profile.variables, profile.home / "config.toml", self._host_for(name))
            )
            for name, table in profile.settings.channels.items()
        }
        _check(profile, channels)
        self.profile, self.settings, self.channels = profile, profile.settings, channels
        self.roles = roles_of(profile.settings.roles)
        self.secrets = {secret for channel in channels.values() for secret in channel.secrets}
        self.secrets |= {profile.variables.get(profile.settings.server.token_env or "", "")} - {""}
        self.mask = Mask([*self.secrets, *profile.store_password, *secret_variables(profile.variables).values()])
        self._elsewhere: dict[Path, Profile] = {}
        self.version += 1

    @property
    def has_changed(self) -> bool:
        return self._stamp != self._present_stamp()

    def profile_at(self, folder: Path) -> Profile:
        if folder.parent == self.profile.workspaces:
            folder.mkdir(0o700, parents=True, exist_ok=True)
            return self.profile.at(folder)
        if folder not in self._elsewhere:
            self._elsewhere[folder] = self.profile.at(folder)
        return self._elsewhere[folder]

    def folder_of(self, scope: str) -> Path:
        if not scope:
            chosen = self.settings.service.folder
            return expanded(chosen).resolve() if chosen else self.profile.folder
        readable = re.sub(r"[^a-zA-Z0-9]+", "-", scope)[:40]
        return self.profile.workspaces / f"{readable}-{sha256(scope.encode()).hexdigest()[:12]}"

    async def person(self, identity: str) -> Person | None:
        """The settings outrank a pairing."""
        if not identity:
            return Person("", "owner")
        name, _, sender = identity.partition(":")
        if channel := self.channels.get(name):
            if channel.is_outside:
                return Person(identity, "webhook")
            if sender in map(str, channel.settings.owners):
                return Person(identity, "owner")
            if sender in map(str, channel.settings.members):
                return Person(identity, "member")
            if sender in map(str, channel.settings.guests):
                return Person(identity, "guest")
        return await People(self.store).get(identity)

    def _kept(self, new: Channel) -> Channel:
        """One that is as it was stays connected."""
        old = self.channels.get(new.name)
        return old if old and (old.settings, old.secrets) == (new.settings, new.secrets) else new

    def _present_stamp(self) -> list[object]:
        files = (self._first.home / name for name in ("config.toml", ".env", "SOUL.md"))
        return [file.exists() and (file.stat().st_mtime_ns, file.stat().st_size) for file in files]


def _check(profile: Profile, channels: dict[str, Channel]) -> None:
    """What would otherwise fail only when someone writes."""
    settings, roles = profile.settings, roles_of(profile.settings.roles)
    agent = assemble(profile, profile.model(profile.usual_model_name()))
    agent.model.check()
    known = {*agent.tools, *(tool.set_name for tool in agent.tools.values())}
    tables = {f"roles.{name}": role for name, role in roles.items()}
    for key, table in (tables | {f"channels.{name}": each.settings for name, each in channels.items()}).items():
        choose_environment(settings, table.environment, profile.folder)
        if unknown := {name for name in table.tools or () if not (name in known or is_of_some_sessions(name))}:
            raise UsageError(f"{key}.tools names no tool or set {min(unknown)!r}.{did_you_mean(min(unknown), known)}")
    for model in filter(None, (role.model for role in roles.values())):
        profile.model(model).check()
    for target in filter(None, (channel.settings.deliver for channel in channels.values())):
        parse_address(target, settings.channels)
    if settings.service.folder and not expanded(settings.service.folder).is_dir():
        raise UsageError(f"service.folder is {settings.service.folder}, which is not a folder.")
    zone_of(settings.service.timezone)
