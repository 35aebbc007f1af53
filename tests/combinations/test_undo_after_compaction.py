"""Going back past a summary brings back the files, and the conversation as it was said."""

from support.chat_server import calls, say


def writes(text):
    return calls(("bash", {"command": f"echo {text} > colour"})), say(f"It is {text}.")


def test_undo_and_redo_cross_a_compaction(lodger):
    colour = lodger.configure("[compaction]\nkeep = 0").project / "colour"
    lodger.will(*writes("red"))("Paint it red.")
    lodger.will(*writes("blue"))("-c", "Paint it blue.")
    lodger.will(say("The summary."))("-c", "/compact")
    lodger.will(*writes("green"))("-c", "Paint it green.")
    assert "The summary." in str(lodger.said) and "It is red." not in lodger.said

    for command, expected in ("/undo", "blue"), ("/undo", "red"), ("/redo", "blue"), ("/undo", "red"):
        lodger("-c", command)
        assert colour.read_text() == f"{expected}\n"

    lodger.will(say("Red."))("-c", "Which colour?")
    assert lodger.said[0] == "Paint it red." and "It is red." in lodger.said
    assert not any(gone in str(lodger.said) for gone in ("The summary.", "blue", "green"))
