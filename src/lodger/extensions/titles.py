"""A session's title, written by the side model. Without one, a session is named by its first words."""

import asyncio
from contextlib import suppress

from lodger.core.errors import LodgerError
from lodger.core.events import Input
from lodger.core.render import Prompt
from lodger.core.text import clip, one_line
from lodger.runtime.context import Context
from lodger.runtime.extension import Extension
from lodger.runtime.inputs import TRANSCRIPT_TAG

_TRIED = "titles.tried"
_SECONDS = 5  # for which the finished turn is held up
_SYSTEM = "Give a title of at most six words for a conversation that begins as follows. Reply with the title alone."


class Titles(Extension):
    for_subagents = False

    async def on_stop(self, context: Context) -> None:
        if context.state.saved.get(_TRIED):
            return
        await context.save(_TRIED, True)
        info = await context.store.log.info(context.session_id)
        openings = (" ".join(each.text[:2_000].split()) for each in context.state.messages if isinstance(each, Input))
        if not info or not (opening := next((each for each in openings if _begins(each, info.title)), "")):
            return  # a person has named it
        prompt = Prompt(_SYSTEM, (Input.of(opening, clip(context.state.turn.output, 1_000)),))
        with suppress(LodgerError, TimeoutError):  # then the first words will do
            async with asyncio.timeout(_SECONDS):
                reply = await context.consult(prompt, "title", context.side_model)
            if title := one_line(reply.text.strip('"#*.\n '), 80):
                await context.store.log.rename(context.session_id, title)


def _begins(opening: str, title: str) -> bool:
    """Whether the title is only the first words that were typed, or spoken. It may have been cut short."""
    words = title.removesuffix("...")
    return opening.startswith(words) or opening.partition(TRANSCRIPT_TAG)[2].partition("> ")[2].startswith(words)
