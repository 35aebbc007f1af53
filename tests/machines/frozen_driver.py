"""Drives a session, and freezes its own process at the point that it is told."""

import signal
import sys

from lodger import Agent, LodgerError
from lodger.testing import ScriptedModel, call

url, point = sys.argv[1:]


def freeze_at(here):
    if here == point:
        print("frozen", flush=True)
        signal.raise_signal(signal.SIGSTOP)  # to this thread, which would otherwise run on for a moment


def pay() -> None:
    print("paid", flush=True)


class Freezer:
    async def around_tool(self, context, call, proceed):
        freeze_at("before the tool")
        return await proceed()


model = ScriptedModel(lambda _: freeze_at("before an append") or call("pay"), "From the frozen one.")
try:
    Agent(model, tools=[pay], extensions=[Freezer()], store=url).session("s").run_sync("Pay.")
except LodgerError as error:
    print(error)
