"""systemd and launchd: where each keeps our file, and the commands that work it."""

import os
import re
import shlex
import subprocess
import sys
from abc import ABC, abstractmethod
from pathlib import Path

from lodger.core.errors import LodgerError
from lodger.service.units import STOP_SECONDS, Launch, launchd_plist, systemd_unit

_ANSWER_SECONDS = STOP_SECONDS + 30  # a command may wait for the service to stop
Command = list[str]


class Manager(ABC):
    name: str
    file: Path
    text: str
    advice: str = ""
    probe: Command  # succeeds if the manager is there
    start: list[Command]
    stop: list[Command]
    forget: list[Command]  # once the file is gone

    def answers(self) -> bool:
        return output_of(self.probe) is not None

    def prepare(self) -> None:
        """Before `start`."""

    def is_loaded(self) -> bool:
        """Whether there is anything to `stop`."""
        return self.file.exists() and self.answers()

    @abstractmethod
    def state(self) -> str:
        """In the manager's own words."""

    @abstractmethod
    def logs(self, lines: int, follow: bool) -> Command: ...


class Systemd(Manager):
    name = "systemd"

    def __init__(self, launch: Launch, is_system: bool) -> None:
        self._unit, self._scope = f"{launch.name}.service", [] if is_system else ["--user"]
        config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        self.file = (Path("/etc/systemd/system") if is_system else config / "systemd/user") / self._unit
        self.text = systemd_unit(launch, is_system=is_system)
        if not is_system:
            self.advice = "To have it start at boot and outlast your logins, run: loginctl enable-linger"
        self.probe = self._control("show", "--property=Version")
        self.forget = [self._control("daemon-reload")]
        self.start = [*self.forget, self._control("enable", self._unit), self._control("restart", self._unit)]
        self.stop = [self._control("disable", "--now", self._unit)]

    def state(self) -> str:
        return (output_of(self._control("show", "--property=ActiveState", "--value", self._unit)) or "unknown").strip()

    def logs(self, lines: int, follow: bool) -> Command:
        unit = f"--user-unit={self._unit}" if self._scope else f"--unit={self._unit}"
        return ["journalctl", unit, f"--lines={lines}", "--no-pager", *(["--follow"] if follow else [])]

    def _control(self, *arguments: str) -> Command:
        return ["systemctl", *self._scope, *arguments]


class Launchd(Manager):
    name = "launchd"

    def __init__(self, launch: Launch, is_system: bool) -> None:
        domain = "system" if is_system else f"gui/{os.geteuid()}"
        self._job, self._log = f"{domain}/{launch.name}", launch.log
        folder = Path("/Library/LaunchDaemons") if is_system else Path.home() / "Library/LaunchAgents"
        self.file, self.text = folder / f"{launch.name}.plist", launchd_plist(launch)
        self.advice = "" if is_system else "It runs while you are logged in."
        self.probe = ["launchctl", "print", domain]
        self.start = [["launchctl", "enable", self._job], ["launchctl", "bootstrap", domain, str(self.file)]]
        self.stop, self.forget = [["launchctl", "bootout", self._job]], []

    def prepare(self) -> None:
        self._log.parent.mkdir(0o700, exist_ok=True)

    def is_loaded(self) -> bool:
        return output_of(["launchctl", "print", self._job]) is not None

    def state(self) -> str:
        found = re.search(r"(?m)^\s*state = (.*)", output_of(["launchctl", "print", self._job]) or "")
        return found[1] if found else "not loaded"

    def logs(self, lines: int, follow: bool) -> Command:
        return ["tail", "-n", str(lines), *(["-F"] if follow else []), str(self._log)]


def manager_of(launch: Launch) -> Manager:
    return (Launchd if sys.platform == "darwin" else Systemd)(launch, is_system=os.geteuid() == 0)


def run(command: Command) -> str:
    """Its output. Raises `LodgerError`, with its last words, if it fails."""
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=_ANSWER_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise LodgerError(f"`{shlex.join(command)}` could not be run: {error}") from error
    if done.returncode:
        raise LodgerError(f"`{shlex.join(command)}` failed: {done.stderr.strip()[-500:] or 'it did not say why'}")
    return done.stdout


def output_of(command: Command) -> str | None:
    """None if it fails."""
    try:
        return run(command)
    except LodgerError:
        return None
