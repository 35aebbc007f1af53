"""A real Mosquitto with the access rules of the docs, and people who use its own command-line clients."""

import asyncio
import getpass
import json
import os
import re
import secrets
import signal
import subprocess
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import msgspec
from support.certificates import make_certificate
from support.daemons import LOOPBACK, free_ports, relay, running
from support.remote import need

from lodger.service.channels.mqtt import Mqtt
from lodger.testing.channels import Seen, eventually

PASSWORD = "a password for the broker"
_MANUAL = Path(__file__).parents[2] / "docs/channels/mqtt.md"
_CONFIG = """
user {user}
per_listener_settings true
log_type all
pid_file pid
"""
_LISTENER = """
listener {port} {loopback}
password_file passwords
"""


class Broker:
    """Its listeners differ in their rules: `ports` has them by name."""

    def __init__(self, folder):
        self.folder = folder
        self.ports = dict(
            zip(("guarded", "plain", "no rules", "anonymous", "anonymous reader"), free_ports(5), strict=True)
        )

    def log(self):
        return (self.folder / "log").read_text()

    @asynccontextmanager
    async def without_rules(self):
        rules = (self.folder / "rules").read_text()
        await self._reload("pattern readwrite #\n")
        try:
            yield
        finally:
            await self._reload(rules)

    async def _reload(self, rules):
        (self.folder / "rules").write_text(rules)
        reloads = self.log().count("Reloading config")
        os.kill(int((self.folder / "pid").read_text()), signal.SIGHUP)
        await eventually(lambda: self.log().count("Reloading config") > reloads)


@contextmanager
def mosquitto(folder):
    program, broker = need("mosquitto"), Broker(folder)
    need("mosquitto_sub")
    make_certificate(folder)
    (folder / "passwords").write_text("".join(f"{user}:{PASSWORD}\n" for user in ("lodger", "person", "other")))
    subprocess.run([need("mosquitto_passwd"), "-U", "passwords"], cwd=folder, check=True)
    rules = re.search(r"```text\n(.*?)```", _MANUAL.read_text(), re.DOTALL)[1].replace("lodger/", "+/")
    (folder / "rules").write_text(rules := re.sub(r"(?m)^ +", "", rules))
    (folder / "open").write_text(f"topic write +/person/in\n{rules}")
    extras = {
        "guarded": "acl_file rules\ncertfile cert.pem\nkeyfile key.pem",
        "plain": "acl_file rules",
        "no rules": "",
        "anonymous": "acl_file open\nallow_anonymous true",
        "anonymous reader": "acl_file rules\nallow_anonymous true",
    }
    listeners = (_LISTENER.format(port=port, loopback=LOOPBACK) + extras[name] for name, port in broker.ports.items())
    (folder / "config").write_text(_CONFIG.format(user=getpass.getuser()) + "\n".join(listeners) + "\n")
    with running([program, "-c", "config"], broker.ports["anonymous reader"], folder / "log", cwd=folder):
        yield broker


class MqttPlatform:
    person = "person"
    has_groups = False
    keeps_missed = True

    def __init__(self, broker, line):
        self.broker = broker
        self.prefix = secrets.token_hex(6)
        self._line = line
        self._seen = []

    def channel(self, host, *, with_wrong_secret=False, **settings):
        table = {"broker": f"mqtts://{LOOPBACK}:{self._line.port}", "prefix": self.prefix, **settings}
        password = "wrong password" if with_wrong_secret else PASSWORD
        return Mqtt("mqtt", msgspec.convert(table, Mqtt.Settings), {"MQTT_PASSWORD": password}, host)

    async def client(self, program, user, *options, **pipes):
        login = ["-h", LOOPBACK, "-p", str(self.broker.ports["plain"]), "-u", user, "-P", PASSWORD, "-V", "5"]
        return await asyncio.create_subprocess_exec(program, *login, *options, **pipes)

    async def subscribed(self, topic="+/in", times=1):
        await eventually(lambda: self.broker.log().count(f"{self.prefix}/{topic} (QoS") >= times)

    async def publish(self, payload, *options, user="person"):
        options = ("-t", f"{self.prefix}/person/in", "-q", "1", "-s", *options)
        publisher = await self.client("mosquitto_pub", user, *options, stdin=subprocess.PIPE)
        await publisher.communicate(payload)

    async def say(self, text, attachment=None):
        await self.subscribed()
        await self.publish(text.encode())

    async def impersonate(self, text):
        await self.publish(text.encode(), "-i", "person", user="other")

    async def watch(self, replies):
        async for line in replies:
            self._seen.append(Seen(json.loads(line)["payload"]))

    async def seen(self):
        return self._seen

    async def cut(self):
        self._line.cut()


@asynccontextmanager
async def mqtt_platform(broker):
    async with relay(broker.ports["guarded"]) as line:
        platform = MqttPlatform(broker, line)
        options = "-t", f"{platform.prefix}/person/out", "-F", "%j"
        reader = await platform.client("mosquitto_sub", "person", *options, stdout=subprocess.PIPE, limit=10**6)
        watching = asyncio.create_task(platform.watch(reader.stdout))
        try:
            await platform.subscribed("person/out")
            yield platform
        finally:
            reader.kill()
            await asyncio.gather(reader.wait(), watching)
