"""Who is calling, and how much they may ask."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from starlette.requests import Request

from lodger.service.config import Config
from lodger.service.people import Person, token_identity
from lodger.service.rates import Rates
from lodger.service.schedule.jobs import LEAST_SECONDS
from lodger.web.logins import Logins
from lodger.web.owners_token import OwnersToken
from lodger.web.refusals import HttpError, too_many

MAX_FAILED_LOGINS = 10  # a minute, from one address
MAX_STREAMS = 20  # of one person
_MAX_OWNERS_STREAMS = 2_000
MAX_LARGE_BODIES = 4  # of one person
_MAX_OWNERS_LARGE_BODIES = 32
_MAX_REMEMBERED = 1_000
_SMALL_CALLBACK_BYTES = 64_000


class Guard:
    def __init__(self, config: Config) -> None:
        self.logins = Logins(config.store)
        self._config = config
        self._owners_token = OwnersToken(config)
        self._rates = Rates()
        self._barred_until: dict[str, float] = {}
        self._known: dict[tuple[str, str], None] = {}  # addresses and tokens' hashes, oldest first
        self._open = Counter[tuple[str, str]]()

    async def admit(self, request: Request) -> Person:
        if token := _token_in(request):
            return await self._admit_token(request, token)
        if not login_in(request):
            raise _unknown("Send a token, in the header `Authorization: Bearer TOKEN`.")
        if not (person := await self.person(request)):
            raise _unknown("The login has ended.")
        self._count_request(f"person {person.scope}")
        return person

    async def person(self, request: Request) -> Person | None:
        if token := _token_in(request):
            return await self._holder_of(token)
        if not (login := await self.logins.find(login_in(request))):
            return None
        if not login.identity:  # the owner's, which lasts only as long as their token
            fingerprint = self._owners_token.fingerprint
            if not fingerprint or login.fingerprint != fingerprint:
                return None
        return await self._config.person(login.identity)

    async def log_in(self, request: Request, token: str, code: str) -> tuple[str, str]:
        """With a token, or else a code. Gives the cookie and the proof."""
        self._count_request(f"login {_address_of(request)}")
        if not token and not await self.logins.redeem(code):
            raise _unknown("That link has been used, or has expired. For a new one, run: lodger web")
        identity = (await self._admit_token(request, token)).identity if token else ""
        return await self.logins.begin(identity, "" if identity else self._owners_token.fingerprint)

    @contextmanager
    def callback(self, request: Request) -> Iterator[None]:
        """A small one counts only once it is refused, since behind a proxy strangers have the platform's address."""
        name, headers = f"callback {_address_of(request)}", request.headers
        is_large = "transfer-encoding" in headers or int(headers.get("content-length", 0)) > _SMALL_CALLBACK_BYTES
        if is_large:
            self._count_request(name)
        try:
            yield
        except HttpError:
            if not is_large:
                self._count_request(name)
            raise

    def admit_run(self, job: str) -> None:
        if wait := self._rates.take(f"job {job}", every=LEAST_SECONDS, burst=1):
            raise too_many(f"A job may run at most every {LEAST_SECONDS} s.", wait)

    def stream(self, person: Person) -> AbstractContextManager[None]:
        """For as long as a request follows a session."""
        limit = _MAX_OWNERS_STREAMS if person.role == "owner" else MAX_STREAMS
        return self._one_of(limit, "streams and waiting requests", person)

    def large_body(self, person: Person) -> AbstractContextManager[None]:
        """For as long as a request has one in memory."""
        limit = _MAX_OWNERS_LARGE_BODIES if person.role == "owner" else MAX_LARGE_BODIES
        return self._one_of(limit, "requests with large bodies", person)

    @contextmanager
    def _one_of(self, limit: int, what: str, person: Person) -> Iterator[None]:
        if self._open[what, person.scope] >= limit:
            raise too_many(f"You have {limit:,} {what} open, which is the limit.", 1)
        self._open[what, person.scope] += 1
        try:
            yield
        finally:
            self._open[what, person.scope] -= 1

    async def _admit_token(self, request: Request, token: str) -> Person:
        """An address that guesses is barred, except for the tokens that have worked from there, as behind a proxy."""
        address = _address_of(request)
        attempt = address, token_identity(token)
        if attempt not in self._known and (wait := self._barred_until.get(address, 0) - time.monotonic()) > 0:
            raise too_many("Too many wrong tokens have come from this address.", wait)
        if not (person := await self._holder_of(token)):
            if self._is_guess(attempt):
                self._count_failure(address)
            raise _unknown("The token is wrong, or has been revoked.")
        self._known[attempt] = None
        if len(self._known) > _MAX_REMEMBERED:
            del self._known[next(iter(self._known))]
        self._count_request(f"person {person.scope}")
        return person

    async def _holder_of(self, token: str) -> Person | None:
        return await self._config.person("" if self._owners_token.matches(token) else token_identity(token))

    def _count_request(self, name: str) -> None:
        limit = self._config.settings.server.requests_per_minute
        if wait := self._rates.take(name, every=60 / limit, burst=limit):
            raise too_many(f"The limit is {limit:,} requests a minute (server.requests_per_minute).", wait)

    def _is_guess(self, attempt: tuple[str, str]) -> bool:
        """A client that keeps sending an old token must not bar its successor, even once a restart has forgotten it."""
        return attempt not in self._known and not self._rates.take(f"wrong {attempt}", every=60, burst=1)

    def _count_failure(self, address: str) -> None:
        if self._rates.take(f"failure {address}", every=60 / MAX_FAILED_LOGINS, burst=MAX_FAILED_LOGINS - 1):
            now = time.monotonic()
            self._barred_until = {each: until for each, until in self._barred_until.items() if until > now}
            self._barred_until[address] = now + 60


def cookie_name(request: Request) -> str:
    """With the port, as two profiles may be served on one host."""
    port = request.headers.get("host", "").rpartition(":")[2]
    return f"lodger_{port}" if port.isdecimal() else "lodger"


def login_in(request: Request) -> str:
    """Both its halves, or nothing."""
    halves = request.cookies.get(cookie_name(request)), request.headers.get("x-lodger-proof")
    return f"{halves[0]}.{halves[1]}" if all(halves) else ""


def _token_in(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def _address_of(request: Request) -> str:
    return request.client.host if request.client else ""


def _unknown(message: str) -> HttpError:
    return HttpError(401, "invalid_api_key", message, {"www-authenticate": "Bearer"})
