"""What a handler is given: the request, whoever made it, and what they may reach."""

import asyncio
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

from starlette.requests import Request

from lodger.core.errors import LodgerError
from lodger.service.logs import SEE_LOG, log
from lodger.service.people import Person
from lodger.service.roles import Role
from lodger.service.seats import Seat
from lodger.service.service import Service
from lodger.stores.store import SessionInfo, Store
from lodger.web.guard import Guard
from lodger.web.refusals import HttpError, forbidden, invalid, missing

_MAX_KEY_CHARACTERS = 128


@dataclass
class Inbound:
    """One request. `held` is let go once the response has been sent, and `headers` go on it whatever it is."""

    service: Service
    guard: Guard
    request: Request
    closing: asyncio.Event
    held: AsyncExitStack
    headers: dict[str, str] = field(default_factory=dict)


class Caller:
    def __init__(self, inbound: Inbound, person: Person) -> None:
        self.inbound = inbound
        self.person = person
        self.service = inbound.service
        self.config = inbound.service.config
        self.store: Store = inbound.service.store
        self.scope = person.scope
        self.is_owner = person.role == "owner"
        self.seat = Seat(person.identity, person.scope, person.role, "api")

    @property
    def role(self) -> Role:
        return self.config.roles[self.person.role]

    @property
    def idempotency_key(self) -> str:
        key = self.inbound.request.headers.get("idempotency-key", "")
        if len(key) > _MAX_KEY_CHARACTERS or not key.isprintable():
            raise invalid(f"An Idempotency-Key is at most {_MAX_KEY_CHARACTERS} printable characters.")
        return key

    def count_large_body(self) -> None:
        self.inbound.held.enter_context(self.inbound.guard.large_body(self.person))

    async def find_session(self, id: str) -> SessionInfo | None:
        info = await self.store.log.info(id)
        return info if info and info.scope == self.scope else None

    async def session(self, id: str) -> SessionInfo:
        if info := await self.find_session(id):
            return info
        raise missing("session")

    def must_be_owner(self, to: str) -> None:
        if not self.is_owner:
            raise forbidden(f"Only the owner may {to}.")

    def check_model(self, name: str | None) -> None:
        if name is not None:
            self.must_be_owner("choose a model")
            self.config.profile.model(name).check()

    def cause(self, text: str) -> str:
        """A failure's cause may name the owner's accounts and files, so others get only the fact."""
        return self.config.mask(text) if self.is_owner else SEE_LOG

    def trouble(self, error: LodgerError) -> HttpError:
        """For what went wrong through no fault of the request's."""
        log.error("request failed", error=str(error))
        return HttpError(503, "unavailable", f"That failed. {self.cause(str(error))}")
