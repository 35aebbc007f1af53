"""From a profile to an agent: which extensions it has, and in what order."""

import logging
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from msgspec import to_builtins

from lodger import extensions as built_in
from lodger.agent import Agent
from lodger.core.content import Thinking
from lodger.core.errors import UsageError
from lodger.extensions import scripts
from lodger.extensions.authoring import Authoring
from lodger.extensions.coding import Coding
from lodger.extensions.planning import Planning
from lodger.extensions.questions import Questions
from lodger.extensions.subagents import Subagent, Subagents
from lodger.models.model import Model
from lodger.profile.absent_tools import AbsentTools, is_of_some_sessions
from lodger.profile.anchors import Anchor, needs_folder
from lodger.profile.cloud import CloudAccounts, Downloads
from lodger.profile.environments import KeepEnvironment, choose_environment
from lodger.profile.files import files_in, read_text
from lodger.profile.profile import Profile
from lodger.profile.project import AGENTS
from lodger.profile.reach import accounts_of, reach
from lodger.profile.reach.remote import remote_agents
from lodger.runtime.toolbox import is_known, names_in


def load_agent(profile: str | None = None) -> Agent:
    """The agent that the `lodger` command would use in the current folder, with the same sessions."""
    loaded = Profile(profile)
    agent = assemble(loaded, loaded.model(loaded.usual_model_name()))
    for warning in loaded.warnings:
        logging.getLogger("lodger").warning("%s", warning)
    return agent


def assemble(
    profile: Profile,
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
    coding, rules = _coding(profile, environment), profile.settings.permissions
    learns = allowed_tools is None or "memory" in allowed_tools
    is_anchored = profile.store.machine and allowed_tools != () and needs_folder(profile.settings, environment)
    accounts = accounts_of(profile)
    assembled = [
        *profile.sharing,  # before anything reads them
        *([Anchor()] if is_anchored else []),
        profile.skills,  # before the others, so that any other command wins over a skill of its name
        *extensions,
        profile.checkpoints(coding.environment.shares_project),  # outermost, so that it sees what hooks change
        coding,
        CloudAccounts(profile.variables),
        *([Downloads(coding, profile.folder)] if coding.environment.is_per_session else []),
        profile.permissions(),
        *([KeepEnvironment(environment)] if environment and not profile.is_visitors else []),
        *_shell_hooks(profile),
        _subagents(profile),
        Planning(),
        profile.memory(),
        profile.recall(),
        profile.board(),
        Questions(),
        Authoring(profile.home / "extensions"),
        *([scripts.Scripts(**to_builtins(profile.settings.scripts))] if scripts.is_installed() else []),
        *reach(profile),
        *_pacing(profile, max_steps, max_cost),
        *_follow_through(profile, is_unattended, learns),
        *(accounts.extensions(learns) if accounts else []),  # once no hook has more to ask
        *_users_extensions(profile),  # last, so that their tools and commands replace ours
    ]
    offered = {name for each in assembled for name in names_in(getattr(each, "tools", ()))}
    return Agent(
        model,
        instructions=read_text(profile.home / "SOUL.md"),
        extensions=[*assembled, AbsentTools(offered)],
        store=profile.store,
        side_model=profile.model(profile.settings.side_model) if profile.settings.side_model else None,
        watchdog=profile.settings.watchdog,
        thinking=thinking or profile.settings.thinking,
        only_tools=only_tools if allowed_tools is None else [n for n in allowed_tools if is_known(n, offered)],
        show_tools=[
            name for name in profile.settings.show_tools if is_known(name, offered) or not is_of_some_sessions(name)
        ],
        auto_approve=auto_approve,
        answer_within=0 if is_unattended and rules.unattended == "deny" else rules.expire_after,
        secrets=filter(None, [*profile.secrets, *secrets]),
    )


def _coding(profile: Profile, name: str | None) -> Coding:
    environment, folder = choose_environment(profile.settings, name, profile.folder, profile.variables)
    walls = [profile.root, profile.workspaces] if profile.is_workspace else []
    if profile.is_visitors:
        walls.append(Path.home())
    instructions = profile.home / "AGENTS.md"
    return Coding(
        folder or profile.folder,
        environment,
        instructions=[instructions] if instructions.is_file() and not profile.is_visitors else [],
        protected=[] if walls else [profile.root],
        guarded=[] if walls else profile.project.guarded(),
        walls=walls,
    )


def _subagents(profile: Profile) -> Subagents:
    folders = [profile.home / "agents", *profile.project.trusted(AGENTS)]
    written = [Subagent.load(file, profile.model) for folder in folders for file in files_in(folder, ".md")]
    by_name = {kind.name: kind for kind in (*written, *remote_agents(profile))}  # the last stands
    return Subagents(*by_name.values(), **to_builtins(profile.settings.subagents))


def _shell_hooks(profile: Profile) -> list[object]:
    hooks = profile.settings.hooks
    return [built_in.ShellHooks(hooks, profile.folder)] if hooks else []


def _users_extensions(profile: Profile) -> list[object]:
    for addition in profile.additions:
        if addition.may_be_gate:
            raise UsageError(f"{addition.problem}\nIt may be a gate, so it is not skipped. Mend it or remove it.")
    return [addition.extension for addition in profile.additions if not addition.problem]


def _pacing(profile: Profile, max_steps: int | None, max_cost: float | None) -> Iterator[object]:
    """What stands between a session and its model. The first is the outermost."""
    settings = profile.settings
    if max_steps is not None:
        yield built_in.StepLimit(max_steps)
    yield built_in.CycleGuard()
    yield built_in.CacheWatch()
    if settings.side_model:
        from lodger.extensions.titles import Titles

        yield Titles()
    if settings.fallback:
        yield built_in.Fallback(map(profile.model, settings.fallback))
    yield built_in.Compaction(**to_builtins(settings.compaction))
    if caps := to_builtins(settings.budget) | ({} if max_cost is None else {"per_session": max_cost}):
        yield built_in.Budget(**caps)
    yield built_in.Retry(**to_builtins(settings.retry))
    if settings.telemetry.enabled:
        yield built_in.Telemetry.exporting(settings.telemetry.endpoint)


def _follow_through(profile: Profile, is_unattended: bool, learns: bool) -> Iterator[object]:
    """What sees work through to its end. A goal is judged last, once nothing else has more to ask."""
    settings = profile.settings
    if settings.todos:
        yield built_in.Todos()
    if settings.nudges:
        yield built_in.Nudges()
    if learns and settings.learning.reviews:
        learning = settings.learning
        yield built_in.Learning(steps=learning.steps, turns=learning.turns, in_background=not is_unattended)
    goals = settings.goals
    judge = profile.model(goals.judge) if goals.judge else None
    yield built_in.Goals(rounds=goals.rounds, timeout=goals.timeout, judge=judge)
