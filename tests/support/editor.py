"""An editor, on the ACP SDK's own client, that starts `lodger acp` and notes what it is sent."""

import asyncio
import os
import tempfile
from contextlib import asynccontextmanager

from acp import PROTOCOL_VERSION, schema, spawn_agent_process


class Editor:
    """`choices` are taken in turn for the requests for permission. With none left, a request stays open."""

    def __init__(self, folder):
        self.folder, self.updates, self.choices, self.requests, self.forms = str(folder), [], [], [], []
        self.filling = {"action": "decline"}

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        self.requests.append((tool_call, [each.option_id for each in options]))
        if not self.choices:
            await asyncio.Event().wait()
        choice = self.choices.pop(0)
        return {"outcome": {"outcome": "selected", "optionId": choice} if choice else {"outcome": "cancelled"}}

    async def create_elicitation(self, message, mode, **_):
        self.forms.append((message, mode.requested_schema))
        return self.filling

    async def new(self, *servers):
        self.session = await self.agent.new_session(cwd=self.folder, mcp_servers=list(servers))
        self.id = self.session.session_id
        return self.id

    async def load(self, id):
        self.id = id
        self.session = await self.agent.load_session(cwd=self.folder, session_id=id, mcp_servers=[])

    async def prompt(self, *blocks):
        """Gives the reason for stopping, and leaves in `updates` only what came of this."""
        self.updates.clear()
        blocks = [schema.TextContentBlock(text=each) if isinstance(each, str) else each for each in blocks]
        return (await self.agent.prompt(session_id=self.id, prompt=blocks)).stop_reason

    def shown(self, *kinds):
        return [each for each in self.updates if each.session_update in kinds]

    @property
    def text(self):
        return "".join(each.content.text for each in self.shown("agent_message_chunk"))

    @property
    def cards(self):
        """Each call as it stands after all its updates."""
        cards = {}
        for update in self.shown("tool_call", "tool_call_update"):
            assert (update.session_update == "tool_call") != (update.tool_call_id in cards), "one start, and that first"
            cards.setdefault(update.tool_call_id, {}).update(update.model_dump(exclude_none=True))
        return list(cards.values())


@asynccontextmanager
async def editor_of(lodger, *arguments, **abilities):
    editor = Editor(lodger.project)
    with tempfile.TemporaryFile() as errors:
        command, options = [*lodger.program, "acp", *arguments], {"stderr": errors, "shutdown_timeout": 60}
        async with spawn_agent_process(
            editor, *command, env=os.environ, transport_kwargs=options, use_unstable_protocol=True
        ) as started:
            editor.agent, editor.process = started
            editor.greeting = await editor.agent.initialize(PROTOCOL_VERSION, schema.ClientCapabilities(**abilities))
            yield editor
        errors.seek(0)
        editor.errors = errors.read().decode()
    assert "Traceback" not in editor.errors and editor.process.returncode in (0, -9), editor.errors
