import codecs
import os
import re
import tracemalloc

import pytest

from lodger import Image
from lodger.testing import call

PNG = b"\x89PNG\r\n\x1a\n" + bytes(100_000)
TEXT = "café “x”\nsecond\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_reads_text_however_it_was_saved(project, codec, line_end):
    project.file("a", TEXT.replace("\n", line_end).encode(codec))
    assert project.use("read", path="a").text == TEXT


@pytest.mark.parametrize("codec", ["utf-8", "cp1252"])
@pytest.mark.parametrize("padding", [65_530, 65_531, 65_534, 200_000])
def test_an_encoding_may_show_late_or_across_chunks(project, codec, padding):
    project.file("a", ("x" * (padding - 1) + "\r\n" + TEXT).encode(codec))
    assert project.use("read", path="a", offset=2).text == TEXT


def test_only_line_ends_end_lines(project):
    project.file("a", "one\u2028\x0cstill one\ntwo")
    assert project.use("read", path="a", offset=2).text == "two"


@pytest.mark.parametrize("line", ["{}\n", "{} " + "é" * 90 + "\n"])
def test_following_the_pages_gives_the_whole_file(project, line):
    text = "".join(line.format(number) for number in range(2_100))
    project.file("a", codecs.BOM_UTF8 + text.encode())
    pages, offset = [], 1
    while offset:
        page = project.use("read", path="a", offset=offset).text
        page, offset = re.fullmatch(r"(?s)(.*?)(?:\[Lines [\d-]+\. For more, use offset=(\d+)\.\])?", page).groups()
        assert len(page.encode()) <= 50_000 and page.count("\n") <= 2_000
        pages.append(page)
    assert len(pages) > 1 and "".join(pages) == text


@pytest.mark.parametrize(
    ("content", "arguments", "expected"),
    [
        ("a\nb\nc\n", {"offset": 2, "limit": 1}, "b\n[Lines 2-2. For more, use offset=3.]"),
        ("a\nb\nc\n", {"offset": 0, "limit": 3}, "a\nb\nc\n"),
        ("a\nb\nc", {"limit": 3}, "a\nb\nc"),
        ("a\nb\n", {"offset": 3}, "Error: There is no line 3: the last is line 2."),
        ("a\nb", {"offset": 3}, "Error: There is no line 3: the last is line 2."),
        ("a\nb\n", {"offset": 10**30}, f"Error: There is no line {10**30}: the last is line 2."),
        ("", {}, "[The file is empty.]"),
    ],
)
def test_offset_and_limit(project, content, arguments, expected):
    project.file("a", content)
    assert project.use("read", path="a", **arguments).text == expected


def test_a_huge_line_is_cut_and_passed_in_little_memory(project):
    with project.file("a", "x" * 10_000).open("ab") as file:
        file.truncate(157_000_000)  # a hole, which costs no disk
        file.write(b"\nafter\n")
    tracemalloc.start()
    first, second = project.results(call("read", path="a"), call("read", path="a", offset=2), max_bytes=9_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert first.text == "x" * 9_000 + "\n[Line 1 is cut at 9,000 bytes. For any lines after it, use offset=2.]"
    assert second.text == "after\n"
    assert peak < 20_000_000


def test_a_page_fits_a_small_window(project):
    project.file("a", "some words on a line\n" * 1_000)
    (result,) = project.results(call("read", path="a"), window=12_000)
    assert 11_000 < len(result.text) < 12_100


def test_shows_an_image_whatever_its_name(project):
    project.file("picture.txt", PNG)
    assert project.use("read", path="picture.txt").parts[-1] == Image(PNG, "image/png")


def test_lists_a_folder(project):
    project.file("b/inner", "")
    project.file("a", "")
    assert project.use("read", path=".").text == "a\nb/\n"


def test_finds_a_file_in_the_users_home(project, monkeypatch):
    monkeypatch.setenv("HOME", str(project.file("elsewhere/a", "home").parent))
    project.file("~a", "not home")
    assert [project.use("read", path=path).text for path in ("~/a", "~a")] == ["home", "not home"]


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("note.txt", "Did you mean 'notes.txt'?"),
        ("nowhere/a", "Nor does the folder"),
        ("pipe", "not a file"),
        ("/dev/zero", "not a file"),
        ("program", "neither text nor"),
        ("poster.png", "smaller copy"),
        ("loop", "symbolic links"),
        ("a\0b", "null"),
        ("n" * 300, "too long"),
    ],
)
def test_says_why_it_cannot_read(project, path, reason):
    project.file("notes.txt", "")
    project.file("program", b"\x7fELF\x02\x01\x01\0\0\0\0")
    project.file("poster.png", PNG * 40)
    os.mkfifo(project / "pipe")
    (project / "loop").symlink_to("loop")
    result = project.use("read", path=path)
    assert result.is_error and reason in result.text


class Meddler:
    """Acts between the gate and the tool."""

    def __init__(self, action):
        self.action = action

    async def around_tool(self, context, call, proceed):
        self.action()
        return await proceed()


def test_reads_a_file_that_appears_after_the_gate(project):
    (result,) = project.results(call("read", path="late"), more=[Meddler(lambda: project.file("late", "Here."))])
    assert result.text == "Here."


@pytest.mark.parametrize("environment", ["sandbox"], indirect=True)
def test_a_link_to_a_protected_file_that_is_laid_after_the_gate_is_not_followed(project):
    secret, notes = project.file("secret", "The key."), project.file("notes", "Harmless.")
    meddler = Meddler(lambda: (notes.unlink(), notes.symlink_to(secret)))
    (result,) = project.results(call("read", path="notes"), more=[meddler], protected=[secret])
    assert result.is_error and "The key." not in result.text
