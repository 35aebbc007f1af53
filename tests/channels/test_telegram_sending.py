"""What is sent to Telegram, and what is made of its refusals."""

import asyncio
import logging
import socket
import threading
import traceback

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.telegram_http import TOKEN
from support.telegram_platform import PERSON, telegram_platform
from support.telegram_rules import RefusalError, noticed, parse_html

from lodger.core.errors import UsageError
from lodger.service.channels.channel import Attachment, Button, ChannelError, Outgoing, Place
from lodger.service.channels.shared.splitting import split
from lodger.service.channels.telegram import Telegram, TelegramSettings
from lodger.service.channels.telegram.html import to_html
from lodger.testing.channels import MemoryHost, chatting

HERE = Place(str(PERSON))


def telegram(base_url, token=TOKEN):
    return Telegram("telegram", TelegramSettings(base_url=base_url), {"TELEGRAM_BOT_TOKEN": token}, MemoryHost())


async def failure_of(channel):
    with pytest.raises(ChannelError) as caught:
        await channel.send(Outgoing("1", HERE, "hi"))
    await channel.close()
    assert TOKEN not in "".join(traceback.format_exception(caught.value))
    return caught.value


@pytest.mark.parametrize(
    ("markdown", "html"),
    [
        ("# Title\n**a** *b* ~~c~~\nnext\n\nlast", "<b>Title</b>\n<b>a</b> <i>b</i> <s>c</s>\nnext\n\nlast"),
        ("- a\n  - b\n\n3. c\n4. d\n\n---", "• a\n  • b\n\n3. c\n4. d\n\n———"),
        ('```c++" x\na < b\n```', '<pre><code class="language-c++">a &lt; b</code></pre>'),
        ("> a\n>> b", "<blockquote>a\nb</blockquote>"),
        ("| a | b |\n|---|---|\n| 1 | < |", "<pre>| a | b |\n|---|---|\n| 1 | &lt; |</pre>"),
        ('[`a`](https://a.test/?b&c=")', '<a href="https://a.test/?b&amp;c=%22">a</a>'),
        ("![](https://a.test/p.png)", '<a href="https://a.test/p.png">https://a.test/p.png</a>'),
        ("[you](tg://user?id=7) [it](src/a.py)", "you (tg://user?id=7) it (src/a.py)"),
        ("[1]: https://a.test", "[1]: https://a.test"),
        ("@someone `@cache` me@a.test", "@\u2060someone <code>@cache</code> me@a.test"),
    ],
)
def test_markdown_becomes_telegrams_html(markdown, html):
    assert to_html(markdown) == html


PIECES = ["*", "**", "~~", "`", "```", "\n", "\r", "> ", "- ", "1. ", "# ", "|", "|-|", "[", "![", "](https://a.test)"]


@given(
    st.lists(st.sampled_from([*PIECES, "<b>", "</i>", "&", "&#64;", "<https://a.test>", "@", "name", " "]), max_size=40)
)
def test_any_markdown_is_html_that_telegram_takes_and_that_pings_nobody(pieces):
    text, spans = parse_html(to_html("".join(pieces)))
    has_code = any(tag in ("code", "pre") for tag, _, _ in spans)
    assert has_code or all(each["type"] != "mention" for each in noticed(text))


@pytest.mark.parametrize("markdown", ["> " * 2_000 + "a", "*a " * 600 + "b* " * 600, "*" * 2_000 + "a" + "*" * 2_000])
async def test_deep_nesting_still_arrives(markdown):
    async with chatting(telegram_platform) as (platform, _, channel, _):
        await channel.send(Outgoing("1", HERE, markdown))
        assert "a" in platform.server.sent_to(PERSON)[0].text


async def test_rejected_markup_goes_as_plain_text_and_no_link_is_unfurled():
    async with chatting(telegram_platform) as (platform, _, channel, _):
        platform.server.plan("sendMessage", RefusalError(400, "Bad Request: can't parse entities: who knows"))
        for text in ("**a** <b> @someone", "#", "https://a.test"):
            await channel.send(Outgoing("1", HERE, text, (Button("Yes", "/approve 1"),)))
        sent = platform.server.sent_to(PERSON)
        assert [each.text for each in sent] == ["**a** <b> @\u2060someone", "#", "https://a.test"]
        assert all(each.buttons and each.request["link_preview_options"]["is_disabled"] for each in sent)


async def test_the_joiners_count_towards_the_limit():
    async with chatting(telegram_platform) as (platform, _, channel, _):
        for part in split("@name " * 680, channel.fits):
            await channel.send(Outgoing("1", HERE, part))
        assert sum(each.text.count("name") for each in platform.server.sent_to(PERSON)) == 680


async def test_an_edit_takes_the_buttons_away_and_fails_if_the_message_is_gone():
    async with chatting(telegram_platform) as (platform, _, channel, _):
        id = await channel.send(Outgoing("1", HERE, "May I?", (Button("Yes", "/approve 1"),)))
        await channel.edit(id, Outgoing("2", HERE, "May I?"))
        assert not platform.server.sent_to(PERSON)[0].buttons
        with pytest.raises(ChannelError, match="not found"):
            await channel.edit("999", Outgoing("3", HERE, "Gone"))


@pytest.mark.parametrize(
    ("file", "field"),
    [
        (Attachment("a.png", "image/png", b"\x89PNG"), "photo"),
        (Attachment('a"\r\n.png', "image/png", b"broken"), "document"),
        (Attachment("a.ogg", "audio/ogg", b"OggS", True), "voice"),
        (Attachment("a.ogg", "audio/ogg", b"OggS"), "document"),
    ],
)
async def test_a_file_goes_in_the_best_form_that_telegram_takes(file, field):
    async with chatting(telegram_platform) as (platform, _, channel, _):
        await channel.send(Outgoing("1", HERE, attachment=file))
        assert [each.request[field].data for each in platform.server.sent_to(PERSON)] == [file.data]


@pytest.mark.parametrize(
    ("step", "kind", "wait", "arrived"),
    [
        ("429", "retry", 7, 0),
        ("500", "unknown", 0, 0),
        ("drop", "unknown", 0, 1),
        (RefusalError(400, "Bad Request: chat not found"), "fatal", 0, 0),
        (RefusalError(403, "Forbidden: bot was blocked by the user"), "fatal", 0, 0),
        (RefusalError(404, f"Nothing at /bot{TOKEN}/sendMessage"), "fatal", 0, 0),
    ],
)
async def test_a_failure_is_classified_and_not_retried(step, kind, wait, arrived):
    async with telegram_platform(retry_after=7) as platform:
        server = platform.server
        server.plan("sendMessage", step)
        error = await failure_of(platform.channel(MemoryHost()))
        assert (error.kind, error.retry_after) == (kind, wait)
        assert (server.calls["sendMessage"], len(server.sent_to(PERSON))) == (1, arrived)


async def test_with_no_connection_it_surely_was_not_sent():
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        assert (await failure_of(telegram(f"http://127.0.0.1:{ours.getsockname()[1]}"))).kind == "retry"


async def test_silence_has_a_deadline(monkeypatch):
    monkeypatch.setattr("lodger.service.channels.telegram._COURTESY_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as ours:
        channel = telegram(f"http://127.0.0.1:{ours.getsockname()[1]}")
        with pytest.raises(ChannelError) as caught:
            await channel.show_typing(HERE)
        await channel.close()
    assert caught.value.kind == "unknown"


async def test_bad_settings_are_named():
    assert "base_url" in str(await failure_of(telegram("nonsense")))
    with pytest.raises(UsageError, match="TELEGRAM_BOT_TOKEN is not"):
        telegram("nonsense", token="1:a/../b")


async def test_the_token_is_not_logged(caplog):
    caplog.set_level(logging.DEBUG)
    async with chatting(telegram_platform) as (platform, host, _, _):
        await platform.say("look", Attachment("a.txt", "text/plain", b"a"))
        await host.heard("look")
    assert TOKEN.partition(":")[2] not in caplog.text


async def test_250_sends_are_under_way_at_once_beside_the_poll():
    async with chatting(telegram_platform) as (platform, _, channel, _):
        platform.server.plan("sendMessage", *[threading.Barrier(250, timeout=25).wait] * 250)
        await asyncio.gather(*(channel.send(Outgoing("1", Place(str(chat)), "hi")) for chat in range(1, 251)))
        assert all(len(platform.server.sent_to(chat)) == 1 for chat in range(1, 251))
