"""Listening and speaking behind OpenAI's audio API."""

import secrets
from typing import Any

from msgspec import Struct

from lodger.core.codec import to_json
from lodger.core.content import Document
from lodger.core.deltas import Emit
from lodger.core.events import Reply
from lodger.core.render import Prompt
from lodger.extensions.media.asking import bearing
from lodger.extensions.media.hosted import Hosted, Tokens
from lodger.extensions.voice.formats import format_of
from lodger.extensions.voice.programs import find
from lodger.extensions.voice.sound import BYTES_A_SECOND, as_wav, pieces
from lodger.models.model import ModelError
from lodger.runtime.threads import in_thread

_PIECE_SECONDS = 600  # as WAV that is 19 MB, and the API takes 25


class _Transcript(Struct):
    text: str
    usage: Tokens | None = None


class _HostedSound(Hosted):
    def check(self) -> None:
        super().check()
        find("ffmpeg")


class HostedListener(_HostedSound):
    """Its prompt holds samples, and in `system` the language if that is known. Its unit is a minute."""

    local_kinds = ("whisper",)

    async def complete(self, prompt: Prompt, emit: Emit) -> Reply:
        (samples,) = (part.data for part in prompt.messages[0].parts if isinstance(part, Document))
        fields = self.fields(model=self.model_id, language=prompt.system or None, response_format="json")
        texts, usage = [], self.usage(0)
        for piece in await in_thread(lambda: list(pieces(samples, _PIECE_SECONDS))):
            heard = self.read(await self.post("/audio/transcriptions", *_form(fields, as_wav(piece))), _Transcript)
            usage += self.usage(len(piece) / BYTES_A_SECOND / 60, heard.usage)
            texts.append(heard.text.strip())
        return Reply.of(" ".join(texts), usage=usage)


class HostedSpeaker(_HostedSound):
    """Its prompt's `system` names the voice. Its unit is a thousand characters."""

    local_kinds = ("espeak", "piper")

    async def complete(self, prompt: Prompt, emit: Emit) -> Reply:
        text = prompt.messages[0].text
        body = self.fields(model=self.model_id, input=text, voice=prompt.system, response_format="wav")
        if not format_of(data := await self.post("/audio/speech", body)):
            raise ModelError("fatal", f"What {self.name} sent is no sound. Check base_url.")
        return bearing(data, self.usage(len(text) / 1_000))


def _form(fields: dict[str, Any], wav: bytes) -> tuple[bytes, str]:
    """The body and its content type."""
    from httpx2 import Request

    plain = {name: to_json(value).decode() if isinstance(value, dict) else value for name, value in fields.items()}
    content_type = f"multipart/form-data; boundary={secrets.token_hex(16)}"
    files = {"file": ("speech.wav", wav, "audio/wav")}
    return Request("POST", "/", data=plain, files=files, headers={"Content-Type": content_type}).read(), content_type
