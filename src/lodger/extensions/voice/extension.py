"""The extension itself: it offers the tools, and puts the words of a recording in its place."""

import os
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from msgspec.structs import replace

from lodger.core.content import Call, Content, Document, Text
from lodger.core.errors import LodgerError, UsageError
from lodger.core.events import Input
from lodger.core.text import mend, one_line
from lodger.extensions.coding.extension import files_of
from lodger.extensions.media.asking import ask, file_in
from lodger.extensions.media.file_tool import MediaTool, require_files, set_of, suffix_of
from lodger.extensions.media.hosted import Hosted, tables_of
from lodger.extensions.permissions.outward import to_look_up
from lodger.extensions.reporting import UnfitError, report
from lodger.extensions.voice import sound
from lodger.extensions.voice.formats import is_recording
from lodger.extensions.voice.hosted import HostedListener, HostedSpeaker
from lodger.extensions.voice.local import Espeak, Piper, Whisper
from lodger.models.model import Model
from lodger.runtime.context import Context
from lodger.runtime.extension import Extension, Need
from lodger.runtime.inputs import tagged_transcript

Format = Literal["ogg", "mp3", "wav"]
MAX_CHARACTERS = 4_000  # spoken at once. OpenAI's API takes little more
_MOST_MINUTES = 60
_TITLE_CHARACTERS = 60
_FORMATS: dict[str, Format] = {"ogg": "ogg", "opus": "ogg", "mp3": "mp3", "wav": "wav"}


class Voice(Extension):
    """Has `listen` transcribe recordings, and `speak` read text aloud.

    listen: "whisper/SIZE" on this machine, or "PROVIDER/NAME".
    speak: "piper/VOICE" or "espeak" on this machine, or "PROVIDER/NAME".
    language: of what it hears, such as "de". By default the model finds out.
    speaker: a provider's name for the voice.
    max_minutes: the longest recording.
    listen_price, speak_price: a provider's USD for a minute, and for a thousand characters.
    providers, variables: `[providers]` tables as dicts, and where their keys are found.
    """

    def __init__(
        self,
        *,
        listen: str | None = None,
        speak: str | None = None,
        language: str | None = None,
        speaker: str = "alloy",
        max_minutes: float = 10,
        listen_price: float | None = None,
        speak_price: float | None = None,
        providers: Mapping[str, Any] = {},
        variables: Mapping[str, str] = os.environ,
    ) -> None:
        if not (listen or speak):
            raise UsageError("Voice needs a model to listen, one to speak, or both.")
        if language and not re.fullmatch("[a-z]{2,3}", language):
            raise UsageError(f'A language is a code such as "en" or "de", not {language!r}.')
        if not 0 < max_minutes <= _MOST_MINUTES:
            raise UsageError(f"max_minutes is above 0 and at most {_MOST_MINUTES}, not {max_minutes!r}.")
        self._language, self._speaker_name, self._max_minutes = language or "", speaker, max_minutes
        self._listener: Model | None = None
        self._speaker: Model | None = None
        tables, tools = tables_of(providers), []
        if listen:
            is_local = listen.partition("/")[0] == "whisper" and "whisper" not in tables
            self._listener = Whisper(listen) if is_local else HostedListener(listen, tables, variables, listen_price)
            tools.append(MediaTool(self._transcribe, "read", self._listener, "transcribe a recording"))
        if speak:
            prefix = speak.partition("/")[0]
            local = None if prefix in tables else {"espeak": Espeak, "piper": Piper}.get(prefix)
            self._speaker = local(speak) if local else HostedSpeaker(speak, tables, variables, speak_price)
            tools.append(MediaTool(self._speak, "write", self._speaker, "turn text into speech", self._to_speak))
        self.models = [each.model for each in tools]
        self.tools = [set_of("voice", tools)]

    async def transcribe(self, recording: bytes, context: Context | None = None) -> str:
        """The words in a sound file. With a `context` it is retried, and counted against that session."""
        if not self._listener:
            raise UsageError('No model is set to listen. Choose one, such as listen = "whisper/base".')
        self._listener.check()
        samples = Document(await sound.samples_in(recording, self._max_minutes), "samples", "audio/L16")
        reply = await ask(self._listener, context, "transcription", samples, system=self._language)
        if not (words := reply.text.strip()):
            raise UnfitError("No speech was heard in it.")
        return words

    async def speak(self, text: str, format: Format = "ogg", context: Context | None = None) -> bytes:
        """A sound file. "ogg" holds Opus, which chats take for a voice note."""
        if not self._speaker:
            raise UsageError('No model is set to speak. Choose one, such as speak = "espeak".')
        if format not in sound.ENCODINGS:
            raise UsageError(f"A format is one of {', '.join(sound.ENCODINGS)}, not {format!r}.")
        if len(text) > MAX_CHARACTERS or not any(map(str.isalnum, text)):
            raise UsageError(f"What is spoken needs a word, and at most {MAX_CHARACTERS:,} characters.")
        reply = await ask(self._speaker, context, "speech", mend(text), system=self._speaker_name)
        return await sound.encoded(file_in(reply), format)

    async def on_input(self, context: Context, said: Input) -> Input | None:
        if not any(map(is_recording, said.parts)):
            return None
        return replace(said, parts=tuple([await self._in_words(context, part) for part in said.parts]))

    async def before_call(self, context: Context, call: Call) -> None:
        require_files(context, call)

    async def _in_words(self, context: Context, part: Content) -> Content:
        """A failure becomes a note, since to raise would lose the rest of the message too."""
        if not (isinstance(part, Document) and is_recording(part)):
            return part
        name = one_line(part.name, 200)
        if await context.is_cancelling():
            return Text(f"[{name} was not transcribed.]")
        try:
            words = await self.transcribe(part.data, context)
        except LodgerError as error:
            return Text(f"[{await report(context, f'{name} could not be transcribed.', error)}]")
        await _name_session(context, words)
        return Text(tagged_transcript(name, words))

    async def _transcribe(self, context: Context, path: str) -> str:
        """Speech to text: write down what is said in an audio or video file, such as a voice note."""
        return await self.transcribe(await files_of(context).read(context, path, sound.MAX_BYTES), context)

    async def _speak(
        self,
        context: Context,
        text: Annotated[str, f"Plain words, at most {MAX_CHARACTERS:,} characters"],
        path: Annotated[str, "Where to save it: .mp3, .wav, or .ogg for a voice note"],
    ) -> str:
        """Text to speech: read text aloud, and save that as an audio file."""
        data = await self.speak(text, _FORMATS[suffix_of(path, _FORMATS)], context)
        await files_of(context).write(context, path, data)
        return f"Saved {path} ({len(data):,} bytes)."

    def _to_speak(self, context: Context, arguments: dict[str, Any]) -> list[Need]:
        speaker = self._speaker
        return to_look_up(context, speaker.name, arguments["text"]) if isinstance(speaker, Hosted) else []


async def _name_session(context: Context, words: str) -> None:
    """If nothing was typed, it has no title yet, or only a chat's bracketed note of the file."""
    is_first = not any(isinstance(each, Input) and each.delivery != "quiet" for each in context.state.messages)
    title = (await context.info()).title
    if is_first and (not title or title.startswith("[")):
        await context.store.log.rename(context.session_id, one_line(context.mask(words), _TITLE_CHARACTERS))
