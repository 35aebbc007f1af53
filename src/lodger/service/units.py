"""The files that tell systemd or launchd to keep `lodger serve` running."""

import os
import plistlib
import re
import sys
from pathlib import Path
from typing import Self

from msgspec import Struct

from lodger.core.errors import UsageError
from lodger.profile.home import find_home, home_of

STOP_SECONDS = 60  # twice what the service takes to drain
_RESTART_SECONDS = 10

# It has no hardening, since that would take away the namespaces that the sandbox is made of.
_UNIT = """\
[Unit]
Description=Lodger
{network}StartLimitIntervalSec=0

[Service]
{user}ExecStart={command}
{variables}
WorkingDirectory=~
SyslogIdentifier={name}
Restart=on-failure
RestartSec={restart}
# Wrong settings, which another start would not mend.
RestartPreventExitStatus=2
# SIGTERM goes to Lodger alone, so that the commands of its turns can finish.
KillMode=mixed
TimeoutStopSec={stop}
# One command that runs out of memory does not end the service.
OOMPolicy=continue

[Install]
WantedBy={target}
"""

# launchd tells only success from failure, so this passes SIGTERM on and makes a success of status 2.
_LAUNCHD_SCRIPT = """\
trap 'kill -TERM $!; wait $!; exit $?' TERM
"$@" &
wait $!
status=$?
[ "$status" = 2 ] || exit "$status"
"""


class Launch(Struct, frozen=True):
    """How this installation's service is started."""

    name: str
    command: list[str]
    variables: dict[str, str]
    home: Path  # the profile's

    @classmethod
    def of(cls, profile: str | None) -> Self:
        home = find_home(profile)
        # Unlike the `lodger` script, this is sure to exist. -P keeps the working folder's files from being imported.
        command = [sys.executable, "-P", "-m", "lodger", "serve", *(["--profile", profile] if profile else [])]
        folders = dict.fromkeys(each for each in os.get_exec_path() if each.startswith("/") and each.isprintable())
        variables = {"LODGER_HOME": str(home_of(None)), "PATH": ":".join(folders)}
        if odd := [text for text in (sys.executable, str(home)) if not text.isprintable()]:
            raise UsageError(f"A service file can't hold the path {odd[0]!a}. Move that to a plainer one.")
        suffix = re.sub(r"[^A-Za-z0-9_.-]", lambda letter: f"_{ord(letter[0]):x}", f"-{profile}" if profile else "")
        return cls(f"lodger{suffix}", command, variables, home)

    @property
    def log(self) -> Path:
        """For launchd, which has no journal."""
        return self.home / "logs/service.log"


def systemd_unit(launch: Launch, *, is_system: bool) -> str:
    command = launch.command
    if re.search(r"""["'\\$]""", command[0]):  # systemd takes these in an argument, but not in a program's path
        command = ["/bin/sh", "-c", 'exec "$0" "$@"', *command]
    return _UNIT.format(
        network="Wants=network-online.target\nAfter=network-online.target\n" if is_system else "",
        user="User=root\n" if is_system else "",  # without which there is no HOME
        command=" ".join(_quoted(word).replace("$", "$$") for word in command),
        variables="\n".join(f"Environment={_quoted(f'{name}={value}')}" for name, value in launch.variables.items()),
        name=launch.name,
        restart=_RESTART_SECONDS,
        stop=STOP_SECONDS,
        target="multi-user.target" if is_system else "default.target",
    )


def launchd_plist(launch: Launch) -> str:
    job = {
        "Label": launch.name,
        "ProgramArguments": ["/bin/sh", "-c", _LAUNCHD_SCRIPT, launch.name, *launch.command],
        "EnvironmentVariables": launch.variables,
        "WorkingDirectory": str(Path.home()),
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "ThrottleInterval": _RESTART_SECONDS,
        "ExitTimeOut": STOP_SECONDS,
        "StandardOutPath": str(launch.log),
        "StandardErrorPath": str(launch.log),
    }
    return plistlib.dumps(job).decode()


def _quoted(word: str) -> str:
    escaped = word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%")
    return word if re.fullmatch(r"[\w/.:=+-]+", word, re.ASCII) else f'"{escaped}"'
