"""Another machine, through the system's ssh and so with the user's own config, keys and known hosts."""

import re
import tempfile
from collections.abc import Sequence

from lodger.core.errors import UsageError
from lodger.core.paths import expanded
from lodger.environments.remote.base import Remote
from lodger.environments.remote.connection import ProgramRoute, Route, find_program

_NAME = re.compile(r"[\w:][\w.:@%+-]*")  # ssh may hand it to a shell, in a ProxyCommand
_OPTION = re.compile(r"[A-Za-z0-9]+[= ].+")
# ssh keeps the first value that it meets, so the user's options go between these two.
_FIXED = ("BatchMode=yes", "RequestTTY=no", "RemoteCommand=none", "ControlPersist=no")
_DEFAULTS = ("ForwardAgent=no", "ForwardX11=no", "ConnectTimeout=20", "ServerAliveInterval=15")


class SSH(Remote):
    """One connection a session. Commands have all the rights of the remote user, and a boundary is not enforced.

    `key` and `config` are files on this machine. `options` are those of `ssh -o`, such as "ProxyJump=gateway".
    """

    description = "Linux, over SSH"

    def __init__(
        self,
        host: str,
        *,
        user: str | None = None,
        port: int | None = None,
        key: str | None = None,
        config: str | None = None,
        options: Sequence[str] = (),
    ) -> None:
        for what, name in (("host", host), ("user", user)):
            if name is not None and not _NAME.fullmatch(name):
                raise UsageError(f"{name!r} can't be the name of a {what}.")
        if port is not None and not 0 < port < 2**16:
            raise UsageError(f"A port is from 1 to 65535, not {port}.")
        if not all(map(_OPTION.fullmatch, options)):
            raise UsageError(f'`options` is a list such as ["ProxyJump=gateway"], not {options!r}.')
        super().__init__()
        self._host = host
        flags = {"-l": user, "-p": port, "-i": key, "-F": config and expanded(config)}
        self._arguments = [word for flag, value in flags.items() if value for word in (flag, str(value))]
        settings = (*_FIXED, *options, *_DEFAULTS, *(["IdentitiesOnly=yes"] if key else []))
        self._arguments += [f"-o{setting}" for setting in settings]

    async def _route(self) -> Route:
        program = find_program("ssh", remedy="Install OpenSSH's client.")
        private = tempfile.mkdtemp(prefix="lodger-ssh-", dir="/tmp")  # TMPDIR may be too long for a socket's path
        rest = [f"-oControlPath={private}/socket", *self._arguments, "--", self._host, "exec sh"]
        return ProgramRoute(
            name=f"the SSH host {self._host}",
            first=[program, "-oControlMaster=yes", *rest],
            further=[program, "-oControlMaster=no", "-oClearAllForwardings=yes", *rest],
            temporary=private,
            remedies={
                "Host key verification failed": "Log in once with `ssh` yourself, and check the host's key.",
                "Permission denied": "Lodger can't type a password: name a `key`, or add yours with `ssh-add`.",
                "": "See whether `ssh` reaches it.",
            },
        )
