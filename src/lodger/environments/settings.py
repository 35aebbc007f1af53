"""An `[environments.NAME]` table of the settings."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct, structs

from lodger.core.errors import UsageError
from lodger.environments.environment import Environment

CLOUD_KINDS = ("modal", "daytona", "runloop")
_CLOUD = ("image", "folder", "upload", "network", "idle")
_CONTAINER = ("image", "program", "network", "processes", "memory", "arguments")
_FIELDS = {  # the first of each is required, except in the cloud
    "docker": _CONTAINER,
    "podman": _CONTAINER,
    "apptainer": ("image", "program", "network", "arguments"),
    "ssh": ("host", "folder", "user", "port", "key", "config", "options"),
    **dict.fromkeys(CLOUD_KINDS, _CLOUD),
}


class EnvironmentSettings(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Each field is an argument of the kind's class, and None leaves that at its default."""

    # It decides which other keys the table takes.
    kind: Literal["docker", "podman", "apptainer", "ssh", "modal", "daytona", "runloop"]
    image: str | None = None  # one that you have pulled, an Apptainer file, or one that the cloud provider knows
    program: str | None = None  # the client, if not the kind's usual one
    network: bool | None = None  # open or closed, as a whole
    processes: int | None = None  # the most at once
    memory: str | None = None  # a limit such as "2g"
    arguments: tuple[str, ...] | None = None  # more for the client, when it starts the container
    host: str | None = None  # a name or an address, as `ssh` takes it
    folder: str | None = None  # the project's full path there. In the cloud, `/workspace` if left out
    user: str | None = None  # if not the one that `ssh` would choose
    port: int | None = None  # if not the one that `ssh` would choose
    key: str | None = None  # the private key's file
    config: str | None = None  # a file in place of your own SSH config
    options: tuple[str, ...] | None = None  # for `ssh -o`, such as "ProxyJump=gateway"
    upload: str | None = None  # a folder of this machine to copy into an empty project
    idle: int | None = None  # seconds without use before it is stopped, from 3 to 3,600

    def build(self, variables: Mapping[str, str] | None = None) -> Environment:
        """It starts nothing. Raises `UsageError` for fields that don't fit the kind. `variables` may hold its key."""
        given = {name: value for name, value in structs.asdict(self).items() if name != "kind" and value is not None}
        fields = _FIELDS[self.kind]
        if stray := [name for name in given if name not in fields]:
            raise UsageError(f"An environment of kind {self.kind} has no `{stray[0]}`. It takes {', '.join(fields)}.")
        given.pop("folder", None)
        if self.kind in CLOUD_KINDS:
            from lodger.environments.cloud.kinds import KINDS

            return KINDS[self.kind](**given, variables=variables)
        if fields[0] not in given:
            raise UsageError(f"An environment of kind {self.kind} needs `{fields[0]}`.")
        if self.kind == "ssh":
            from lodger.environments.remote.ssh import SSH

            return SSH(**given)
        if self.kind == "apptainer":
            from lodger.environments.remote.apptainer import Apptainer

            return Apptainer(**given)
        from lodger.environments.remote.container import Container

        given.setdefault("program", self.kind)
        return Container(**given)
