"""An agent's tools: which the model is shown, and how it reaches the hidden ones."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from typing import Any

from msgspec.structs import replace

from lodger.core.content import Call, ToolSpec
from lodger.core.errors import UsageError, did_you_mean
from lodger.core.events import ToolResult
from lodger.core.globs import matches
from lodger.models.model import Model
from lodger.runtime.context import Context
from lodger.runtime.tools import Function, Tool, ToolError, ToolSet

Offer = Tool | ToolSet | Function


class GrowingSet(ToolSet):
    """A hidden set that gains tools while sessions run, which changes no prompt.

    `gained` gives those that a session may find, or all for None. Any session can name them, so a gate must judge that.
    `fetch` brings `gained` up to date, or raises a `ToolError`. It is awaited before each search, and before each call
    of a tool whose name begins with the set's and `__`.
    """

    def __init__(
        self,
        name: str,
        tools: Iterable[Tool],
        description: str,
        gained: Callable[[Context | None], Iterable[Tool]],
        fetch: Callable[[Context], Awaitable[None]] | None = None,
    ) -> None:
        super().__init__(name, tools, description)
        self.gained = gained
        self.fetch = fetch
        self.advice = ""  # on using its tools, for a search to give with them

    def named_by(self, patterns: Collection[str]) -> "GrowingSet | None":
        """The part of it that these names or patterns mean, which may be tools that it has yet to gain."""
        is_whole = any(matches(pattern.lower(), self.name.lower()) for pattern in patterns)
        own = ["*"] if is_whole else [each for each in patterns if each.startswith(f"{self.name}__")]

        def gained(context: Context | None) -> list[Tool]:
            return [tool for tool in self.gained(context) if any(is_named(tool, pattern) for pattern in own)]

        return (self if is_whole else GrowingSet(self.name, [], self.description, gained, self.fetch)) if own else None


class Likeness:
    """An extension that is one lets `find_tools` go by meaning as well as by words."""

    async def closest(self, query: str, texts: Sequence[str]) -> list[int]:
        """The indices of the texts that are like the query, closest first."""
        raise NotImplementedError


class Toolbox:
    def __init__(
        self, offers: Iterable[Iterable[Offer]], only: Collection[str] | None = None, show: Collection[str] = ()
    ) -> None:
        """A later offer's tool replaces an earlier one's. `only` names the tools and sets to keep, `show` to unhide."""
        offers = [list(offer) for offer in offers]
        entries = {name: entry for offer in offers for name, entry in _entries(offer).items()}
        growing = {each.name: each for offer in offers for each in offer if isinstance(each, GrowingSet)}
        self.offered = {name: tool for name, (tool, _) in entries.items()}
        _check_names([*(only or ()), *show], {*_names(entries), *growing})
        if only is not None:
            entries = {name: (tool, group) for name, (tool, group) in entries.items() if _is_among(tool, group, only)}
        self._entries = entries
        self._named = {name.lower() for name in only or ()}  # whoever asks for a tool by name gets it in any session
        self._growing = growing if only is None else _parts(growing.values(), only)
        hidden = {tool: group for tool, group in entries.values() if group and group.hidden}
        self._hidden = {tool: group for tool, group in hidden.items() if not _is_among(tool, group, show)}
        shown = [tool for tool, _ in entries.values() if tool not in self._hidden]
        shown += [tool for group in _parts(self._growing.values(), show).values() for tool in group.gained(None)]
        if self._hidden or self._growing:
            if taken := entries.keys() & {"find_tools", "use_tool"}:
                raise UsageError(f"The tool name {min(taken)!r} is needed for reaching hidden tools.")
            shown += [
                Tool(self.find_tools, read_only=True, repeatable=True),
                Tool(self.use_tool, when_read_only="also"),
            ]
        self._shown = shown
        self.tools = {tool.name: tool for tool in (*shown, *self._hidden)}

    def narrowed(self, wanted: Sequence[Offer | str] | None, without: Collection[str]) -> "Toolbox":
        """`wanted` has names of ours, and new tools. None is all of ours."""
        names = ["*"] if wanted is None else [each for each in wanted if isinstance(each, str)]
        kept: list[Offer] = [
            ToolSet(group.name, [tool], group.description, hidden=group.hidden) if group else tool
            for tool, group in self._entries.values()
            if tool.name not in without and any(is_named(tool, name) for name in names)
        ]
        growing: list[Offer] = [
            GrowingSet(name, [], group.description, group.gained, group.fetch)
            for name, group in _parts(self._growing.values(), names).items()
        ]
        toolbox = Toolbox([kept, growing, [each for each in wanted or () if not isinstance(each, str)]])
        toolbox._named = {name.lower() for name in names}
        toolbox.offered = self.offered | toolbox.offered
        return toolbox

    def specs_for(self, model: Model, is_read_only: bool = False) -> tuple[ToolSpec, ...]:
        stand_ins = {
            tool.stand_in.for_tool: tool for tool in self._shown if tool.stand_in and tool.stand_in.suits(model)
        }
        shown = (stand_ins.get(tool.name, tool) for tool in self._shown if not tool.stand_in)
        usable = (tool for tool in shown if (tool.when_read_only if is_read_only else self._is_usual(tool)))
        return tuple(tool.spec for tool in usable if tool.name not in model.profile.without_tools)

    def prompt(self) -> str:
        groups = {group.name: group.description for group in (*self._hidden.values(), *self._growing.values())}
        names = "; ".join(f"{name} ({about})" if about else name for name, about in groups.items())
        return f"More tools can be found with find_tools: {names}." if groups else ""

    async def fetch_for(self, name: str, context: Context) -> None:
        """So that `get` knows a tool that nobody has searched for in this process."""
        for group in self._growing.values():
            if group.fetch and name.startswith(f"{group.name}__"):
                await group.fetch(context)

    def find(self, name: str) -> Tool | None:
        return self.tools.get(name) or next((tool for tool in self._gained(None) if tool.name == name), None)

    def get(self, name: str) -> Tool:
        if found := self.find(name):
            return found
        names = ", ".join(tool.name for tool in self._shown if not tool.stand_in and self._is_usual(tool))
        hint = did_you_mean(name, [*self.tools, *(tool.name for tool in self._gained(None))])
        raise ToolError(f"There is no tool {name!r}.{hint} The tools are: {names or 'none'}.")

    def unwrap(self, call: Call) -> Call:
        """The call inside a `use_tool`, so that gates, the log and screens see what really runs."""
        while call.name == "use_tool" and (self._hidden or self._growing):
            inner = self.get("use_tool").parse(call.arguments)
            call = replace(call, name=inner["name"], arguments=inner["arguments"])
        return call

    async def find_tools(self, context: Context, query: str) -> ToolResult:
        """Search for more tools by what they do. Gives their names and arguments, for use_tool."""
        from lodger.runtime.finding import fetched, found

        troubles = await fetched(self._growing.values(), context)
        return await found(query, self._hidden | self._gained(context), context, troubles, self.prompt())

    def use_tool(self, name: str, arguments: dict[str, Any] = {}) -> None:  # noqa: B006
        """Call a tool that find_tools gave you."""

    def _gained(self, context: Context | None) -> dict[Tool, ToolSet]:
        gained = ((tool, group) for group in self._growing.values() for tool in group.gained(context))
        return {tool: group for tool, group in gained if tool.name not in self.tools}

    def _is_usual(self, tool: Tool) -> bool:
        return tool.when_read_only != "only" or tool.name in self._named


def is_named(tool: Tool, pattern: str) -> bool:
    """Case is ignored, since files written for other agents say `Read` and `Bash`."""
    names = tool.name, tool.set_name, tool.stand_in.for_tool if tool.stand_in else ""
    return any(matches(pattern.lower(), name.lower()) for name in names if name)


_Entries = dict[str, tuple[Tool, ToolSet | None]]


def _entries(offer: Iterable[Offer]) -> _Entries:
    entries: _Entries = {}
    for item in offer:
        group = item if isinstance(item, ToolSet) else None
        for tool in item.tools if isinstance(item, ToolSet) else [item if isinstance(item, Tool) else Tool(item)]:
            if tool.name in entries:
                raise UsageError(f"Two tools are named {tool.name!r}. Rename one with tool(name=...).")
            tool.check()
            entries[tool.name] = tool, group
    return entries


def _is_among(tool: Tool, group: ToolSet | None, names: Collection[str]) -> bool:
    return tool.name in names or bool(group and group.name in names)


def _parts(groups: Iterable[GrowingSet], patterns: Collection[str]) -> dict[str, GrowingSet]:
    return {group.name: part for group in groups if (part := group.named_by(patterns))}


def _check_names(names: Iterable[str], known: Collection[str]) -> None:
    if unknown := [name for name in names if not is_known(name, known)]:
        hint = did_you_mean(min(unknown), known) or f" There are: {', '.join(sorted(known))}."
        raise UsageError(f"There is no tool or tool set {min(unknown)!r}.{hint}")


def is_known(name: str, known: Collection[str]) -> bool:
    """The tools that a set may gain are known by its name."""
    return name in known or any(name.startswith(f"{each}__") for each in known)


def names_in(offers: Iterable[Offer]) -> set[str]:
    """Of the tools, and of their sets."""
    offers = list(offers)
    return _names(_entries(offers)) | {each.name for each in offers if isinstance(each, ToolSet)}


def _names(entries: _Entries) -> set[str]:
    return {*entries, *(group.name for _, group in entries.values() if group)}
