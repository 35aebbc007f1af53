"""What a project brings along. It could run code or redirect a key, so it loads only once the user trusts it."""

import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from lodger.core.errors import LodgerError, UsageError
from lodger.environments.local import Local
from lodger.profile.files import files_in, read_text

OWN_FOLDER = ".lodger"
CONFIG, EXTENSIONS, PROMPTS, AGENTS = (
    f"{OWN_FOLDER}/{name}" for name in ("config.toml", "extensions", "prompts", "agents")
)
SKILLS = (".claude/skills", ".agents/skills", f"{OWN_FOLDER}/skills")
MCP = ".mcp.json"
_NEEDS_TRUST = (CONFIG, EXTENSIONS, PROMPTS, AGENTS, MCP, *SKILLS)


class Project:
    """The project that `folder` lies in. Trust is given to its root, and covers no other project below that."""

    def __init__(self, folder: Path, home: Path, other_homes: tuple[Path, ...] = ()) -> None:
        self._decisions = home / "trust.json"
        self._homes = {_real(each) for each in (home, *other_homes)}
        start = _real(folder)
        self.root = next(filter(self._is_root, (start, *start.parents)), start)

    @cached_property
    def contents(self) -> list[Path]:
        """Whatever is there that needs trust."""
        paths = (self.root / name for name in _NEEDS_TRUST)
        return [path for path in paths if os.path.lexists(path) and _real(path.parent) not in self._homes]

    @cached_property
    def decision(self) -> bool | None:
        """None until the user has said yes or no. A later answer counts from the next reload."""
        return _read_decisions(self._decisions).get(str(self.root))

    def trusted(self, name: str) -> list[Path]:
        """The path of this name, if it is there and may be loaded."""
        return [path for path in self.contents if path == self.root / name and self.decision]

    def skill_folders(self) -> list[Path]:
        """Those that may be loaded, even if they are not there: no command must make one."""
        paths = [self.root / name for name in SKILLS] if self.decision else []
        return [path for path in paths if _real(path.parent) not in self._homes]

    def guarded(self) -> list[Path]:
        """What runs at the next start with no gate at all, and wherever a link among that leads."""
        own = self.root / OWN_FOLDER
        if self.decision:
            with suppress(OSError):
                own.mkdir(exist_ok=True)  # a sandbox can make read-only only what is there
        files = (file for each in self.contents for file in (each, *files_in(each)))
        return [own, *(_real(file) for file in files if file.is_symlink())]

    async def decide(self, trusted: bool) -> None:
        import json

        decisions = _read_decisions(self._decisions) | {str(self.root): trusted}
        try:
            await Local().write(str(self._decisions), f"{json.dumps(decisions, indent=2)}\n".encode())
        except OSError as error:
            raise LodgerError(f"{self._decisions} can't be written: {error.strerror}.") from error

    def _is_root(self, folder: Path) -> bool:
        own = folder / OWN_FOLDER
        return os.path.lexists(folder / ".git") or (os.path.lexists(own) and _real(own) not in self._homes)


def from_repository_root(folder: Path) -> list[Path]:
    """The folders from the root of its git repository down to itself. Outside a repository, only itself."""
    upward = [folder, *folder.parents]
    height = next((height for height, each in enumerate(upward) if os.path.lexists(each / ".git")), 0)
    return upward[height::-1]


def _read_decisions(file: Path) -> dict[str, bool]:
    if not (text := read_text(file).strip()):
        return {}
    import json  # unlike msgspec, it can spell a folder's name that is not UTF-8

    try:
        decisions = json.loads(text)
    except json.JSONDecodeError as error:
        raise UsageError(
            f"{file}, line {error.lineno}: {error.msg}. Mend it, or delete it to be asked anew."
        ) from error
    except (RecursionError, ValueError):  # nested too deeply, or a number of thousands of digits
        decisions = None
    if not isinstance(decisions, dict) or not all(isinstance(each, bool) for each in decisions.values()):
        raise UsageError(f'{file} must give each folder true or false, as in {{"/srv/shop": true}}.')
    return decisions


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # unlike `resolve`, it bears links that lead in a circle
