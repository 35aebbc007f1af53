"""Markdown as the little HTML that Telegram knows. It has no tags for paragraphs, headings, lists or tables."""

import re
from collections.abc import Sequence
from html import escape

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node

from lodger.service.channels.shared.shallow import shallow_tokens

# A reference's definition stays as text, since it may land in another message than its use.
_PARSER = MarkdownIt("js-default", {"html": False}).disable("reference")
_STYLES = {"strong": "b", "em": "i", "s": "s"}
_MENTION = re.compile(r"(?<![A-Za-z0-9])@(?!\s)")
_WEB = re.compile("https?://", re.IGNORECASE)  # and no other link: tg://user pings
_LANGUAGE = re.compile(r"[\w+#.-]{1,30}", re.ASCII)


def to_html(markdown: str) -> str:
    lines = re.split(r"\r\n?|\n", markdown)
    tokens = shallow_tokens(_PARSER, markdown)
    return _text(markdown) if tokens is None else _Blocks(lines).join(Node(tokens).children)


def without_pings(text: str) -> str:
    """Telegram finds @names for itself, but not across an invisible word joiner."""
    return _MENTION.sub("@\u2060", text)


class _Blocks:
    def __init__(self, lines: Sequence[str], indent: str = "", is_quoted: bool = False) -> None:
        self._lines = lines
        self._indent = indent
        self._is_quoted = is_quoted

    def join(self, blocks: Sequence[Node]) -> str:
        return "".join(self._gap_before(block) + self._block(block) for block in blocks).lstrip("\n")

    def _gap_before(self, block: Node) -> str:
        """A blank line where the writer left one."""
        is_apart = block.map and not self._lines[block.map[0] - 1].strip("> \t")
        return "\n\n" if is_apart else "\n"

    def _block(self, node: Node) -> str:
        match node.type:
            case "paragraph":
                return _inlines(node.children[0])
            case "heading":
                return f"<b>{_inlines(node.children[0])}</b>"
            case "fence" | "code_block":
                return _code(node.content, node.info)
            case "table" if node.map:
                return _code("\n".join(self._lines[slice(*node.map)]))
            case "blockquote" if not self._is_quoted:  # quotes can't be nested
                return f"<blockquote>{_Blocks(self._lines, self._indent, True).join(node.children)}</blockquote>"
            case "list_item":
                marker = node.info + node.markup if node.info else "•"
                within = _Blocks(self._lines, self._indent + "  ", self._is_quoted)
                return f"{self._indent}{marker} {within.join(node.children)}"
            case "hr":
                return "———"
        return self.join(node.children)


def _code(text: str, info: str = "") -> str:
    html = escape(text.removesuffix("\n"), quote=False)
    if language := _LANGUAGE.match(info.strip()):
        html = f'<code class="language-{language[0]}">{html}</code>'
    return f"<pre>{html}</pre>"


def _inlines(parent: Node, is_linked: bool = False) -> str:
    return "".join(_inline(node, is_linked) for node in parent.children)


def _inline(node: Node, is_linked: bool) -> str:
    """A link can hold neither code nor a link."""
    if tag := _STYLES.get(node.type):
        return f"<{tag}>{_inlines(node, is_linked)}</{tag}>"
    if node.type in ("softbreak", "hardbreak"):
        return "\n"
    if node.type in ("link", "image"):
        return _inlines(node, is_linked) if is_linked else _link(node)
    if node.type == "code_inline" and not is_linked:
        return f"<code>{escape(node.content, quote=False)}</code>"
    return _text(node.content)


def _link(node: Node) -> str:
    address, label = str(node.attrs.get("href") or node.attrs.get("src") or ""), _inlines(node, is_linked=True)
    if _WEB.match(address):
        return f'<a href="{escape(address)}">{label or _text(address)}</a>'
    return f"{label} ({_text(address)})" if address and node.markup != "autolink" else label


def _text(text: str) -> str:
    return escape(without_pings(text), quote=False)
