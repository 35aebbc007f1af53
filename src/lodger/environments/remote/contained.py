"""What containers and Apptainer share: the project is mounted, and its guards are kept up."""

import asyncio
import errno
import re
import shutil
import tempfile
from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from lodger.core.errors import UsageError
from lodger.environments.environment import Containment
from lodger.environments.remote.base import Remote
from lodger.environments.remote.channel import output_of
from lodger.environments.remote.connection import Connection, Route
from lodger.environments.remote.project_mounts import ProjectMounts

_WATCH_SECONDS = 0.2
_GIT_SECONDS = 10
_REPORT_LIMITS = """cat /proc/self/status
for name in pids.max pids/pids.max memory.max memory/memory.limit_in_bytes; do
    read -r value </sys/fs/cgroup/$name && echo "${name%%[./]*}: $value"
done 2>/dev/null"""
_UNLIMITED = 2**60  # cgroups of the first version write a huge number for "max"


class Inside(Struct, frozen=True):
    """What a container is to be given."""

    folder: str
    home: str
    mounts: list[str]  # arguments
    variables: dict[str, str]
    temporary: str  # for the route


class Contained(Remote):
    shares_project = True
    _kind: str

    def __init__(self, image: str, *, network: bool, arguments: Sequence[str]) -> None:
        if not image or image.startswith("-") or not image.isprintable():
            raise UsageError(f"{image!r} can't be the name of an image.")
        if isinstance(arguments, str):
            raise UsageError(f"`arguments` is a list of words, such as [{arguments!r}].")
        super().__init__()
        self._image, self._network, self._arguments = image, network, tuple(arguments)
        self._mounts: ProjectMounts | None = None
        self._watching: asyncio.Task[None] | None = None

    async def containment(self) -> Containment:
        """It asks the kernel inside, since a client may drop a limit that the machine can't set."""
        connection = await self._connect()
        shell = await connection.files()
        report = (await shell.run(_REPORT_LIMITS)).output.decode(errors="replace")
        facts = dict(re.findall(r"(?m)^(\w+):\s*(\w+)$", report))
        processes, memory = (_limit(facts.get(name, "")) for name in ("pids", "memory"))
        claims = [
            (not self._network, "no network", "the network is open, whatever domains are denied"),
            (not facts.get("CapPrm", "unknown").strip("0"), "no capabilities", "commands have capabilities"),
            (facts.get("NoNewPrivs") == "1", "no new privileges", "setuid programs gain privileges"),
            (bool(processes), f"at most {processes} processes", "no limit on processes"),
            (bool(memory), f"at most {memory // 2**20} MiB of memory", "no limit on memory"),
        ]
        enforced = [
            "of this machine's files, only the project, its git folder, skills and a scratch folder are there",
            "git hooks, git config and read-only paths can't be changed",
            "hidden paths can't be read",
            "none of our variables",
            "this machine's processes are out of sight",
            *(claim for holds, claim, _ in claims if holds),
        ]
        gaps = [
            "a guarded path that does not exist yet, such as .git/commondir, can be made",
            "a guarded file that is made or replaced from outside is briefly open to commands that are running",
            "no limit on disk space or processor time",
            *(gap for holds, _, gap in claims if not holds),
            *([f"whatever these arguments allow: {' '.join(self._arguments)}"] if self._arguments else []),
        ]
        is_read_only = bool(self._boundary and self._boundary.is_read_only)
        return Containment(self._kind, tuple(enforced), tuple(gaps), is_read_only, holds_network=not self._network)

    def may_write(self, path: str) -> bool:
        """What lies outside the project is the container's own."""
        return True

    @abstractmethod
    async def _route_to(self, inside: Inside) -> Route: ...

    async def _route(self) -> Route:
        if self._boundary is None:
            raise OSError(errno.EINVAL, "A container needs a project. Use what `for_session(boundary)` gives.")
        mounts = self._mounts = self._mounts or ProjectMounts(self._boundary)
        variables = {"TMPDIR": mounts.tmp, **await _git_identity(mounts.folder)}
        masks = tempfile.mkdtemp(prefix="masks-", dir=self._boundary.scratch)
        try:
            return await self._route_to(
                Inside(mounts.folder, mounts.tmp, mounts.arguments(Path(masks)), variables, masks)
            )
        except BaseException:
            mounts.release()
            for mask in Path(masks).iterdir():
                mask.chmod(0o700)
            shutil.rmtree(masks)
            raise

    def _why_outdated(self) -> str:
        path = self._mounts and (self._mounts.replaced() or self._mounts.added())
        return _must_guard(path) if path else ""

    async def _connect(self) -> Connection:
        connection = await super()._connect()
        if self._watching is None or self._watching.done():
            self._watching = asyncio.create_task(self._watch(connection))
        return connection

    async def _disconnect(self, why: str) -> None:
        watching, self._watching = self._watching, None
        if watching and not watching.done():
            watching.cancel()
        if self._mounts:
            self._mounts.release()
        await super()._disconnect(why)

    async def _watch(self, connection: Connection) -> None:
        """Commands that are running would not wait for our next look before they used a guard that has fallen."""
        while self._mounts and connection.is_open():
            if path := self._mounts.replaced():
                await connection.close(_must_guard(path))
            await asyncio.sleep(_WATCH_SECONDS)


def _must_guard(path: str) -> str:
    return f"{path} is new or was replaced, and guarding it takes a restart"


def _limit(text: str) -> int:
    return int(text) if text.isdecimal() and int(text) < _UNLIMITED else 0


async def _git_identity(folder: str) -> dict[str, str]:
    """The user's name and address, without which git won't commit. The rest of their config stays outside."""
    if not (git := shutil.which("git")):
        return {}
    listing = await output_of([git, "-C", folder, "config", "--get-regexp", r"^user\.(name|email)$"], _GIT_SECONDS)
    found = dict(re.findall(r"(?m)^user\.(name|email) (.+)$", listing))
    return {f"GIT_{role}_{key.upper()}": value for key, value in found.items() for role in ("AUTHOR", "COMMITTER")}
