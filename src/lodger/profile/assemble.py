"""From a home folder to an agent."""

import logging
import os
import re
from collections.abc import Collection, Iterable
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from msgspec import to_builtins

from lodger.agent import Agent
from lodger.core.content import Thinking
from lodger.core.errors import UsageError
from lodger.core.masking import secret_variables
from lodger.extensions import scripts
from lodger.extensions.authoring import Authoring
from lodger.extensions.board.extension import Board
from lodger.extensions.checkpoints import Checkpoints
from lodger.extensions.coding import Coding
from lodger.extensions.memory import Memory
from lodger.extensions.permissions import Permissions
from lodger.extensions.planning import Planning
from lodger.extensions.questions import Questions
from lodger.extensions.recall import Recall
from lodger.extensions.skills import Skills
from lodger.extensions.subagents import Subagent, Subagents
from lodger.models.model import Model
from lodger.models.providers import default_model, key_variables, resolve_model, with_built_in
from lodger.profile.absent_tools import AbsentTools, is_of_some_sessions
from lodger.profile.additions import Addition, load_additions
from lodger.profile.anchors import Anchor, needs_folder
from lodger.profile.cloud import CloudAccounts, Downloads
from lodger.profile.dotenv import read_dotenv
from lodger.profile.environments import KeepEnvironment, choose_environment
from lodger.profile.files import files_in, read_text
from lodger.profile.follow_through import follow_through
from lodger.profile.home import OWNERS_WORKSPACE, STORE, USUAL_HOME, find_home, home_of
from lodger.profile.listing import listing
from lodger.profile.pacing import pacing
from lodger.profile.project import AGENTS, CONFIG, EXTENSIONS, PROMPTS, Project
from lodger.profile.reach import accounts_of, mcp, reach
from lodger.profile.reach.remote import remote_agents
from lodger.profile.settings import Settings, read_settings
from lodger.runtime.toolbox import is_known, names_in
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
        usual, self._shared = (Path(os.path.expanduser(each)) for each in (USUAL_HOME, "~/.agents"))  # noqa: PTH111
        self._other_homes = self.root, usual, self._shared
        self.project = Project(self.folder, self.home, self._other_homes)
        self._home_settings = read_settings(self.home / "config.toml")
        self._dotenv = read_dotenv(self.home / ".env")
        self.variables = self._dotenv | {name: value for name, value in os.environ.items() if value}
        self.store = store or self.store_at(self._home_settings.store)

    def store_at(self, url: str | None) -> Store:
        """With no URL, the home's own."""
        return open_store(url or self.home / STORE, *map(self.variables.get, ("LODGER_MACHINE", "PGPASSWORD")))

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
        if not other._is_workspace:
            other.project = Project(folder, self.home, self._other_homes)
            for loaded in ("settings", "additions", "skills"):
                vars(other).pop(loaded, None)
        return other

    @property
    def store_password(self) -> list[str]:
        """As it is written in the URL, if it is."""
        return re.findall(r"(?:://[^:/@]*:(?=[^/@]*@)|[?&]password=)([^@&]+)", self._home_settings.store or "")

    @property
    def is_visitors(self) -> bool:
        """Whether the folder is the workspace of someone other than the owner."""
        return self._is_workspace and self.folder.name != OWNERS_WORKSPACE

    @property
    def _is_workspace(self) -> bool:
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

    def agent(
        self,
        model: Model,
        *,
        extensions: Iterable[object] = (),
        thinking: Thinking | None = None,
        only_tools: Collection[str] | None = None,
        allowed_tools: Collection[str] | None = None,
        max_steps: int | None = None,
        max_cost: float | None = None,
        auto_approve: bool = False,
        environment: str | None = None,
        is_unattended: bool = False,
        secrets: Iterable[str] = (),
    ) -> Agent:
        """Of `only_tools` each must exist. Of `allowed_tools`, a role's, those are kept that do."""
        keys = [self.variables.get(name, "") for name in key_variables(self.settings.providers)]
        coding, rules = self._coding(environment), self.settings.permissions
        learns = allowed_tools is None or "memory" in allowed_tools
        is_anchored = self.store.machine and allowed_tools != () and needs_folder(self.settings, environment)
        assembled = [
            *self.sharing,  # before anything reads them
            *([Anchor()] if is_anchored else []),
            self.skills,  # before the others, so that any other command wins over a skill of its name
            *extensions,
            self.checkpoints(coding.environment.shares_project),  # outermost, so that it sees what hooks change
            coding,
            CloudAccounts(self.variables),
            *([Downloads(coding, self.folder)] if coding.environment.is_per_session else []),
            self.permissions(),
            *([KeepEnvironment(environment)] if environment and not self.is_visitors else []),
            *self._shell_hooks(),
            self._subagents(),
            Planning(),
            self.memory(),
            self.recall(),
            self.board(),
            Questions(),
            Authoring(self.home / "extensions"),
            *([scripts.Scripts(**to_builtins(self.settings.scripts))] if scripts.is_installed() else []),
            *reach(self),
            *pacing(self.settings, self.model, max_steps, max_cost),
            *follow_through(self.settings, self.model, is_unattended, learns),
            *(accounts.extensions(learns) if (accounts := accounts_of(self)) else []),  # once no hook has more to ask
            *self._users_extensions(),  # last, so that their tools and commands replace ours
        ]
        offered = {name for each in assembled for name in names_in(getattr(each, "tools", ()))}
        return Agent(
            model,
            instructions=read_text(self.home / "SOUL.md"),
            extensions=[*assembled, AbsentTools(offered)],
            store=self.store,
            side_model=self.model(self.settings.side_model) if self.settings.side_model else None,
            watchdog=self.settings.watchdog,
            thinking=thinking or self.settings.thinking,
            only_tools=only_tools if allowed_tools is None else [n for n in allowed_tools if is_known(n, offered)],
            show_tools=[
                name for name in self.settings.show_tools if is_known(name, offered) or not is_of_some_sessions(name)
            ],
            auto_approve=auto_approve,
            answer_within=0 if is_unattended and rules.unattended == "deny" else rules.expire_after,
            secrets=filter(None, [*keys, *secrets, *self.store_password, *secret_variables(self._dotenv).values()]),
        )

    def permissions(self) -> Permissions:
        rules = self.settings.permissions
        name = self.settings.side_model if rules.reviewer is True else rules.reviewer or None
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
        excluded = [] if self._is_workspace else [self.root]
        return Checkpoints(self.folder, self.home / "checkpoints", exclude=excluded, **options)

    def _coding(self, name: str | None) -> Coding:
        environment, folder = choose_environment(self.settings, name, self.folder, self.variables)
        walls = [self.root, self.workspaces, *([Path.home()] if self.is_visitors else [])] if self._is_workspace else []
        return Coding(
            folder or self.folder,
            environment,
            instructions=[file for file in [self.home / "AGENTS.md"] if file.is_file() and not self.is_visitors],
            protected=[] if walls else [self.root],
            guarded=[] if walls else self.project.guarded(),
            walls=walls,
        )

    def _subagents(self) -> Subagents:
        files = [
            file for each in (self.home / "agents", *self.project.trusted(AGENTS)) for file in files_in(each, ".md")
        ]
        by_name = {kind.name: kind for kind in (Subagent.load(file, self.model) for file in files)}  # the last stands
        by_name |= {kind.name: kind for kind in remote_agents(self)}
        return Subagents(*by_name.values(), **to_builtins(self.settings.subagents))

    def _shell_hooks(self) -> list[object]:
        if not self.settings.hooks:
            return []
        from lodger.extensions import ShellHooks

        return [ShellHooks(self.settings.hooks, self.folder)]

    def _users_extensions(self) -> list[object]:
        for addition in self.additions:
            if addition.may_be_gate:
                raise UsageError(f"{addition.problem}\nIt may be a gate, so it is not skipped. Mend it or remove it.")
        return [addition.extension for addition in self.additions if not addition.problem]


def load_agent(profile: str | None = None) -> Agent:
    """The agent that the `lodger` command would use in the current folder, with the same sessions."""
    loaded = Profile(profile)
    if not loaded.model_name and (notice := download_notice()):
        raise loaded.no_model(notice)
    agent = loaded.agent(loaded.model(loaded.model_name or "local"))
    for warning in loaded.warnings:
        logging.getLogger("lodger").warning("%s", warning)
    return agent


def download_notice() -> str | None:
    from lodger.models.local import LocalModel

    return LocalModel().download_notice()
