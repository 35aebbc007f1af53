"""Listening and speaking, with real ffmpeg and espeak-ng, and a double of the provider."""

import asyncio
import subprocess

import pytest
from support.chat_server import refuse, say
from support.fake_server import Response
from support.media_server import KEY, PNG, heard, raw, seconds_of, tone
from support.terminal import ENTER, Terminal

from lodger import Agent, Document, LodgerError, ToolResult, UsageError, tool
from lodger.core.events import Consulted, Input
from lodger.environments import Local
from lodger.extensions import Budget, Coding, Permissions, Voice
from lodger.extensions.voice.sound import BYTES_A_SECOND, pieces
from lodger.extensions.voice.whisper import passages
from lodger.models import Price
from lodger.profile.profile import Profile
from lodger.profile.reach.media import problems
from lodger.testing import ScriptedModel, call
from lodger.testing.channels import eventually

pytestmark = pytest.mark.usefixtures("sound_programs")
NOTE = Document(tone(6), "note.wav", "audio/wav")
WAV_HEADER_BYTES = 44


def use(name, /, **arguments):
    return call("use_tool", name=name, arguments=arguments)


def last_told(agent):
    return agent.model.prompts[-1].messages[-1].text


def agent_with(*extensions, steps=(), tools=()):
    return Agent(ScriptedModel(*steps, then="Done.", price=Price(0, 0)), tools=tools, extensions=extensions)


def codec_of(data):
    command = "ffprobe", "-v", "error", "-show_entries", "stream=codec_name", "-of", "csv=p=0", "-"
    return subprocess.run(command, input=data, capture_output=True, check=True).stdout.decode().strip()


@pytest.mark.parametrize("suffix", ["ogg", "opus", "flac", "mp3", "aac", "m4a", "webm", "wav"])
async def test_each_kind_of_file_reaches_the_provider_as_wav(media, tmp_path, suffix):
    file = tmp_path / f"note.{suffix}"
    subprocess.run(["ffmpeg", "-v", "error", "-i", "-", "-ac", "2", "-ar", "48000", file], input=tone(2), check=True)
    voice = Voice(listen="media/ears", language="de", **media.will(heard(" Grüße ")).reach())
    assert await voice.transcribe(file.read_bytes()) == "Grüße"
    assert seconds_of(media.requests[0].pop("file")) == pytest.approx(2, abs=0.1)
    assert media.requests == [{"model": "ears", "language": "de", "response_format": "json"}]


@pytest.mark.parametrize(
    ("data", "told"),
    [
        (b"", "It is no Ogg"),
        (PNG, "It is no Ogg"),
        (b"#EXTM3U\nother.wav\n", "It is no Ogg"),
        (b"OggS\0" + bytes(99), "It is damaged"),
        (tone(7), "longer than 0.1 minutes"),
        (tone(2, loudness=0), "No speech"),
        (tone(0.02), "No speech"),
    ],
    ids=["empty", "picture", "playlist", "damaged", "long", "silent", "a click"],
)
async def test_an_unfit_recording_is_not_sent(media, data, told):
    with pytest.raises(LodgerError, match=told):
        await Voice(listen="media/ears", max_minutes=0.1, **media.reach()).transcribe(data)
    assert not media.received


async def test_a_long_recording_goes_in_pieces_and_is_paid_by_the_minute(media):
    tokens = {"type": "tokens", "input_tokens": 5, "output_tokens": 2, "total_tokens": 7}
    media.will(heard("One", **tokens), heard("two.", **tokens))
    voice = Voice(listen="media/ears", max_minutes=20, listen_price=0.01, **media.reach())
    agent = agent_with(voice)
    await agent.session("s").run("Hello")
    async with agent.session("s").hold() as context:
        assert await voice.transcribe(tone(15 * 60), context) == "One two."
    (side,) = [each for each in await agent.store.log.read("s") if isinstance(each, Consulted)]
    assert (side.usage.cost, side.usage.input) == (pytest.approx(0.15), 10)


def test_a_piece_ends_in_a_pause():
    loud, quiet = tone(27)[WAV_HEADER_BYTES:], bytes(BYTES_A_SECOND // 2)
    first, second = pieces(loud + quiet + loud, 30)
    assert len(loud) < len(first) < len(loud + quiet) and first + second == loud + quiet + loud


def test_a_whisper_that_loops_hears_less_at_once():
    def stuck_beyond(seconds):
        return lambda piece: "and so on " * 50 if len(piece) > seconds * BYTES_A_SECOND else "Fine."

    samples = tone(20)[WAV_HEADER_BYTES:]
    assert list(passages(stuck_beyond(15), samples)) == ["Fine.", "Fine."]
    assert set(passages(stuck_beyond(0), samples)) == {"[unclear]"}


async def test_a_recording_is_logged_as_its_words(media):
    agent = agent_with(Voice(listen="media/ears", **media.will(heard(f"My key is {KEY}")).reach()))
    await agent.session("s").run(["Listen", NOTE])
    events = await agent.store.log.read("s")
    (said,) = [each for each in events if isinstance(each, Input)]
    assert said.text.startswith('Listen\n\n<transcript of="note.wav">\nMy key is ') and last_told(agent) == said.text
    assert KEY not in repr(events) and "RIFF" not in repr(events)


async def test_a_failure_keeps_the_rest_of_the_message(media):
    agent = agent_with(Voice(listen="media/ears", **media.will(refuse(400, "No credit")).reach()))
    assert (await agent.run(["Listen", NOTE])).status == "done"
    assert last_told(agent).startswith("Listen\n\n[note.wav could not be transcribed.")
    assert "No credit" in last_told(agent)


async def test_listening_counts_against_the_cap_and_stops_at_it(media):
    voice = Voice(listen="media/ears", listen_price=10, **media.will(heard("Hello")).reach())
    agent = agent_with(voice, Budget(per_day=0.5))
    assert [(await agent.run(NOTE)).status for _ in range(2)] == ["paused"] * 2
    assert len(media.requests) == 1 and not agent.model.prompts


async def test_a_cancellation_does_not_wait_for_the_provider(media):
    agent = agent_with(Voice(listen="media/ears", **media.will(Response(hang=True)).reach()))
    turn = asyncio.create_task(agent.session("s").run(["Listen", NOTE]))
    await eventually(lambda: media.requests)
    await agent.session("s").cancel()
    assert (await turn).status == "cancelled"
    (said,) = [each for each in await agent.store.log.read("s") if isinstance(each, Input)]
    assert said.text == "Listen\n\n[note.wav was not transcribed.]"


@pytest.mark.parametrize(("format", "codec"), [("ogg", "opus"), ("mp3", "mp3"), ("wav", "pcm_s16le")])
async def test_espeak_speaks_each_format(format, codec):
    assert codec_of(await Voice(speak="espeak/de").speak("Grüße", format)) == codec


@pytest.mark.parametrize("text", ["--version and more", "[[_:_:]] and more", "\x01400S and more", "\ud83d and more"])
async def test_what_is_spoken_stays_text(text):
    voice = Voice(speak="espeak")
    assert seconds_of(await voice.speak(text, "wav")) >= seconds_of(await voice.speak("and more", "wav"))


@pytest.mark.parametrize(
    ("speak", "arguments", "told"),
    [
        ("espeak", [" … "], "needs a word"),
        ("espeak", ["a" * 4_001], "at most 4,000"),
        ("espeak", ["Hello", "flac"], "one of ogg"),
        ("espeak/zzz", ["Hello"], "voice does not exist"),
        ("openai/tts-1", ["Hello"], "Set OPENAI_API_KEY"),
    ],
)
async def test_what_cannot_be_spoken_is_explained(speak, arguments, told):
    with pytest.raises(LodgerError, match=told):
        await Voice(speak=speak).speak(*arguments)


async def test_the_tools_speak_into_a_file_and_read_it_back(media, tmp_path):
    media.will(raw(tone()), heard("Hello"))
    voice = Voice(listen="media/ears", speak="media/mouth", speaker="nova", speak_price=2, **media.reach())
    steps = use("speak", text="Hello", path="hi.mp3"), use("transcribe", path="hi.mp3")
    agent = agent_with(Coding(tmp_path, Local()), voice, steps=steps)
    await agent.session("s").run("Go")
    assert media.requests[0] == {"model": "mouth", "input": "Hello", "voice": "nova", "response_format": "wav"}
    assert codec_of((tmp_path / "hi.mp3").read_bytes()) == "mp3" and last_told(agent) == "Hello"
    costs = [each.usage.cost for each in await agent.store.log.read("s") if isinstance(each, Consulted)]
    assert costs == [0.01, None]


async def test_a_price_for_tokens_does_not_get_speech_past_a_cap(media, tmp_path):
    voice = Voice(speak="media/mouth", **media.reach(models={"mouth": {"price": {"input": 1, "output": 9}}}))
    steps = [use("speak", text="Hello", path="hi.mp3")]
    await (agent := agent_with(Coding(tmp_path, Local()), voice, Budget(per_day=1), steps=steps)).run("Go")
    assert "no known price" in last_told(agent) and not media.requests


async def test_an_answer_that_is_no_sound_is_named(media):
    with pytest.raises(LodgerError, match="is no sound"):
        await Voice(speak="media/mouth", **media.will(raw(b"<html>")).reach()).speak("Hello")


async def test_the_rules_for_files_hold(media, tmp_path):
    (tmp_path / "private.wav").write_bytes(tone())
    voice = Voice(listen="media/ears", speak="espeak", **media.reach())
    steps = [[use("transcribe", path="private.wav"), use("speak", text="Hello", path="private.wav")]]
    rules = Permissions(deny=["read(private.wav)", "write(private.wav)"])
    await (agent := agent_with(Coding(tmp_path, Local()), rules, voice, steps=steps)).run("Go")
    assert all(each.is_error for each in agent.model.prompts[-1].messages[-2:])
    assert not media.requests and (tmp_path / "private.wav").read_bytes() == tone()


@pytest.mark.parametrize(
    ("speak", "text", "status"),
    [
        ("espeak", "ab12cd34ef56ab78cd90", "done"),
        ("media/mouth", "Hello", "done"),
        ("media/mouth", "ab12cd34ef56ab78cd90", "paused"),
    ],
)
async def test_after_outside_content_only_what_may_be_private_and_would_leave_asks(
    media, tmp_path, speak, text, status
):
    @tool(read_only=True)
    def page() -> ToolResult:
        return ToolResult.of("A page.", outside=True)

    voice = Voice(speak=speak, **media.will(raw(tone())).reach())
    steps = call("page"), use("speak", text=text, path="a.ogg")
    assert (await agent_with(Coding(tmp_path, Local()), voice, steps=steps, tools=[page]).run("Go")).status == status
    assert (tmp_path / "a.ogg").exists() == (status == "done")


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ({}, "needs a model"),
        ({"listen": "wisper/tiny"}, "mean .?whisper"),
        ({"listen": "whisper"}, "needs a size"),
        ({"listen": "whisper/../up"}, "needs a size"),
        ({"listen": "gemini/flash"}, "can't do this"),
        ({"speak": "piper/amy"}, "needs a voice"),
        ({"speak": "espeak/--help"}, "names no voice"),
        ({"speak": "espeak", "language": "German"}, "is a code"),
        ({"speak": "espeak", "max_minutes": 61}, "at most 60"),
    ],
)
def test_wrong_options_fail_at_once(options, told):
    with pytest.raises(UsageError, match=told):
        Voice(**options)


def test_what_is_missing_is_named(lodger, monkeypatch):
    lodger.configure(f'[voice]\nlisten = "whisper/{lodger.project}"\nspeak = "espeak"')
    assert list(problems(Profile()).values()) == [
        f"whisper/{lodger.project} needs config.json in {lodger.project}.",
        None,
    ]
    monkeypatch.setenv("PATH", str(lodger.project))
    assert "apt install ffmpeg" in problems(Profile())["espeak"]


def test_nothing_is_downloaded_before_it_is_needed(lodger, tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")
    lodger.configure('[voice]\nlisten = "whisper/tiny"\nspeak = "piper/en_US-ljspeech-medium"')
    lodger.will(say("Hi"))("-p", "Hello", env={"XDG_CACHE_HOME": str(cache)})
    assert "transcribe a recording" in str(lodger.server.requests) and not list(cache.glob("lodger/models/*"))


def test_a_failed_download_is_explained(lodger, media, tmp_path_factory):
    env = {"XDG_CACHE_HOME": str(tmp_path_factory.mktemp("cache")), "HF_ENDPOINT": media.url}
    media.RequestHandlerClass = type("Hub", (media.RequestHandlerClass,), {"do_HEAD": lambda it: it.send_error(404)})
    lodger.configure('[voice]\nlisten = "whisper/tiny"').will(say("Sorry"))
    told = lodger("-p", piped=tone(), env=env).stderr
    assert "Downloading whisper/tiny" in told and "HTTP 404. Check the name whisper/tiny" in told


def test_a_recording_on_the_command_line(lodger, media):
    (lodger.project / "note.wav").write_bytes(tone())
    assert "no model is set to listen" in lodger("-p", "@note.wav", status=2).stderr
    media.will(heard("Buy milk")).join(lodger).configure('[voice]\nlisten = "media/ears"')
    assert lodger.will(say("Noted"))("-p", "@note.wav").stdout == "Noted\n"
    assert lodger.said == ['<transcript of="note.wav">\nBuy milk\n</transcript>']
    assert lodger.json("sessions", "list")[0]["title"] == "Buy milk"


def test_a_recording_in_the_terminal(lodger, media):
    (lodger.project / "note.wav").write_bytes(tone(5))
    media.will(heard("Buy milk")).join(lodger).configure('[voice]\nlisten = "media/ears"')
    with Terminal(lodger.will(say("Noted"))) as terminal:
        terminal.type("Hear @note.wav now", ENTER).wait_for("Noted")
    assert "Buy milk" in str(lodger.said)
