"""What programs rely on, as one fact a line. A fact that is gone means that something was removed or changed."""

import argparse
import inspect
import re
import sys
from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import Mock

import settings_reference
from msgspec import Struct, structs

from lodger import Agent, ToolSpec, extensions
from lodger.cli.parsers import Parser
from lodger.cli.subcommands import SUBCOMMANDS, parser_of
from lodger.conversation.commands import BuiltInCommands
from lodger.environments import Local, Sandbox, SessionFiles
from lodger.extensions.authoring import Authoring
from lodger.service.chat.extension import InChat
from lodger.service.schedule.extension import Scheduling
from lodger.service.seats import Seat
from lodger.testing import ScriptedModel
from lodger.web.openapi import description_of
from lodger.web.table import ROUTES

MODULES = (
    "lodger",
    "lodger.extensions",
    "lodger.models",
    "lodger.environments",
    "lodger.stores",
    "lodger.channels",
    "lodger.testing",
)
SNAPSHOT = Path(__file__).parents[1] / "tests/compatibility/surface.txt"


def facts() -> set[str]:
    commands = (fact for name in ("turn", *SUBCOMMANDS) for fact in _command(parser_of(name)))
    return {*_exports(), *commands, *_settings(), *_tools_and_slash_commands(), *_routes(), *_answers()}


def recorded() -> set[str]:
    return set(SNAPSHOT.read_text().splitlines())


def record(*, may_break: bool) -> set[str]:
    """Gives the facts that are gone. They stay in the snapshot, and so fail its test, unless it `may_break`."""
    before, now = recorded(), facts()
    SNAPSHOT.write_text("".join(f"{fact}\n" for fact in sorted(now if may_break else now | before)))
    return before - now


def _exports() -> Iterator[str]:
    modules = map(import_module, MODULES)
    exports = {f"python {each.__name__}.{name}": getattr(each, name) for each in modules for name in each.__all__}
    classes = set(filter(inspect.isclass, exports.values()))
    for name, value in exports.items():
        yield name
        if inspect.isclass(value):
            yield from _class(name, value, bases=classes & set(value.__mro__[1:]))
        elif inspect.isfunction(value):
            yield from _function(name, value)


def _class(name: str, kind: type, bases: set[type]) -> Iterator[str]:
    """What it has of a public base is recorded with that base."""
    yield from (f"{name} extends {base.__name__}" for base in bases)
    ours = [each for each in kind.__mro__ if each.__module__.partition(".")[0] == "lodger"]
    if issubclass(kind, Struct):
        yield from _parameters(name, _fields(kind))
    elif any("__init__" in vars(each) for each in ours):
        yield from _function(name, kind.__init__)
    if abstract := sorted(getattr(kind, "__abstractmethods__", ())):
        yield f"{name} has subclasses write {', '.join(abstract)}"
    for member in {member for each in ours for member in (*vars(each), *inspect.get_annotations(each))}:
        if not (member.startswith(("_", "test_")) or any(hasattr(base, member) for base in bases)):
            yield f"{name}.{member}"
            if inspect.isfunction(method := getattr(kind, member, None)) or inspect.ismethod(method):
                yield from _function(f"{name}.{member}", method)


def _fields(kind: type[Struct]) -> Iterable[inspect.Parameter]:
    try:
        return inspect.signature(kind).parameters.values()
    except NameError:  # msgspec evaluates a struct's annotations, and one is imported only for the type checker
        names, defaults = kind.__struct_fields__, kind.__struct_defaults__
        defaults = (inspect.Parameter.empty,) * (len(names) - len(defaults)) + defaults
        usual = inspect.Parameter.POSITIONAL_OR_KEYWORD
        return [inspect.Parameter(name, usual, default=value) for name, value in zip(names, defaults, strict=True)]


def _function(name: str, function: Any) -> Iterator[str]:
    if inspect.iscoroutinefunction(function):
        yield f"{name} is async"
    parameters = inspect.signature(function).parameters.values()
    yield from _parameters(name, [each for each in parameters if each.name not in ("self", "cls")])


def _parameters(name: str, parameters: Iterable[inspect.Parameter]) -> Iterator[str]:
    required = []
    for place, each in enumerate(parameters, 1):
        kind = each.kind.description + f" {place}" * (each.kind < each.VAR_POSITIONAL)
        yield f"{name}({each.name}{_default(each.default)}) {kind}"
        if each.default is each.empty and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            required.append(each.name)
    yield f"{name} requires ({', '.join(required)})"


def _default(value: Any) -> str:
    """One such as `os.environ` must not be spelt out."""
    if value is inspect.Parameter.empty:
        return ""
    return f"={value!r}" if isinstance(value, str | int | float | tuple | None) else "=..."


def _command(parser: Parser) -> Iterator[str]:
    name = f"command {parser.prog}"
    yield name
    for action in parser.actions.values():
        yield from _command(action)
    own = [each for each in parser.arguments if each.nargs != argparse.PARSER]
    for place, argument in enumerate((each for each in own if not each.option_strings), 1):
        yield from _argument(f"{name} argument {place}", argument)
    for argument in own:
        for flag in argument.option_strings:
            yield from _argument(f"{name} {flag}", argument)
    yield f"{name} requires {sum(each.required and each.nargs != '*' for each in own)}"


def _argument(name: str, argument: argparse.Action) -> Iterator[str]:
    yield f"{name} takes {1 if argument.nargs is None else argument.nargs}"
    yield from (f"{name} may be {choice}" for choice in argument.choices or ())


def _settings() -> Iterator[str]:
    for name, _, table, fields in settings_reference.tables():
        for field in fields:
            key = f"setting {name}.{field.name}" if name else f"setting {field.name}"
            yield f"{key} {settings_reference.default_of(table, field)}".replace("`", "").rstrip()
            choices = re.sub(r"like `.*?`", "", settings_reference.type_of(field.type))
            yield from (f"{key} may be {choice}" for choice in re.findall(r"`(.*?)`", choices))


def _tools_and_slash_commands() -> Iterator[str]:
    with TemporaryDirectory() as folder:
        for environment in Local(), Sandbox(), SessionFiles():
            agent = Agent(
                ScriptedModel(), extensions=[extensions.Coding(folder, environment), *_offering(Path(folder))]
            )
            yield from (f"slash /{name}" for name in agent.commands)
            for tool in agent.tools.values():
                yield from _tool(tool.spec, tool.set_name)
    Agent(model := ScriptedModel("Hello."), extensions=[extensions.Questions()]).run_sync("Hello.")
    for finder in model.prompts[0].tools:  # those that reach the hidden ones
        yield from _tool(finder)


def _offering(folder: Path) -> list[object]:
    """Every extension of ours that has tools or commands. None is run."""
    store = Agent(ScriptedModel()).store
    return [
        Authoring(folder),
        BuiltInCommands(Mock()),
        InChat(Mock(), Seat(), Mock()),
        Scheduling(Mock(), Seat()),
        extensions.Board(store),
        extensions.Browser(program=sys.executable),
        extensions.Checkpoints(folder / "project", folder / "snapshots"),
        extensions.Goals(),
        extensions.HomeAssistant("http://home.invalid", "a-token"),
        extensions.Mcp({}),
        extensions.Memory(folder),
        extensions.Pictures(vision=ScriptedModel(), draw="openai/any"),
        extensions.Planning(),
        extensions.Questions(),
        extensions.Recall(store),
        extensions.Scripts(),
        extensions.Skills(own=folder),
        extensions.Subagents(),
        extensions.Todos(),
        extensions.Voice(listen="openai/any", speak="openai/any"),
        extensions.Web(search="duckduckgo"),
    ]


def _tool(spec: ToolSpec, set_name: str = "") -> Iterator[str]:
    name, schema = f"tool {spec.name}", spec.parameters
    yield f"{name} in the set {set_name}" if set_name else name
    yield f"{name} requires ({', '.join(schema.get('required', ()))})"
    yield from (f"{name}({argument})" for argument in schema.get("properties", ()))


def _routes() -> Iterator[str]:
    for route in ROUTES:
        name = f"route {route.method} {route.path}"
        yield f"{name} gives {route.status}, access by {route.access}"
        for part in ("query", "body"):
            if inspect.isclass(kind := route.types.get(part)) and issubclass(kind, Struct):
                fields = structs.fields(kind)
                yield from (f"{name} {part} {field.encode_name}" for field in fields)
                yield f"{name} {part} requires ({', '.join(field.encode_name for field in fields if field.required)})"


def _answers() -> Iterator[str]:
    """Each field of the JSON that a route gives. The names of its types are ours to change."""
    description = description_of(ROUTES)
    for path, operations in description["paths"].items():
        for method, operation in operations.items():
            for status, response in operation["responses"].items():
                schema = response.get("content", {}).get("application/json", {}).get("schema", {})
                fields = _fields_in(schema, description["components"]["schemas"], "") if status != "default" else ()
                yield from (f"route {method.upper()} {path} answers {field}" for field in fields)


def _fields_in(schema: dict[str, Any], components: dict[str, Any], path: str) -> Iterator[str]:
    if name := schema.get("$ref", "").rpartition("/")[2]:
        others = {key: value for key, value in components.items() if key != name}  # a type may hold itself
        yield from _fields_in(components.get(name, {}), others, path)
    for choice in schema.get("anyOf", ()):
        yield from _fields_in(choice, components, path)
    if items := schema.get("items"):
        yield from _fields_in(items, components, f"{path}[]")
    for field, inner in schema.get("properties", {}).items():
        yield f"{path}.{field} {inner.get('type', '')}".rstrip()
        yield from _fields_in(inner, components, f"{path}.{field}")
