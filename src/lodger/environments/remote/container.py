"""A container of podman's or docker's."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from lodger.core.errors import UsageError
from lodger.environments.remote.channel import output_of
from lodger.environments.remote.connection import ProgramRoute, Route, find_program
from lodger.environments.remote.contained import Contained, Inside
from lodger.environments.remote.shell import ANSWER_SECONDS

_FEWEST_PROCESSES = 16  # our own shells take some, and so does the runtime while it starts one
_FIRST_PROCESS = "sh; exit"  # while it waits for the keeper, it collects orphans, which would fill the process limit
_ALWAYS = (
    "--rm",
    "--interactive",
    "--pull=never",
    "--cap-drop=ALL",
    "--security-opt=no-new-privileges",
    "--security-opt=label=disable",  # SELinux would bar the project, unless we relabelled the user's files
    "--stop-timeout=0",
    "--log-driver=none",
    "--entrypoint=sh",
)


class Container(Contained):
    """One container a session, from an image that is already on this machine.

    `program` is podman or docker, by name or path. `memory` is a size such as "2g". `arguments` go to its `run`.
    """

    description = "Linux, in a container"

    def __init__(
        self,
        image: str,
        *,
        program: str | None = None,
        network: bool = False,
        processes: int = 256,
        memory: str | None = None,
        arguments: Sequence[str] = (),
    ) -> None:
        if processes < _FEWEST_PROCESSES:
            raise UsageError(f"A container needs at least {_FEWEST_PROCESSES} processes, not {processes}.")
        if memory is not None and not re.fullmatch(r"[1-9][0-9]*[kmgKMG]", memory):
            raise UsageError(f'`memory` is a size such as "512m" or "2g", not {memory!r}.')
        super().__init__(image, network=network, arguments=arguments)
        self._programs = (program,) if program else ("podman", "docker")
        self._limits = [f"--pids-limit={processes}"]
        if memory:
            self._limits += [f"--memory={memory}", f"--memory-swap={memory}"]

    async def _route_to(self, inside: Inside) -> Route:
        program = find_program(*self._programs, remedy="Install it, or choose another environment.")
        kind = self._kind = Path(program).name
        name = f"lodger-{os.urandom(6).hex()}"
        options = [
            *_ALWAYS,
            *await _engine_options(program),
            *self._limits,
            *([] if self._network else ["--network=none"]),
            *(f"--env={key}={value}" for key, value in {"HOME": inside.home, **inside.variables}.items()),
            *inside.mounts,
            f"--workdir={inside.folder}",
            f"--name={name}",
            *self._arguments,
        ]
        return ProgramRoute(
            name=f"the {kind} container",
            first=[program, "run", *options, self._image, "-c", _FIRST_PROCESS],
            further=[program, "exec", "--interactive", name, "sh"],
            end=[program, "rm", "--force", "--volumes", name],
            temporary=inside.temporary,
            remedies={
                "(?i)image not known|no such image": f"Lodger pulls no image itself. Run `{kind} pull {self._image}`.",
                "executable file.*not found": "The image must have `sh`.",
                "": f"See whether `{kind} run --rm {self._image} true` works.",
            },
        )


async def _engine_options(program: str) -> list[str]:
    """The engine is asked what it is, since a program called docker may be podman, or talk to a rootless engine."""
    facts = await output_of([program, "info", "--format={{json .}}"], ANSWER_SECONDS)
    is_rootless = re.search(r'name=rootless|"rootless":\s*true', facts)  # then its root is our user
    options = ["--user=0:0" if is_rootless else f"--user={os.getuid()}:{os.getgid()}"]
    if '"buildahVersion"' in facts:  # podman would pass on our proxy variables, passwords and all
        options.append("--http-proxy=false")
    return options
