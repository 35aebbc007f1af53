"""The tools that read a home's states and call its services."""

from typing import Annotated, Any, TypeVar

from msgspec import Meta, Struct

from lodger.core.codec import to_json
from lodger.core.errors import UsageError, did_you_mean
from lodger.core.events import ToolResult
from lodger.core.text import clip, one_line
from lodger.runtime.context import Context
from lodger.runtime.extension import Ask, Extension, Need
from lodger.runtime.tools import Tool, ToolError, ToolSet

try:
    from lodger.extensions.homeassistant.connection import EntityState, Home, HomeError
except ModuleNotFoundError as error:
    raise UsageError(f"Home Assistant needs an extra: pip install 'lodger[homeassistant]' ({error})") from error

T = TypeVar("T")
_Name = Annotated[str, Meta(pattern=r"^[a-z0-9_]+\.[a-z0-9_]+$", max_length=255)]

_MAX_LINES, _MAX_CHARACTERS = 200, 30_000
_TARGETS = frozenset({"entity_id", "device_id", "area_id", "floor_id", "label_id"})


class _Service(Struct, frozen=True):
    fields: dict[str, Any] = {}
    target: dict[str, Any] | None = None
    response: dict[str, bool] | None = None


class _Called(Struct, frozen=True):
    response: Any = None


class HomeAssistant(Extension):
    """The hidden tool set `homeassistant`. With `Permissions` a call of a service asks, unless a rule allows it.

    token: a long-lived access token. Every session of the agent acts with it.
    timeout: in seconds, for each request.
    """

    def __init__(self, url: str, token: str, *, timeout: float = 30) -> None:
        if not token.strip() or not 0 < timeout <= 300:
            raise UsageError("Home Assistant needs a token, and a timeout above 0 and at most 300 seconds.")
        self._home = Home(url, token, timeout)
        self.secrets = [self._home.token]
        readers = (self.home_states, self.home_state, self.home_services)
        tools = [Tool(each, read_only=True, repeatable=True) for each in readers]
        tools.append(Tool(self.home_call, needs=_needs, outward=True))
        self.tools = [ToolSet("homeassistant", tools, "read and control the user's smart home")]

    async def check(self) -> str:
        """Tries the token, and says what answered. It raises `LodgerError` if that fails."""
        return await self._home.check()

    async def home_states(self, words: Annotated[str, 'All must occur, as in "light kitchen"'] = "") -> ToolResult:
        """List the entities of Home Assistant, such as lights, sensors, locks and thermostats, with their states."""
        lines = sorted(map(_summary, await self._ask("get_states", list[EntityState])))
        found = [line for line in lines if all(word in line.casefold() for word in words.casefold().split())]
        if len(found) > _MAX_LINES:
            found[_MAX_LINES:] = [f"[{len(found) - _MAX_LINES:,} more. Give words to narrow it.]"]
        return _from_outside("\n".join(found) or "No entity matches.")

    async def home_state(self, entity: _Name) -> ToolResult:
        """Get the state of one entity of Home Assistant, with its attributes."""
        states = {each.entity_id: each for each in await self._ask("get_states", list[EntityState])}
        if entity not in states:
            raise ToolError(f"There is no entity {entity}.{did_you_mean(entity, states)}")
        return _from_outside(to_json(states[entity]).decode())

    async def home_services(self, domain: Annotated[str, 'Such as "light", for its services\' fields'] = "") -> str:
        """List the services, or actions, that Home Assistant offers."""
        domains = await self._services()
        if not domain:
            listing = "\n".join(f"{name}: {', '.join(domains[name])}" for name in sorted(domains))
        elif domain in domains:
            listing = to_json({f"{domain}.{name}": each for name, each in domains[domain].items()}).decode()
        else:
            raise ToolError(f"There is no domain {domain!r}.{did_you_mean(domain, domains)}")
        return clip(listing, _MAX_CHARACTERS)

    async def home_call(
        self,
        service: Annotated[_Name, 'Such as "light.turn_on"'],
        entities: Annotated[tuple[_Name, ...], Meta(max_length=50)] = (),
        data: Annotated[dict[str, Any] | None, "The service's fields"] = None,
    ) -> ToolResult | str:
        """Call a service of Home Assistant: switch a light on or off, set a thermostat, lock a door, run a script."""
        if hidden := _TARGETS.intersection(data or ()):  # rules would not see what it stands for
            raise ToolError(f"Leave {min(hidden)} out of data, and name each entity in entities.")
        domain, _, name = service.partition(".")
        if not (known := (await self._services()).get(domain, {}).get(name)):
            raise ToolError(f"There is no service {service}. home_services lists them.")
        fields: dict[str, Any] = {"domain": domain, "service": name, "service_data": data or {}}
        fields |= {"return_response": known.response is not None, "target": {"entity_id": entities} if entities else {}}
        try:
            called = await self._ask("call_service", _Called, **fields)
        except HomeError as error:
            doubt = " It may have been carried out." if error.kind == "unknown" else ""
            raise ToolError(f"{error}{doubt}") from None
        return _from_outside(to_json(called.response).decode()) if called.response else "Home Assistant took the call."

    async def _services(self) -> dict[str, dict[str, _Service]]:
        return await self._ask("get_services", dict[str, dict[str, _Service]])

    async def _ask(self, command: str, shape: type[T], **fields: Any) -> T:
        async with self._home.connection() as connection:
            return await connection.ask(command, shape, **fields)


def _needs(context: Context, arguments: dict[str, Any]) -> list[Need]:
    """One for each entity, so that a rule which allows a lamp does not cover the lock that is named beside it."""
    subjects = (" ".join(f"{arguments['service']} {entity}".split()) for entity in arguments["entities"] or [""])
    return [Need("home_call", subject, Ask("It acts on your home.")) for subject in subjects]


def _summary(entity: EntityState) -> str:
    name, unit = (entity.attributes.get(each) or "" for each in ("friendly_name", "unit_of_measurement"))
    return one_line(f"{entity.entity_id}: {entity.state} {unit} {name and f'({name})'}", 140)


def _from_outside(text: str) -> ToolResult:
    """A state may be a stranger's words: the title of a song, an invitation, or the subject of a mail."""
    return ToolResult.of(clip(text, _MAX_CHARACTERS), outside=True)
