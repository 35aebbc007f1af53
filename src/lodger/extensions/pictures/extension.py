"""The extension itself: it offers the tools, and decides when a picture is put into words."""

import os
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal

from msgspec.structs import replace

from lodger.core.content import Call, Image, image_type
from lodger.core.errors import UsageError
from lodger.core.events import Input, ToolResult
from lodger.core.globs import matches
from lodger.core.state import is_nested
from lodger.extensions.coding.extension import files_of
from lodger.extensions.media.asking import ask, file_in
from lodger.extensions.media.file_tool import MediaTool, require_files, set_of, suffix_of
from lodger.extensions.media.hosted import tables_of
from lodger.extensions.permissions.outward import to_look_up
from lodger.extensions.pictures import seeing
from lodger.extensions.pictures.painter import SHAPES, Painter
from lodger.models.model import Model
from lodger.models.providers import resolve_model
from lodger.runtime.context import Context
from lodger.runtime.extension import Extension, Need, NextTool
from lodger.runtime.tools import ToolError, Wait

Shape = Literal["square", "landscape", "portrait"]
_MAX_IMAGE_BYTES = 10_000_000
_MAX_PROMPT_CHARACTERS = 32_000
_SUFFIXES = {"png": "png", "jpg": "jpeg", "jpeg": "jpeg", "webp": "webp", "gif": "gif"}


class Pictures(Extension):
    """Has `vision` describe pictures for a model that reads only text, and `draw` make new ones.

    text_only: patterns for the names of the models that can't see. By default that is all but `vision` itself.
    draw_price: USD for a picture.
    providers, variables: `[providers]` tables as dicts, and where their keys are found.
    """

    def __init__(
        self,
        *,
        vision: Model | str | None = None,
        text_only: Iterable[str] = ("*",),
        draw: str | None = None,
        draw_price: float | None = None,
        providers: Mapping[str, Any] = {},
        variables: Mapping[str, str] = os.environ,
    ) -> None:
        if not (vision or draw):
            raise UsageError("Pictures needs a model for vision, one to draw, or both.")
        if isinstance(text_only, str):
            raise UsageError(f"text_only is a list: write [{text_only!r}].")
        tables = tables_of(providers)
        self._vision = resolve_model(vision, tables, variables) if isinstance(vision, str) else vision
        self._painter = Painter(draw, tables, variables, draw_price) if draw else None
        self._text_only = tuple(text_only)
        tools = []
        if self._vision:
            tools.append(MediaTool(self._look_at_picture, "read", self._vision, "ask about a picture"))
        if self._painter:
            tools.append(MediaTool(self._draw_picture, "write", self._painter, "generate an image", self._to_draw))
        self.models = [each.model for each in tools]
        self.tools = [set_of("pictures", tools)]

    async def draw(self, prompt: str, shape: Shape | None = None, context: Context | None = None) -> Image:
        """With a `context` it is retried, and counted against that session."""
        if not self._painter:
            raise UsageError('No model is set to draw. Give Pictures(draw="PROVIDER/NAME").')
        if not prompt.strip() or len(prompt) > _MAX_PROMPT_CHARACTERS:
            raise UsageError(f"A picture's prompt is 1 to {_MAX_PROMPT_CHARACTERS:,} characters.")
        if shape and shape not in SHAPES:
            raise UsageError(f"A shape is one of {', '.join(SHAPES)}, not {shape!r}.")
        data = file_in(await ask(self._painter, context, "drawing", prompt, system=shape or ""))
        return Image(data, image_type(data) or "")

    async def on_input(self, context: Context, said: Input) -> Input | None:
        if eyes := self._eyes_for(context, said):
            parts = await seeing.in_words(eyes, context, said.parts, is_outside=said.outside, hint=said.text)
            return replace(said, parts=parts)
        return None

    async def before_call(self, context: Context, call: Call) -> None:
        require_files(context, call)

    async def around_tool(self, context: Context, call: Call, proceed: NextTool) -> ToolResult | Wait:
        """What one tool gets from another is not shown to the model, so nobody would read its description."""
        result = await proceed()
        if isinstance(result, ToolResult) and not is_nested(call.id) and (eyes := self._eyes_for(context, result)):
            return replace(result, parts=await seeing.in_words(eyes, context, result.parts, is_outside=result.outside))
        return result

    def _eyes_for(self, context: Context, message: Input | ToolResult) -> Model | None:
        name, vision = context.model.name, self._vision
        if not (vision and any(isinstance(part, Image) for part in message.parts)):
            return None
        return vision if name != vision.name and any(matches(each, name) for each in self._text_only) else None

    async def _look_at_picture(
        self,
        context: Context,
        question: str,
        path: Annotated[str, "Of an image file"] = "",
        id: Annotated[str, "Or else of a picture that was described to you"] = "",
    ) -> ToolResult:
        """Ask a model that can see a question about an image, photo or screenshot, such as what its text says."""
        assert self._vision
        if bool(path) == bool(id) or not question.strip():
            raise ToolError("Give a question, and either a path or an id.")
        image, is_outside = (await _opened(context, path), False) if path else await seeing.kept_picture(context, id)
        return ToolResult.of(await seeing.answer(self._vision, context, image, question), outside=is_outside)

    async def _draw_picture(
        self,
        context: Context,
        prompt: Annotated[str, "What it shows, and in what style"],
        path: Annotated[str, "Where to save it, such as cat.png"],
        shape: Shape | None = None,
    ) -> str:
        """Generate an image, such as a photo, illustration or logo, from a description, and save it as a file."""
        named = f"image/{_SUFFIXES[suffix_of(path, _SUFFIXES)]}"
        image = await self.draw(prompt, shape, context)
        await files_of(context).write(context, path, image.data)
        saved = f"Saved {path} ({image.media_type}, {len(image.data):,} bytes)."
        return saved if image.media_type == named else f"{saved} The model chose that format, so the suffix is wrong."

    def _to_draw(self, context: Context, arguments: dict[str, Any]) -> list[Need]:
        assert self._painter
        return to_look_up(context, self._painter.name, arguments["prompt"])


async def _opened(context: Context, path: str) -> Image:
    data = await files_of(context).read(context, path, _MAX_IMAGE_BYTES)
    if not (media_type := image_type(data)):
        raise ToolError(f"{path} is no PNG, JPEG, GIF or WebP.")
    return Image(data, media_type)
