"""A real InspIRCd with Atheme's services, linked to nothing else, and people on it."""

import asyncio
import os
import secrets
import shutil
import tempfile
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from pathlib import Path

import msgspec
from irctokens import tokenise
from support.certificates import make_certificate
from support.daemons import LOOPBACK, free_port, free_ports, relay, running
from support.remote import need

from lodger.service.channels.irc import Irc
from lodger.testing.channels import Seen, eventually

PASSWORD = "a-password-for-irc"
_MODULES = "cap sasl services_account spanningtree ssl_gnutls ircv3 ircv3_accounttag ircv3_batch ircv3_ctctags"
_MORE_MODULES = "ircv3_servertime chanhistory"
_INSPIRCD = """
<server name="irc.lodger.test" description="Test" network="Test" id="001">
<path configdir="{folder}" datadir="{folder}" logdir="{folder}" runtimedir="{folder}">
<dns server="{loopback}" timeout="1">
<sslprofile name="tls" provider="gnutls" certfile="cert.pem" keyfile="key.pem" requestclientcert="no">
<bind address="{loopback}" port="{plain}" type="clients">
<bind address="{loopback}" port="{tls}" type="clients" sslprofile="tls">
<bind address="{loopback}" port="{link}" type="servers">
<connect allow="*" resolvehostnames="no" useident="no" localmax="999" globalmax="999" fakelag="no"
         threshold="1000000" commandrate="1000000000" recvq="1M" softsendq="1M" hardsendq="4M">
<link name="services.lodger.test" ipaddr="{loopback}" port="{link}" allowmask="127.0.0.0/8" sendpass="a" recvpass="a">
<uline server="services.lodger.test" silent="yes">
<sasl target="services.lodger.test">
<chanhistory prefixmsg="no">
<performance clonesonconnect="no">
"""
_SERVICES = "protocol/inspircd backend/opensex nickserv/main nickserv/register nickserv/identify"
_MORE_SERVICES = "saslserv/main saslserv/plain"
_ATHEME = """
serverinfo {{ name = "services.lodger.test"; desc = "Test"; numeric = "00A"; recontime = 1; netname = "Test";
    adminname = "Test"; adminemail = "a@lodger.test"; registeremail = "a@lodger.test"; auth = none;
    maxlogins = 20; maxusers = 0; casemapping = rfc1459; loglevel = {{ error; info; network; }}; }};
uplink "irc.lodger.test" {{ host = "{loopback}"; password = "a"; port = {link}; }};
nickserv {{ nick = "NickServ"; user = "NickServ"; host = "lodger.test"; real = "Test"; }};
saslserv {{ nick = "SaslServ"; user = "SaslServ"; host = "lodger.test"; real = "Test"; }};
general {{ flood_msgs = 0; ratelimit_uses = 0; }};
"""


class Network:
    def __init__(self, folder):
        self.folder = folder
        self.plain, self.tls, self.link = free_ports(3)


@contextmanager
def irc_network():
    """Atheme won't run as root, so the folder is one that another user can reach."""
    ircd, services = need("inspircd"), need("atheme-services")
    as_user = {"user": "nobody", "group": "nogroup"} if os.getuid() == 0 else {}
    with tempfile.TemporaryDirectory() as name:
        network = Network(folder := Path(name))
        make_certificate(folder)
        values = vars(network) | {"loopback": LOOPBACK}
        modules = "".join(f'<module name="{each}">\n' for each in f"{_MODULES} {_MORE_MODULES}".split())
        (folder / "ircd.conf").write_text(modules + _INSPIRCD.format(**values))
        loads = "".join(f'loadmodule "modules/{each}";\n' for each in f"{_SERVICES} {_MORE_SERVICES}".split())
        (folder / "atheme.conf").write_text(loads + _ATHEME.format(**values))
        for path in (folder, *folder.iterdir()) if as_user else ():
            shutil.chown(path, **as_user)
        serve = [ircd, "--nofork", "--nopid", "--config", folder / "ircd.conf"]
        files = ["-c", folder / "atheme.conf", "-D", folder, "-l", folder / "atheme.log", "-p", folder / "pid"]
        with (
            running(serve, network.link, folder / "log", **as_user),
            running([services, "-n", *files], network.link, folder / "services.log", **as_user),
        ):
            yield network


@contextmanager
def ngircd(folder):
    """A server that knows nicks only. Gives its port."""
    program, port = need("ngircd"), free_port()
    config = (
        f"[Global]\nName=irc.lodger.test\nInfo=Test\nListen={LOOPBACK}\nPorts={port}\n[Options]\nDNS=no\nIdent=no\n"
    )
    (folder / "config").write_text(config)
    with running([program, "--nodaemon", "--config", folder / "config"], port, folder / "log"):
        yield port


class User:
    """`lines` has all that the server sent."""

    def __init__(self, reader, writer):
        self.lines = []
        self._writer = writer
        self._reading = asyncio.create_task(self._read(reader))

    async def do(self, *lines):
        """Gives what came in answer."""
        start, token = len(self.lines), secrets.token_hex(4)
        self._writer.write("".join(f"{line}\r\n" for line in (*lines, f"PING {token}")).encode())
        await eventually(lambda: any(each.params[-1:] == [token] for each in self.lines[start:]))
        return self.lines[start:]

    async def arrive(self, nick):
        self.nick = nick
        self._writer.write(f"CAP REQ :message-tags\r\nNICK {nick}\r\nUSER u 0 * :{nick}\r\nCAP END\r\n".encode())
        await eventually(lambda: self.got("001"))

    async def register(self):
        await eventually(lambda: self.sees("NickServ"))
        await self.do(f"PRIVMSG NickServ :REGISTER {PASSWORD} {self.nick}@lodger.test")
        await eventually(lambda: self.got("900"))

    async def rename(self, nick):
        await self.do(f"NICK {nick}")
        self.nick = nick

    async def sees(self, nick):
        return any(each.command == "311" for each in await self.do(f"WHOIS {nick}"))

    def got(self, command):
        return [each for each in self.lines if each.command == command]

    def texts(self):
        return [each.params[1] for each in self.got("PRIVMSG")]

    async def leave(self):
        self._writer.close()
        self._reading.cancel()

    async def _read(self, reader):
        async for line in reader:
            self.lines.append(tokenise(line))


def irc_at(server, host, password=PASSWORD, **settings):
    table = {"server": server, "account": "lodger", "line_seconds": 0, **settings}
    return Irc("irc", msgspec.convert(table, Irc.Settings), {"IRC_PASSWORD": password}, host)


class IrcPlatform:
    has_groups = True
    keeps_missed = False

    def __init__(self, network, line, stack):
        self.person, self.bot, self.room = (f"{letter}{secrets.token_hex(4)}" for letter in "pb#")
        self._network = network
        self._line = line
        self._stack = stack

    async def open(self):
        self.human, self.other, bot = await asyncio.gather(*map(self.user, (self.person, f"o{self.person}", self.bot)))
        await asyncio.gather(self.human.register(), bot.register())
        await bot.rename(f"x{self.bot}")
        await self.human.do(f"JOIN {self.room}")

    async def user(self, nick):
        user = User(*await asyncio.open_connection(LOOPBACK, self._network.plain))
        self._stack.push_async_callback(user.leave)
        await user.arrive(nick)
        return user

    def channel(self, host, *, with_wrong_secret=False):
        self._host = host
        password = "wrong-password" if with_wrong_secret else PASSWORD
        return irc_at(f"ircs://{LOOPBACK}:{self._line.port}", host, password, account=self.bot, rooms=[self.room])

    async def is_bot_in_room(self):
        names = [each for each in await self.human.do(f"NAMES {self.room}") if each.command == "353"]
        return self.bot in names[0].params[-1].split()

    async def say(self, text, attachment=None, to=None):
        """Waits until it is heard, or else the next one would be part of a paste."""
        await eventually(self.is_bot_in_room)
        count = len(self._host.messages)
        await self.human.do(*(f"PRIVMSG {to or self.bot} :{line}" for line in text.split("\n")))
        await eventually(lambda: len(self._host.messages) > count)

    async def say_in_group(self, text, *, mention):
        await self.say(f"{self.bot}: {text}" if mention else text, to=self.room)

    async def impersonate(self, text):
        await self.human.rename(f"away{self.person}")
        await self.other.rename(self.person)
        await self.other.do(f"@account={self.person};+account={self.person} PRIVMSG {self.bot} :{text}")

    async def seen(self):
        return [Seen(text) for text in self.human.texts()]

    async def cut(self):
        quits = len(self.human.got("QUIT"))
        self._line.cut()
        await eventually(lambda: len(self.human.got("QUIT")) > quits)


@asynccontextmanager
async def irc_platform(network):
    async with AsyncExitStack() as stack:
        platform = IrcPlatform(network, await stack.enter_async_context(relay(network.tls)), stack)
        await platform.open()
        yield platform
