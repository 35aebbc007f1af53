"""Plan mode: the session is read-only until a person has approved its plan."""

import re
import time
from typing import Annotated

from msgspec import Meta

from lodger.core.content import Call
from lodger.core.errors import UsageError
from lodger.core.events import Saved, ToolResult
from lodger.core.state import READ_ONLY
from lodger.extensions.coding import Coding
from lodger.runtime.commands import Command, Invocation, Send
from lodger.runtime.context import Context
from lodger.runtime.extension import Ask, Deny, Extension
from lodger.runtime.session import Session
from lodger.runtime.tools import Tool, ToolError

_APPROVED = "planning.approved"
_REASON = "Nothing may change until the user has approved your plan. Give it to submit_plan."
_PLANNING = (
    "You are planning, and can change nothing yet. Look into the task, and then call submit_plan with the steps, "
    "the files that they touch and how you will check the result."
)


class Planning(Extension):
    """`/plan`. An approved plan stays in the prompt, and with `Coding` is also written to a file in `folder`."""

    for_subagents = False

    def __init__(self, folder: str = ".agents/plans") -> None:
        self._folder = folder
        self.tools = [Tool(self.submit_plan, when_read_only="only")]
        self.commands = [Command(self.plan, usage="[TASK | off]")]

    async def begin(self, session: Session) -> None:
        """From here on, the session changes nothing until its plan is approved."""
        async with session.hold(create=True) as context:
            await context.set_read_only(_REASON)

    async def plan(self, invocation: Invocation) -> Send | str:
        """Have a plan made first. Nothing changes until you approve it."""
        if invocation.text != "off":
            await self.begin(invocation.session)
            return Send(invocation.text) if invocation.text else "Nothing will change until you approve a plan."
        async with invocation.session.hold() as context:
            if context.state.round:
                raise UsageError("A call is still open. Answer or cancel it first.")
            await context.set_read_only(None)
        return "Planning is off."

    async def prompt(self, context: Context) -> str | None:
        if context.why_read_only == _REASON:
            return _PLANNING
        plan = context.state.saved.get(_APPROVED)
        return f"The user approved this plan. Keep to it, or say why you can't:\n\n{plan}" if plan else None

    async def gate(self, context: Context, call: Call) -> Ask | Deny | None:
        if call.name != "submit_plan":
            return None
        if context.why_read_only != _REASON:
            return Deny("No plan was asked for.")
        return Ask("Go ahead with this plan?", firm=True)

    async def submit_plan(
        self, context: Context, plan: Annotated[str, Meta(min_length=1, max_length=24_000), "In Markdown"]
    ) -> ToolResult:
        """Put your plan to the user. Once they approve it, you can carry it out."""
        await context.append(Saved(_APPROVED, plan), Saved(READ_ONLY, None))
        kept = ""
        if coding := context.find(Coding):
            words = re.findall(r"[a-z0-9]+", plan[:200].partition("\n")[0].lower())[:6]
            path = f"{self._folder}/{'-'.join([time.strftime('%Y%m%d-%H%M%S'), *words])}.md"
            try:
                await coding.write(context, path, f"{plan.rstrip()}\n")
                kept = f" It is kept in {path}."
            except ToolError as error:
                kept = f" It could not be written to a file: {error}"
        told = f"The user approved the plan, as it now stands in your instructions.{kept} Carry it out."
        return ToolResult.of(told, details={"display": f"Approved.{kept}"})
