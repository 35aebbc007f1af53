"""A model that makes pictures, behind OpenAI's images API or Gemini's."""

from urllib.parse import quote

from msgspec import Struct

from lodger.core.content import image_type
from lodger.core.deltas import Emit
from lodger.core.events import Reply
from lodger.core.render import Prompt
from lodger.core.text import one_line
from lodger.extensions.media.asking import bearing
from lodger.extensions.media.hosted import Hosted, Tokens
from lodger.models.model import ModelError

SHAPES = {"square": ("1024x1024", "1:1"), "landscape": ("1536x1024", "3:2"), "portrait": ("1024x1536", "2:3")}
_ONLY_A_LINK = 'It sent a link, which is not followed. In its table, set options = { response_format = "b64_json" }.'


class _Picture(Struct):
    b64_json: bytes | None = None
    url: str | None = None


class _Pictures(Struct):
    data: list[_Picture] = []
    usage: Tokens | None = None


class _Blob(Struct):
    data: bytes


class _Part(Struct, rename="camel"):
    text: str = ""
    thought: bool = False  # then its picture is a draft
    inline_data: _Blob | None = None


class _Content(Struct):
    parts: list[_Part] = []


class _Candidate(Struct, rename="camel"):
    content: _Content | None = None
    finish_reason: str = ""


class _Counts(Struct, rename="camel", frozen=True):
    prompt_token_count: int = 0
    candidates_token_count: int = 0
    thoughts_token_count: int = 0


class _Feedback(Struct, rename="camel", frozen=True):
    block_reason: str = ""


class _Generated(Struct, rename="camel"):
    candidates: list[_Candidate] = []
    usage_metadata: _Counts = _Counts()
    prompt_feedback: _Feedback = _Feedback()


class Painter(Hosted):
    """Its prompt's `system` names one of the `SHAPES`, or is empty."""

    apis = (*Hosted.apis, "gemini")

    async def complete(self, prompt: Prompt, emit: Emit) -> Reply:
        size, ratio = SHAPES.get(prompt.system, (None, None))
        subject = prompt.messages[0].text
        data, tokens = await (self._gemini(subject, ratio) if self.api == "gemini" else self._openai(subject, size))
        if not image_type(data):
            raise self._no_picture("What it sent is no PNG, JPEG, GIF or WebP.")
        return bearing(data, self.usage(1, tokens))

    async def _openai(self, subject: str, size: str | None) -> tuple[bytes, Tokens | None]:
        body = self.fields(model=self.model_id, prompt=subject, size=size)
        answer = self.read(await self.post("/images/generations", body), _Pictures)
        picture = next(iter(answer.data), _Picture())
        if not picture.b64_json:
            raise self._no_picture(_ONLY_A_LINK if picture.url else "")
        return picture.b64_json, answer.usage

    async def _gemini(self, subject: str, ratio: str | None) -> tuple[bytes, Tokens]:
        config = {"responseModalities": ["TEXT", "IMAGE"], **({"imageConfig": {"aspectRatio": ratio}} if ratio else {})}
        body = self.fields(contents=[{"role": "user", "parts": [{"text": subject}]}], generationConfig=config)
        path = f"/models/{quote(self.model_id.removeprefix('models/'), safe='')}:generateContent"
        answer = self.read(await self.post(path, body), _Generated)
        candidate, counts = next(iter(answer.candidates), _Candidate()), answer.usage_metadata
        parts = [part for part in (candidate.content or _Content()).parts if not part.thought]
        if not (blob := next((part.inline_data for part in parts if part.inline_data), None)):
            said = " ".join(part.text for part in parts)
            raise self._no_picture(
                one_line(said or answer.prompt_feedback.block_reason or candidate.finish_reason, 300)
            )
        return blob.data, Tokens(counts.prompt_token_count, counts.candidates_token_count + counts.thoughts_token_count)

    def _no_picture(self, why: str) -> ModelError:
        return ModelError("fatal", f"{self.name} made no picture. {why}".strip())
