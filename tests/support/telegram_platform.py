"""The Telegram double, as the conformance suite wants it."""

from contextlib import asynccontextmanager

from support.telegram_server import BOT, TelegramServer

from lodger.service.channels.telegram import Telegram, TelegramSettings
from lodger.testing.channels import Seen

PERSON, IMPOSTOR, GROUP = 42, 66, -1001234


class TelegramPlatform:
    person = str(PERSON)
    has_groups = keeps_missed = True

    def __init__(self, server: TelegramServer):
        self.server = server

    def channel(self, host, *, with_wrong_secret=False):
        token = self.server.token + "-wrong" * with_wrong_secret
        return Telegram("telegram", TelegramSettings(base_url=self.server.url), {"TELEGRAM_BOT_TOKEN": token}, host)

    async def say(self, text, attachment=None):
        self.server.say(PERSON, text, attachment)

    async def impersonate(self, text):
        """By taking the name, and by forwarding the person's own words."""
        name = {"is_bot": False, "first_name": "Person", "last_name": self.person}
        origin = {"type": "user", "date": 1, "sender_user": {"id": PERSON, **name}}
        self.server.say(IMPOSTOR, text, **{"from": {"id": IMPOSTOR, **name}})
        self.server.say(IMPOSTOR, text, forward_origin=origin)

    async def say_in_group(self, text, *, mention):
        self.server.say(PERSON, f"@{BOT['username']} {text}" if mention else text, chat=GROUP)

    async def press(self, label):
        self.server.press(PERSON, label)

    async def seen(self):
        return [Seen(each.text, each.attachment) for each in self.server.sent_to(PERSON)]

    async def cut(self):
        self.server.cut()


@asynccontextmanager
async def telegram_platform(**options):
    with TelegramServer(**options) as server:
        yield TelegramPlatform(server)
