"""OpenAI's audio and images APIs and Gemini's pictures on loopback. The vendors' SDKs judge requests and answers."""

import json
import math
import wave
from array import array
from base64 import b64encode
from email import message_from_bytes, policy
from functools import cache
from io import BytesIO

import jsonschema
from pydantic import TypeAdapter
from support.chat_server import refuse
from support.fake_server import FakeServer, Response
from support.model_conformance import closed

KEY = "sk-media-0123456789"
PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)
_MAX_UPLOAD_BYTES = 25_000_000


def tone(seconds=1.0, loudness=8_000):
    """A WAV file."""
    period = array("h", (round(loudness * math.sin(2 * math.pi * n / 40)) for n in range(40)))
    with wave.open(file := BytesIO(), "wb") as writer:
        writer.setparams((1, 2, 16_000, 0, "NONE", ""))
        writer.writeframes(period.tobytes() * round(seconds * 400))
    return file.getvalue()


def seconds_of(wav):
    with wave.open(BytesIO(wav)) as reader:
        return reader.getnframes() / reader.getframerate()


def raw(data):
    return Response([data], headers={"Content-Type": "application/octet-stream"})


def heard(text, **usage):
    from openai.types.audio import Transcription

    return _answer(Transcription, {"text": text, "usage": usage or {"type": "duration", "seconds": 1}})


def drawn(data=PNG, url=None):
    from openai.types import ImagesResponse

    usage = {"input_tokens": 9, "output_tokens": 272, "total_tokens": 281}
    usage["input_tokens_details"] = {"image_tokens": 0, "text_tokens": 9}
    picture = {"url": url} if url else {"b64_json": b64encode(data).decode()}
    return _answer(ImagesResponse, {"created": 1, "data": [picture], "usage": usage})


def generated(*parts, **fields):
    """Gemini's answer. A part is text, a picture's bytes, or in the API's own words."""
    from google.genai.types import GenerateContentResponse

    def spelt(part):
        if isinstance(part, bytes):
            return {"inlineData": {"mimeType": "image/png", "data": b64encode(part).decode()}}
        return {"text": part} if isinstance(part, str) else part

    candidate = {"content": {"role": "model", "parts": list(map(spelt, parts))}, "finishReason": "STOP"}
    return _answer(GenerateContentResponse, ({"candidates": [candidate]} if parts else {}) | fields)


def _answer(shape, value):
    shape.model_validate_json(text := json.dumps(value))
    return Response([text.encode()], headers={"Content-Type": "application/json"})


@cache
def _oracle(route):
    from openai.types.audio.speech_create_params import SpeechCreateParams
    from openai.types.audio.transcription_create_params import TranscriptionCreateParamsNonStreaming as Form
    from openai.types.image_generate_params import ImageGenerateParamsNonStreaming
    from typing_extensions import TypedDict, get_type_hints

    # The SDK's type for a file has no schema, so the server checks that field itself.
    fields = get_type_hints(Form, include_extras=True)
    form = TypedDict("Form", {name: kind for name, kind in fields.items() if name != "file"}, total=False)
    shapes = {"speech": SpeechCreateParams, "transcriptions": form, "generations": ImageGenerateParamsNonStreaming}
    return jsonschema.Draft202012Validator(closed(TypeAdapter(shapes[route]).json_schema()))


def _form_in(received):
    head = f"Content-Type: {received.headers['content-type']}\r\n\r\n".encode()
    parts = message_from_bytes(head + received.body, policy=policy.HTTP).iter_parts()
    fields = {part.get_param("name", header="content-disposition"): part.get_payload(decode=True) for part in parts}
    return {name: value if name == "file" else value.decode() for name, value in fields.items()}


class MediaServer(FakeServer):
    """Its steps are responses, for whichever route is asked next."""

    def table(self, api="openai-chat", **more):
        return {"api": api, "base_url": self.url, "api_key_env": "MEDIA_API_KEY", **more}

    def reach(self, **options):
        """The arguments with which an extension finds it as the provider `media`."""
        return {"providers": {"media": self.table(**options)}, "variables": {"MEDIA_API_KEY": KEY}}

    def join(self, lodger):
        """Likewise for the command."""
        lodger.configure("[providers.media]\n" + "\n".join(f'{key} = "{value}"' for key, value in self.table().items()))
        with (lodger.home / ".env").open("a") as secrets:
            secrets.write(f"MEDIA_API_KEY={KEY}\n")
        return lodger

    def will(self, *steps):
        self.steps.extend(steps)
        return self

    def refusal(self, status, message):
        return refuse(status, message)

    def answer(self, received):
        self.received.append(received)
        try:
            self.requests.append(self._checked(received))
        except Exception as error:
            return self._fail(f"{received.path}: {error!r:.500}")
        step = self.steps.popleft() if self.steps else self.then
        return step or self._fail("the script has run out")

    def _checked(self, received):
        if received.path.endswith(":generateContent"):
            assert received.headers["x-goog-api-key"] == KEY
            return json.loads(received.body)  # the SDK has no type for all of it, so a test compares it with the SDK's
        assert received.path in ("/v1/audio/speech", "/v1/audio/transcriptions", "/v1/images/generations")
        assert received.headers["authorization"] == f"Bearer {KEY}"
        if (route := received.path.rpartition("/")[2]) != "transcriptions":
            _oracle(route).validate(body := json.loads(received.body))
            return body
        file = (fields := _form_in(received)).pop("file")
        assert len(file) <= _MAX_UPLOAD_BYTES and seconds_of(file) >= 0.1
        _oracle(route).validate(fields)
        return fields | {"file": file}
