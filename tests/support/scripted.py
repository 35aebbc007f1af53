"""An errand done by one script, with an approval in the middle. It is run and killed as `support.errand` is."""

import asyncio
import sys

from support.checks import of
from support.errand import Errand

from lodger import Agent, ToolResult
from lodger.extensions import Scripts
from lodger.testing import call

EFFECTS = ("note a", "note b", "pay", "note c")
CODE = """
def attempt(tool, **arguments):
    try:
        print(use_tool(tool, arguments))
    except RuntimeError as error:
        print(error)

attempt("note", name="a")
look("here")
attempt("note", name="b")
attempt("pay")
attempt("note", name="c")
"""


class Scripted(Errand):
    def build(self):
        return Agent(self.model, tools=[self.look, self.note, self.pay], extensions=[Scripts()], store=self.store)

    async def reply(self, prompt):
        return "Finished." if of(ToolResult, prompt.messages) else call("run_script", code=CODE)


if __name__ == "__main__":
    asyncio.run(Scripted(sys.argv[1], kill_at=int(sys.argv[2])).run())
