"""The platforms that call us, through a real `lodger serve`."""

from contextlib import AsyncExitStack
from urllib.parse import urlencode

import tomlkit
from support.chat_server import say
from support.googlechat_double import GoogleChatDouble
from support.line_double import LineDouble
from support.teams_double import TeamsDouble
from support.twilio_double import TwilioDouble
from support.whatsapp_double import VERIFY_TOKEN, WhatsAppDouble

from lodger.profile.editing import set_secret
from lodger.service.channels.channel import Callback
from lodger.testing.channels import eventually

DOUBLES = WhatsAppDouble, TwilioDouble, LineDouble, TeamsDouble, GoogleChatDouble


async def test_each_is_greeted_heard_and_answered(served):
    async with AsyncExitStack() as stack:
        platforms = meta, twilio, *_ = [await stack.enter_async_context(each.serving()) for each in DOUBLES]
        secrets = {name: value for each in platforms for name, value in each.variables.items()}
        for name, value in secrets.items():
            set_secret(served.lodger.home / ".env", name, value)
        tables = {each.kind: each.settings() | {"owners": [each.person]} for each in platforms}
        served.start(tomlkit.dumps({"channels": tables}))
        twilio.query = "a=b%20c+d&e=%C3%A9"

        for platform in platforms:
            platform.hook = f"{served.logged('listening')[0]['url']}/hooks/{platform.kind}"
            served.lodger.will(say(f"**Hello**, {platform.kind}."))
            await platform.impersonate("forged")
            await platform.say(f"from {platform.kind} 🙂")
            await eventually(lambda on=platform: [each.text for each in on.shown] == [f"Hello, {on.kind}."])
            assert f"from {platform.kind} 🙂" in served.request and "forged" not in served.request

        def greeting(token):
            query = urlencode({"hub.mode": "subscribe", "hub.verify_token": token, "hub.challenge": "<b>1158"})
            return Callback({}, b"", "GET", query)

        assert await meta.call(greeting(VERIFY_TOKEN)) == (200, "<b>1158", "text/plain")
        assert (await meta.call(greeting("guess")))[0] == 401
        assert (await twilio.call(greeting(VERIFY_TOKEN)))[0] == 405
        assert not any(each in served.log for each in (*secrets.values(), "hub.verify_token"))
