"""Odd text and odd terminals."""

import re
import shlex
import shutil
import subprocess
import threading
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.chat_server import DONE, Response, calls, delta, say, stream
from support.terminal import Terminal, ctrl

from lodger.terminal.markdown import MarkdownStream, markdown
from lodger.terminal.paint import paint

EVIL = "\x1b]0;EVIL\x07\x1b[2J\x9b2J\x01\x1bc\x02&#27;[2J\u202e\u200b\U000e0041"
ANSWER = (
    f"# Title\n- 中文字符{'宽' * 30}\n\n| a | b |\n|---|---|\n| {'x' * 50} | `y` |\n\n```py\nif x: pass\n```\nThe end."
)


def test_no_escape_sequence_from_outside_reaches_the_terminal(lodger):
    (lodger.project / "a").write_text(EVIL)
    wanted = [
        ("bash", {"command": f"cat a; sleep 0.3 # {EVIL}"}),
        ("write", {"path": EVIL, "content": EVIL}),
        (EVIL, {}),
    ]
    lodger.asking().will(
        calls(*wanted),
        stream(delta(reasoning_content=EVIL), delta(content=f"{EVIL}\n```\n{EVIL}\n```\n|{EVIL}|\n|-|\nEnd.")),
    )
    with Terminal(lodger, f"Go {EVIL}") as terminal:
        terminal.answer("Allow this?", "y").wait_for("? write").answer("Allow this?", "y")
        terminal.wait_for("End.").idle().type(ctrl("o"), "/tree\r").wait_for("Session tree")
        assert r"\x1b]0;EVIL\x07" in terminal.text
        assert not re.search("\x1b]|\x1b\\[2J|\x9b|\x1bc|[\x01\x02\x07\u202e\u200b\U000e0041]", terminal.raw.decode())


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_colours_are_the_themes_own_or_none(lodger, no_colour):
    with Terminal(lodger.will(say(ANSWER)), "Go.", env={"NO_COLOR": no_colour}) as terminal:
        terminal.wait_for("The end.").idle().type("/").wait_for("/compact")
    used = {int(n) for codes in re.findall(rb"\x1b\[([\d;]+)m", terminal.raw) for n in codes.split(b";")}
    colours = {n for n in used if n >= 30}
    assert colours == set() if no_colour else set() < colours <= {31, 32, 33, 35, 36}  # no black, white or background


def test_forty_columns_and_wide_characters(lodger):
    with Terminal(lodger.will(say(ANSWER)), "Go.", columns=40, rows=12) as terminal:
        terminal.wait_for("The end.").idle()
        assert terminal.text.count("宽") == 30 and terminal.text.split("Title")[1].split("```")[0].count("x") == 50
        assert terminal.text.count("─" * 39 + "\n>") == 1 and "work/big" in terminal.text and "of 128k" in terminal.text


def test_a_resize_in_mid_stream_loses_and_repeats_nothing(lodger, tmp_path_factory):
    if not shutil.which("tmux"):
        pytest.skip("needs tmux, which rewraps lines as most terminals do")
    step = threading.Semaphore(0)

    def pieces():
        for part in range(3):
            yield delta(content=" ".join(f"w{part}x{n}" for n in range(30)) + " ")
            step.acquire(timeout=60)
        yield from (delta("stop"), DONE)

    def tmux(*arguments):
        return subprocess.check_output(["tmux", "-u", "-f", "/dev/null", "-S", socket, *arguments], text=True)

    def screen_with(pattern):
        deadline = time.monotonic() + 30
        while not re.search(pattern, screen := tmux("capture-pane", "-p", "-J", "-S", "-")):
            assert time.monotonic() < deadline, screen
            time.sleep(0.05)
        return screen

    socket = tmp_path_factory.mktemp("tmux") / "s"
    lodger.will(Response(pieces()))
    command = f"seq 40; {shlex.join(lodger.program)} Go."  # on an emptier screen tmux scrolls rows out of our reach
    tmux("new", "-d", "-x", "100", "-y", "40", "-c", lodger.project, command)
    try:
        for part, columns in enumerate((40, 70, 45)):
            screen_with(f"w{part}x29")
            tmux("resize-window", "-x", str(columns))
            screen_with(f"\n─{{{columns - 1}}} *\n")
            step.release()
        screen = screen_with("─{44} *\n>")
    finally:
        tmux("kill-server")
    assert re.findall(r"w\dx\d+", screen) == [f"w{part}x{n}" for part in range(3) for n in range(30)]
    assert "39\n40\nLodger" in screen and "> Go." in screen and "Working" not in screen


FRAGMENTS = [
    "\n",
    "\n",
    "\r\n",
    "```",
    "py",
    "~~~",
    "| a ",
    "|-|",
    "- ",
    "1. ",
    "> ",
    "# ",
    "**",
    "`",
    "word ",
    "中",
    "[a](b)",
    "\t",
    "\x1b",
]


@given(st.lists(st.lists(st.sampled_from(FRAGMENTS), max_size=6).map("".join), max_size=20), st.integers(10, 60))
def test_markdown_reads_the_same_however_it_is_split(pieces, width):
    def text(blocks):
        return re.sub(r"\x1b\[[\d;]*m", "", "\n".join(paint(blocks, width)))

    streamed, blocks = MarkdownStream(), []
    for piece in pieces:
        blocks += streamed.feed(piece)
        text(streamed.preview())
    assert text(blocks + streamed.finish()) == text(markdown("".join(pieces)))
    assert "\x1b" not in text(blocks)
