"""What `lodger doctor` looks at. To add a check, write a function and name it in one of the tables at the end."""

import os
import shlex
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import TypeVar

from lodger.cli.findings import Finding, Status, Verdict
from lodger.cli.installation import optional_parts, versions
from lodger.core.errors import LodgerError, describe
from lodger.core.paths import expanded
from lodger.environments.environment import Containment
from lodger.extensions.coding.access import UNCONFINED
from lodger.models.local import weights
from lodger.models.local.server import server_command
from lodger.models.providers import key_variables
from lodger.profile.assemble import assemble
from lodger.profile.dotenv import read_dotenv
from lodger.profile.environments import choose_environment
from lodger.profile.home import find_home
from lodger.profile.profile import Profile, download_notice
from lodger.profile.reach import accounts_of, browser, mcp, media, remote, web
from lodger.profile.settings import read_settings
from lodger.profile.trial import tried_environment
from lodger.runtime.threads import resolved

T = TypeVar("T")

_SESSIONS_READ = 100
_NO_BOUNDARY = "commands have all the rights of the remote user, so the risky ones ask first"


_Checks = Mapping[str, Callable[[T], Verdict | Awaitable[Verdict]]]
_SKIPPED = Verdict("skipped", "until what is above is mended")


async def examine(profile_name: str | None, lodger: str) -> list[Finding]:
    """`lodger` is how a suggested command starts."""
    verdicts = await _examine_profile(profile_name)
    return [*versions(), *(verdict.about(name, lodger) for name, verdict in verdicts.items()), *optional_parts()]


async def _examine_profile(name: str | None) -> dict[str, Verdict]:
    try:
        home = find_home(name)
    except (LodgerError, OSError) as error:
        return {"home": Verdict("broken", describe(error))}
    verdicts = await _apply(_FILE_CHECKS, home)
    try:
        profile = Profile(name)
    except LodgerError:  # for a cause that is among the verdicts
        return verdicts | dict.fromkeys(_PROFILE_CHECKS, _SKIPPED)
    try:
        return verdicts | await _apply(_PROFILE_CHECKS, profile)
    finally:
        await profile.store.close()


async def _apply(checks: _Checks[T], subject: T) -> dict[str, Verdict]:
    """A check that raises has found something broken, and the others still run."""
    verdicts: dict[str, Verdict] = {}
    for name, check in checks.items():
        try:
            verdicts[name] = await resolved(check(subject))
        except (LodgerError, OSError) as error:
            broken = Verdict("broken", describe(error))
            verdicts[name] = _SKIPPED if broken in verdicts.values() else broken
    return verdicts


def _home(home: Path) -> Verdict:
    nearest = next(each for each in (home, *home.parents) if os.path.lexists(each))
    if not (nearest.is_dir() and os.access(nearest, os.R_OK | os.W_OK | os.X_OK)):
        return Verdict("broken", f"{nearest} is not a folder that you can write to", "Mend it, or set LODGER_HOME.")
    if nearest != home:
        return Verdict("ok", f"{home} will be made on first use")
    return _exposure(home, "700") or Verdict("ok", str(home))


def _settings(home: Path) -> Verdict:
    file = home / "config.toml"
    try:
        read_settings(file)
    except LodgerError as error:
        return Verdict("broken", str(error), command="config edit")
    return Verdict("ok", str(file) if file.exists() else "none, so the defaults hold")


def _env_file(home: Path) -> Verdict:
    file = home / ".env"
    read_dotenv(file)
    return (_exposure(file, "600") or Verdict("ok", str(file))) if file.exists() else Verdict("ok", "none")


def _exposure(path: Path, mode: str) -> Verdict | None:
    if path.stat().st_mode & 0o077:
        return Verdict("warning", f"{path} is open to other users", f"Run: chmod {mode} {shlex.quote(str(path))}")
    return None


def _keys(profile: Profile) -> Verdict:
    saved = read_dotenv(profile.home / ".env")
    names = [name for name in sorted(key_variables(profile.settings.providers)) if profile.variables.get(name)]
    detail = ", ".join(f"{name} ({'environment' if os.environ.get(name) else '.env'})" for name in names)
    if outranked := [name for name in names if saved.get(name) not in (None, "", profile.variables[name])]:
        return Verdict("warning", detail, f"To use the key in .env, unset {', '.join(outranked)} in your shell.")
    return Verdict("ok", detail or "none")


def _model(profile: Profile) -> Verdict:
    if not (name := profile.model_name):
        return Verdict("warning", "none is chosen, so the built-in one stands in", command="setup")
    model = profile.model(name)
    if name.partition("/")[0] == "local":
        return _local_model(name)
    try:
        model.check()
    except LodgerError as error:
        return Verdict("broken", str(error), command="setup")
    if getattr(model, "find_window", None):
        return Verdict("ok", f"{name}, whose server is asked for its window at first use")
    price = "" if model.price else " and no known price"
    return Verdict("ok", f"{name}, with a window of {model.context_window:,} tokens{price}")


def _local_model(name: str) -> Verdict:
    """Not opened, since that would download or load it."""
    server_command()
    if file := name.partition("/")[2]:
        weights.given(expanded(file))
    elif notice := download_notice():
        return Verdict("warning", notice)
    return Verdict("ok", name)


async def _store(profile: Profile) -> Verdict:
    store = profile.store
    if store.files and not store.files[0].exists():  # opening it would make it
        return Verdict("ok", "will be made on first use")
    sessions = await store.log.sessions()
    for session in sessions[:_SESSIONS_READ]:
        await store.log.read(session.id)
        await store.log.load(session.id)
    return Verdict("ok", f"sessions: {len(sessions):,}; read whole: {min(len(sessions), _SESSIONS_READ)}")


async def _sandbox(profile: Profile) -> Verdict:
    """Started and self-tested."""
    name = profile.settings.environment
    if name == "local":
        return Verdict("warning", f"is off. {UNCONFINED}", "Take `environment` out of the settings.")
    async with tried_environment(profile, "sandbox" if name else None) as environment:
        containment = await environment.containment()
    if containment is None:
        return Verdict("warning", f"{environment.warning} {UNCONFINED}")
    return Verdict("ok", _described(containment))


async def _environments(profile: Profile) -> Verdict:
    """A container is started and asked. Another machine is left alone."""
    status: Status = "ok"
    lines = []
    for name, table in profile.settings.environments.items():
        choose_environment(profile.settings, name, profile.folder)
        containment: Containment | None = None
        try:
            if table.kind != "ssh":
                async with tried_environment(profile, name) as environment:
                    containment = await environment.containment()
            lines.append(f"{name}: {_described(containment or Containment(table.kind, (), (_NO_BOUNDARY,)))}")
        except LodgerError as error:
            status = "broken" if name == profile.settings.environment or status == "broken" else "warning"
            lines.append(f"{name}: {error}")
    return Verdict(status, "\n".join(lines) or "none besides sandbox and local")


def _described(containment: Containment) -> str:
    claims = [f"enforces: {each}" for each in containment.enforced] + [f"gap: {each}" for each in containment.gaps]
    return "\n".join([containment.kind, *claims])


def _trust(profile: Profile) -> Verdict:
    root = profile.project.root
    if profile.untrusted:
        detail = f"{root} is not trusted, so these don't load: {', '.join(each.name for each in profile.untrusted)}"
        return Verdict("warning", detail, "Read them first: they can run code.", command="trust")
    return Verdict("ok", f"{root} is trusted" if profile.project.decision else "nothing here needs it")


def _extensions(profile: Profile) -> Verdict:
    if profile.problems:
        return Verdict("broken", "\n".join(profile.problems))
    assemble(profile, profile.model("local"))  # starts nothing, and refuses a rule or subagent that names no tool
    lines = [f"{kind}: {', '.join(names)}" for kind, names in profile.loaded.items()]
    return Verdict("ok", "\n".join(lines) or "none")


def _reach(profile: Profile) -> Verdict:
    """Nothing is started or connected to."""
    broken = [*mcp.problems(profile), *remote.missing(profile)]
    broken += [f"{name}: {problem}" for name, problem in media.problems(profile).items() if problem]
    absent = [*web.missing(profile), *browser.missing(profile)]
    if broken or absent:
        return Verdict("broken" if broken else "absent", "\n".join([*broken, *absent]))
    if servers := mcp.usable(profile):
        return Verdict("ok", f"MCP servers, not tried: {', '.join(servers)}", command="mcp list")
    return Verdict("ok", "the web and the browser are ready")


async def _memory_service(profile: Profile) -> Verdict:
    """It is searched once, and told nothing."""
    accounts = accounts_of(profile)
    if accounts and (problem := accounts.problems.get("memory_service")):
        return Verdict("broken", problem)
    if not (accounts and accounts.memory):
        return Verdict("ok", "none")
    await accounts.memory.search("preferences")
    return Verdict("ok", f"{accounts.memory.title} answers")


async def _home_assistant(profile: Profile) -> Verdict:
    accounts = accounts_of(profile)
    if accounts and (problem := accounts.problems.get("homeassistant")):
        return Verdict("broken", problem)
    return Verdict("ok", await accounts.home.check() if accounts and accounts.home else "none")


async def _channels(profile: Profile) -> Verdict:
    from lodger.service.trial import try_channel

    status: Status = "ok"
    lines = []
    for name, table in profile.settings.channels.items():
        try:
            lines.append(f"{name}: {await try_channel(name, table, profile.variables, profile.home / 'config.toml')}")
        except LodgerError as error:
            status = "broken"
            lines.append(f"{name}: {error}")
    return Verdict(status, "\n".join(lines) or "none")


_FILE_CHECKS: _Checks[Path] = {"home": _home, "settings": _settings, ".env": _env_file}
_PROFILE_CHECKS: _Checks[Profile] = {
    "keys": _keys,
    "model": _model,
    "store": _store,
    "sandbox": _sandbox,
    "environments": _environments,
    "trust": _trust,
    "extensions": _extensions,
    "reach": _reach,
    "memory_service": _memory_service,
    "homeassistant": _home_assistant,
    "channels": _channels,
}
