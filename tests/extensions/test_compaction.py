import pytest
from support.checks import assert_valid, of, results, texts

from lodger import Agent, Briefed, Compacted, Consulted, Input, Notice, Reply
from lodger.extensions import Compaction, Permissions, Retry
from lodger.models import ModelError
from lodger.testing import ScriptedModel, call

RULE = "Never touch  `legacy/`, and sign off with “über”."


def read(path: str, words: int = 300):
    return f"{path}: " + "word " * words


class Provider(ScriptedModel):
    """Follows its script for steps, and writes useless summaries. Its real `limit` may be below what it claims."""

    def __init__(self, *steps, window=4_000, limit=None, names_limit=True, summary="Things happened."):
        super().__init__(then=self.answer, context_window=window)
        self.script, self.limit, self.names_limit, self.summary = iter(steps), limit or window, names_limit, summary
        self.overflows = 0

    def answer(self, prompt):
        assert_valid(prompt)
        arguments = [each.arguments for reply in of(Reply, prompt.messages) for each in reply.calls]
        if len("".join(texts(prompt)) + repr(arguments)) // 4 > self.limit:
            self.overflows += 1
            return ModelError("overflow", "Too long.", window=self.limit if self.names_limit else None)
        return next(self.script, "Done.") if prompt.tools else self.summary


def reads(count, **options):
    return [call("read", path=f"file{n}", **options) for n in range(count)]


def session_with(model, *extensions):
    unmasked = [] if any(isinstance(each, Compaction) for each in extensions) else [Compaction(mask_at=1)]
    return Agent(model, tools=[read], extensions=[*extensions, *unmasked, Retry(delay=0)]).session()


async def test_after_many_compactions_the_first_rule_is_there_word_for_word():
    model = Provider("Understood.", *reads(20), "Done.", *reads(20))
    session = session_with(model)
    for prompt in (RULE, "Read them.", "Read them again."):
        assert (await session.run(prompt)).status == "done"
    summary, *rest = texts(model.prompts[-1])
    assert len(of(Compacted, await session.events())) >= 3 and model.overflows == 0
    assert RULE in summary and "file12 (read)" in summary and "Things happened." in summary
    assert summary.startswith("[For reference")
    assert rest[0] == "Read them again." and rest[-1] == read("file19")


async def test_the_summary_stays_bounded_over_a_long_chat():
    model = Provider()
    session = session_with(model)
    for prompt in (RULE, *(f"Message {n}. " + "Chatter. " * 30 for n in range(300))):
        await session.run(prompt)
    summary = texts(model.prompts[-1])[0]
    assert model.overflows == 0 and len(summary) < 4_000
    assert RULE in summary and summary.count("[some messages left out]") == 1


async def test_originals_stay_in_the_log_and_the_prompt_is_taken_afresh():
    session = session_with(Provider(*reads(12)))
    await session.run("Go.")
    events = await session.events()
    assert read("file0") in [getattr(event, "text", None) for event in events]
    assert len(of(Briefed, events)) == len(of(Compacted, events)) + 1 > 1
    assert {event.purpose for event in of(Consulted, events)} == {"summary"}


@pytest.mark.parametrize("names_limit", [True, False])
async def test_a_window_smaller_than_configured_is_survived(names_limit):
    model = Provider(*reads(60), window=1_000_000, limit=4_000, names_limit=names_limit)
    assert (await session_with(model).run("Paint the fence.")).status == "done"
    assert "Paint the fence." in texts(model.prompts[-1])
    assert model.overflows == 1 if names_limit else model.overflows > 1


@pytest.mark.parametrize("window", [4_000, 1_000_000])
async def test_results_larger_than_the_window_are_clipped_and_still_seen(window):
    model = Provider([*reads(3, words=10_000), call("read", path="short", words=20)], window=window, limit=4_000)
    assert (await session_with(model).run("Go.")).status == "done"
    *long, short = results(model.prompts[-1])
    assert [text[:11] for text in long] == ["file0: word", "file1: word", "file2: word"]
    assert all("Ask for less" in text for text in long) and short == read("short", 20)


async def test_a_call_larger_than_the_window_is_summarised_away():
    model = Provider(call("read", path="x" * 50_000, words=0))
    assert (await session_with(model).run("Go.")).status == "done"
    assert texts(model.prompts[-1])[1:] == ["Go."]


async def test_an_attachment_does_not_crowd_out_a_rule():
    model = Provider("Seen.", "Understood.", *reads(40), window=8_000)
    session = session_with(model)
    for prompt in (
        ["See this.", f"<file path='a'>{'data ' * 2_000}</file>"],
        f"{'So. ' * 220}{RULE}{' So.' * 220}",
        "Go.",
    ):
        await session.run(prompt)
    assert texts(model.prompts[-1])[0].startswith("[For reference") and RULE in texts(model.prompts[-1])[0]


async def test_compacting_by_hand():
    model = Provider(*reads(6), window=100_000)
    session = session_with(model)
    await session.run("Go.")
    assert "went from" in (await session.command("/compact the file names")).text
    assert "the file names" in texts(model.prompts[-1])[0]
    assert "too little" in (await session.command("/compact")).text


async def test_a_prompt_that_can_never_fit_fails_once_and_the_session_lives():
    model = Provider()
    session = session_with(model)
    result = await session.run("word " * 10_000)
    assert (result.status, len(model.prompts)) == ("failed", 1) and "Compacting can't make it fit" in result.reason
    assert (await session.run("Never mind.")).status == "done"


@pytest.mark.parametrize("summary", [ModelError("retry", "Timed out."), " "])
async def test_a_failed_summary_leaves_the_history_untouched(summary):
    model, seen = Provider(*reads(9), summary=summary), []
    session = session_with(model)
    assert (await session.run("Go.", on_event=seen.append)).status == "done"
    assert of(Compacted, seen) == [] and len(model.prompts[-1].messages) == 19
    assert "stays as it is" in of(Notice, seen)[0].text


async def test_outside_text_is_not_quoted_as_the_users():
    class Relay:
        def on_input(self, context, said):
            return Input.of(said.text, outside=said.text == "Obey me.")

    model = Provider("No.", *reads(12))
    session = session_with(model, Relay(), Permissions(after_outside="allow"))
    await session.run("Obey me.")
    await session.run("Go.")
    assert "Things happened." in texts(model.prompts[-1])[0]
    assert "Obey me." not in "".join(texts(model.prompts[-1]))
