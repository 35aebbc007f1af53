"""Has Hermes's own compressor and database compact many conversations, in the home that HERMES_HOME names.

It is run by Hermes's Python, and prints what Hermes would show the model of each. Every message has a mark, as `<1.2>`.
"""

import json
import random
from itertools import count

from agent.context_compressor import SUMMARY_PREFIX, ContextCompressor
from hermes_state import SessionDB


def turn(chance, marks):
    picture = {"type": "image_url", "image_url": {"url": "https://example.org/a.png"}}
    words = f"{next(marks)} {'flap ' * chance.choice([1, 300])}"
    yield {"role": "user", "content": chance.choice([words, words, [{"type": "text", "text": words}, picture]])}
    for _ in range(chance.choice([0, 1, 4])):
        mark = next(marks)
        call = {
            "id": f"c{mark}",
            "type": "function",
            "function": {"name": "look", "arguments": json.dumps({"at": mark})},
        }
        yield {"role": "assistant", "content": "", "tool_calls": [call]}
        yield {"role": "tool", "tool_call_id": call["id"], "content": f"{next(marks)} seen"}
    yield {"role": "assistant", "content": f"{next(marks)} said"}


def converse(database, number):
    chance, marks, id = random.Random(number), (f"<{number}.{n}>" for n in count()), f"talk-{number}"
    database.create_session(id, "cli")
    database.set_session_title(id, id)
    for _ in range(1 + number % 3):
        for message in (each for _ in range(6) for each in turn(chance, marks)):
            database.append_message(id, **message)
        compressor = ContextCompressor(
            "big", protect_first_n=number % 4, protect_last_n=3, quiet_mode=True, config_context_length=200_000
        )
        compressor.tail_token_budget = chance.choice([50, 600])
        compressor._generate_summary = lambda *_, **__: f"{SUMMARY_PREFIX}\n{next(marks)}"
        database.archive_and_compact(id, compressor.compress(database.get_messages_as_conversation(id)))
    if number % 5 == 4:  # as a chat's /retry does
        database.replace_messages(id, database.get_messages_as_conversation(id)[:-1])
    return id, json.dumps(database.get_messages_as_conversation(id))


print(json.dumps(dict(converse(SessionDB(), number) for number in range(36))))
