"""What a download is, and its text. HTML and PDF are read in another process, which can be limited and ended."""

import asyncio
import codecs
import json
import math
import re
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from subprocess import DEVNULL, PIPE
from weakref import WeakValueDictionary

from lodger.core.content import MAX_IMAGE_BYTES, Image, image_type
from lodger.core.text import decode, encoding_of, is_binary, mend
from lodger.runtime.tools import ToolError

_MAX_CHARACTERS = 2_000_000
_MAX_WORKERS = 4
_CHARSET = re.compile(r"""(?i)charset\s*=\s*["']?([\w-]{1,40})""")
_CHARSET_IN_MARKUP = re.compile(r"""(?i)<(?:meta|\?xml)[^>]{0,200}(?:charset|encoding)\s*=\s*["']?([\w-]{1,40})""")
_HTML_START = re.compile(r"(?i)\s*<(!doctype html|html|head|body)\b")
# Pages that declare the first are written in the second, which has more characters.
_WIDER = {"iso8859-1": "cp1252", "ascii": "cp1252", "gb2312": "gb18030", "gbk": "gb18030", "shift_jis": "cp932"}
_WEB_CODECS = ("utf-8", "utf-16", "cp", "iso", "gb", "big5", "euc", "koi8", "mac-", "tis")  # Python has odd others


class Reader:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._places: WeakValueDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore] = WeakValueDictionary()

    async def read(self, data: bytes, content_type: str, url: str) -> str | Image:
        """Servers mislabel files, so the first bytes count for more than the type."""
        kind = content_type.partition(";")[0].strip().lower()
        if media_type := image_type(data):
            if len(data) > MAX_IMAGE_BYTES:
                raise ToolError(f"It is an image of over {MAX_IMAGE_BYTES:,} bytes.")
            return Image(data, media_type)
        if data[:1024].lstrip().startswith(b"%PDF-"):
            text = await self._extracted("pdf", data, url)
        elif is_binary(data):
            raise ToolError(
                f"It is neither text nor a PDF or an image ({kind[:80] or 'no type'}, {len(data):,} bytes)."
            )
        else:
            text = _decoded(data, content_type)
            if kind in ("text/html", "application/xhtml+xml") or (not kind and _HTML_START.match(text)):
                text = await self._extracted("html", text.encode(), url)
        if len(text) > _MAX_CHARACTERS:
            return f"{text[:_MAX_CHARACTERS]}\n[Only these first {_MAX_CHARACTERS:,} characters can be read.]"
        return text if text.strip() else "[It has no text. It may be a scan, or a page that JavaScript fills in.]"

    async def _extracted(self, kind: str, data: bytes, url: str) -> str:
        if not find_spec("pypdf" if kind == "pdf" else "trafilatura"):
            raise ToolError(f"To read {kind.upper()} takes an extra: pip install 'lodger[web]'")
        order = json.dumps([kind, url, math.ceil(self._seconds) + 1, _MAX_CHARACTERS + 1, list(map(str, sys.path))])
        places = self._places.setdefault(asyncio.get_running_loop(), asyncio.Semaphore(_MAX_WORKERS))
        try:
            async with places, asyncio.timeout(self._seconds):
                text, problem = json.loads(await _work(b"%b\n%b" % (order.encode(), data)))
        except TimeoutError:
            text, problem = "", f"that takes over {self._seconds:g} s"
        except ValueError:
            text, problem = "", "the reader crashed on it"
        if problem:
            raise ToolError(f"The {kind.upper()} can't be read: {mend(problem)}.")
        return mend(text)


async def _work(order: bytes) -> bytes:
    script = Path(__file__).with_name("extractor.py")
    worker = await asyncio.create_subprocess_exec(
        sys.executable, "-I", script, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env={}, start_new_session=True
    )
    try:
        return (await worker.communicate(order))[0]
    finally:
        with suppress(ProcessLookupError):
            worker.kill()
        await worker.communicate(b"")


def _decoded(data: bytes, content_type: str) -> str:
    """A byte order mark decides, or else the header, or else the markup, or else a guess."""
    declared = _CHARSET.search(content_type) or _CHARSET_IN_MARKUP.search(data[:4096].decode("latin-1"))
    if declared and not encoding_of(data[:4]).mark:
        with suppress(LookupError):
            name = codecs.lookup(declared[1]).name
            is_credible = declared.re is _CHARSET or not name.startswith("utf-16")  # we have just read it as ASCII
            if (name := _WIDER.get(name, name)).startswith(_WEB_CODECS) and is_credible:
                return data.decode(name, "replace").replace("\r\n", "\n")
    return decode(data)
