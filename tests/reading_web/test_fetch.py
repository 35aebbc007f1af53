"""What `web_fetch` makes of a real server's answers."""

import gzip
import io
import itertools
import shutil
import ssl
import subprocess
import sys
import time
import tracemalloc
import zlib

import pytest
from support.website import Page, Website, redirect, results_of

from lodger import Image
from lodger.extensions import Web
from lodger.testing import call

pypdf = pytest.importorskip("pypdf")
pytest.importorskip("trafilatura")

PROSE = "Tea is made by pouring hot water over the cured leaves of a shrub that grows on hills. " * 4
ARTICLE = f"""<!doctype html><title>All about tea</title><script>track("me")</script>
<nav><a href="/">Home</a> <a href="javascript:go()">Menu</a></nav>
<main><h2>Brewing</h2><p>{PROSE} See <a href="../kinds_(green)?a=1&amp;b=2">the kinds</a>.</p>
<pre><code>def brew():
    return 80</code></pre><table><tr><th>Tea</th><th>Minutes</th></tr><tr><td>Green</td><td>2</td></tr></table></main>
<footer>We use cookies</footer>"""


async def fetch(site, page, **options):
    site.pages["/"] = page
    (result,) = await results_of([Web(allow_private=[site.address], **options)], call("web_fetch", url=site.url))
    assert result.outside
    return result


def pdf(*contents, password=None):
    names = pypdf.generic.NameObject
    font = {names("/Subtype"): names("/Type1"), names("/BaseFont"): names("/Helvetica")}
    fonts = pypdf.generic.DictionaryObject({names("/F"): pypdf.generic.DictionaryObject(font)})
    writer, file = pypdf.PdfWriter(), io.BytesIO()
    for content in contents:
        page, stream = writer.add_blank_page(200, 200), pypdf.generic.ContentStream(None, writer)
        page[names("/Resources")] = pypdf.generic.DictionaryObject({names("/Font"): fonts})
        stream.set_data(content)
        page.replace_contents(stream)
        page.compress_content_streams()
    if password is not None:
        writer.encrypt(password, "owner")
    writer.write(file)
    return file.getvalue()


def saying(words):
    return b"BT /F 12 Tf 10 100 Td (%b) Tj ET\n" % words


async def test_a_page_becomes_markdown_with_whole_links(site):
    site.pages["/guide/tea/brewing"] = ARTICLE
    result = await fetch(site, redirect("/guide/tea/brewing"))
    kinds = f"{site.url}/guide/kinds_(green)?a=1&b=2"
    assert result.text.startswith(f"{site.url}/guide/tea/brewing\n\n# All about tea\n\n## Brewing\n\nTea is made")
    assert "```\ndef brew():\n    return 80\n```" in result.text and "| Green | 2 |" in result.text
    assert result.text.endswith(f"Other links:\n- [Home]({site.url}/)") and result.text.count(kinds) == 1
    assert not any(clutter in result.text for clutter in ("track", "cookies", "javascript"))


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("Just words", "Just words"),
        ('<base href="http://b.test/x/"><p>Hi <a href="y">there</a>', "[there](http://b.test/x/y)"),
        ('<?xml version="1.0" encoding="utf-8"?><html><body><p>Café</p></body></html>', "Café"),
        ("<title>App</title><div id=root></div><script>fill()</script>", "JavaScript"),
        ("", "no text"),
    ],
)
async def test_a_scanty_page(html, expected, site):
    assert expected in (await fetch(site, html)).text


@pytest.mark.parametrize(
    ("text", "codec", "type"),
    [
        ('{"a": [1, "<b>é</b>"]}', "utf-8", "application/json"),
        ("<html>source</html>", "utf-8", "text/plain"),
        ("“Café”", "cp1252", "text/plain; charset=ISO-8859-1"),
        ("Привет", "cp1251", 'text/plain;charset="windows-1251"'),
        ("广西", "gbk", "text/csv; charset=gb2312"),
        ("Café", "utf-16", "text/plain; charset=latin-1"),
        ("Café", "utf-8-sig", "application/octet-stream"),
        ("Café", "cp1252", None),
        ("Café \\u0041", "utf-8", "text/plain; charset=unicode_escape"),
        ("Café", "utf-8", "text/plain; charset=nonsense"),
    ],
)
async def test_text_comes_as_it_is(text, codec, type, site):
    assert (await fetch(site, Page(text.encode(codec), type))).text == f"{site.url}\n\n{text}"


async def test_a_page_may_declare_its_charset_itself(site):
    html = '<html><meta charset="shift_jis"><p>お茶の入れ方</p>'
    assert (await fetch(site, Page(html.encode("shift_jis"), None))).text.endswith("\n\nお茶の入れ方")


@pytest.mark.parametrize("password", [None, ""])
async def test_a_pdf_is_read_whatever_its_label(password, site):
    document = pdf(saying(b"First"), saying(b"See http://b.test/x."), password=password)
    result = await fetch(site, Page(document, "application/octet-stream"))
    assert "## Page 1 of the PDF\n\nFirst\n\n## Page 2 of the PDF\n\nSee" in result.text
    assert "http://b.test/x" in result.text


async def test_an_image_is_shown(site):
    data = b"\x89PNG\r\n\x1a\n" + bytes(20)
    assert (await fetch(site, Page(data, "image/png"))).parts[1] == Image(data, "image/png")


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        (Page(b"PK\3\4\0\0\0abc", "application/zip"), "neither text nor a PDF or an image (application/zip"),
        (Page(b"%PDF-1.7 and no more"), "The PDF can't be read"),
        (Page(pdf(saying(b"Secret"), password="shut")), "it needs a password"),
        (Page(b"\x89PNG\r\n\x1a\n" + bytes(4_000_000)), "an image of over"),
        (Page('{"error": "slow down"}', status=429), 'answered 429 Too Many Requests. {"error": "slow down"}'),
        (Page(b"plain", headers={"Content-Encoding": "gzip"}), "can't be unpacked"),
        (Page(b"half", headers={"Content-Length": "8"}), "Can't reach 127.0.0.1"),
        (Page(itertools.repeat(b"a" * 100_000)), "over the limit of 20 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_what_can_not_be_read_says_why(page, cause, site):
    result = await fetch(site, page)
    assert result.is_error and cause in result.text


async def test_a_compression_bomb_is_never_unpacked_whole(site):
    bomb = gzip.compress(gzip.compress(bytes(10_000_000)) * 200)
    tracemalloc.start()
    result = await fetch(site, Page(bomb, headers={"Content-Encoding": "gzip, gzip"}))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "over the limit of 20 MB" in result.text and peak < 100_000_000


async def test_a_packed_answer_is_unpacked(site):
    page = Page(zlib.compress(b"Words"), "text/plain", headers={"Content-Encoding": "deflate"})
    assert (await fetch(site, page)).text.endswith("Words")


async def test_a_dripping_server_meets_the_deadline(site):
    drips = (time.sleep(0.02) or b"a" for _ in itertools.count())
    assert "did not finish answering in 0.5 s" in (await fetch(site, Page(drips), timeout=0.5)).text


async def test_a_document_that_takes_for_ever_meets_the_deadline(site):
    endless = pdf(*[saying(b"") * 200_000] * 4)
    assert "that takes over 1 s" in (await fetch(site, Page(endless), timeout=1)).text


async def test_the_pages_of_a_long_text_fit_together_and_take_one_download(site):
    text = "\n".join(f"Line {number} {'.' * 100} http://b.test/{number}" for number in range(200))
    site.pages["/"] = Page(text, "text/plain")
    calls = [call("web_fetch", url=site.url, page=number) for number in (1, 2, 3)]
    first, second, third = await results_of([Web(allow_private=[site.address])], *calls)
    assert first.text.endswith("[Page 1 of 2. For more, call web_fetch with page=2.]")
    assert [line for page in (first, second) for line in page.text.split("\n")[2:-1]] == text.split("\n")
    assert "the last is page 2" in third.text and site.paths == ["/"]


async def test_without_the_extra_the_error_names_it(site, monkeypatch):
    monkeypatch.setitem(sys.modules, "trafilatura", None)
    assert "pip install 'lodger[web]'" in (await fetch(site, ARTICLE)).text


async def test_the_certificate_must_be_the_named_sites(tmp_path, monkeypatch, resolver):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=site.test"
    command = ["openssl", *make.split(), "-addext", "subjectAltName=DNS:site.test"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(tmp_path / "cert", tmp_path / "key")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
    resolver.names = {"site.test": ["127.0.0.1"], "other.test": ["127.0.0.1"]}
    with Website({"/": Page("Safe", "text/plain", headers={"Content-Length": "4"})}, tls) as site:
        calls = [call("web_fetch", url=f"{name}:{site.server_port}") for name in resolver.names]
        right, wrong = await results_of([Web(allow_private=[site.address])], *calls)
    assert right.text.endswith("Safe") and "Hostname mismatch" in wrong.text


async def test_the_users_proxy_is_given_a_name_that_only_it_can_resolve(site, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", site.url)
    site.pages["http://far.test/a"] = Page("Relayed", "text/plain")
    (result,) = await results_of([Web()], call("web_fetch", url="http://far.test/a"))
    assert result.text.endswith("Relayed")


async def test_an_unusable_proxy_is_named_without_its_password(monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "gopher://me:hunter2@proxy.test")
    (result,) = await results_of([Web()], call("web_fetch", url="http://far.test/a"))
    assert "HTTP_PROXY" in result.text and "hunter2" not in result.text
