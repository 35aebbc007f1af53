"""Between Markdown and Slack's mrkdwn."""

import re
from html import escape

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from lodger.service.channels.shared.shallow import shallow_tokens

_PARSER = MarkdownIt("js-default", {"html": False})
_MARKS = {"strong": "*", "em": "_", "s": "~"}
_GAP = "\N{ZERO WIDTH SPACE}"  # mrkdwn has no backslash: a mark between two of these is taken for text
_WOULD_OPEN = re.compile(r"(?<![^\W_])([*_~])(?=\S.*?\1)|`(?=.*?`)")
_ADDRESS = re.compile(r"(https?://[^\s<>|]*[^\s<>|.,;:!?)'\"])")
_CONTROL = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")


def to_mrkdwn(markdown: str) -> str:
    return _blocks(SyntaxTreeNode(shallow_tokens(_PARSER, markdown) or [])) or _text(markdown)


def escaped(text: str) -> str:
    """Without < nothing can ping."""
    return escape(text, quote=False)


def from_mrkdwn(text: str) -> str:
    """Emphasis stays as it was typed."""
    return _CONTROL.sub(_spelled_out, text).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _spelled_out(control: re.Match[str]) -> str:
    target, label = control.groups("")
    if target.startswith(("@", "#")):
        return target[0] + (label or target[1:])
    if target.startswith("!"):
        return label or f"@{target[1:]}"
    if label and target.partition(":")[2].removeprefix("//") != label:
        return f"[{label}]({target})"
    return label or target  # Slack made a link of what was typed


def _blocks(parent: SyntaxTreeNode, between: str = "\n\n") -> str:
    return between.join(map(_block, parent.children))


def _block(node: SyntaxTreeNode) -> str:
    match node.type:
        case "fence" | "code_block":
            code = escaped(node.content.removesuffix("\n")).replace("```", _GAP.join("```"))
            return f"```\n{code}\n```"
        case "heading":
            return f"*{_spans(node, '*')}*" if node.children[0].children else ""
        case "blockquote":
            return "> " + _blocks(node).replace("\n", "\n> ")
        case "bullet_list" | "ordered_list":
            return "\n".join(map(_item, node.children))
        case "table" | "thead" | "tbody":
            return _blocks(node, "\n")
        case "tr":
            return _blocks(node, " | ")
        case "hr":
            return "———"
    return _spans(node)


def _item(node: SyntaxTreeNode) -> str:
    bullet = f"{node.info}." if node.info else "•"
    lines = [_block(each) if each.tag == "code" else _block(each).replace("\n", "\n    ") for each in node.children]
    return f"{bullet} " + "\n    ".join(lines)


def _spans(parent: SyntaxTreeNode, open_marks: str = "") -> str:
    return "".join(_span(each, open_marks) for each in parent.children)


def _span(node: SyntaxTreeNode, open_marks: str) -> str:
    match node.type:
        case "text":
            return _text(node.content)
        case "softbreak" | "hardbreak":
            return "\n"
        case "code_inline":
            return _text(node.content) if "`" in node.content else f"`{escaped(node.content)}`"
        case "link" | "image":
            label, target = _spans(node, open_marks), _text(str(node.attrs.get("href") or node.attrs.get("src", "")))
            return target if node.markup == "autolink" or label in ("", target) else f"{label} ({target})"
    mark = _MARKS.get(node.type, "")
    if mark in open_marks:
        return _spans(node, open_marks)
    return mark + _spans(node, open_marks + mark) + mark


def _text(text: str) -> str:
    parts = _ADDRESS.split(text)
    return "".join(_link(part) if index % 2 else _literal(part) for index, part in enumerate(parts))


def _literal(text: str) -> str:
    return _WOULD_OPEN.sub(rf"{_GAP}\g<0>{_GAP}", escaped(text))


def _link(url: str) -> str:
    """Slack never unfurls a link that is labelled with its own address. An edit has no other way to ask for that."""
    return f"<{escaped(url)}|{escaped(url.partition('://')[2])}>"
