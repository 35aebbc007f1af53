"""What is passed on from elsewhere is outside content, and no reply of ours has a client fetch an address."""

from contextlib import AsyncExitStack
from functools import partial

import tomlkit
from msgspec import to_builtins
from support import discord_server, slack_server
from support.chat_server import calls, say
from support.mail_servers import PASSWORD, dovecot, mail_platform
from support.served import OWNER, until
from support.synapse import matrix_platform, synapse
from support.telegram_platform import PERSON, telegram_platform
from support.telegram_server import BOT

from lodger.core.events import Input
from lodger.profile.profile import Profile
from lodger.service.channels.channel import Outgoing, Place
from lodger.service.service import Service
from lodger.testing.channels import chatting, eventually

ORIGIN = {"type": "hidden_user", "date": 1, "sender_user_name": "X"}
LINKS = "See https://a.test/1 and ![this](https://a.test/2)"


def remember(drink):
    return calls(("memory", {"action": "add", "target": "user", "text": f"Likes {drink}"}))


def marks(messages):
    return [(each.text, each.quoted, each.is_forwarded) for each in messages]


def test_after_a_forward_a_change_of_memory_is_held(served):
    served.start().lodger.will(remember("tea"), say("Noted"), remember("gin"), say("Noted"))
    for turns, fields in enumerate([{}, {"forward_origin": ORIGIN}], 1):
        served.telegram.say(OWNER, "Remember what I like", **fields)
        until(lambda turns=turns: len(served.logged("turn ended")) == turns)
    memory = "".join(file.read_text() for file in served.lodger.home.glob("memory/**/*.md"))
    assert "Likes tea" in memory and "Likes gin" not in memory


def test_a_forward_answers_no_question(served):
    served.start().ask(OWNER, "Paint", calls(("use_tool", {"name": "ask_user", "arguments": {"question": "Which?"}})))
    assert "once the request above is answered" in served.ask(OWNER, "Red", forward_origin=ORIGIN)


async def test_telegram():
    async with chatting(telegram_platform) as (platform, host, _, _):
        post = partial(platform.server.say, PERSON)
        forward = post("/new", forward_origin=ORIGIN)
        post("/new", via_bot=BOT)
        post("/stop", reply_to_message=forward)
        post("So?", external_reply={"origin": ORIGIN}, quote={"text": "news", "position": 0})
        post("Mine")
        await host.heard("Mine")
    assert marks(host.messages[1:]) == [
        ("[Forwarded]\n/new", "", True),
        ("[Forwarded]\n/new", "", True),
        ("/stop", "/new", True),
        ("So?", "news", True),
        ("Mine", "", False),
    ]


async def test_discord():
    async with chatting(discord_server.DiscordDouble.serving) as (discord, host, _, _):
        await discord.post(discord_server.DIRECT, "", message_snapshots=[{"message": {"content": "!new"}}])
        await discord.say("Mine")
        await host.heard("Mine")
    assert marks(host.messages[1:]) == [("[Forwarded]", "!new", True), ("Mine", "", False)]


async def test_slack():
    async with chatting(slack_server.SlackDouble.serving) as (slack, host, _, _):
        post = partial(slack.post, slack_server.DIRECT)
        await post("", attachments=[{"is_share": True, "text": "!new"}])
        await post("So?", attachments=[{"is_share": True, "text": "a &lt; b"}])
        await post("Mine", attachments=[{"text": "The preview of a page"}])
        await host.heard("Mine")
    assert marks(host.messages[1:]) == [("[Forwarded]", "!new", True), ("So?", "a < b", True), ("Mine", "", False)]


async def test_matrix_marks_forwards_and_asks_for_no_previews(tmp_path):
    with synapse(tmp_path) as port:
        async with chatting(partial(matrix_platform, port)) as (platform, host, channel, _):
            post = partial(platform.human.say, platform.room)
            forward = await post("!new", {"com.famedly.app.forwarded": True})
            await post("So?", {"m.relates_to": {"m.in_reply_to": {"event_id": forward}}})
            await host.heard("So?")
            id = await channel.send(Outgoing("1", Place(platform.room), LINKS))
            await channel.edit(id, Outgoing("1", Place(platform.room), f"{LINKS}!"))
            first, edit = (each["content"] for each in await platform.events())
    assert marks(host.messages) == [("hello", "", False), ("[Forwarded]\n/new", "", True), ("So?", "!new", True)]
    for content in first, edit, edit["m.new_content"]:
        assert content["com.beeper.linkpreviews"] == [] and "href" not in content.get("formatted_body", "")


async def test_a_telegram_edit_has_no_preview_either():
    async with chatting(telegram_platform) as (platform, _, channel, _):
        id = await channel.send(Outgoing("1", Place(str(PERSON)), "See"))
        await channel.edit(id, Outgoing("1", Place(str(PERSON)), LINKS))
        (sent,) = platform.server.sent_to(PERSON)
    assert "a.test" in sent.text and sent.request["link_preview_options"] == {"is_disabled": True}


async def test_all_mail_is_outside_content_and_a_reply_loads_nothing(lodger, monkeypatch):
    with dovecot() as server:
        monkeypatch.setenv("SSL_CERT_FILE", str(server.folder / "cert.pem"))
        monkeypatch.setenv("EMAIL_PASSWORD", PASSWORD)
        async with mail_platform(server) as mail:
            table = to_builtins(mail.channel(None, owners=[mail.person]).settings)
            chosen = {key: value for key, value in table.items() if value is not None}
            lodger.configure(tomlkit.dumps({"channels": {"email": chosen}})).will(say(LINKS))
            service = Service(Profile())
            async with AsyncExitStack() as stack:
                stack.push_async_callback(service.store.close)
                await stack.enter_async_context(service.running())
                await eventually(lambda: service.config.channels["email"].host.recall(f"read:{mail.address}"))
                await mail.store(mail.mail("Hello"))
                (reply,) = await eventually(lambda: mail.smtp.mails)
                (info,) = await service.store.log.sessions()
                events = await service.store.log.read(info.id)
    assert [each.outside for each in events if isinstance(each, Input) and not each.automatic] == [True]
    assert "a.test/2" in (html := reply.get_body(["html"]).get_content()) and "<img" not in html
