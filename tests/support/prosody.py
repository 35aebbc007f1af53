"""A real Prosody that talks to no other server, and people who have accounts on it."""

import secrets
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from xml.etree.ElementTree import fromstring

import msgspec
from slixmpp import JID
from support.certificates import DOMAIN, make_certificate
from support.daemons import LOOPBACK, free_port, relay, running
from support.remote import need

from lodger.service.channels.xmpp import Xmpp
from lodger.service.channels.xmpp.connection import connected
from lodger.testing.channels import Seen, eventually

PASSWORD = "a password for xmpp"
_CONFIG = """
run_as_root = true
data_path = "{folder}/data"
certificates = "{folder}"
log = {{ info = "*console" }}
interfaces = {{ "{loopback}" }}
c2s_ports = {{ {port} }}
modules_enabled = {{ "saslauth", "roster", "disco", "ping", {modules} }}
modules_disabled = {{ "s2s", "s2s_auth_certs" }}
authentication = "internal_plain"
default_archive_policy = "roster"
ssl = {{ certificate = "{folder}/cert.pem", key = "{folder}/key.pem" }}
{more}
VirtualHost "{domain}"
Component "open.{domain}" "muc"
    muc_room_locking = false
    muc_room_default_public_jids = true
Component "masked.{domain}" "muc"
    muc_room_locking = false
"""


class Server:
    def __init__(self, folder):
        self.folder = folder
        self.port = free_port()

    def file(self, store, jid, suffix):
        return self.folder / "data" / DOMAIN.replace(".", "%2e") / store / f"{JID(jid).user}.{suffix}"

    def register(self):
        account = self.file("accounts", jid := f"u{secrets.token_hex(6)}@{DOMAIN}", "dat")
        account.parent.mkdir(parents=True, exist_ok=True)
        account.write_text(f'return {{ password = "{PASSWORD}" }}')
        return jid


@contextmanager
def prosody(folder, modules='"tls", "mam"', more=""):
    program, server = need("prosody"), Server(folder)
    make_certificate(folder)
    (folder / "data").mkdir()
    config = _CONFIG.format(**vars(server), loopback=LOOPBACK, domain=DOMAIN, modules=modules, more=more)
    (folder / "prosody.cfg.lua").write_text(config)
    with running([program, "-F", "--config", folder / "prosody.cfg.lua"], server.port, folder / "log"):
        yield server


class User:
    def __init__(self, client):
        self.jid = client.boundjid.bare
        self.messages, self.presences = [], []
        self._client = client
        client.add_event_handler("message", self.messages.append)
        client.add_event_handler("presence", self.presences.append)
        client.send_presence()

    async def send(self, stanza, *children):
        stanza.xml.extend(map(fromstring, children))
        stanza.send()
        await self._client.plugin["xep_0199"].send_ping(DOMAIN)

    async def say(self, to, text, *children, type="chat", **more):
        await self.send(self._client.make_message(to, text, mtype=type, **more), *children)

    async def join(self, room, nick, *children):
        entry = "<x xmlns='http://jabber.org/protocol/muc'/>"
        await self.send(self._client.make_presence(pto=f"{room}/{nick}"), entry, *children)

    async def leave(self, room, nick):
        await self.send(self._client.make_presence(pto=f"{room}/{nick}", ptype="unavailable"))


def xmpp_at(port, jid, host, password=PASSWORD, **settings):
    table = {"jid": jid, "host": LOOPBACK, "port": port, **settings}
    return Xmpp("xmpp", msgspec.convert(table, Xmpp.Settings), {"XMPP_PASSWORD": password}, host)


class XmppPlatform:
    has_groups = True
    keeps_missed = True

    def __init__(self, server, line, stack):
        self.server = server
        self.bot = server.register()
        self.nick = JID(self.bot).user
        self.room, self.masked_room = (f"{secrets.token_hex(6)}@{kind}.{DOMAIN}" for kind in ("open", "masked"))
        self._line = line
        self._stack = stack

    async def open(self):
        self.human = await self.user()
        self.person = self.human.jid
        for room in (self.room, self.masked_room):
            await self.human.join(room, "Person")

    async def user(self):
        connection = connected(JID(self.server.register()), PASSWORD, LOOPBACK, self.server.port)
        return User(await self._stack.enter_async_context(connection))

    def channel(self, host, *, with_wrong_secret=False):
        self._host = host
        password = "wrong password" if with_wrong_secret else PASSWORD
        return xmpp_at(self._line.port, self.bot, host, password, rooms=[self.room, self.masked_room])

    async def started(self):
        """Whatever is said before this is old history."""

        async def has_cursor():
            return await self._host.recall(f"read:{self.bot}") is not None

        await eventually(has_cursor)

    async def say(self, text, attachment=None):
        await self.started()
        await self.human.say(self.bot, text)

    async def say_in_group(self, text, *, mention):
        await self.human.say(self.room, f"{self.nick}: {text}" if mention else text, type="groupchat")

    async def impersonate(self, text):
        other = await self.user()
        await other.say(self.bot, text, mfrom=self.person, mnick=self.person)

    async def seen(self):
        return [Seen(each["body"]) for each in self.human.messages if each["from"].bare == self.bot]

    async def cut(self):
        self._line.cut()


@asynccontextmanager
async def xmpp_platform(server):
    async with AsyncExitStack() as stack:
        platform = XmppPlatform(server, await stack.enter_async_context(relay(server.port)), stack)
        await platform.open()
        yield platform
