"""The text of docs/settings.md, from the settings' types. A setting's meaning is the comment beside or above it."""

import ast
import inspect
import json
import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Any

from msgspec import NODEFAULT, Struct, structs, to_builtins
from msgspec import inspect as types

from lodger import environments, extensions
from lodger.environments.settings import _FIELDS as KEYS_BY_KIND
from lodger.environments.settings import CLOUD_KINDS, EnvironmentSettings
from lodger.models import Model, ModelProfile, OpenAIChat
from lodger.models.providers.tables import ModelSettings
from lodger.profile import settings
from lodger.profile.service_settings import RoleSettings, RolesSettings
from lodger.service.channels import KINDS, channel_class
from lodger.service.channels.channel import ChannelSettings
from lodger.service.roles import roles_of

DOCS = Path(__file__).parents[1] / "docs"
_OPENING = """\
# Settings

Every key of `config.toml`, made from the code by `scripts/reference.py`. The file lies in
[the home](cli.md#home-and-settings), and [`lodger config`](setup.md#config) changes it. A
[trusted](extensions.md#trust) project's `.lodger/config.toml` is laid over it. A key that ends in `_env` names a
variable, of the environment or the home's `.env`. A key with no default is not set."""

# In these tables a key that is None is left out of a call, so its default is that of the argument.
_PASSED_TO: dict[type, tuple[type, ...]] = {
    settings.CompactionSettings: (extensions.Compaction,),
    settings.RetrySettings: (extensions.Retry,),
    settings.BudgetSettings: (extensions.Budget,),
    settings.MemorySettings: (extensions.Memory,),
    settings.SubagentSettings: (extensions.Subagents,),
    settings.CheckpointSettings: (extensions.Checkpoints,),
    settings.ScriptSettings: (extensions.Scripts,),
    ModelSettings: (OpenAIChat, ModelProfile),
}
_ENVIRONMENTS = {
    "docker": environments.Container,
    "podman": environments.Container,
    "apptainer": environments.Apptainer,
    "ssh": environments.SSH,
    **dict.fromkeys(CLOUD_KINDS, environments.Modal),
}
_SCALARS = {types.StrType: "text", types.IntType: "integer", types.FloatType: "number", types.BoolType: "boolean"}
_BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}
_AS_GOOD_AS_UNBOUNDED = 1e9
_LONGEST_PATTERN = 24  # a longer one tells a reader less than the meaning does


def page() -> str:
    return "\n\n".join([_OPENING, *(_section(*table) for table in tables())]) + "\n"


def tables() -> Iterator[tuple[str, str, type, list[types.Field]]]:
    """Each with its name, meaning and keys. One whose type an earlier table has is left out."""
    yield from _with_inner("", "", settings.Settings, {})
    shared = _fields(ChannelSettings)
    yield "channels.NAME", f"{meaning(settings.Settings, 'channels')}. Every kind has these", ChannelSettings, shared
    for kind in sorted(KINDS):
        table = channel_class(kind).Settings
        own = [field for field in _fields(table) if field not in shared]
        yield f"channels.{kind}", f"See docs/channels/{kind}.md", table, own


def _fields(table: type) -> list[types.Field]:
    info = types.type_info(table)
    assert isinstance(info, types.StructType)
    return list(info.fields)


def _with_inner(name: str, about: str, table: type, seen: dict[type, str]) -> Iterator[Any]:
    fields = [field for field in _fields(table) if (name, field.name) != ("", "channels")]
    yield name, about, table, [field for field in fields if name or not _table_in(field.type)]
    for field in fields:
        if (inner := _table_in(field.type)) and inner not in seen:
            is_named = any(isinstance(each, types.DictType) for each in _options(field.type))
            is_shared = sum(_table_in(each.type) is inner for each in fields) > 1
            seen[inner] = f"{name}.{'NAME' if is_shared else field.name}{'.NAME' * is_named}".lstrip(".")
            yield from _with_inner(seen[inner], "" if name else meaning(table, field.name), inner, seen)


def _section(name: str, about: str, table: type, fields: list[types.Field]) -> str:
    rows = [
        (f"`{field.name}`", type_of(field.type), default_of(table, field), _prose(meaning(table, field.name)))
        for field in fields
    ]
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows]
    heading = [f"## [{name}]" if name else "## At the top", *([f"{_prose(about)}."] if about else [])]
    return "\n\n".join([*heading, "\n".join(["| Key | Type | Default | Meaning |", "|---|---|---|---|", *lines])])


def meaning(table: type, key: str) -> str:
    owner = next(each for each in table.__mro__ if key in inspect.get_annotations(each))
    if not (found := _comments(owner)[key]):
        raise ValueError(f"{owner.__name__}.{key} needs a comment, beside or above it, that says what it means.")
    return found


@cache
def _comments(table: type) -> dict[str, str]:
    source = inspect.getsource(table)
    lines, comments = source.splitlines(), {}
    for node in ast.iter_child_nodes(ast.parse(source).body[0]):
        if isinstance(node, ast.AnnAssign) and node.end_lineno:
            beside = lines[node.end_lineno - 1].encode()[node.end_col_offset :].decode()
            above = [*takewhile(lambda line: line.lstrip().startswith("#"), reversed(lines[: node.lineno - 1]))]
            comment = beside or "\n".join(reversed(above))
            comments[ast.unparse(node.target)] = " ".join(re.findall(r"(?m)^ *# (.*)", comment)).rstrip(".")
    return comments


def _prose(comment: str) -> str:
    def link(page: re.Match[str]) -> str:
        title = (DOCS / page[1]).read_text().partition("\n")[0].removeprefix("# ")
        return f"[{title}]({page[1]})"

    return re.sub(r"docs/(\S+\.md)", link, comment[0].upper() + comment[1:])


def default_of(table: type, field: types.Field) -> str:
    if table is RoleSettings:
        roles = roles_of(RolesSettings())
        return _by_variant({name: _spelt(getattr(role, field.name)) for name, role in roles.items()})
    if table is EnvironmentSettings and not field.required:
        kinds = [kind for kind, keys in KEYS_BY_KIND.items() if field.name in keys]
        return _by_variant({kind: _spelt(_arguments(_ENVIRONMENTS[kind]).get(field.name)) for kind in kinds})
    if field.required:
        return _spelt(NODEFAULT)
    if (table, field.name) == (ModelSettings, "context_window"):
        return _spelt(Model.context_window)
    passed = {name: value for each in _PASSED_TO.get(table, ()) for name, value in _arguments(each).items()}
    is_table = _table_in(field.type) or field.default is NODEFAULT  # a dict's default is a factory
    return "" if is_table else _spelt(passed.get(field.name, field.default))


def _arguments(kind: Callable[..., object]) -> dict[str, Any]:
    if isinstance(kind, type) and issubclass(kind, Struct):
        return {field.name: field.default for field in structs.fields(kind)}
    parameters = inspect.signature(kind).parameters.values()
    return {each.name: NODEFAULT if each.default is each.empty else each.default for each in parameters}


def _by_variant(defaults: dict[str, str]) -> str:
    groups = {default: [name for name in defaults if defaults[name] == default] for default in defaults.values()}
    return "; ".join(f"{', '.join(names)}: {default or 'not set'}" for default, names in groups.items())


def _spelt(value: Any) -> str:
    if value is NODEFAULT:
        return "**required**"
    whole = int(value) if isinstance(value, float) and value.is_integer() else value
    return "" if value is None else f"`{json.dumps(to_builtins(whole))}`"


def type_of(kind: types.Type) -> str:
    if isinstance(kind, types.UnionType):
        return " or ".join(map(type_of, _options(kind)))
    if isinstance(kind, types.LiteralType):
        return ", ".join(f"`{value}`" for value in kind.values)
    if isinstance(kind, types.CollectionType):
        return f"list of {type_of(kind.item_type)}"
    if isinstance(kind, types.StructType | types.DictType):
        inner = _table_in(kind)
        return f"[table](#{_anchors()[inner]})" if inner else "table"
    bounds = [
        f"{sign} {bound:,g}"
        for name, sign in _BOUNDS.items()
        if (bound := getattr(kind, name, None)) is not None and bound < _AS_GOOD_AS_UNBOUNDED
    ]
    if (pattern := getattr(kind, "pattern", None)) and len(pattern) <= _LONGEST_PATTERN:
        bounds.append(f"like `{pattern}`")
    return " ".join([_SCALARS[type(kind)], ", ".join(bounds)]).strip()


@cache
def _anchors() -> dict[type, str]:
    return {table: re.sub(r"\W", "", name).lower() for name, _, table, _ in tables()}


def _options(kind: types.Type) -> list[types.Type]:
    options = kind.types if isinstance(kind, types.UnionType) else [kind]
    return [each for each in options if not isinstance(each, types.NoneType)]


def _table_in(kind: types.Type) -> type | None:
    first = _options(kind)[0]
    inner = getattr(first, "value_type", None) or getattr(first, "item_type", None) or first
    return inner.cls if isinstance(inner, types.StructType) else None
