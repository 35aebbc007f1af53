"""The editor's content blocks as our parts, and back."""

from base64 import b64decode, b64encode
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from urllib.parse import unquote, urlsplit

from acp import schema
from msgspec import Struct

from lodger.conversation.attachments import content_of
from lodger.core.content import Content, Document, Image, Media, image_type
from lodger.core.errors import UsageError
from lodger.core.events import Input
from lodger.runtime.inputs import Said, as_input, attached_path, tagged_file

Block = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)


class Prompt(Struct):
    """What was typed, with each resource named where it stood, and what came with it."""

    text: str = ""
    attachments: list[str | Media] = []
    is_outside: bool = False  # it holds a page from the web

    def as_input(self, said: Said | None = None) -> Input:
        """With `said` in place of the text, as when a command has made a prompt of it."""
        first = Input.of(self.text) if said is None else as_input(said, "steer")
        return Input.of(*first.parts, *self.attachments, outside=self.is_outside or first.outside)


def read_prompt(blocks: Sequence[Block], folder: Path, hears: bool) -> Prompt:
    """A link is only named. The model opens it with its tools, so the rules for those hold."""
    prompt = Prompt()
    for block in blocks:
        match block:
            case schema.TextContentBlock():
                prompt.text = _joined(prompt.text, block.text)
            case schema.ImageContentBlock():
                prompt.attachments.append(_image(block))
            case schema.ResourceContentBlock():
                prompt.text = _joined(prompt.text, _name(block.uri, folder))
            case schema.EmbeddedResourceContentBlock(resource=resource):
                name = _name(resource.uri, folder)
                prompt.text = _joined(prompt.text, name)
                prompt.attachments.append(_embedded(resource, name, hears))
                prompt.is_outside |= resource.uri.lower().startswith(("http:", "https:"))
            case _:
                raise UsageError("A prompt from an editor can hold text, images and files, but no audio.")
    return prompt


def text_block(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(text=text)


def block_of(part: Content) -> Block:
    """An attached file is only named."""
    if isinstance(part, Image):
        return schema.ImageContentBlock(data=b64encode(part.data).decode(), mime_type=part.media_type)
    if isinstance(part, Document):
        return text_block(f"[{part.name}, attached]")
    path = attached_path(part.text)
    return text_block(f"[{path}, attached]" if path else part.text)


def _joined(before: str, after: str) -> str:
    """Some editors cut a sentence into blocks at each mention, and others send a block a paragraph."""
    return f"{before}\n{after}" if before[-1:].strip() and after[:1].strip(" \n.,;:!?)") else before + after


def _name(uri: str, folder: Path) -> str:
    """A file's path, with the lines that a fragment picks. Any other address stays as it is."""
    if not uri.startswith(("file:///", "file://localhost/")):
        return uri
    address = urlsplit(uri)
    path = Path(unquote(address.path))
    name = str(path.relative_to(folder) if path.is_relative_to(folder) else path)
    return f"{name}#{address.fragment}" if address.fragment else name


def _image(block: schema.ImageContentBlock) -> Image:
    data = _decoded(block.data, "An image")
    if media_type := image_type(data):
        return Image(data, media_type)
    raise UsageError("An image must be a PNG, JPEG, GIF or WebP file.")


def _embedded(
    resource: schema.TextResourceContents | schema.BlobResourceContents, name: str, hears: bool
) -> str | Media:
    if isinstance(resource, schema.TextResourceContents):
        content: str | Media = resource.text
    else:
        content = content_of(BytesIO(_decoded(resource.blob, name)), name, hears)
    return content if isinstance(content, Media) else tagged_file(name, content)


def _decoded(text: str, name: str) -> bytes:
    try:
        return b64decode("".join(text.split()), validate=True)
    except ValueError:
        raise UsageError(f"{name} is not valid base64.") from None
