import sys

from support.chat_server import say
from support.terminal import BACKSPACE, DOWN, ENTER, ESC, TAB, UP, Terminal, ctrl, pasted

PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)


def test_three_ways_to_a_new_line_and_a_small_paste(lodger):
    with Terminal(lodger.will(say("Done."))) as terminal:
        terminal.type("a", ctrl("j"), "b\\", ENTER, "c", "\x1b[13;2u", pasted("d\r\n中文"), ENTER).wait_for("Done.")
    assert lodger.said == ["a\nb\nc\nd\n中文"]


def test_a_megabyte_paste_is_folded_and_sent_whole(lodger):
    text = "".join(f"line {n:06} \x1b[31m of a log\n" for n in range(40_000))
    with (lodger.home / "config.toml").open("a") as config:
        config.write("models.big.context_window = 1_000_000\n")
    with Terminal(lodger.will(say("Done."))) as terminal:
        terminal.type(pasted("x" * 2_000)).wait_for("[paste #1: 2,000 characters]").type(BACKSPACE)
        terminal.type("See ", pasted(text)).until(lambda: terminal.editor == "See [paste #2: 40,000 lines]")
        terminal.type(ENTER).wait_for("Done.")
        assert len(terminal.raw) < 50_000
    assert lodger.said == [f"See {text}"]


def test_history_lasts_is_searchable_and_goes_with_its_session(lodger):
    with Terminal(lodger.will(say("One."), say("Two."))) as terminal:
        terminal.type("Paint the fence.", ENTER).wait_for("One.").idle().type("Feed the cat.", ENTER).wait_for("Two.")
        terminal.type(ctrl("d")).exits()
    with Terminal(lodger) as terminal:
        terminal.type("!!true", ENTER).wait_for("● $ true")
        terminal.type("draft", UP, UP).until(lambda: terminal.editor == "Feed the cat.")
        terminal.type(DOWN, DOWN).until(lambda: terminal.editor == "draft")
        terminal.type(ctrl("r")).wait_for("── History").type("FENCE", ENTER)
        terminal.until(lambda: terminal.editor == "Paint the fence.")
    lodger("sessions", "delete", "--yes", "Paint the fence.")
    assert not any(b"Feed the cat" in file.read_bytes() for file in lodger.home.glob("lodger.db*") if file.is_file())


def test_files_are_completed_and_attached(lodger):
    (lodger.project / ".gitignore").write_text("notes.log\n")
    (lodger.project / "notes.log").write_text("Ignored.")
    (lodger.project / "my notes.txt").write_text("Blue.")
    (lodger.project / "a b.png").write_bytes(PNG)
    with Terminal(lodger.will(say("Done."))) as terminal:
        terminal.type("Ask @ann about @note").wait_for("→ my notes.txt")
        assert "notes.log" not in terminal.text
        terminal.type(TAB, pasted(f"{lodger.project}/a\\ b.png"), ENTER).wait_for("Done.")
    words, file, image = lodger.said[0]
    assert words["text"].startswith('Ask @ann about @"my notes.txt"') and "Blue." in file["text"]
    assert image["type"] == "image_url"


def test_a_file_that_is_not_attached_is_named(lodger):
    (lodger.project / "big.log").write_text("line\n" * 30_000)
    (lodger.project / "a.bin").write_bytes(b"\0\1\2")
    with Terminal(lodger.will(say("Done."))) as terminal:
        terminal.type("See @big.log and @a.bin now", ENTER).wait_for("Done.")
        assert "@big.log is over 100,000 bytes" in terminal.text and "@a.bin is neither text" in terminal.text
    assert lodger.said == ["See @big.log and @a.bin now"]


def test_the_outside_editor(lodger):
    script = lodger.project / "edit.py"
    script.write_text("import sys\nwith open(sys.argv[1], 'a', newline='') as file: file.write(' and more\\r\\n')")
    with Terminal(lodger, env={"VISUAL": f"{sys.executable} {script}"}) as terminal:
        terminal.type("Some", ctrl("g")).until(lambda: terminal.editor == "Some and more")


def test_one_bang_is_shared_with_the_model_and_two_are_not(lodger):
    with Terminal(lodger.will(say("Done."))) as terminal:
        terminal.type("!echo $((6 * 7)); exit 3", ENTER, "!!echo $((7 * 7))", ENTER).wait_for("  49")
        terminal.type("!echo $((8 * 8)); sleep 100", ENTER).wait_for("  64").type(ESC).wait_for("[Stopped.]")
        terminal.type("So?", ENTER).wait_for("Done.")
    shared, prompt = lodger.said
    assert "42\n[Exit status 3.]" in shared and prompt == "So?"
    assert lodger.json("sessions", "list")[0]["title"] == "So?"


def test_ctrl_c_clears_and_then_leaves_with_nothing_stored(lodger):
    with Terminal(lodger) as terminal:
        terminal.type("draft").wait_for("draft").type(ctrl("c")).until(lambda: not terminal.editor)
        assert terminal.type(ctrl("c")).wait_for("again leaves").type(ctrl("c")).exits() == 0
        assert "To resume" not in terminal.text
