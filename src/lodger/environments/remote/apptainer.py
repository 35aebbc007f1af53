"""An instance of Apptainer's or Singularity's, as on clusters that allow no container engine."""

import errno
import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from lodger.core.errors import UsageError
from lodger.core.paths import expanded
from lodger.environments.remote.connection import ProgramRoute, Route, find_program
from lodger.environments.remote.contained import Contained, Inside

# Even with --cleanenv, others would be passed on (proxies, APPTAINERENV_*) or add mounts (APPTAINER_BIND).
_CLIENT_VARIABLES = re.compile(
    r"PATH|HOME|USER|TMPDIR|XDG_RUNTIME_DIR|DBUS_SESSION_BUS_ADDRESS|(APPTAINER|SINGULARITY)_(CACHE|CONFIG|TMP)DIR"
)


class Apptainer(Contained):
    """One instance a session, from a SIF file or a sandbox folder. `arguments` go to `instance start`."""

    description = "Linux, in a container"

    def __init__(
        self, image: str, *, program: str | None = None, network: bool = False, arguments: Sequence[str] = ()
    ) -> None:
        if "://" in image:
            raise UsageError(
                f"Lodger pulls no image itself. Run `apptainer pull image.sif {image}`, and name that file."
            )
        super().__init__(image, network=network, arguments=arguments)
        self._file = expanded(image).absolute()
        self._programs = (program,) if program else ("apptainer", "singularity")

    async def _route_to(self, inside: Inside) -> Route:
        program = find_program(*self._programs, remedy="Install it, or load its module.")
        kind = self._kind = Path(program).name
        if not self._file.exists():
            raise FileNotFoundError(
                errno.ENOENT, f"There is no such image. Get one with `{kind} pull`", str(self._file)
            )
        name = f"lodger-{os.urandom(6).hex()}"
        options = [
            "--containall",
            "--no-home",
            "--no-privs",
            *([] if self._network else ["--net", "--network=none"]),
            *inside.mounts,
            *self._arguments,
        ]
        start = [program, "instance", "start", *options, str(self._file), name]
        # Set by `env`, since Apptainer would evaluate the values of its own --env as shell.
        variables = [f"{key}={value}" for key, value in {"HOME": inside.home, **inside.variables}.items()]
        enter = [program, "--quiet", "exec", "--cleanenv", "--no-privs", "--no-eval", "--pwd=/", f"instance://{name}"]
        enter += ["env", *variables, "sh"]
        stop = [program, "--silent", "instance", "stop", "--force", name]
        # An instance is a daemon. If we die while it starts, only what waited for the start can stop it.
        life = f"{shlex.join(start)} </dev/null >&2 || exit; {shlex.join(enter)}; exec {shlex.join(stop)}"
        return ProgramRoute(
            name=f"the {kind} instance",
            first=["/bin/sh", "-c", life],
            further=enter,
            end=stop,
            temporary=inside.temporary,
            variables={key: value for key, value in os.environ.items() if _CLIENT_VARIABLES.fullmatch(key)},
            remedies={"": f"See whether `{kind} exec --containall {shlex.quote(str(self._file))} true` works."},
        )
