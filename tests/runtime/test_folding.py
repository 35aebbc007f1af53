"""What short, hand-written logs add up to, and what is masked in them."""

from functools import reduce

import pytest
from msgspec.structs import replace

from lodger import (
    Answered,
    Asked,
    Briefed,
    Call,
    Compacted,
    Image,
    ImagesRemoved,
    Input,
    Paused,
    Reply,
    ResultsClipped,
    Resumed,
    State,
    Text,
    ToolResult,
    ToolStarted,
    Usage,
)
from lodger.core.masking import MASK, Mask
from lodger.core.render import render
from lodger.core.tokens import tokens_in, tokens_in_briefing
from lodger.stores import fold

GO, PICTURE = Input.of("Go."), Image(b"png", "image/png")
A, B = Call("pay", id="a"), Call("pay", id="b")
BRIEFING = Briefed("Be brief.", (), "model", settings="first")


def after(*events):
    return reduce(fold, (replace(event, seq=n, time=float(n)) for n, event in enumerate(events, 1)), State())


def test_outside_content_is_remembered_after_it_is_summarised():
    assert not after(GO).has_read_outside
    assert after(Input.of("A page.", outside=True), GO, Compacted("Notes.", 9)).has_read_outside
    assert after(GO, Reply.of(A), ToolResult.of("A page.", call_id="a", outside=True)).has_read_outside


def test_a_summary_is_not_the_users_word_and_is_followed_by_what_is_pinned_or_kept():
    summary, *kept = after(*map(Input.of, "abcd"), Compacted("Notes.", keep_from=4, pinned=(2,))).messages
    assert (summary.automatic, [each.text for each in kept]) == (True, ["b", "d"])


def test_the_size_of_the_next_request_follows_every_change():
    round = BRIEFING, GO, Reply.of(A), ToolResult.of("word " * 50, call_id="a")
    for state in (
        after(*round),
        after(*round, replace(BRIEFING, system="More. " * 9)),
        after(*round, Compacted("", 3)),
    ):
        assert state.tokens == tokens_in_briefing(state.briefing) + tokens_in(*state.messages)
    counted = Reply.of("Done.", usage=Usage(input=900))
    assert after(GO, counted).tokens == 900 + tokens_in(counted)


def test_a_request_says_when_and_why_its_beginning_last_changed():
    other = replace(BRIEFING, system="Be bold.")
    states = [after(BRIEFING, *rest) for rest in ([BRIEFING], [other], [Compacted("Notes.", 9), other])]
    assert [(render(each).rewritten_at, each.rewrite.of) for each in states] == [
        (0, "history"),
        (2, "briefing"),
        (3, "history"),
    ]
    assert {render(each).cache_key for each in states} == {render(after(BRIEFING)).cache_key}
    assert render(after(GO, BRIEFING)).cache_key != render(after(BRIEFING)).cache_key


def test_only_an_extensions_own_input_is_a_nudge():
    nudge = Input.of("More.", author="lodger", automatic=True)
    assert after(GO, replace(nudge, automatic=False), replace(nudge, author="background")).turn.nudges == 0
    assert after(GO, nudge).turn.nudges == 1


def test_replies_that_were_cut_off_are_joined():
    replies = Reply.of("Old."), Reply.of("One ", stop="length"), Reply.of("two.")
    assert after(GO, *replies).turn.output == "One two."


@pytest.mark.parametrize(("cause", "counts"), [("crash", (1, 1)), ("request", (0, 0))])
def test_a_persons_resuming_forgives_crashes(cause, counts):
    state = after(GO, Reply.of(A), ToolStarted(A), Paused("Enough."), Resumed(cause))
    assert (state.turn.crashes, state.call("a").starts) == counts


def test_an_answer_reaches_only_its_own_call_and_grants_only_its_own_rules():
    asked = [Asked(each.id, "approval", each, "Sure?", rules=(f"pay({each.id})",)) for each in (A, B)]
    state = after(GO, Reply.of(A, B), *asked, Answered("b", "approve", remember="session"))
    assert ([each.id for each in state.pending], state.grants, state.turn.approved) == (["a"], ("pay(b)",), ("pay(b)",))


def test_a_relayed_question_holds_up_its_own_call_and_edits_leave_that_call_alone():
    asked = Asked("q", "approval", Call("inner", id="a"), "Sure?", via="b")
    assert [each.phase for each in after(GO, Reply.of(A, B), asked).open_calls] == ["new", "waiting"]
    assert after(GO, Reply.of(A, B), asked, Answered("q", "approve", arguments={"n": 1})).call("b").call == B


def test_images_are_removed_only_after_the_given_event():
    state = after(Input.of(PICTURE), Input.of("See.", PICTURE), ImagesRemoved(1, "Gone."))
    assert [each.parts for each in state.messages] == [(PICTURE,), (Text("See."), Text("Gone."))]


@pytest.mark.parametrize(
    ("parts", "how", "is_noted", "has_picture"),
    [
        (["x" * 204, PICTURE], {}, True, True),
        (["x" * 203, PICTURE], {}, False, True),
        (["x", PICTURE], {"drops_media": True}, True, False),
        (["x"], {"drops_media": True}, False, False),
        (["x" * 900], {"after": 3}, False, False),
        (["x" * 900], {"before": 3}, False, False),
    ],
)
def test_a_result_is_clipped_if_it_is_in_range_and_that_saves_something(parts, how, is_noted, has_picture):
    clipping = replace(ResultsClipped(0, 9, 200, "CUT"), **how)
    said, _, result = after(Input.of("y" * 900), Reply.of(A), ToolResult.of(*parts, call_id="a"), clipping).messages
    assert (result.text.endswith("CUT"), PICTURE in result.parts, said.text) == (is_noted, has_picture, "y" * 900)


def test_the_longest_secret_is_masked_first_and_short_or_common_words_are_spared():
    mask = Mask(["12345678", "12345678-and-more", "1234567", "password"])
    assert mask("12345678-and-more 12345678 1234567 password") == f"{MASK} {MASK} 1234567 password"


def test_a_secret_is_masked_in_free_text_but_not_in_an_id():
    started = Mask(["12345678"])(ToolStarted(Call("pay", {"12345678": ["12345678"]}, id="12345678")))
    assert started.call == Call("pay", {MASK: [MASK]}, id="12345678")


def test_a_stream_holds_back_only_what_may_begin_a_secret():
    assert Mask(["12345678"]).split("12345678 and 123") == (f"{MASK} and ", "123")
    assert Mask().split("123") == ("123", "")


def test_each_nested_call_is_noted_once():
    first, second = (Call("pay", id=id) for id in ("a.1", "a.2"))
    events = ToolStarted(A), ToolStarted(first), ToolResult.of("Paid.", call_id="a.1"), ToolStarted(second)
    assert [each.phase for each in after(GO, Reply.of(A), *events).call("a").nested] == ["finished", "started"]
