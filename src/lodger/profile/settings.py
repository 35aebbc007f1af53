"""config.toml. A mistake in it is an error that names the line, never a fall back to defaults."""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin, get_type_hints

import msgspec
from msgspec import Meta, Struct

from lodger.core.content import Thinking
from lodger.core.errors import UsageError, did_you_mean
from lodger.environments.sandbox import KindName
from lodger.environments.settings import EnvironmentSettings
from lodger.extensions.mcp.server import McpServer
from lodger.extensions.shell_hooks.settings import HookSettings
from lodger.models.providers import Provider
from lodger.profile.files import read_text
from lodger.profile.reach.browser import BrowserSettings
from lodger.profile.reach.media import PictureSettings, VoiceSettings
from lodger.profile.reach.remote import RemoteAgentSettings
from lodger.profile.reach.web import WebSettings
from lodger.profile.service_settings import RolesSettings, ServerSettings, ServiceSettings

T = TypeVar("T")
_ADDING_UP = ("permissions", "sandbox", "hooks")
_Count = Annotated[int, Meta(ge=0)]
_Seconds = Annotated[float, Meta(ge=0)]
_Dollars = Annotated[float, Meta(ge=0, lt=1e9)]


class CompactionSettings(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    reserve: _Count | None = None
    keep: _Count | None = None
    mask_at: Annotated[float, Meta(gt=0, le=1)] | None = None


class RetrySettings(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    attempts: Annotated[int, Meta(ge=1)] | None = None
    delay: _Seconds | None = None
    max_delay: _Seconds | None = None
    max_retry_after: _Seconds | None = None


class BudgetSettings(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    per_session: _Dollars | None = None
    per_day: _Dollars | None = None


class MemorySettings(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    user_limit: Annotated[int, Meta(ge=1)] | None = None
    notes_limit: Annotated[int, Meta(ge=1)] | None = None


class MemoryServiceSettings(Struct, frozen=True, forbid_unknown_fields=True):
    kind: Literal["mem0", "honcho", "supermemory"] | None = None
    api_key_env: str | None = None
    url: str | None = None
    user: Annotated[str, Meta(pattern="^[a-zA-Z0-9_-]{1,64}$")] | None = None
    save: bool = True
    timeout: Annotated[float, Meta(gt=0, le=30)] = 3
    retry_after: Annotated[float, Meta(ge=0, le=86_400)] = 60


class HomeAssistantSettings(Struct, frozen=True, forbid_unknown_fields=True):
    url: str | None = None
    token_env: str = "HASS_TOKEN"
    timeout: Annotated[float, Meta(gt=0, le=300)] = 30


class LearningSettings(Struct, frozen=True, forbid_unknown_fields=True):
    reviews: bool = True
    hold: bool = False
    steps: Annotated[int, Meta(ge=1)] = 10
    turns: Annotated[int, Meta(ge=1)] = 10


class RecallSettings(Struct, frozen=True, forbid_unknown_fields=True):
    meaning: bool = False


class SubagentSettings(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    parallel: Annotated[int, Meta(ge=1)] | None = None
    depth: Annotated[int, Meta(ge=1, le=8)] | None = None
    per_turn: Annotated[int, Meta(ge=1)] | None = None


class TelemetrySettings(Struct, frozen=True, forbid_unknown_fields=True):
    enabled: bool = False
    endpoint: str | None = None


class CheckpointSettings(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    enabled: bool | None = None
    max_file_mb: Annotated[float, Meta(gt=0, lt=1e9)] | None = None
    max_files: Annotated[int, Meta(gt=0, lt=10**9)] | None = None
    days: Annotated[float, Meta(gt=0, lt=1e9)] | None = None


class GoalSettings(Struct, frozen=True, forbid_unknown_fields=True):
    rounds: Annotated[int, Meta(gt=0, lt=10**9)] = 20
    timeout: Annotated[float, Meta(gt=0, lt=1e9)] = 600
    judge: str | None = None


class ScriptSettings(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    seconds: Annotated[float, Meta(gt=0, le=3_600)] | None = None
    memory_mb: Annotated[int, Meta(gt=0, le=65_536)] | None = None
    calls: Annotated[int, Meta(gt=0, le=1_000)] | None = None


class BoardSettings(Struct, frozen=True, forbid_unknown_fields=True):
    workers: Annotated[int, Meta(ge=0, le=64)] = 2
    max_failures: Annotated[int, Meta(ge=1, le=20)] = 3
    retry_delay: Annotated[float, Meta(ge=0, le=86_400)] = 30
    max_steps: Annotated[int, Meta(ge=1)] = 200


class PermissionSettings(Struct, frozen=True, forbid_unknown_fields=True):
    deny: tuple[str, ...] = ()
    ask: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()
    reviewer: str | bool = False  # true is the side model
    after_outside: Literal["ask", "allow"] = "ask"
    unattended: Literal["pause", "deny"] = "pause"
    expire_after: Annotated[float, Meta(gt=0, lt=1e9)] | None = None


class SandboxSettings(Struct, frozen=True, forbid_unknown_fields=True):
    allow_domains: tuple[str, ...] = ()
    allow_writes: tuple[str, ...] = ()
    pass_variables: tuple[str, ...] = ()
    kind: KindName | None = None


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    store: Annotated[str, Meta(pattern="^postgres(ql)?://")] | None = None
    model: str | None = None
    fallback: tuple[str, ...] = ()
    side_model: str | None = None
    thinking: Thinking | None = None
    watchdog: Annotated[float, Meta(ge=0, lt=1e9)] = 600
    environment: str | None = None
    todos: bool = False
    nudges: bool = True
    show_tools: tuple[str, ...] = ()
    providers: dict[str, Provider] = {}
    compaction: CompactionSettings = CompactionSettings()
    retry: RetrySettings = RetrySettings()
    budget: BudgetSettings = BudgetSettings()
    memory: MemorySettings = MemorySettings()
    memory_service: MemoryServiceSettings = MemoryServiceSettings()
    learning: LearningSettings = LearningSettings()
    recall: RecallSettings = RecallSettings()
    subagents: SubagentSettings = SubagentSettings()
    telemetry: TelemetrySettings = TelemetrySettings()
    checkpoints: CheckpointSettings = CheckpointSettings()
    goals: GoalSettings = GoalSettings()
    permissions: PermissionSettings = PermissionSettings()
    sandbox: SandboxSettings = SandboxSettings()
    environments: dict[str, EnvironmentSettings] = {}
    board: BoardSettings = BoardSettings()
    hooks: HookSettings = HookSettings()
    scripts: ScriptSettings = ScriptSettings()
    mcp: dict[str, McpServer] = {}
    web: WebSettings = WebSettings()
    browser: BrowserSettings = BrowserSettings()
    pictures: PictureSettings = PictureSettings()
    voice: VoiceSettings = VoiceSettings()
    homeassistant: HomeAssistantSettings = HomeAssistantSettings()
    a2a: dict[str, RemoteAgentSettings] = {}
    service: ServiceSettings = ServiceSettings()
    server: ServerSettings = ServerSettings()
    roles: RolesSettings = RolesSettings()
    channels: dict[str, dict[str, Any]] = {}  # each kind checks its own table, so that no start has to import it


def read_settings(*files: Path) -> Settings:
    """Each file is laid over the ones before it, key by key. Rules and hooks add up, so a project can't drop any."""
    table: dict[str, Any] = {}
    settings = Settings()
    for file in files:
        table = _overlaid(table, _parsed(read_text(file), file))
        settings = converted(table, Settings, file)  # after each, so that a mistake is laid at the right door
    return settings


def _parsed(text: str, file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{file} is not valid TOML: {error}.") from error


def _overlaid(under: Any, over: Any, adds_up: bool = False) -> Any:
    if isinstance(under, dict) and isinstance(over, dict):
        return under | {key: _overlaid(under.get(key), over[key], adds_up or key in _ADDING_UP) for key in over}
    return under + over if adds_up and isinstance(under, list) and isinstance(over, list) else over


def converted(table: dict[str, Any], kind: type[T], file: Path, at: tuple[str, ...] = ()) -> T:
    """`at` has the keys that lead to the table in the file."""
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        keys, problem = _culprit(table, kind, at) or (at, str(error))
        raise UsageError(f"{file}, line {_line_of(keys, read_text(file))}: {'.'.join(keys)} {problem}") from error


def _culprit(value: Any, kind: Any, keys: tuple[str, ...] = ()) -> tuple[tuple[str, ...], str] | None:
    """The innermost setting that is wrong, and how. msgspec's own message leaves out the names of tables."""
    try:
        msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        if isinstance(value, dict) and (fields := _fields(kind, value)):
            for key, inner in value.items():
                if key not in fields:
                    hint = did_you_mean(key, fields) or f" Here there are: {', '.join(fields)}."
                    return (*keys, key), f"is not a setting.{hint}"
                if found := _culprit(inner, fields[key], (*keys, key)):
                    return found
        choices = [each for option in get_args(kind) for each in get_args(option) if isinstance(each, str)]
        return keys, f"must be one of: {', '.join(choices)}." if choices else f"is wrong: {error}."
    return None


def _fields(kind: Any, table: dict[str, Any]) -> dict[str, Any]:
    for option in (kind, *get_args(kind)):  # looks inside `X | None`
        if get_origin(option) is dict:
            return dict.fromkeys(table, get_args(option)[1])
        if isinstance(option, type) and issubclass(option, Struct):
            return get_type_hints(option, include_extras=True)
    return {}


def _line_of(keys: tuple[str, ...], text: str) -> int:
    """Found by looking for each key after the one before, since tomllib keeps no positions."""
    text, position = re.sub(r"#.*", "", text), 0
    for key in keys:
        if found := re.compile(rf"(?<![\w-]){re.escape(key)}[\"']?\s*[=.\]]").search(text, position):
            position = found.end()
    return text.count("\n", 0, position) + 1
