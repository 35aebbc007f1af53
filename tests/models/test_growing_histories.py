"""A client goes on from the history that it last encoded. That must never show in a request."""

import gc
import random
import weakref

import pytest
from msgspec.structs import replace
from support.model_conformance import PDF, PICTURE, PROMPT

from lodger import Call, Input, Reasoning, Reply, ToolResult
from lodger.core.codec import as_stored
from lodger.models import AnthropicMessages, Bedrock, Gemini, OpenAIChat, OpenAIResponses
from lodger.models.following import Follower, following
from lodger.models.quirks import Quirks

FOUND = '{"name":"far","description":"Far.","parameters":{"type":"object"}}'
ODD = Quirks(cache_marks=True, reply_after_results=True, defers_tools=True, thinking="budget", reasons=True)


def histories(seed):
    """Mostly it grows. Sometimes it is taken back, or an early message is rewritten."""
    chance, messages = random.Random(seed), ()
    for step in range(60):
        names = chance.choices(["ls", "find_tools"], k=chance.randrange(3))
        calls = [Call(name, id=f"c{step % 7}_{n}") for n, name in enumerate(names)]
        said = chance.choice([[], [" "], ["Hm."], [Reasoning("So.", {"type": "thinking", "signature": "x"}), "Yes."]])
        results = [
            ToolResult.of(FOUND, *chance.choice([[], [PICTURE], [PDF]]), call_id=call.id, name=call.name)
            for call in calls
        ]
        reply = Reply.of(*said, *calls, model=chance.choice(["host/one", "other"]), seq=step)
        messages += chance.choice([(Input.of(f"Go {step}."),), (reply, *results), (reply, *results)])
        yield messages
        if inputs := [at for at, each in enumerate(messages) if isinstance(each, Input)]:
            at = chance.choice(inputs)
            rewritten = (*messages[:at], Input.of("Rewritten."), *messages[at + 1 :])
            messages = chance.choices([messages, messages[:at], rewritten], [8, 1, 1])[0]


@pytest.mark.parametrize("quirks", [Quirks(), ODD], ids=["usual", "odd"])
@pytest.mark.parametrize("client", [OpenAIChat, OpenAIResponses, AnthropicMessages, Gemini, Bedrock])
def test_a_request_is_what_it_would_be_from_scratch(client, quirks):
    model = client(
        "host/one", base_url="http://127.0.0.1", api_key="key", model_id="claude", quirks=quirks, max_tokens=9000
    )
    for seed in range(3):
        for messages in histories(seed):
            prompt = replace(PROMPT, messages=messages, thinking="high")
            assert model.encode(prompt) == model.encode(replace(prompt, messages=tuple(map(as_stored, messages))))


class Counter(Follower):
    def __init__(self, count=0):
        self.count = count

    def add(self, message):
        self.count += 1


def test_one_for_an_earlier_setting_is_let_go():
    messages = (Input.of("One."),)
    alive = weakref.ref(following(messages, Counter, 0))
    assert following(messages, Counter, 10).count == 11 and alive() is None


def test_only_new_messages_are_worked_on_and_nothing_outlives_the_history():
    messages = (Input.of("One."), Reply.of("Two."))
    first = following(messages, Counter)
    messages += (Input.of("Three."),)
    assert following(messages, Counter) is first and first.count == 3
    gc.disable()
    try:
        alive = weakref.ref(first)
        del first, messages
        assert alive() is None
    finally:
        gc.enable()
