"""What serves in a remote agent's child session: a model that only passes words on, and the tool that carries them."""

from collections.abc import Mapping
from importlib import import_module
from itertools import takewhile

from lodger.core.content import Call
from lodger.core.deltas import Emit
from lodger.core.events import Input, Reply, ToolResult
from lodger.core.render import Prompt
from lodger.extensions.permissions.outward import to_site
from lodger.extensions.remote_agent.address import Address
from lodger.extensions.remote_agent.link import link_of
from lodger.extensions.subagents.child import is_suspended
from lodger.models.model import Model, ModelError, Price
from lodger.runtime.children import pattern
from lodger.runtime.context import Context
from lodger.runtime.extension import Extension, Need, NextRun
from lodger.runtime.ids import new_id
from lodger.runtime.session import Session
from lodger.runtime.threads import in_thread
from lodger.runtime.tools import Tool, Wait


class GoBetween:
    """As much of an `Agent` as a subagent needs to be."""

    def __init__(self, address: Address, timeout: float) -> None:
        self._courier = _Courier(address, timeout)
        self.tools: Mapping[str, Tool] = {self._courier.tool.name: self._courier.tool}
        self.models = [_Echo(address, self._courier.tool.name)]

    def session(self, id: str | None = None) -> Session:
        """It needs no watchdog, since its tool has a deadline of its own."""
        return pattern(id or new_id(), self.models[0], self.tools.values(), [self._courier])


class _Echo(Model):
    """Gives the tool whatever is new, and then says what came back."""

    price = Price(0, 0)

    def __init__(self, address: Address, tool: str) -> None:
        self.name = f"a2a/{address.name}"
        self.secrets = frozenset(filter(None, [address.token]))
        self._tool = tool

    async def complete(self, prompt: Prompt, emit: Emit) -> Reply:
        latest = [*takewhile(lambda each: not isinstance(each, Reply), reversed(prompt.messages))][::-1]
        if said := [each.text for each in latest if isinstance(each, Input) and each.delivery != "quiet"]:
            return Reply.of(Call(self._tool, {"prompt": "\n\n".join(said)}))
        *earlier, last = (each for each in prompt.messages if isinstance(each, ToolResult))
        if last.is_error:
            raise ModelError("fatal", last.text)
        return Reply.of(*(each.text for each in (*earlier, last) if not each.is_error))


class _Courier(Extension):
    """However the child's turn ends, a task that it leaves unfinished over there is cancelled."""

    def __init__(self, address: Address, timeout: float) -> None:
        self._address = address
        self._timeout = timeout
        self.tool = Tool(self.send, name=f"a2a__{address.name}"[:64], needs=self._needs, repeatable=True)

    async def send(self, context: Context, prompt: str) -> ToolResult | Wait:
        """Give the remote agent a task, and wait for its answer."""
        await _load_sdk()
        from lodger.extensions.remote_agent.exchange import Exchange

        return await Exchange(self._address, context).carry(prompt, self._timeout)

    async def around_run(self, context: Context, proceed: NextRun) -> None:
        await proceed()
        await self.close(context)

    async def close(self, context: Context) -> None:
        state = context.state
        if link_of(state).is_open and not (state.turn.is_open or is_suspended(state)):
            await _load_sdk()
            from lodger.extensions.remote_agent.exchange import Exchange

            await Exchange(self._address, context).cancel()

    def _needs(self, context: Context, arguments: object) -> list[Need]:
        return [Need("domain", self._address.host), to_site(self._address.host)]


async def _load_sdk() -> None:
    """Off the loop, which would stand still meanwhile."""
    await in_thread(lambda: import_module("a2a.client"))
