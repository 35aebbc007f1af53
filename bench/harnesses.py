"""Lodger and its peer, each set up in a scratch folder to talk to the stand-in."""

import json
import os
import re
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

_WINDOW = 1_000_000  # so that neither compacts


@dataclass
class Harness:
    command: list[str]
    variables: dict[str, str]
    project: Path


Installer = Callable[[Path, str], Harness]


def lodger(scratch: Path, url: str, window: int = _WINDOW) -> Harness:
    (scratch / "home/config.toml").write_text(
        f'model = "bench/instant"\n[providers.bench]\nbase_url = "{url}"\nmodels.instant.context_window = {window}\n'
    )
    return _harness([str(Path(sys.executable).with_name("lodger"))], scratch, LODGER_HOME=str(scratch / "home"))


def pi(scratch: Path, url: str) -> Harness:
    program = os.environ.get("PI") or shutil.which("pi") or sys.exit("Put Pi on PATH, or name it in $PI.")
    provider: dict[str, object] = {"api": "openai-completions", "baseUrl": url, "apiKey": "none"}
    provider |= {"models": [{"id": "instant", "contextWindow": _WINDOW}]}
    (scratch / "home/models.json").write_text(json.dumps({"providers": {"bench": provider}}))
    return _harness(
        [program, "--model", "bench/instant"], scratch, PI_CODING_AGENT_DIR=str(scratch / "home"), PI_OFFLINE="1"
    )


def peak_mb(pid: int) -> float:
    return _megabytes(pid, "VmHWM")


def resident_mb(pid: int) -> float:
    return _megabytes(pid, "VmRSS")


def _megabytes(pid: int, field: str) -> float:
    """Linux only."""
    found = re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else float("nan")


def cpu_seconds(pid: int) -> float:
    """User and system time of all its threads. Linux only."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _harness(command: list[str], scratch: Path, **variables: str) -> Harness:
    shared = {"PATH": os.environ["PATH"], "HOME": str(scratch), "LANG": "C.UTF-8", "TERM": "xterm-256color"}
    return Harness(command, shared | variables, scratch / "project")


def install(installer: Installer, scratch: Path, url: str) -> Harness:
    for name in ("home", "project"):
        (scratch / name).mkdir(parents=True)
    return installer(scratch, url)
