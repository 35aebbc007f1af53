"""DuckDuckGo has no API for results, so this reads its page for browsers without JavaScript."""

from html.parser import HTMLParser
from urllib.parse import parse_qs, urlsplit


def hits(body: bytes) -> list[tuple[str, str, str]]:
    """Raises `ValueError` for another kind of page, which must not pass for a search that found nothing."""
    page = _Results()
    page.feed(body.decode(errors="replace"))
    if not (page.found or page.says_none):
        raise ValueError("not a page of results")
    return [(hit["title"], url, hit["excerpt"]) for hit in page.found if (url := _destination(hit["link"]))]


class _Results(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.found: list[dict[str, str]] = []
        self.says_none = False
        self._field = self._until = ""  # what the text is part of, and the tag that ends it

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        classes = (attributes.get("class") or "").split()
        self.says_none = self.says_none or any("no-result" in each for each in classes)
        if "result__a" in classes:
            self.found.append({"link": attributes.get("href") or "", "title": "", "excerpt": ""})
            self._field, self._until = "title", tag
        elif "result__snippet" in classes and self.found:
            self._field, self._until = "excerpt", tag

    def handle_endtag(self, tag: str) -> None:
        if tag == self._until:
            self._field = ""

    def handle_data(self, data: str) -> None:
        if self._field:
            self.found[-1][self._field] += data


def _destination(link: str) -> str:
    """A result may be wrapped in a link that counts clicks. An advertisement never leaves DuckDuckGo, and gives ""."""
    parts = urlsplit(link)
    if not f".{parts.hostname or 'duckduckgo.com'}".endswith(".duckduckgo.com"):
        return link
    wrapped = parse_qs(parts.query).get("uddg")
    return _destination(wrapped[0]) if wrapped else ""
