"""A script that turns one HTML page or PDF into text. It reads a line of JSON and the document, and writes JSON."""

import io
import json
import re
import resource
import signal
import sys
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin

_MAX_MEMORY = 1_000_000_000
_MAX_OTHER_LINKS = 100


def _of_html(data: bytes, url: str) -> str:
    import lxml.html
    import trafilatura

    parser = lxml.html.HTMLParser(encoding="utf-8", remove_comments=True)
    tree = lxml.html.document_fromstring(b"%b<p>" % data, parser)  # the parser refuses a page without any element
    if tree.find("body") is not None:  # the parser leaves newer elements in the head, unless <body> is spelt out
        tree.body[:0] = tree.xpath("head/*[not(self::title or self::meta or self::base or self::script)]")
    for aside in tree.xpath("//main//aside | //article//aside"):  # there it is a note or a warning, not a sidebar
        aside.tag = "div"
    for content in tree.xpath("//meta[translate(@http-equiv, 'REFSH', 'refsh') = 'refresh']/@content")[:1]:
        if target := re.search(r"(?i)url\s*=\s*['\"]?([^'\"]+)", content):
            lxml.html.etree.SubElement(tree.body, "a", href=target[1]).text = "It has moved here"
    title, links = _squeezed(tree.findtext(".//title") or ""), _absolute_links(tree, url)
    text = trafilatura.extract(tree, output_format="markdown", include_links=True, favor_recall=True) or ""
    heading = f"# {title}" if title and not text.startswith(f"# {title}\n") else ""
    # The main text lacks the menus, through which a reader finds the rest of a site.
    others = [f"- [{label}]({link})" for link, label in links.items() if not _is_linked(link, text)]
    menu = "\n".join(["Other links:", *others[:_MAX_OTHER_LINKS]]) if others else ""
    return "\n\n".join(filter(None, [heading, text, menu])) if text or menu else ""


def _absolute_links(tree: Any, url: str) -> dict[str, str]:
    """Rewrites the page's links, and gives the label of each that leads to another page."""
    with suppress(ValueError, IndexError):
        url = urljoin(url, tree.xpath("//base/@href")[0])
    links: dict[str, str] = {}
    for anchor in tree.iterfind(".//a[@href]"):
        with suppress(ValueError):
            target = anchor.get("href").strip()
            anchor.set("href", link := urljoin(url, target).replace(" ", "%20"))
            label = _squeezed(anchor.text_content())[:100]
            if label and link.startswith(("http://", "https://")) and not target.startswith("#"):
                links.setdefault(link, label)
    return links


def _is_linked(link: str, markdown: str) -> bool:
    return f"({link})" in markdown or f"<{link}>" in markdown


def _of_pdf(data: bytes, limit: int) -> str:
    import pypdf

    reader, text = pypdf.PdfReader(io.BytesIO(data)), ""
    if reader.is_encrypted and not reader.decrypt(""):
        raise ValueError("it needs a password")
    for number, page in enumerate(reader.pages, 1):
        if words := page.extract_text().strip():
            text += f"## Page {number} of the PDF\n\n{words}\n\n"
        if len(text) > limit:
            break
    return text.strip()


def _squeezed(text: str) -> str:
    return " ".join(text.split())


def _serve() -> None:
    kind, url, seconds, limit, sys.path[:] = json.loads(sys.stdin.buffer.readline())
    signal.alarm(seconds)  # so that it ends even if Lodger is killed
    with suppress(ValueError, OSError):  # macOS has no such limit
        resource.setrlimit(resource.RLIMIT_AS, (_MAX_MEMORY, _MAX_MEMORY))
    text = problem = ""
    try:
        data = sys.stdin.buffer.read()
        text = _of_pdf(data, limit) if kind == "pdf" else _of_html(data, url)
    except MemoryError:
        problem = "that takes too much memory"
    except Exception as error:
        problem = str(error)[:200].rstrip(".") or type(error).__name__
    json.dump([text[:limit], problem], sys.stdout)


if __name__ == "__main__":
    _serve()
