"""`lodger pairing`."""

import secrets
from argparse import Namespace

from lodger.cli.console import note, say, say_json, say_table
from lodger.cli.parsers import Actions
from lodger.conversation.results import DONE
from lodger.core.errors import UsageError
from lodger.profile.profile import Profile
from lodger.service.people import WELCOME, People, Person, token_identity

_ROLES = ("owner", "member", "guest")


def parse(arguments: list[str]) -> Namespace:
    actions = Actions("pairing", "Who may talk to the service. A change counts at once.")
    actions.add("list", _list, json=True)
    approve, token = actions.add("approve", _approve), actions.add("token", _token)
    approve.add_argument("code", metavar="CODE")
    approve.add_argument("--as", dest="link", default="", metavar="NAME", help="accounts with one name are one person")
    token.add_argument("link", metavar="NAME", help="as for approve --as")
    for action in (approve, token):
        action.add_argument("--role", choices=_ROLES, default="member", help="by default member. An owner is you")
    actions.add("revoke", _revoke).add_argument("id", metavar="ID", help="as listed, or a NAME for all its accounts")
    return actions.parser.parse_args(arguments)


async def _list(profile: Profile, options: Namespace) -> int:
    """List who is paired, and who waits with a code. Those named in the settings are not here."""
    people = People(profile.store)
    rows: list[tuple[str, ...]] = [(each.identity, each.role, each.link, each.name, "") for each in await people.all()]
    rows += [(each.identity, "waiting", "", each.name, each.code) for each in await people.requests()]
    if options.json:
        say_json([dict(zip(("id", "role", "person", "name", "code"), row, strict=True)) for row in rows])
    elif rows:
        say_table([("ID", "ROLE", "PERSON", "NAME", "CODE"), *rows])
    else:
        note("Nobody is paired or waiting.")
    return DONE


async def _approve(profile: Profile, options: Namespace) -> int:
    """Let in whoever was given this code."""
    from lodger.service.channels import kind_of
    from lodger.service.outbox import post_line

    request = await People(profile.store).approve(options.code, options.role, options.link)
    await post_line(profile.store, request.address, WELCOME)
    note(f"{request.name} ({request.identity}) is in, as {options.role}.".lstrip())
    roles = {options.role, *(each.role for each in await People(profile.store).all())}
    tables, channel = profile.settings.channels, request.address.channel
    has_owner = "owner" in roles or any(table.get("owners") for table in tables.values())
    if not (has_owner or (channel in tables and kind_of(channel, tables[channel]).is_spoofable)):
        note("If that is you: revoke it, write again, and approve the new code with --role owner.")
    return DONE


async def _token(profile: Profile, options: Namespace) -> int:
    """Print a new token for the HTTP API, which reaches only this person's data."""
    token = secrets.token_urlsafe(32)
    await People(profile.store).admit(Person(token_identity(token), options.role, link=options.link))
    say(token)
    note("Only its hash is kept, so it can't be shown again.")
    return DONE


async def _revoke(profile: Profile, options: Namespace) -> int:
    """Shut someone out. Their memory and history are kept."""
    people = People(profile.store)
    is_only_listed = _listing(profile, options.id) and not await people.get(options.id)
    identities = [options.id] if is_only_listed else [each.identity for each in await people.revoke(options.id)]
    for identity in identities:
        if key := _listing(profile, identity):
            raise UsageError(f"{identity} keeps its access, as {key} names it. Remove it from there.")
    note(f"Revoked: {', '.join(identities)}")
    return DONE


def _listing(profile: Profile, identity: str) -> str | None:
    """The setting that lets them in with no pairing."""
    channel, _, sender = identity.partition(":")
    table = profile.settings.channels.get(channel, {})
    keys = (f"channels.{channel}.{role}s" for role in _ROLES if sender in map(str, table.get(f"{role}s", ())))
    return next(keys, None)
