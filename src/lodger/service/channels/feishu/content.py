"""The words and the files in a message's content, which is JSON of another shape for each kind."""

import re
from collections.abc import Mapping

import msgspec
from msgspec import Struct

from lodger.service.channels.shared.downloads import RemoteFile


class _Node(Struct):
    """A content, or a piece of a rich one."""

    tag: str = ""
    text: str = ""
    title: str | None = None
    href: str = ""
    user_id: str = ""
    image_key: str = ""
    file_key: str = ""
    file_name: str = ""
    content: "list[list[_Node]]" = []


def read(kind: str, content: str, mentions: Mapping[str, str]) -> tuple[str, list[RemoteFile]]:
    """`mentions` has the words for each placeholder. A file's key begins with its type, as in "image/…"."""
    try:
        root = msgspec.json.decode(content, type=_Node)
    except msgspec.DecodeError:
        root = _Node()
    nodes = [root, *(node for line in root.content for node in line)] if kind != "sticker" else []
    files = [_file(node, kind) for node in nodes if node.file_key or node.image_key]
    lines = [root.title, root.text, *("".join(map(_written, line)) for line in root.content)]
    words = "\n".join(filter(None, lines)) if kind in ("text", "post") else ""
    if not (words or files):
        return f"[A message of the kind {kind}, which can't be read.]", []
    return re.sub(r"@_user_\d+", lambda found: mentions.get(found[0], found[0]), words).strip(), files


def _written(node: _Node) -> str:
    match node.tag:
        case "a" if node.href != node.text:
            return f"[{node.text}]({node.href})"
        case "at":
            return node.user_id
        case "code_block":
            return f"```\n{node.text.rstrip()}\n```"
    return node.text


def _file(node: _Node, kind: str) -> RemoteFile:
    if node.file_key:  # a video has a picture too, which is only its cover
        return RemoteFile(node.file_name or node.tag or kind, f"file/{node.file_key}", is_voice=kind == "audio")
    return RemoteFile("picture", f"image/{node.image_key}")
