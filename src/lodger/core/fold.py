"""The state after one more event."""

from typing import Any, assert_never

from msgspec.structs import replace

from lodger.core.content import Call, Media, Text, Usage
from lodger.core.events import (
    Answered,
    Asked,
    Branched,
    Briefed,
    Compacted,
    Consulted,
    Event,
    ImagesRemoved,
    Input,
    Message,
    ModelFailed,
    Paused,
    Reply,
    ResultsClipped,
    Resumed,
    Saved,
    ToolResult,
    ToolStarted,
    TurnEnded,
)
from lodger.core.state import STALE, CallState, Rewrite, Round, State, Turn, is_within
from lodger.core.text import clip
from lodger.core.tokens import tokens_in, tokens_in_briefing

_CallEvent = ToolStarted | Asked | Answered | ToolResult


def fold(state: State, event: Event) -> State:
    is_outside = isinstance(event, Input | ToolResult) and event.outside
    return replace(_apply(state, event), head=event.seq, has_read_outside=state.has_read_outside or is_outside)


def _apply(state: State, event: Event) -> State:
    match event:
        case Input():
            return _hear(state, event)
        case Reply():
            return _reply(_spend(state, event.usage), event)
        case Answered(verdict="approve", arguments=None):
            return _advance_round(_grant(state, event), event)
        case ToolStarted() | Asked() | Answered() | ToolResult():
            return _advance_round(state, event)
        case Briefed():
            return _brief(state, event)
        case Compacted():
            summary = Input.of(event.summary, author="lodger", automatic=True)
            kept = (m for m in state.messages if m.seq >= event.keep_from or m.seq in event.pinned)
            # The prefix is lost anyway, so this is the moment to have the prompt written afresh.
            briefing = state.briefing and replace(state.briefing, settings=STALE)
            return _rewrite(replace(state, briefing=briefing), event, summary, *kept)
        case ImagesRemoved():
            return _rewrite(
                state,
                event,
                *(_without_images(m, event) for m in state.messages),
            )
        case ResultsClipped():
            return _rewrite(state, event, *(_clipped(m, event) for m in state.messages))
        case Consulted():
            return _spend(state, event.usage)
        case Saved():
            return replace(state, saved={**state.saved, event.topic: event.data})
        case Paused():
            return _turn(state, status="paused", reason=event.reason, is_pause_shared=event.is_shared)
        case Resumed(after="crash"):
            return _turn(state, crashes=state.turn.crashes + 1)
        case Resumed():
            if state.round:  # a person's resuming is no crash loop
                state = replace(
                    state, round=replace(state.round, calls=tuple(replace(c, starts=0) for c in state.round.calls))
                )
            return _turn(state, status="running", reason=None, steps=0, nudges=0, crashes=0)
        case Branched():
            return _turn(state, status="done", reason=None)
        case TurnEnded():
            return _turn(state, status=event.status, reason=event.error)
        case ModelFailed():
            return state
        case _:
            assert_never(event)


def _brief(state: State, briefing: Briefed) -> State:
    old = state.briefing
    if old and (old.system, old.tools) != (briefing.system, briefing.tools):
        state = replace(state, rewrite=Rewrite(briefing.seq, "history" if old.settings == STALE else "briefing"))
    tokens = state.tokens - tokens_in_briefing(old) + tokens_in_briefing(briefing)
    return replace(state, briefing=briefing, tokens=tokens, began=state.began or briefing.time)


def _hear(state: State, said: Input) -> State:
    if said.delivery != "quiet":
        turn = state.turn if state.turn.is_open else Turn("running")
        is_nudge = said.automatic and said.author == "lodger"
        keys = (*turn.keys, said.key) if said.key else turn.keys
        state = replace(state, turn=replace(turn, owes_reply=True, keys=keys, nudges=turn.nudges + is_nudge))
    state = replace(state, tokens=state.tokens + tokens_in(said))
    if state.round:
        return replace(state, round=replace(state.round, held=(*state.round.held, said)))
    return replace(state, messages=(*state.messages, said))


def _reply(state: State, reply: Reply) -> State:
    turn, calls = state.turn, reply.calls
    state = _turn(
        state,
        owes_reply=bool(calls),
        steps=turn.steps + 1,
        output=turn.output + reply.text if turn.cut_replies else reply.text,
        cut_replies=turn.cut_replies + 1 if reply.stop == "length" else 0,
    )
    state = replace(state, tokens=(reply.usage.input or state.tokens) + tokens_in(reply))
    if calls:
        return replace(state, round=Round(reply, tuple(CallState(call) for call in calls)))
    return (
        replace(state, messages=(*state.messages, reply)) if reply.text.strip() else state
    )  # providers refuse empty ones


def _grant(state: State, approval: Answered) -> State:
    rules = tuple(rule for asked in state.pending if asked.id == approval.id for rule in asked.rules)
    grants = state.grants + rules if approval.remember == "session" else state.grants
    return _turn(replace(state, grants=grants), approved=state.turn.approved + rules)


def _advance_round(state: State, event: _CallEvent) -> State:
    if state.round is None:
        return state
    calls = tuple(_advance_call(call, event) for call in state.round.calls)
    results = [call.result for call in calls if call.result]
    if len(results) < len(calls):
        return replace(state, round=replace(state.round, calls=calls))
    messages = (*state.messages, state.round.reply, *results, *state.round.held)
    return replace(state, round=None, messages=messages, tokens=state.tokens + tokens_in(*results))


def _advance_call(now: CallState, event: _CallEvent) -> CallState:
    if is_within(subject := _subject(event), now.call.id):
        return _advance_nested(now, event, subject)
    match event:
        case ToolStarted() if event.call.id == now.call.id:
            return replace(now, phase="started", call=event.call, starts=now.starts + 1)
        case Asked(via=via) if via == now.call.id:
            return CallState(now.call, "waiting", asked=event, nested=now.nested)
        case Asked(via="") if event.call.id == now.call.id:
            return CallState(event.call, "waiting", asked=event, nested=now.nested)
        case Answered() if now.asked and event.id == now.asked.id:
            call = (
                now.call if event.arguments is None or now.asked.via else replace(now.call, arguments=event.arguments)
            )
            nested = tuple(_advance_call(each, event) for each in now.nested)
            return replace(now, phase="answered", call=call, answer=event, nested=nested)
        case ToolResult() if event.call_id == now.call.id:
            return replace(now, phase="finished", result=event)
    return now


def _advance_nested(outer: CallState, event: _CallEvent, subject: str) -> CallState:
    """What a nested call waits for, the call around it waits for too."""
    nested = outer.nested
    if not any(subject == now.call.id or is_within(subject, now.call.id) for now in nested):
        nested += (CallState(Call("", id=subject)),)
    nested = tuple(_advance_call(now, event) for now in nested)
    if isinstance(event, Asked):
        return CallState(outer.call, "waiting", asked=replace(event, via=outer.call.id), nested=nested)
    return replace(outer, nested=nested)


def _subject(event: _CallEvent) -> str:
    """The id of the call that it is about. An answer names only its question."""
    match event:
        case ToolStarted():
            return event.call.id
        case Asked():
            return event.via or event.call.id
        case ToolResult():
            return event.call_id
    return ""


def _without_images(message: Message, removal: ImagesRemoved) -> Message:
    if message.seq <= removal.after:
        return message
    return replace(message, parts=tuple(Text(removal.note) if isinstance(p, Media) else p for p in message.parts))


def _clipped(message: Message, how: ResultsClipped) -> Message:
    if not (isinstance(message, ToolResult) and how.after < message.seq < how.before):
        return message
    media = [part for part in message.parts if isinstance(part, Media)]
    if len(message.text) <= how.characters + len(how.note) and not (media and how.drops_media):
        return message
    media = [] if how.drops_media else media
    return replace(message, parts=(Text(f"{clip(message.text, how.characters)}\n{how.note}"), *media))


def _rewrite(state: State, cause: Event, *messages: Message) -> State:
    tokens = tokens_in_briefing(state.briefing) + tokens_in(*messages)
    return replace(state, messages=messages, tokens=tokens, rewrite=Rewrite(cause.seq))


def _spend(state: State, usage: Usage) -> State:
    return _turn(replace(state, usage=state.usage + usage), usage=state.turn.usage + usage)


def _turn(state: State, **changes: Any) -> State:
    return replace(state, turn=replace(state.turn, **changes))
