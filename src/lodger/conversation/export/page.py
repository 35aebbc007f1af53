"""A transcript as one HTML file. Everything is escaped, and the page's policy would stop whatever was not."""

from base64 import b64encode
from hashlib import sha256
from html import escape
from importlib.resources import files

from lodger.conversation.export import markup
from lodger.conversation.export.transcript import Answer, Aside, Block, Prompt, Remark, Step, Transcript, described
from lodger.core.content import Media, image_type
from lodger.core.text import harmless

_MAX_UNFOLDED_LINES = 40
_POLICY = "default-src 'none'; img-src data:; style-src 'sha256-{digest}'; base-uri 'none'; form-action 'none'"
_PAGE = """\
<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta http-equiv="x-dns-prefetch-control" content="off">
<meta name="referrer" content="no-referrer">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>{style}</style>
</head>
<body>
<header><p>Lodger</p><h1>{title}</h1><dl>{facts}</dl></header>
<main>
{blocks}
</main>
</body>
</html>
"""


def as_page(transcript: Transcript) -> str:
    style = files("lodger.conversation.export").joinpath("page.css").read_text("utf-8")
    page = _PAGE.format(
        policy=_POLICY.format(digest=b64encode(sha256(style.encode()).digest()).decode()),
        style=style,
        title=escape(transcript.title),
        facts="".join(f"<div><dt>{name}</dt><dd>{escape(fact)}</dd></div>" for name, fact in transcript.facts.items()),
        blocks="\n".join(map(_block, transcript.blocks)),
    )
    return harmless(page)


def _block(block: Block) -> str:
    match block:
        case Prompt(author, time, parts):
            said = "".join(_image(part) if isinstance(part, Media) else _typed(part.text) for part in parts)
            return f'<section class="prompt"><h2>{escape(author)} <time>{time}</time></h2>{said}</section>'
        case Answer(text):
            return f'<article class="prose">{markup.prose(text)}</article>'
        case Aside(label, text):
            return _folded("aside", escape(label), f'<div class="prose">{markup.prose(text)}</div>')
        case Remark(text):
            return f'<p class="remark">{escape(text)}</p>'
        case Step():
            return _step(block)


def _typed(text: str) -> str:
    """People seldom mean Markdown, so a prompt is shown as it was typed. A long one, such as a file, is folded."""
    lines = text.count("\n") + 1
    if lines <= _MAX_UNFOLDED_LINES:
        return f'<p dir="auto">{escape(text)}</p>'
    opening = text.lstrip().partition("\n")[0][:200]
    return _folded("step", f"<code>{escape(opening)}</code><small>{lines:,} lines</small>", markup.code(text))


def _step(step: Step) -> str:
    name, _, subject = step.title.partition(" ")
    status = "" if step.status == "done" else f"<small>{step.status}</small>"
    body = [markup.code(step.arguments, "json")] if step.arguments else []
    body += [_image(part) if isinstance(part, Media) else markup.code(part.text) for part in step.output]
    if step.diff:
        body.append(markup.diff(step.diff))
    is_open = bool(step.diff) and step.diff.count("\n") <= _MAX_UNFOLDED_LINES
    summary = f"<b>{escape(name)}</b> <code>{escape(subject)}</code>{status}"
    return _folded(f"step {step.status}", summary, "".join(body), is_open=is_open)


def _folded(kind: str, summary: str, body: str, *, is_open: bool = False) -> str:
    return f'<details class="{kind}"{" open" if is_open else ""}><summary>{summary}</summary>{body}</details>'


def _image(image: Media) -> str:
    """Its bytes decide its type, whatever it claims to be."""
    if media_type := image_type(image.data):
        return f'<img alt="{described(image)}" src="data:{media_type};base64,{b64encode(image.data).decode()}">'
    return f'<p class="remark">{described(image)}, in a format that is not shown.</p>'
