"""Keeping a long conversation inside the model's window.

A summary takes the place of the older messages. The model writes part of it, but what the user said and
which files were touched are carried over by code, within a budget, so they don't fade from summary to summary.
"""

from lodger.core.deltas import Notice, Progress
from lodger.core.errors import UsageError
from lodger.core.events import Compacted, Input, Reply, Saved
from lodger.core.state import State, is_summary
from lodger.core.tokens import BYTES_PER_TOKEN, tokens_in
from lodger.extensions.compaction.cutting import clip_unread, cut, mask_old
from lodger.extensions.compaction.memo import MEMO, Memo
from lodger.extensions.compaction.summariser import summarise
from lodger.models.model import Model, ModelError
from lodger.runtime.commands import Command, Invocation
from lodger.runtime.context import Context
from lodger.runtime.extension import Extension, ModelRequest, NextModel

_WINDOWS, _STALLED = "compaction.windows", "compaction.stalled"
_MASKED = "compaction.masked"
_LARGEST_USEFUL_WINDOW = 200_000  # more is seldom worth paying for at every step
_MAX_OVERFLOWS = 4  # in one step
_SMALLEST_WINDOW = 2_048


class Compaction(Extension):
    """Compacts when a request comes within `reserve` tokens of the window, or the provider says it is too long.

    The latest `keep` tokens stay word for word. Neither figure takes more than a quarter of the window.
    Before that, from the share `mask_at` of the window on, older tool output is masked in batches. With 1 it never is.
    """

    def __init__(self, *, reserve: int = 16_384, keep: int = 20_000, mask_at: float = 0.6) -> None:
        if min(reserve, keep) < 0 or not 0 < mask_at <= 1:
            raise UsageError("Compaction's reserve and keep can't be negative, and mask_at is above 0 and up to 1.")
        self._mask_at = mask_at
        self._reserve = reserve
        self._keep = keep
        self.commands = [Command(self.compact, usage="[WHAT TO KEEP]")]

    async def compact(self, invocation: Invocation) -> str:
        """Summarise the history to make room."""
        async with invocation.session.hold(invocation.on_event) as context:
            before = context.state.tokens
            if context.state.round:
                raise UsageError("A call is still open. Answer or cancel it first.")
            await context.model.open(context.emit)
            window = _window(context.state, context.model)
            if not await self._compact(context, window, min(self._keep, before // 8), worth=1, focus=invocation.text):
                return "There is too little history to gain by it."
            return f"The history went from about {before:,} to {context.state.tokens:,} tokens."

    async def before_step(self, context: Context) -> None:
        window = _window(context.state, context.model)
        await self._mask(context, min(window, _LARGEST_USEFUL_WINDOW))
        state, reserve = context.state, min(self._reserve, window // 4)
        if state.tokens <= max(window - reserve, state.saved.get(_STALLED, 0)):
            return
        if await _clip(context, window // 2) and context.state.tokens <= window - reserve:
            return
        try:
            if await self._compact(context, window, min(self._keep, window // 4), worth=reserve // 2):
                return
        except ModelError as error:
            context.emit(Notice(f"The history could not be summarised, so it stays as it is. {error}"))
        await context.save(_STALLED, state.tokens + reserve // 2)  # trying at every step would only cost money

    async def around_model(self, context: Context, request: ModelRequest, proceed: NextModel) -> Reply:
        overflows = 0
        while True:
            try:
                return await proceed(request)
            except ModelError as error:
                if error.kind != "overflow" or request.purpose != "step":
                    raise
                window = await _learn_window(context, request.model, error)
                overflows += 1
                if overflows > _MAX_OVERFLOWS or not await self._make_room(context, window, overflows):
                    remedy = "Compacting can't make it fit: send less, or use a model with a larger window."
                    raise ModelError("overflow", f"{error} {remedy}") from error

    async def _mask(self, context: Context, window: int) -> None:
        """Each batch costs the provider's cache from there on, so it waits until a fifth of the window is to gain."""
        state = context.state
        masked_to, next_look = state.saved.get(_MASKED, (0, 0))
        if self._mask_at == 1 or state.tokens <= max(self._mask_at * window, next_look):
            return
        masking, gain = mask_old(state, masked_to, min(self._keep, window // 4))
        if gain >= window // 5:
            await context.append(masking, Saved(_MASKED, (masking.before - 1, 0)))
        else:
            await context.save(_MASKED, (masked_to, state.tokens + max(window // 5 - gain, window // 50)))

    async def _make_room(self, context: Context, window: int, attempt: int) -> bool:
        """Harder with each attempt. Only as a last resort does it summarise what the model has not seen."""
        keep = min(self._keep, window // 4) // 4 ** (attempt - 1)
        was_clipped = await _clip(context, window // 2**attempt)
        return (
            await self._compact(context, window, keep, worth=1)
            or was_clipped
            or await self._compact(context, window, keep, worth=1, spare_unread=False)
        )

    async def _compact(
        self, context: Context, window: int, keep: int, worth: int, focus: str = "", spare_unread: bool = True
    ) -> bool:
        """False, with the history untouched, unless at least `worth` tokens are gained."""
        state = context.state
        memo = Memo.of(state.saved.get(MEMO))
        keep_from, pinned = cut(state, keep, spare_unread=spare_unread)
        gone = [message for message in state.messages if message.seq < keep_from and message.seq not in pinned]
        news = [message for message in gone if not is_summary(message)]
        if not news or tokens_in(*news) < worth:
            return False
        context.emit(Progress("Summarising the history"))
        told = [message for message in state.messages if message.seq < keep_from and not is_summary(message)]
        room = min(window, _LARGEST_USEFUL_WINDOW) * BYTES_PER_TOKEN
        memo = memo.after(news, await summarise(context, memo.notes, told, window, focus), room)
        if tokens_in(*gone) - tokens_in(Input.of(memo.text)) < worth:
            return False
        afresh = Saved(_STALLED, 0), Saved(_MASKED, (state.saved.get(_MASKED, (0, 0))[0], 0))
        await context.append(Saved(MEMO, memo), *afresh, Compacted(memo.text, keep_from, pinned))
        return True


async def _clip(context: Context, room: int) -> bool:
    if clipping := clip_unread(context.state, room):
        await context.append(clipping)
    return clipping is not None


def _window(state: State, model: Model) -> int:
    return min(model.context_window, int(state.saved.get(_WINDOWS, {}).get(model.name, model.context_window)))


async def _learn_window(context: Context, model: Model, overflow: ModelError) -> int:
    """Only a window that the provider named is remembered: one huge message says little about it."""
    if overflow.window:
        await context.save(_WINDOWS, {**context.state.saved.get(_WINDOWS, {}), model.name: overflow.window})
    return min(_window(context.state, model), max(context.state.tokens, _SMALLEST_WINDOW))
