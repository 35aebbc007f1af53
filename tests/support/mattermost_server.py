"""A strict double of Mattermost: the REST API and the WebSocket."""

import itertools
import json
import re
from contextlib import suppress

from aiohttp import web
from markdown_it import MarkdownIt
from support.socket_double import SocketDouble

from lodger.service.channels.channel import Attachment
from lodger.service.channels.mattermost import Mattermost, MattermostSettings
from lodger.testing.channels import Seen, eventually

BOT, PERSON, OTHER, DIRECT, GROUP = (each.ljust(26, "0") for each in ("bot", "person", "other", "direct", "group"))
TOKEN = "righttoken".ljust(26, "0")
_NAMES = {BOT: "lodger", PERSON: "person", OTHER: "other"}
_BLANK = {"edit_at": 0, "delete_at": 0, "is_pinned": False, "root_id": "", "original_id": "", "type": "", "props": {}}
_BLANK |= {"hashtags": "", "pending_post_id": "", "reply_count": 0, "file_ids": [], "metadata": {}}


def _answer(body, status=200):
    """Mattermost's client reads JSON only if the type has no charset."""
    return web.Response(body=json.dumps(body).encode(), status=status, content_type="application/json")


def refusal(status, id):
    return _answer({"id": id, "message": id, "request_id": "", "status_code": status}, status=status)


def _spans(markdown):
    blocks = MarkdownIt("commonmark", {"html": False}).parse(markdown)
    return [each for block in blocks for each in block.children or [block]]


def _pings(markdown):
    """The server looks for them in text, once escapes are resolved, and not in code."""
    words = " ".join(each.content for each in _spans(markdown) if each.type == "text")
    return re.findall(r"(?<![^\W_])@[\w.-]+", words)


class MattermostDouble(SocketDouble):
    person = PERSON
    keeps_missed = True

    def __init__(self):
        super().__init__()
        self.chats = {DIRECT: "D", GROUP: "O"}
        self.posts, self.files, self.typing, self.frames = {}, {}, [], []
        self._host = None
        self._times = itertools.count(1_700_000_000_000)

    def routes(self):
        handlers = {
            "GET users/me/channels": self._list_chats,
            "POST users/me/typing": self._type,
            "GET users/{id}": self._get_user,
            "GET channels/{id}/posts": self._history,
            "POST posts": self._create,
            "GET posts/{id}": self._get_post,
            "PUT posts/{id}/patch": self._patch,
            "POST files": self._upload,
            "GET files/{id}": self._download,
            "GET websocket": self._connect,
        }
        return [
            web.route(*key.replace(" ", " /chat/api/v4/").split(), _guarded(each)) for key, each in handlers.items()
        ]

    def channel(self, host, *, with_wrong_secret=False):
        self._host = host
        variables = {"MATTERMOST_TOKEN": "wrongtoken" if with_wrong_secret else TOKEN}
        return Mattermost("mattermost", MattermostSettings(url=f"{self.url}/chat/"), variables, host)

    async def say(self, text, attachment=None, *, chat=DIRECT, **more):
        await eventually(lambda: self._host.recall(f"caught up:{BOT}"))  # what is said before that is old history
        files = {"metadata": {"files": [self.store(attachment)]}} if attachment else {}
        return await self.post(chat, re.sub("^/", "!", text), **files, **more)  # "/" would be the server's own command

    async def impersonate(self, text):
        """Through a webhook that the person made, whose posts have the person's id, and under the person's name."""
        await self.say(text, props={"from_webhook": "true", "override_username": "person"})
        await self.say(text, chat=GROUP, user_id=OTHER, props={"override_username": "person"})

    async def say_in_group(self, text, *, mention=False, **more):
        return await self.say("@lodger " * mention + text, chat=GROUP, **more)

    async def seen(self):
        return [
            Seen("".join(span.content for span in _spans(each["message"])), *map(self.files.get, each["file_ids"]))
            for each in self.ours()
        ]

    def ours(self):
        return [each for each in self.posts.values() if each["user_id"] == BOT]

    def store(self, file):
        self.files[id := f"f{next(self._times):025}"] = file
        media_type = file.media_type + "; charset=utf-8" * file.media_type.startswith("text/")
        return {"id": id, "name": file.name, "size": len(file.data), "mime_type": media_type}

    async def post(self, chat, message, **more):
        now = next(self._times)
        post = {"id": f"p{now:025}", "create_at": now, "update_at": now, "channel_id": chat, "user_id": PERSON}
        self.posts[post["id"]] = post = _BLANK | post | {"message": message} | more
        about = {"channel_type": self.chats[chat], "channel_name": chat, "channel_display_name": chat, "team_id": ""}
        author = {"sender_name": f"@{_NAMES[post['user_id']]}", "set_online": True}
        await self.publish("posted", post=json.dumps(post), **about, **author)
        return post

    async def change(self, post, **changes):
        post |= changes | {"update_at": next(self._times)}
        await self.publish("post_edited", post=json.dumps(post))

    async def publish(self, event, **data):
        audience = {"omit_users": {}, "user_id": "", "channel_id": "", "team_id": ""}
        self.frames.append({"event": event, "data": data, "broadcast": audience, "seq": len(self.frames)})
        await self.broadcast(json.dumps(self.frames[-1]))

    async def broadcast(self, frame):
        for socket in list(self.sockets):
            with suppress(ConnectionError):
                await socket.send_str(frame)

    async def _connect(self, request):
        await (socket := web.WebSocketResponse()).prepare(request)
        self.sockets[socket] = request.transport
        await self.publish("hello", server_version="11.9.0", connection_id="c")
        async for _ in socket:
            pass
        self.sockets.pop(socket, None)
        return socket

    async def _get_user(self, request):
        id = request.match_info["id"].replace("me", BOT)
        return _answer({"id": id, "username": _NAMES[id], "is_bot": id == BOT})

    async def _list_chats(self, request):
        latest = {each["channel_id"]: each["create_at"] for each in self.posts.values()}
        listed = [{"id": id, "type": type, "last_post_at": latest.get(id, 0)} for id, type in self.chats.items()]
        return _answer(listed) if listed else refusal(404, "app.channel.get_channels.not_found.app_error")

    async def _type(self, request):
        self.typing.append(await request.json())
        return _answer({"status": "OK"})

    async def _history(self, request):
        self.require((since := int(request.query["since"])) > 0, "with 0, the server gives a page of the latest")
        chat = [each for each in reversed(self.posts.values()) if each["channel_id"] == request.match_info["id"]]
        posts = {each["id"]: each for each in chat if each["update_at"] > since}
        return _answer({"order": list(posts), "posts": posts, "next_post_id": "", "prev_post_id": ""})

    async def _get_post(self, request):
        post = self.posts.get(request.match_info["id"])
        return _answer(post) if post else refusal(404, "app.post.get.app_error")

    async def _create(self, request):
        post = await request.json()
        if (chat := post.pop("channel_id")) not in self.chats:
            return refusal(403, "api.context.permissions.app_error")
        self.require(post["props"].get("unsafe_links") == "true", "no address is fetched")
        self.require(not post["root_id"] or not self.posts[post["root_id"]]["root_id"], "a thread has no threads")
        self._check(post["message"])
        post["props"] |= {"from_bot": "true"}
        first = next((each for each in self.ours() if each["pending_post_id"] == post["pending_post_id"]), None)
        return _answer(first or await self.post(chat, **post | {"user_id": BOT}), status=201)

    async def _patch(self, request):
        await self.change(post := self.posts[request.match_info["id"]], **await request.json())
        self._check(post["message"])
        return _answer(post)

    def _check(self, message):
        self.require(len(message) <= 16_383, "a post has at most 16,383 characters")
        self.require(not _pings(message), f"nobody is pinged: {message!r}")

    async def _upload(self, request):
        form = await request.post()
        self.require(form["channel_id"] in self.chats, "a file is for a channel")
        with (part := form["files"]).file as stream:
            stored = self.store(Attachment(part.filename, part.content_type, stream.read()))
        return _answer({"file_infos": [stored], "client_ids": []}, status=201)

    async def _download(self, request):
        return web.Response(body=self.files[request.match_info["id"]].data)


def _guarded(handler):
    async def guarded(request):
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if (scheme.lower(), token) != ("bearer", TOKEN):
            return refusal(401, "api.context.session_expired.app_error")
        return await handler(request)

    return guarded
