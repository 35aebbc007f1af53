"""What a home and a project say: settings, keys, additions, and the parts that the surfaces use too."""

import os
import re
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from msgspec import to_builtins

from lodger.core.errors import UsageError
from lodger.core.masking import secret_variables
from lodger.core.paths import expanded
from lodger.extensions.board.extension import Board
from lodger.extensions.checkpoints import Checkpoints
from lodger.extensions.memory import Memory
from lodger.extensions.permissions import Permissions
from lodger.extensions.recall import Recall
from lodger.extensions.skills import Skills
from lodger.models.model import Model
from lodger.models.providers import default_model, key_variables, resolve_model, with_built_in
from lodger.profile.additions import Addition, load_additions
from lodger.profile.dotenv import read_dotenv, with_environment
from lodger.profile.home import OWNERS_WORKSPACE, STORE, USUAL_HOME, find_home, home_of
from lodger.profile.listing import listing
from lodger.profile.project import CONFIG, EXTENSIONS, PROMPTS, Project
from lodger.profile.reach import accounts_of, mcp
from lodger.profile.settings import Settings, read_settings
from lodger.stores import Store
from lodger.stores.opening import open_store

if TYPE_CHECKING:
    from lodger.extensions.learning.sharing import SharedFolder


class Profile:
    """A home, as seen from a working folder. None of the user's code runs until something asks for `additions`."""

    def __init__(self, name: str | None = None, folder: Path | None = None, store: Store | None = None) -> None:
        self.name = name
        self.folder = folder or Path.cwd()
        self.root = home_of(None)
        self.home = find_home(name)
        self._shared = expanded("~/.agents")
        self._other_homes = self.root, expanded(USUAL_HOME), self._shared
        self.project = Project(self.folder, self.home, self._other_homes)
        self._home_settings = read_settings(self.home / "config.toml")
        self._dotenv = read_dotenv(self.home / ".env")
        self.variables = with_environment(self._dotenv)
        self.store = store or self.store_at(self._home_settings.store)

    def store_at(self, url: str | None) -> Store:
        """With no URL, the home's own."""
        machine, password = self.variables.get("LODGER_MACHINE"), self.variables.get("PGPASSWORD")
        return open_store(url or self.home / STORE, machine, password)

    @cached_property
    def sharing(self) -> list["SharedFolder"]:
        if not self.store.machine:
            return []
        from lodger.extensions.learning.sharing import SharedFolder

        return [SharedFolder(self.store, name, self.home / name) for name in ("memory", "skills")]

    async def share(self) -> None:
        """Brings memory and skills into line with those of the other machines."""
        for folder in self.sharing:
            await folder.sync()

    def reloaded(self, folder: Path | None = None) -> "Profile":
        """With its files read again, for work in this folder."""
        return Profile(self.name, folder or self.folder, self.store)

    def at(self, folder: Path) -> Self:
        """For work in this folder, with what has been read of the home. A workspace adds nothing to that."""
        other = copy(self)
        other.sharing = self.sharing
        other.folder = folder
        if not other.is_workspace:
            other.project = Project(folder, self.home, self._other_homes)
            for loaded in ("settings", "additions", "skills"):
                vars(other).pop(loaded, None)
        return other

    @property
    def store_password(self) -> list[str]:
        """As it is written in the URL, if it is."""
        return re.findall(r"(?:://[^:/@]*:(?=[^/@]*@)|[?&]password=)([^@&]+)", self._home_settings.store or "")

    @property
    def secrets(self) -> list[str]:
        """What must never reach the log."""
        keys = [self.variables.get(name, "") for name in key_variables(self.settings.providers)]
        return list(filter(None, [*keys, *self.store_password, *secret_variables(self._dotenv).values()]))

    @property
    def is_visitors(self) -> bool:
        """Whether the folder is the workspace of someone other than the owner."""
        return self.is_workspace and self.folder.name != OWNERS_WORKSPACE

    @property
    def is_workspace(self) -> bool:
        return self.folder.parent == self.workspaces

    @cached_property
    def workspaces(self) -> Path:
        return Path(os.path.realpath(self.home / "workspaces"))

    @cached_property
    def settings(self) -> Settings:
        """A project's are read late, so that a mistake in them can't keep the user from revoking the trust."""
        overlays = self.project.trusted(CONFIG)
        return read_settings(self.home / "config.toml", *overlays) if overlays else self._home_settings

    @property
    def untrusted(self) -> list[Path]:
        """What the project has that is not loaded."""
        return self.project.contents if self.project.contents and not self.project.decision else []

    @property
    def should_ask_trust(self) -> bool:
        return bool(self.untrusted) and self.project.decision is None

    @cached_property
    def additions(self) -> list[Addition]:
        extensions = [self.home / "extensions", *self.project.trusted(EXTENSIONS)]
        prompts = [self.home / "prompts", *self.project.trusted(PROMPTS)]
        return load_additions(extensions, prompts, self.folder)

    @cached_property
    def skills(self) -> Skills:
        own = self.home / "skills"
        folders = Skills.BUILT_IN, self._shared / "skills", own, *self.project.skill_folders()
        return Skills(*folders, own=own, hold=self.settings.learning.hold)

    @property
    def loaded(self) -> dict[str, list[str]]:
        """The names of the instructions, extensions and prompts in use, by kind."""
        return listing(self.home, self.folder, self.additions)

    @property
    def problems(self) -> list[str]:
        """A line for each broken extension, template or skill."""
        return [each.problem for each in self.additions if each.problem] + self.skills.at_start.problems

    @property
    def warnings(self) -> list[str]:
        """What a person should know before the first turn."""
        warnings = [f"Skipped {problem}" for problem in (*self.problems, *mcp.problems(self))]
        if accounts := accounts_of(self):
            warnings += [f"Skipped [{table}]: {problem}" for table, problem in accounts.problems.items()]
        if self.should_ask_trust:
            warnings.append(f"Not loaded until you run `lodger trust`: {', '.join(map(str, self.untrusted))}")
        return warnings

    @property
    def model_name(self) -> str | None:
        """The model that the settings name or a key implies."""
        return self.settings.model or default_model(self.variables)

    def usual_model_name(self) -> str:
        """For where nobody can be asked: the built-in model stands in only if it needs no download."""
        if not self.model_name and (notice := download_notice()):
            raise self.no_model(notice)
        return self.model_name or "local"

    def model(self, name: str) -> Model:
        return resolve_model(name, self.settings.providers, self.variables)

    @property
    def model_names(self) -> list[str]:
        """The models that the settings describe, and the default of each provider that has its key."""
        described = [f"{p}/{name}" for p, table in self.settings.providers.items() for name in table.models or ()]
        known = with_built_in(self.settings.providers)
        keyed = [f"{p}/{t.default_model}" for p, t in known.items() if t.default_model and t.keys(self.variables)]
        return list(dict.fromkeys(filter(None, [self.settings.model, *described, *keyed, "local"])))

    def no_model(self, notice: str) -> UsageError:
        return UsageError(
            f"No model is chosen. Run lodger setup, or set a key such as OPENAI_API_KEY.\n"
            f"Or use the built-in one with --model local. {notice}"
        )

    def permissions(self) -> Permissions:
        rules = self.settings.permissions
        name = self.settings.side_model if rules.reviewer is True else rules.reviewer
        if rules.reviewer and not name:
            raise UsageError("permissions.reviewer is true, so name a side_model too.")
        reviewer = self.model(name) if name else None
        deny = [*rules.deny, "outside"] if self.is_visitors else rules.deny  # no wall would hold there
        return Permissions(
            deny=deny, ask=rules.ask, allow=rules.allow, reviewer=reviewer, after_outside=rules.after_outside
        )

    def memory(self) -> Memory:
        return Memory(self.home / "memory", hold=self.settings.learning.hold, **to_builtins(self.settings.memory))

    def recall(self) -> Recall:
        return Recall(self.store, meaning=self.settings.recall.meaning)

    def board(self) -> Board:
        settings = self.settings.board
        return Board(self.store, max_failures=settings.max_failures, retry_delay=settings.retry_delay)

    def checkpoints(self, shares_project: bool = True) -> Checkpoints:
        options = to_builtins(self.settings.checkpoints) | ({} if shares_project else {"enabled": False})
        excluded = [] if self.is_workspace else [self.root]
        return Checkpoints(self.folder, self.home / "checkpoints", exclude=excluded, **options)


def download_notice() -> str | None:
    from lodger.models.local import LocalModel

    return LocalModel().download_notice()
