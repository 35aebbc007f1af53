"""The other side, as one session sees it."""

from acp import schema
from acp.agent.connection import AgentSideConnection
from msgspec import Struct
from pydantic import BaseModel

from lodger.protocols.acp.wire import Wire


class Editor(Struct, frozen=True):
    session_id: str
    connection: AgentSideConnection
    wire: Wire
    abilities: schema.ClientCapabilities

    @property
    def has_forms(self) -> bool:
        return bool(self.abilities.elicitation and self.abilities.elicitation.form)

    @property
    def has_notices(self) -> bool:
        return bool(self.abilities.session and self.abilities.session.notices)

    def show(self, update: BaseModel) -> None:
        self.wire.update(self.session_id, update)
