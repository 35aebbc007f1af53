"""Signing a browser in and out."""

from typing import Annotated

from msgspec import Meta, Struct

from lodger.profile.service_settings import RoleName
from lodger.web.api.shapes import Strict
from lodger.web.callers import Caller, Inbound
from lodger.web.guard import cookie_name, login_in
from lodger.web.logins import LOGIN_SECONDS
from lodger.web.refusals import invalid

Secret = Annotated[str, Meta(max_length=1_000)]


class Credentials(Strict, frozen=True):
    """A `token`, or the `code` that `lodger web` made."""

    token: Secret = ""
    code: Secret = ""


class SignedIn(Struct, frozen=True):
    """Send it as the header X-Lodger-Proof. The cookie counts only together with that."""

    proof: str


class Me(Struct, frozen=True):
    """`folder` is where new sessions work. Only the owner is told the `models`, of which the first is the default."""

    role: RoleName
    folder: str | None
    models: list[str]


async def log_in(inbound: Inbound, body: Credentials) -> SignedIn:
    """Sets a cookie that stands for a token, for 30 days or until that is revoked."""
    if bool(body.token.strip()) == bool(body.code):
        raise invalid("Give a token or a code.")
    cookie, proof = await inbound.guard.log_in(inbound.request, body.token.strip(), body.code)
    _set_cookie(inbound, cookie, LOGIN_SECONDS)
    return SignedIn(proof)


async def log_out(caller: Caller) -> None:
    """Ends this browser's login."""
    await caller.inbound.guard.logins.end(login_in(caller.inbound.request))
    _set_cookie(caller.inbound, "", 0)


async def get_me(caller: Caller) -> Me:
    """Who you are here."""
    profile = caller.config.profile
    if not caller.is_owner:
        return Me(caller.person.role, None, [])
    models = [*dict.fromkeys([profile.model_name or "local", *profile.model_names])]
    return Me("owner", str(caller.config.folder_of("")), models)


def _set_cookie(inbound: Inbound, value: str, seconds: int) -> None:
    flags = f"Max-Age={seconds}; Path=/api; HttpOnly; SameSite=Strict"
    if inbound.request.headers.get("origin", "").startswith("https://"):  # as behind a proxy
        flags += "; Secure"
    inbound.headers["set-cookie"] = f"{cookie_name(inbound.request)}={value}; {flags}"
