"""Taking the person's part."""

import os
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any

from msgspec.structs import replace

from lodger.agent import Agent
from lodger.core import events as logged
from lodger.core.events import Event
from lodger.runtime.ids import new_id
from lodger.runtime.session import Session
from lodger.stores import SQLiteStore, Store
from lodger.testing.replaying.comparing import Comparer, position
from lodger.testing.replaying.recording import is_copied, read
from lodger.testing.replaying.stage import Stage, post
from lodger.testing.scripted import ScriptedModel


async def replay(
    agent: Agent,
    recording: Store | str | os.PathLike[str],
    session_id: str | None = None,
    *,
    run_tools: bool = True,
    check_prompt: bool = True,
    ignore: Iterable[str] = (),
    output: Any = None,
    deps: Any = None,
) -> None:
    """Plays a recorded session against this agent, offline. Raises `AssertionError` where it first acts otherwise.

    recording: a file from `lodger sessions export --format jsonl`, or a store that has `session_id`.
    run_tools: with False, calls are validated and gated, and then get their recorded results.
    check_prompt: with False, the system prompt and the tools' descriptions may have changed.
    ignore: regular expressions for text that may differ, such as times.
    output, deps: as for `Session.run`, in every turn.
    """
    recorded_id, scenes = await read(recording, session_id)
    id = new_id()
    comparer = Comparer(ignore, recorded_id, id)
    stage = Stage(scenes, comparer, run_tools=run_tools, check_prompt=check_prompt)
    store = SQLiteStore(None)
    session = stage.session = _staged(agent, stage, store, id)
    try:
        while len(stage.scene.visits) > 1:
            if any([await _perform(session, stage, event) for event in stage.scene.visits.pop(1)]):
                await session.resume(output=output, deps=deps, on_event=stage.see)
        stage.compare()
    finally:
        if await store.log.info(id):
            await session.delete()  # with what extensions keep for it elsewhere
        await store.close()


def _staged(agent: Agent, stage: Stage, store: Store, id: str) -> Session:
    setup, real = agent._setup, agent.model
    model = ScriptedModel(name=real.name, context_window=real.context_window, price=real.price)
    model.profile = real.profile
    outermost = SimpleNamespace(around_tool=stage.play_call)  # since a recorded result has been through the hooks
    return Session(
        replace(setup, model=model, store=store, extensions=(outermost, *setup.extensions, stage), opened=set()), id
    )


async def _perform(session: Session, stage: Stage, event: Event) -> bool:
    """Whether the agent has to work now."""
    match event:
        case logged.Input() | logged.Saved() if is_copied(event):
            async with session.hold(stage.see, create=True) as context:
                await context.append(event)
        case logged.Input():
            await post(session, event)
        case logged.Answered():
            return await _answer(session, stage, event)
        case logged.Compacted():
            await session.command("/compact", on_event=stage.see)
        case logged.TurnEnded():
            await session.cancel()
    return isinstance(event, logged.Resumed) or (isinstance(event, logged.Input) and event.delivery != "quiet")


async def _answer(session: Session, stage: Stage, answer: logged.Answered) -> bool:
    """If the same is not asked now, the comparison will say so."""
    then = next(each for each in stage.scene.events if isinstance(each, logged.Asked) and each.id == answer.id)
    for now in await session.pending() if not then.via else ():
        if (now.kind, position(now.call.id)) != (then.kind, position(then.call.id)):
            continue
        if answer.remember and now.rules:
            await session.approve(now.id, remember=answer.remember)
        else:
            await session.relay(replace(answer, id=now.id))
        return True
    return bool((await session.state()).pending)  # a lasting approval may have answered it
