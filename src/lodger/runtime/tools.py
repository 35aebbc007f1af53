"""Tools, made from typed functions."""

from __future__ import annotations

import inspect
import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import cached_property, lru_cache, partial
from types import MethodType
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    Literal,
    TypedDict,
    Unpack,
    get_args,
    get_origin,
    get_type_hints,
    overload,
)

import msgspec
from msgspec import Struct

from lodger.core.codec import to_json
from lodger.core.content import Call, Document, Image, Text, ToolSpec
from lodger.core.errors import LodgerError, UsageError
from lodger.core.events import Asked, ToolResult
from lodger.models.model import Model
from lodger.runtime.context import Context
from lodger.runtime.shapes import Schema, convert, schema_of
from lodger.runtime.threads import in_thread, resolved

if TYPE_CHECKING:
    from lodger.runtime.extension import Need

Function = Callable[..., Any]
Paths = Callable[[dict[str, Any]], Sequence[str] | Awaitable[Sequence[str]]]
Needs = Callable[[Context, dict[str, Any]], "Sequence[Need] | Awaitable[Sequence[Need]]"]


class ToolError(LodgerError):
    """Raise this in a tool to give the model an error in your own words."""


class Wait(Struct, frozen=True):
    """Return this from a tool to ask a person. The tool is entered again once there is an answer.

    It then finds the answer in `context.answer`, and `state`, which must be JSON, in `context.wait_state`.
    """

    reason: str
    state: Any = None
    relays: Asked | None = None  # what a child session waits for. The answer comes in `context.relayed`
    pauses: bool = False  # nobody is asked: the turn pauses, and a `repeatable` tool is entered again when it resumes
    nested: Asked | None = None  # what a call made with `context.use` waits for


class StandIn(Struct, frozen=True):
    """Puts a tool in another's place for the models that it `suits`. Gates judge it as the `calls` that it equals."""

    for_tool: str
    suits: Callable[[Model], bool]
    calls: Callable[[dict[str, Any]], list[Call]]


class Options(TypedDict, total=False):
    name: str
    description: str
    approval: bool
    read_only: bool
    repeatable: bool
    paths: Paths
    needs: Needs
    stand_in: StandIn
    parallel: bool
    outward: bool
    when_read_only: Literal["also", "only"]


class Tool:
    """A function that the model may call. See `tool`."""

    def __init__(self, function: Function, **options: Unpack[Options]) -> None:
        if not callable(function):
            raise UsageError(f"A tool must be a function, not {function!r}.")
        if unknown := options.keys() - Options.__annotations__.keys():
            raise UsageError(f"A tool has no option {min(unknown)!r}. It has: {', '.join(Options.__annotations__)}.")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise UsageError(f"{function.__name__} must return its result, not yield. For news, use context.progress.")
        self.function = function
        self._options = options
        self._source = function.func if isinstance(function, partial) else function
        self.name = options.get("name") or getattr(self._source, "__name__", "")
        self.description = options.get("description") or inspect.getdoc(self._source) or ""
        self.approval = options.get("approval", False)
        self.read_only = options.get("read_only", False)
        self.repeatable = options.get("repeatable", False)
        self.paths = options.get("paths")
        self.needs = options.get("needs")
        self.stand_in = options.get("stand_in")
        self.parallel = options.get("parallel", False)
        self.when_read_only = options.get("when_read_only", "also" if self.read_only else None)
        is_declared = self.when_read_only or self.paths or self.needs or self.stand_in
        self.outward = options.get("outward", not is_declared)
        self.set_name = ""
        if not re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", self.name):
            raise UsageError(f"{self.name!r} can't name a tool. Give name= up to 64 letters, digits, '_' or '-'.")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    def check(self) -> None:
        """So that a signature which can't be described fails now, and not in the middle of a turn.

        Tests see to that for our own, most of which a session never uses and would pay half a millisecond for.
        """
        if not str(getattr(self._source, "__module__", "")).startswith("lodger."):
            _ = self.spec

    def equivalents(self, call: Call) -> list[Call]:
        """The calls to other tools that this one stands for."""
        calls = self.stand_in.calls(call.arguments) if self.stand_in else []
        return [Call(each.name, each.arguments, call.id) for each in calls]

    def __get__(self, instance: object, owner: type | None = None) -> Tool:
        """Lets `@tool` decorate a method."""
        return self if instance is None else Tool(self.function.__get__(instance, owner), **self._options)

    @cached_property
    def spec(self) -> ToolSpec:
        try:
            return ToolSpec(self.name, self.description, self._signature.schema)
        except (UsageError, NameError) as error:
            raise UsageError(f"The arguments of the tool {self.name!r} are not usable: {error}") from error

    def parse(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """The model's arguments as the function's types, or a `ToolError` that says how to mend them."""
        schema = self.spec.parameters
        given = {
            name: unquoted(value, schema["properties"].get(name, {}))
            for name, value in arguments.items()
            if value is not None or name not in self._signature.takes_no_null
        }
        try:
            return msgspec.structs.asdict(convert(given, self._signature.arguments))
        except msgspec.ValidationError as error:
            raise ToolError(f"Wrong arguments: {error}. {self.name} takes {to_json(schema).decode()}") from error

    async def run(self, arguments: dict[str, Any], context: Context) -> ToolResult | Wait:
        call = partial(self.function, **self.parse(arguments), **dict.fromkeys(self._signature.contexts, context))
        value = await resolved(call() if inspect.iscoroutinefunction(self.function) else await in_thread(call))
        return as_outcome(value)

    @cached_property
    def _signature(self) -> _Signature:
        if inspect.ismethod(self.function):
            return _signature_of_method(self.function.__func__)
        return _signature_of(self.function)


class FileTool(Tool):
    """Gates judge it as a `read` or a `write` of its `path` too."""

    def __init__(self, function: Function, like: Literal["read", "write"], **options: Unpack[Options]) -> None:
        super().__init__(function, **options)
        self._like = like

    def equivalents(self, call: Call) -> list[Call]:
        content = {"content": ""} if self._like == "write" else {}
        return [Call(self._like, {"path": call.arguments.get("path") or ".", **content}, call.id)]


class _Signature(Struct):
    arguments: type[Struct]
    schema: Schema
    contexts: list[str]
    takes_no_null: list[str]  # optional arguments, where a model's null means "left out"


class ToolSet:
    """Tools under one name. A hidden set costs the prompt one line, and is reached through `find_tools`."""

    def __init__(
        self, name: str, tools: Iterable[Tool | Function], description: str = "", *, hidden: bool = True
    ) -> None:
        self.name = name
        self.tools = [each if isinstance(each, Tool) else Tool(each) for each in tools]
        for each in self.tools:
            each.set_name = name
        self.description = description
        self.hidden = hidden


@overload
def tool(function: Function, /, **options: Unpack[Options]) -> Tool: ...
@overload
def tool(**options: Unpack[Options]) -> Callable[[Function], Tool]: ...
def tool(function: Function | None = None, /, **options: Unpack[Options]) -> Tool | Callable[[Function], Tool]:
    """Makes a tool of a function, sync or async. Its docstring describes it and its types give the schema.

    approval: a person must approve each call.
    read_only: it changes nothing, so it may run beside other such calls.
    parallel: calls of it may run beside each other, whatever they change.
    when_read_only: in a read-only session it is "also" on offer, since it keeps to that itself, or "only" there.
    repeatable: if a crash interrupts it, it is safe to run again.
    outward: it may send or act beyond this machine, so it asks once the session has read outside content.
        A tool is taken to, unless it is read-only or gives its paths or needs.
    paths: gives the files that a call's arguments touch, so that writes to different files run together.
    needs: gives what a call would do, from the context and the parsed arguments, for `Permissions` to judge.
    """
    return partial(Tool, **options) if function is None else Tool(function, **options)


def as_outcome(value: Any) -> ToolResult | Wait:
    match value:
        case ToolResult() | Wait():
            return value
        case str() | Text() | Image() | Document():
            return ToolResult.of(value)
        case None:
            return ToolResult.of("Done.")
    return ToolResult.of(to_json(value).decode())


@lru_cache(maxsize=256)
def _signature_of_method(unbound: Function) -> _Signature:
    """It is the same for every instance, and the service makes an agent for each session."""
    return _signature_of(MethodType(unbound, object()))


def _signature_of(function: Function) -> _Signature:
    source = function.func if isinstance(function, partial) else function
    hints = get_type_hints(source if inspect.isroutine(source) else type(source).__call__, include_extras=True)
    fixed = function.keywords if isinstance(function, partial) else {}
    fields: list[Any] = []
    contexts, takes_no_null = [], []
    for name, parameter in inspect.signature(function).parameters.items():
        kind = hints.get(name, Any)
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise UsageError(f"{parameter} can't be passed by name.")
        if any((get_origin(each) or each) is Context for each in (kind, *get_args(kind))):
            contexts.append(name)
        elif parameter.default is parameter.empty:
            fields.append((name, _described(kind)))
        elif name not in fixed:
            fields.append((name, _described(kind), _default(parameter.default)))
            takes_no_null += [] if type(None) in get_args(kind) else [name]
    arguments = msgspec.defstruct("Arguments", fields, kw_only=True, forbid_unknown_fields=True)
    return _Signature(arguments, schema_of(arguments), contexts, takes_no_null)


def _described(kind: Any) -> Any:
    """Reads the string in `Annotated[int, "what it means"]` as the argument's description."""
    if get_origin(kind) is not Annotated:
        return kind
    return Annotated[*(msgspec.Meta(description=a) if isinstance(a, str) else a for a in get_args(kind))]


def _default(value: Any) -> Any:
    return value if value.__hash__ else msgspec.field(default_factory=lambda: value)


def unquoted(value: Any, schema: dict[str, Any]) -> Any:
    """Models often send a list or an object as a string of JSON."""
    if isinstance(value, str) and schema.get("type") in ("array", "object"):
        try:
            return msgspec.json.decode(value)
        except (msgspec.DecodeError, UnicodeEncodeError):
            pass
    return value
