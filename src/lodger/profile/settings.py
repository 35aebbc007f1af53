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
    reserve: _Count | None = None  # compact when this few tokens of the window are left. At most a quarter of it counts
    keep: _Count | None = None  # the latest tokens that stay word for word. At most a quarter of the window counts
    # The share of the window from which old tool output is masked. 1 is never.
    mask_at: Annotated[float, Meta(gt=0, le=1)] | None = None


class RetrySettings(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    attempts: Annotated[int, Meta(ge=1)] | None = None  # for one request, in all
    delay: _Seconds | None = None  # seconds before the second attempt. It doubles for each later one, with jitter
    max_delay: _Seconds | None = None  # the seconds at which it stops doubling
    max_retry_after: _Seconds | None = None  # if a provider asks for a wait of more seconds, the turn fails


class BudgetSettings(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    per_session: _Dollars | None = None  # USD. `--max-cost` outranks it, for one run
    per_day: _Dollars | None = None  # USD, for all sessions together


class MemorySettings(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    user_limit: Annotated[int, Meta(ge=1)] | None = None  # characters of what it knows about you
    notes_limit: Annotated[int, Meta(ge=1)] | None = None  # characters of its notes on one folder


class MemoryServiceSettings(Struct, frozen=True, forbid_unknown_fields=True):
    kind: Literal["mem0", "honcho", "supermemory"] | None = None  # which service
    # The key's variable, if not `MEM0_API_KEY`, `HONCHO_API_KEY` or `SUPERMEMORY_API_KEY`.
    api_key_env: str | None = None
    url: str | None = None  # another server with the hosted service's API, which may need no key
    # Your name there, if not `lodger` or, in a named profile, `lodger-` and a digest of its name.
    user: Annotated[str, Meta(pattern="^[a-zA-Z0-9_-]{1,64}$")] | None = None
    save: bool = True  # with false it only recalls
    timeout: Annotated[float, Meta(gt=0, le=30)] = 3  # seconds that a message may wait for what is recalled
    retry_after: Annotated[float, Meta(ge=0, le=86_400)] = 60  # seconds without recalling, or saving, after a failure


class HomeAssistantSettings(Struct, frozen=True, forbid_unknown_fields=True):
    url: str | None = None  # its address. Without one there are no tools
    token_env: str = "HASS_TOKEN"  # the token's variable
    timeout: Annotated[float, Meta(gt=0, le=300)] = 30  # seconds for a request


class LearningSettings(Struct, frozen=True, forbid_unknown_fields=True):
    reviews: bool = True  # whether sessions are reviewed for what to learn
    hold: bool = False  # whether every change to memory or skills waits for `accept`
    steps: Annotated[int, Meta(ge=1)] = 10  # a turn of more replies than this is reviewed
    turns: Annotated[int, Meta(ge=1)] = 10  # a review follows so many turns with no write to memory


class RecallSettings(Struct, frozen=True, forbid_unknown_fields=True):
    meaning: bool = False  # also search sessions and tools by meaning, with a small model that is downloaded


class SubagentSettings(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    parallel: Annotated[int, Meta(ge=1)] | None = None  # children of one session at work at once
    depth: Annotated[int, Meta(ge=1, le=8)] | None = None  # with 2, a child may have children
    per_turn: Annotated[int, Meta(ge=1)] | None = None  # tasks that one turn may begin


class TelemetrySettings(Struct, frozen=True, forbid_unknown_fields=True):
    enabled: bool = False  # whether to send traces, which needs `lodger[otel]`
    endpoint: str | None = None  # for OTLP over HTTP. Without it the usual `OTEL_` variables decide


class CheckpointSettings(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    enabled: bool | None = None  # whether snapshots are taken
    max_file_mb: Annotated[float, Meta(gt=0, lt=1e9)] | None = None  # larger files are skipped
    max_files: Annotated[int, Meta(gt=0, lt=10**9)] | None = None  # no snapshot is taken while more are new
    days: Annotated[float, Meta(gt=0, lt=1e9)] | None = None  # older snapshots are pruned


class GoalSettings(Struct, frozen=True, forbid_unknown_fields=True):
    rounds: Annotated[int, Meta(gt=0, lt=10**9)] = 20  # how often the model is sent back before it pauses
    timeout: Annotated[float, Meta(gt=0, lt=1e9)] = 600  # seconds for the check, after which it has failed
    judge: str | None = None  # the judging model, if not the side model or else the session's own


class ScriptSettings(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    seconds: Annotated[float, Meta(gt=0, le=3_600)] | None = None  # a script's own computing, without its calls
    memory_mb: Annotated[int, Meta(gt=0, le=65_536)] | None = None  # for one script
    calls: Annotated[int, Meta(gt=0, le=1_000)] | None = None  # the most that one script may make


class BoardSettings(Struct, frozen=True, forbid_unknown_fields=True):
    workers: Annotated[int, Meta(ge=0, le=64)] = 2  # how many the service starts. With 0, only your own work the board
    max_failures: Annotated[int, Meta(ge=1, le=20)] = 3  # failures in a row before a task is blocked
    # Seconds before the second attempt. It doubles for each later one.
    retry_delay: Annotated[float, Meta(ge=0, le=86_400)] = 30
    max_steps: Annotated[int, Meta(ge=1)] = 200  # replies before a task is blocked


class PermissionSettings(Struct, frozen=True, forbid_unknown_fields=True):
    deny: tuple[str, ...] = ()  # rules for what is refused
    ask: tuple[str, ...] = ()  # rules for what asks
    allow: tuple[str, ...] = ()  # rules for what runs unasked
    reviewer: str | bool = False  # a model that judges what would be asked. True is the side model
    after_outside: Literal["ask", "allow"] = "ask"  # whether sending asks once a session has read outside content
    unattended: Literal["pause", "deny"] = "pause"  # what an approval does with `-p` or `--json`
    expire_after: Annotated[float, Meta(gt=0, lt=1e9)] | None = None  # seconds until no answer counts as no


class SandboxSettings(Struct, frozen=True, forbid_unknown_fields=True):
    # More hosts that commands may reach. `localhost:PORT` opens a port of this machine.
    allow_domains: tuple[str, ...] = ()
    allow_writes: tuple[str, ...] = ()  # more folders that they may write to
    pass_variables: tuple[str, ...] = ()  # those that they get although they look like secrets
    kind: KindName | None = None  # which sandbox, if not the best that works


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    # PostgreSQL's address, in place of the home's SQLite file. See docs/machines.md.
    store: Annotated[str, Meta(pattern="^postgres(ql)?://")] | None = None
    model: str | None = None  # `PROVIDER/NAME` or `local`, if not the one that a key implies. See docs/models.md
    fallback: tuple[str, ...] = ()  # the models to try, in order, when it fails. See docs/cost.md
    side_model: str | None = None  # a cheaper one, for side calls such as titles. See docs/cost.md
    thinking: Thinking | None = None  # how much the model thinks, if not as its provider chooses
    watchdog: Annotated[float, Meta(ge=0, lt=1e9)] = 600  # seconds that a turn may make no progress. 0 is for ever
    environment: str | None = None  # where commands run, if not in the sandbox. See docs/environments.md
    todos: bool = False  # whether the model keeps a to-do list. See docs/goals.md
    nudges: bool = True  # whether a model that stops too early is sent back. See docs/goals.md
    show_tools: tuple[str, ...] = ()  # hidden tools or sets to show directly. See docs/finding-tools.md
    providers: dict[str, Provider] = {}  # a host of models. See docs/models.md
    compaction: CompactionSettings = CompactionSettings()  # making room in the window. See docs/cost.md
    retry: RetrySettings = RetrySettings()  # requests to a model that fail. See docs/protocols.md
    budget: BudgetSettings = BudgetSettings()  # caps on spending. See docs/cost.md
    memory: MemorySettings = MemorySettings()  # how much is remembered. See docs/memory.md
    # Memory that is kept elsewhere. See docs/memory-services.md.
    memory_service: MemoryServiceSettings = MemoryServiceSettings()
    learning: LearningSettings = LearningSettings()  # the review after a turn. See docs/memory.md
    recall: RecallSettings = RecallSettings()  # searching past sessions. See docs/recall.md
    subagents: SubagentSettings = SubagentSettings()  # how many there may be. See docs/subagents.md
    telemetry: TelemetrySettings = TelemetrySettings()  # OpenTelemetry. See docs/cost.md
    checkpoints: CheckpointSettings = CheckpointSettings()  # snapshots of the project. See docs/undo.md
    goals: GoalSettings = GoalSettings()  # for `/goal`. See docs/goals.md
    permissions: PermissionSettings = PermissionSettings()  # what asks. See docs/permissions.md
    sandbox: SandboxSettings = SandboxSettings()  # what commands can reach. See docs/security.md
    # A place to run commands. See docs/environments.md and docs/cloud-sandboxes.md.
    environments: dict[str, EnvironmentSettings] = {}
    board: BoardSettings = BoardSettings()  # tasks for background workers. See docs/board.md
    hooks: HookSettings = HookSettings()  # your own commands. See docs/hooks.md
    scripts: ScriptSettings = ScriptSettings()  # limits of the model's scripts. See docs/scripts.md
    mcp: dict[str, McpServer] = {}  # a server of tools. See docs/mcp.md
    web: WebSettings = WebSettings()  # searching and fetching. See docs/web.md
    browser: BrowserSettings = BrowserSettings()  # using sites. See docs/web.md
    pictures: PictureSettings = PictureSettings()  # seeing and drawing. See docs/pictures.md
    voice: VoiceSettings = VoiceSettings()  # listening and speaking. See docs/voice.md
    # Tools for your home. See docs/channels/homeassistant.md.
    homeassistant: HomeAssistantSettings = HomeAssistantSettings()
    a2a: dict[str, RemoteAgentSettings] = {}  # another agent, as a subagent. See docs/a2a.md
    service: ServiceSettings = ServiceSettings()  # for `lodger serve`. See docs/service.md
    server: ServerSettings = ServerSettings()  # the service's HTTP. See docs/http.md
    roles: RolesSettings = RolesSettings()  # what people may do in the service. See docs/chats.md
    # A chat platform, whose kind checks the table when the service starts. See docs/chats.md.
    channels: dict[str, dict[str, Any]] = {}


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
    except (ValueError, RecursionError) as error:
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
