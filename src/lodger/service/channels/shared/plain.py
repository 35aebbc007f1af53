"""A reply as plain text, for platforms that show no markup."""

from collections.abc import Mapping

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from lodger.service.channels.shared.shallow import shallow_tokens

LIGHT_MARKS = {"strong": "*", "em": "_", "s": "~", "code_inline": "`", "fence": "```", "code_block": "```"}
_PARSER = MarkdownIt("js-default", {"html": False})
_SEPARATORS = {"root": "\n\n", "list_item": "\n", "table": "\n", "thead": "\n", "tbody": "\n", "tr": " | "}


def plain(markdown: str, marks: Mapping[str, str] = {}) -> str:
    """Lists keep their marks, and links their addresses. `marks` go around other kinds of node, such as "strong"."""
    tokens = shallow_tokens(_PARSER, markdown)
    return markdown if tokens is None else _written(SyntaxTreeNode(tokens), marks)


def _written(node: SyntaxTreeNode, marks: Mapping[str, str]) -> str:
    mark = marks.get(node.type, "")
    return mark + _joined(node, [_written(child, marks) for child in node.children]) + mark


def _joined(node: SyntaxTreeNode, parts: list[str]) -> str:
    match node.type:
        case "text" | "code_inline":
            return node.content
        case "fence" | "code_block":
            return node.content.rstrip("\n")
        case "softbreak" | "hardbreak":
            return "\n"
        case "hr":
            return "---"
        case "link" if node.markup == "autolink":
            return str(node.attrs["href"]).removeprefix("mailto:")
        case "link" | "image":
            words, address = "".join(parts), str(node.attrs.get("href") or node.attrs.get("src", ""))
            return words if address in (words, f"mailto:{words}", "") else f"{words} ({address})".lstrip()
        case "bullet_list":
            return "\n".join(_marked("- ", part) for part in parts)
        case "ordered_list":
            first = int(node.attrs.get("start", 1))
            return "\n".join(_marked(f"{number}. ", part) for number, part in enumerate(parts, first))
        case "blockquote":
            return "> " + "\n\n".join(parts).replace("\n", "\n> ")
    return _SEPARATORS.get(node.type, "").join(parts)


def _marked(mark: str, item: str) -> str:
    return mark + item.replace("\n", "\n" + " " * len(mark))
