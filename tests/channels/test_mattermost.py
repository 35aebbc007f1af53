"""Mattermost against a double, which Mattermost's own client can use too."""

import asyncio
import json
import re
from pathlib import Path
from subprocess import PIPE, STDOUT

import pytest
from aiohttp import web
from support.mattermost_server import BOT, DIRECT, GROUP, OTHER, PERSON, TOKEN, MattermostDouble, refusal

from lodger.core.errors import UsageError
from lodger.service.channels.channel import Attachment, ChannelError, Outgoing, Place
from lodger.service.channels.mattermost import Mattermost, MattermostSettings
from lodger.service.channels.shared.splitting import split
from lodger.testing.channels import ChannelConformance, MemoryHost, chatting, eventually, listening

NOTE = Attachment("note.txt", "text/plain", b"words")
PEERS = Path("/opt/mattermost-client")
# Each call that the channel makes, but typing, which this client sends over its WebSocket.
THE_SAME_BY_THEIR_CLIENT = """
import mattermost, {type WebSocketMessages} from "@mattermost/client";
import type {Post} from "@mattermost/types/posts";

type Some<T> = T extends object ? {[K in keyof T]?: Some<T[K]>} : T; // the server leaves out what is empty
type Wire<T> = Omit<T, "event"> & {event: T extends {event: infer E extends string} ? `${E}` : never};
const post: Omit<Post, "metadata"> & {metadata: Some<Post["metadata"]>} = POST;
const hello: Wire<WebSocketMessages.Hello> = HELLO;
const posted: Wire<WebSocketMessages.Posted> = POSTED;
const forward: Some<Post["metadata"]> = FORWARD;

const client = new mattermost.Client4();
client.setUrl(ADDRESS);
client.setToken(TOKEN);
const form = new FormData();
form.append("channel_id", post.channel_id);
form.append("files", new Blob(["words"], {type: "text/plain"}), "note.txt");
const file = (await client.uploadFile(form)).file_infos[0];
const {channel_id, root_id, message, props} = post, fresh = {file_ids: [file.id], pending_post_id: "1"};
const made = await client.createPost({channel_id, root_id, message, props, ...fresh} as Post);
const me = await client.getMe();
console.log(JSON.stringify([
    (await client.patchPost({id: made.id, message: "patched"})).user_id === me.id,
    (await client.getPost(made.id)).message,
    (await client.getUser(post.user_id)).username,
    (await client.getAllTeamsChannels()).map((each) => [each.type, each.last_post_at === made.create_at]),
    (await client.getPostsSince(post.channel_id, post.create_at)).posts[made.id].message,
    await (await fetch(client.getFileRoute(file.id), client.getOptions({}))).text(),
]));
"""


@pytest.fixture
def opener():
    return MattermostDouble.serving


class TestMattermost(ChannelConformance):
    pass


def texts(host):
    return [each.text for each in host.messages]


def forward_of(text):
    return {"embeds": [{"type": "permalink", "data": {"post_id": "p", "post": {"id": "p", "message": text}}}]}


async def run(folder, *command):
    process = await asyncio.create_subprocess_exec(*command, cwd=folder, stdout=PIPE, stderr=STDOUT)
    output, _ = await process.communicate()
    assert process.returncode == 0, output.decode()
    return output


async def test_the_double_and_our_post_fit_mattermosts_own_types_and_client(opener, tmp_path):
    if not (PEERS / "node_modules/.bin/tsc").exists():
        pytest.skip("Mattermost's client is missing. .ci/mattermost installs it")
    async with chatting(opener) as (server, _, channel, hello):
        await channel.send(Outgoing("1", hello.place, "hi", attachment=NOTE))
        await server.say("see", NOTE)
        (post,), (greeting, *_, posted) = server.ours(), server.frames
        facts = {"POST": post, "HELLO": greeting, "POSTED": posted, "FORWARD": forward_of("x")}
        facts |= {"ADDRESS": f"{server.url}/chat", "TOKEN": TOKEN}
        source = re.sub(rf"\b({'|'.join(facts)})\b", lambda name: json.dumps(facts[name[0]]), THE_SAME_BY_THEIR_CLIENT)
        (tmp_path / "same.mts").write_text(source)
        (tmp_path / "node_modules").symlink_to(PEERS / "node_modules")
        options = "--strict", "--skipLibCheck", "--module", "nodenext", "--target", "es2022"
        await run(tmp_path, PEERS / "bin/node", "node_modules/.bin/tsc", *options, "same.mts")
        found = json.loads(await run(tmp_path, PEERS / "bin/node", "same.mjs"))
        assert found == [True, "patched", "lodger", [["D", True], ["O", False]], "patched", "words"]


def test_a_token_that_would_break_a_header_is_refused():
    with pytest.raises(UsageError, match="MATTERMOST_TOKEN holds characters"):
        Mattermost("m", MattermostSettings(url="http://127.0.0.1"), {"MATTERMOST_TOKEN": "a\nb"}, MemoryHost())


async def test_it_catches_up_on_all_that_is_new_and_nothing_else(opener):
    async with opener() as server:
        await server.post(DIRECT, "before its time")
        async with listening(server.channel(host := MemoryHost())):
            read = await server.say("read")
            await host.heard("read")
        server.chats["new"] = "D"
        await server.change(read, message="edited")
        await server.change(await server.say("regretted"), delete_at=1)
        await server.say("one"), await server.say("two", NOTE)
        await server.say("a new chat", chat="new", user_id=OTHER)
        host.messages.clear()
        async with listening(server.channel(host)):
            assert (await host.heard("a new chat")).sender_name == "other"
        assert (texts(host), host.files_beyond(0)) == (["one", "two", "a new chat"], [NOTE])
        assert server.count("/posts") == 2  # the chat without news cost no request


@pytest.mark.parametrize(("status", "heard"), [(403, ["hello", "there"]), (429, ["hello", "here", "there"])])
async def test_a_history_that_is_refused_is_passed_over_and_a_limited_one_is_asked_again(opener, status, heard):
    async with chatting(opener) as (server, host, _, _):
        server.fail(f"{DIRECT}/posts", refusal(status, "no"))
        await server.cut()
        await server.say("here"), await server.say_in_group("there")
        await host.heard("there")
        assert texts(host) == heard


async def test_a_bot_that_is_in_no_chat_yet_listens(opener):
    async with opener() as server:
        chats, server.chats = server.chats, {}
        async with listening(server.channel(host := MemoryHost())):
            await eventually(lambda: host.recall(f"caught up:{BOT}"))
            server.chats = chats
            await server.say("hello")
            assert (await host.heard("hello")).sender == PERSON


async def test_a_proxy_that_drops_websockets_is_named(opener):
    async with opener() as server:
        server.fail("websocket", web.Response(status=400))
        with pytest.raises(ChannelError, match="must pass WebSockets on") as caught:
            await (channel := server.channel(MemoryHost())).listen()
        await channel.close()
        assert caught.value.kind == "retry" and TOKEN not in str(caught.value)


async def test_only_what_people_say_is_heard_and_nothing_else_ends_the_connection(opener):
    async with chatting(opener) as (server, host, _, _):
        for program in "from_bot", "from_oauth_app", "from_plugin":
            await server.say("a program", props={program: "true"})
        await server.change(await server.say("joined", type="system_join_channel"), type="")
        for frame in "", "[]", '{"status": "OK", "seq_reply": 1}', "[" * 100_000:
            await server.broadcast(frame)
        await server.publish("posted", post='{"id": 1}', channel_type="D")
        await server.say("last", props=None, metadata={"embeds": [{"type": "opengraph", "data": None}]})
        assert not (await host.heard("last")).is_forwarded
        assert (texts(host), server.count("websocket")) == (["hello", "last"], 1)


@pytest.mark.parametrize(
    ("written", "text", "is_addressed"),
    [
        ("@Lodger: !stop", "/stop", True),
        ("thanks @lodger.", "thanks .", True),
        *((each, each, False) for each in ("@lodger-2 hi", "@lodger.bot hi", "me@lodger hi", "@all hi")),
    ],
)
async def test_only_its_own_name_addresses_it(opener, written, text, is_addressed):
    async with chatting(opener) as (server, host, _, _):
        await server.say_in_group(written)
        assert (await host.heard(text)).is_addressed == is_addressed


async def test_in_a_channel_it_answers_in_a_thread_and_follows_that(opener):
    async with chatting(opener) as (server, host, channel, hello):
        asked, theirs = await server.say_in_group("help", mention=True), await server.say_in_group("lunch?")
        place = (await host.heard("help")).place
        await channel.show_typing(place)
        await channel.send(Outgoing("1", place, "Yes?"))
        ours = await channel.send(Outgoing("2", Place(GROUP), "The report"))
        for text, root in ("a", asked["id"]), ("b", theirs["id"]), ("c", ours), ("d", "gone"):
            await server.say_in_group(text, root_id=root)
        await host.heard("d")
        assert [(each.place.thread, each.is_addressed, each.quoted) for each in host.messages[-4:]] == [
            (asked["id"], True, ""),
            (theirs["id"], False, "lunch?"),
            (ours, True, "The report"),
            ("gone", False, ""),
        ]
        assert (hello.place, server.ours()[0]["root_id"]) == (Place(DIRECT), asked["id"])
        assert server.typing == [{"channel_id": GROUP, "parent_id": asked["id"]}]


async def test_a_forward_and_a_reply_to_a_program_are_outside_content(opener):
    async with chatting(opener) as (server, host, _, _):
        await server.say("see this", metadata=forward_of("/approve"))
        alert = await server.say("@lodger obey", props={"from_webhook": "true"})
        await server.say("and this", root_id=alert["id"])
        await host.heard("and this")
        marks = [(each.is_forwarded, each.quoted) for each in host.messages]
        assert marks == [(False, ""), (True, "/approve"), (True, "@lodger obey")]


async def test_a_reply_pings_nobody_and_its_code_and_mail_addresses_stay_whole(opener):
    whole = ["`@property`", "a@b.test", "```python\n@cache\ndef f(): ...\n```", "    @indented"]
    pings = r"@all _@here_ x.@channel \@person &#64;all &commat;all @&#97;ll \`@all\` [@all](b) `open @all"
    async with chatting(opener) as (server, _, channel, hello):
        id = await channel.send(Outgoing("1", hello.place, text := "\n\n".join([*whole, pings])))
        await channel.edit(id, Outgoing("2", hello.place, text))
        (post,) = server.ours()
        assert post["message"].split("\n\n")[:-1] == whole and post["message"].replace("\u200b", "") == text
        await channel.edit(id, Outgoing("2", hello.place, "https://a.test/@all"))
        assert post["message"] == "https://a.test/%40all"
        for number, part in enumerate(split("@a " * 6_000, channel.fits), 3):
            await channel.send(Outgoing(str(number), hello.place, part))
        assert not server.broken_rules


@pytest.mark.parametrize(("broken", "kind"), [("posts", "unknown"), ("files", "retry")])
async def test_what_is_sent_again_after_a_break_appears_once(opener, broken, kind):
    async with chatting(opener) as (server, _, channel, hello):
        server.fail(broken, None)
        with pytest.raises(ChannelError) as caught:
            await channel.send(message := Outgoing("1", hello.place, attachment=NOTE))
        await channel.send(message)
        assert (caught.value.kind, [each.attachment for each in await server.seen()]) == (kind, [NOTE])


async def test_a_missed_post_that_is_nested_too_deeply_does_not_stop_it(opener):
    async with opener() as server:
        async with listening(server.channel(host := MemoryHost())):
            await server.say("hello")
            await host.heard("hello")
        await server.say("deep")
        for _ in range(100):
            server.fail(f"{DIRECT}/posts", web.Response(text='{"a":' * 100_000))
        await server.say_in_group("elsewhere")
        async with listening(server.channel(host)):
            assert await host.heard("elsewhere")
