"""A sandbox on this machine: one a session, started by its first command.

`bounds` decides what a path may be used for, and both the file tools and the kernel are held to that. Inside, a
small `spawner` starts the commands, so that they share /tmp and can reach each other's servers.
"""

import errno
import os
import re
from collections.abc import Iterable
from typing import Literal, NoReturn, get_args

from lodger.core.errors import UsageError
from lodger.environments.environment import Boundary, Environment
from lodger.environments.local import SYSTEM, with_home

KindName = Literal["bubblewrap", "landlock", "seatbelt"]
_DOMAIN = r"[\w-][\w.-]{0,252}(:\d{1,5})?"


class Sandbox(Environment):
    """Commands may write only to the project and a private temporary folder, and reach only listed domains.

    allow_domains: besides the usual package registries. `localhost:5432` opens a port of this machine.
    allow_writes: more folders to write in.
    pass_variables: names of variables that commands get although they look like secrets.
    kind: by default, the first that passes a self-test.
    required: if none works, commands fail. Otherwise they run unconfined, and the risky ones ask first.
    """

    description = f"{SYSTEM}, in a sandbox"
    has_shell = True
    shares_project = True

    def __init__(
        self,
        *,
        allow_domains: Iterable[str] = (),
        allow_writes: Iterable[str | os.PathLike[str]] = (),
        pass_variables: Iterable[str] = (),
        kind: KindName | None = None,
        required: bool = True,
    ) -> None:
        if any(isinstance(each, str | os.PathLike) for each in (allow_domains, allow_writes, pass_variables)):
            raise UsageError("allow_domains, allow_writes and pass_variables each take a list, even of one.")
        if kind not in (None, *get_args(KindName)):
            raise UsageError(f"A sandbox's kind is one of {', '.join(get_args(KindName))}, not {kind!r}.")
        self.allow_domains = tuple(checked_domain(each, wildcard=True) for each in allow_domains)
        self.allow_writes = tuple(os.path.realpath(with_home(os.fspath(each))) for each in allow_writes)
        self.pass_variables = tuple(pass_variables)
        self.kind = kind
        self.required = required

    def for_session(self, boundary: Boundary) -> Environment:
        from lodger.environments.sandbox.confined import Confined

        return Confined(self, boundary)

    async def resolve(self, path: str) -> str:
        return os.path.realpath(with_home(path))

    async def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise OSError(errno.EINVAL, "A sandbox is used through what its for_session gives")

    stat = read = write = remove = list = spawn = _refuse


def checked_domain(text: str, *, wildcard: bool = False) -> str:
    form = rf"\*|(\*\.)?{_DOMAIN}" if wildcard else _DOMAIN
    if not re.fullmatch(form, text, re.ASCII):
        raise UsageError(f"{text!r:.80} is not a domain. Write it as in example.org or example.org:8080.")
    return text.lower()
