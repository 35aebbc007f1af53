import pytest
from aiohttp import web
from microsoft_agents.activity import Activity
from microsoft_agents.hosting.core import ConnectorClient
from support.callback_double import PICTURE, BearerConformance, published
from support.socket_double import SocketDouble
from support.teams_double import BOT, CHANNEL, TeamsDouble

from lodger.service.channels.channel import FORWARDED, Attachment, Button, Outgoing, Place
from lodger.testing.channels import MemoryHost, chatting, listening


@pytest.fixture
def opener():
    return TeamsDouble.serving


class TestTeams(BearerConformance):
    pass


async def test_it_answers_in_a_thread_where_microsofts_own_client_does(opener):
    async with chatting(opener) as (teams, host, channel, _):
        await teams.say_in_group("help", mention=True)
        place = host.messages[-1].place
        assert place == Place(CHANNEL, "7")
        await channel.edit(await channel.send(Outgoing("1", place, "hi")), Outgoing("2", place, "ho"))
        client = ConnectorClient(f"{teams.url}/emea/", min(teams.granted))
        activity = Activity(type="message", text="hi", text_format="xml", attachments=[])
        await client.conversations.send_to_conversation(f"{CHANNEL};messageid=7", activity)
        await client.conversations.update_activity(f"{CHANNEL};messageid=7", "0", activity)
        await client.close()
        assert teams.requests[-4:-2] == teams.requests[-2:]


async def test_another_machine_sends_to_the_region_that_called(opener):
    host = MemoryHost()
    async with opener() as teams:
        for _ in range(2):
            async with listening(teams.channel(host)) as channel:
                await channel.send(Outgoing("1", Place("a:1/x?#"), "hi"))
                await teams.say("hello")
        assert [each[:2] for each in teams.sent] == [("teams", "a:1/x?#"), ("emea", "a:1/x?#")]


async def test_the_service_url_must_be_the_tokens(opener):
    async with chatting(opener) as (teams, host, channel, hello), SocketDouble.serving() as other:
        assert await teams.status(teams.message("no", service_url=other.url)) == 401
        assert await teams.status(teams.message("no"), serviceurl=None) == 401
        await channel.send(Outgoing("1", hello.place, "hi"))
        assert len(host.messages) == 1 and not other.requests


async def test_a_key_that_is_not_endorsed_for_teams_is_refused(opener):
    async with opener() as teams, listening(teams.channel(MemoryHost())):
        teams.keys.append(published("second") | {"endorsements": ["webchat"]})
        assert [await teams.status(teams.message("hi"), key=key) for key in ("second", "first")] == [401, 200]


async def test_only_people_in_our_organisations_teams_are_heard(opener):
    async with chatting(opener) as (teams, host, _, _):
        assert await teams.status(teams.message("no", channel_id="webchat")) == 403
        assert await teams.status(teams.message("no", conversation={"id": "a:2", "tenant_id": "another"})) == 403
        await teams.post(teams.message("no", from_property={"id": "29:anonymous", "name": "Ann"}))
        await teams.post(teams.message("no", type="messageUpdate"))
        assert len(host.messages) == 1


@pytest.mark.parametrize("kind", ["Forward", "Reply"])
async def test_anothers_words_in_the_text_are_no_command(opener, kind):
    async with chatting(opener) as (teams, host, _, _):
        html = f'<blockquote itemtype="http://schema.skype.com/{kind}"><p>/new</p></blockquote>'
        await teams.post(teams.message("/new", attachments=[{"content_type": "text/html", "content": html}]))
        assert (await host.heard(f"{FORWARDED}\n/new")).is_forwarded


async def test_in_a_group_a_reply_to_us_or_a_button_addresses_us(opener):
    async with chatting(opener) as (teams, host, channel, hello):
        quotation = {"type": "quotedReply", "quotedReply": {"messageId": "5", "senderId": BOT, "preview": "Done."}}
        await teams.post(teams.in_group('<quoted messageId="5"/> why?', False) | {"entities": [quotation]})
        await channel.send(Outgoing("1", hello.place, "Which?", tuple(Button(each, f"/{each}") for each in "abcdefg")))
        await teams.post(teams.in_group(teams.buttons["g"].text, False, value=teams.buttons["g"].value))
        heard = [(each.text, each.quoted, each.is_addressed) for each in host.messages[1:]]
        assert heard == [("why?", "Done.", True), ("/g", "", True)]


async def test_a_reply_mentions_nobody_and_loads_no_picture(opener):
    async with chatting(opener) as (teams, _, channel, hello):
        await channel.send(Outgoing("1", hello.place, "<at>Ann</at> ![a](https://example.org/a.png)"))
        activity = teams.sent[0][2]
        assert not activity.entities and "<at>" not in activity.text and "<img" not in activity.text


async def test_an_answer_without_an_id_is_no_failure(opener):
    async with chatting(opener) as (teams, _, channel, hello):
        teams.fail("/activities", web.Response(status=202))
        assert await channel.send(Outgoing("1", hello.place, "hi")) == ""


async def test_files_come_only_from_microsoft(opener):
    async with chatting(opener) as (teams, host, _, _), SocketDouble.serving() as other:
        body = teams.message("", Attachment("a.txt", "text/plain", b"a"))
        body["attachments"][0]["content"]["downloadUrl"] = f"{other.url}/https://a.sharepoint.com/"
        body["attachments"].append({"contentType": "image/*", "contentUrl": other.url})
        await teams.post(body)
        assert host.messages[-1].text.count("kept elsewhere") == 2 and not other.requests


async def test_an_upload_and_a_pasted_picture_come_together(opener):
    async with chatting(opener) as (teams, host, _, _):
        body = teams.message("", Attachment("a.txt", "text/plain", b"a"))
        body["attachments"] += teams.message("", PICTURE)["attachments"]
        await teams.post(body)
        assert [each.data for each in host.files_beyond(0)] == [b"a", PICTURE.data]
