"""Reading a log as a script: what the model and the person did, apart from what the agent did."""

import os
from itertools import pairwise
from pathlib import Path

import msgspec
from msgspec import Struct

from lodger.core import events as logged
from lodger.core.decide import Action, decide
from lodger.core.errors import UsageError
from lodger.core.events import Event
from lodger.core.fold import fold
from lodger.core.state import State
from lodger.core.text import decode
from lodger.core.tree import path_to
from lodger.stores import Store

_MAX_FILE_BYTES = 200_000_000
_NOT_COPIED = ("compaction.", "checkpoint", "coding.jobs")  # these speak of one log, or one process


class Scene(Struct):
    """What happened between two answers of the model.

    visits: what came from outside, in runs that each began while the agent rested. The first came while it worked.
    """

    events: list[Event] = []
    visits: list[list[Event]] = msgspec.field(default_factory=lambda: [[]])
    briefing: logged.Briefed | None = None
    answer: logged.Reply | logged.ModelFailed | logged.TurnEnded | None = None  # the last is a model's failure
    was_interrupted: bool = False


class _Header(Struct, tag="export"):
    version: int
    session: dict[str, object]


async def read(source: Store | str | os.PathLike[str], session_id: str | None) -> tuple[str, list[Scene]]:
    """The session's id, and the scenes of its present branch."""
    if isinstance(source, Store) != bool(session_id):
        raise UsageError("Give replay an exported .jsonl file, or else a store and a session's id.")
    if isinstance(source, Store):
        id, events = session_id or "", await source.log.read(session_id or "")
    else:
        id, events = _exported(Path(source))
    events = path_to(events[-1].seq, events) if events else []
    if not any(isinstance(each, logged.Reply) for each in events):
        raise UsageError(f"Session {id} is not there, or has no reply to replay.")
    if any(isinstance(each, logged.Saved) and each.topic == "subagents.background" for each in events):
        raise UsageError("A session with subagents in the background can't be replayed. Record one without them.")
    return id, _scenes(events)


def is_copied(event: Event) -> bool:
    """Whether it is something that a command or a tool left in the log, and that we may leave there in its place."""
    if isinstance(event, logged.Saved):
        return not event.topic.startswith(_NOT_COPIED)
    return isinstance(event, logged.Input) and event.automatic


def is_cancellation(event: Event) -> bool:
    return isinstance(event, logged.TurnEnded) and event.status == "cancelled"


def _exported(file: Path) -> tuple[str, list[Event]]:
    try:
        if file.stat().st_size > _MAX_FILE_BYTES:
            raise UsageError(f"{file} is too large to replay: the limit is {_MAX_FILE_BYTES:,} bytes.")
        first, _, rest = decode(file.read_bytes()).partition("\n")
        header = msgspec.json.decode(first, type=_Header)
        if header.version != 1:
            raise UsageError(f"{file} was exported by a newer Lodger. Upgrade this one.")
        return str(header.session.get("id")), msgspec.json.Decoder(Event).decode_lines(rest)
    except OSError as error:
        raise UsageError(f"{file} can't be read: {error.strerror}.") from error
    except (msgspec.DecodeError, RecursionError) as error:
        raise UsageError(f"{file} is not from `lodger sessions export --format jsonl`: {error}.") from error


def _scenes(events: list[Event]) -> list[Scene]:
    scenes, state = [Scene()], State()
    for event, following in pairwise([*events, None]):
        assert event
        if answer := _answer(event, following):
            scenes[-1].answer, scenes[-1].briefing = answer, state.briefing
            scenes.append(Scene())
        else:
            _add(scenes[-1], event, state)
        state = fold(state, event)
    if not _rests(state):  # the recording stops in the middle of a turn
        _add(scenes[-1], logged.TurnEnded("cancelled"), state)
    return scenes


def _answer(event: Event, following: Event | None) -> logged.Reply | logged.ModelFailed | logged.TurnEnded | None:
    """A failure that a retry or a fallback got over is left out."""
    match event:
        case logged.Reply() if event.model and event.stop != "cancelled":  # an extension's own call has no model
            return event
        case logged.ModelFailed() if isinstance(following, logged.TurnEnded) and following.status == "failed":
            return following
        case logged.ModelFailed(kind="overflow" | "bad_content"):
            return event
    return None


def _add(scene: Scene, event: Event, before: State) -> None:
    if isinstance(event, logged.Branched) and before.turn.is_open:
        event = logged.TurnEnded("cancelled")
    scene.events.append(event)
    if is_cancellation(event) or (isinstance(event, logged.Resumed) and event.after == "crash"):
        scene.was_interrupted = True
    is_the_persons = isinstance(event, logged.Input) and not event.automatic
    is_from_outside = is_the_persons or is_copied(event) or isinstance(event, logged.Resumed | logged.Compacted)
    if isinstance(event, logged.Answered) or is_cancellation(event) or (is_from_outside and _rests(before)):
        scene.visits.append([event])
    elif is_the_persons:
        scene.visits[-1].append(event)


def _rests(state: State) -> bool:
    return decide(state) in (Action.WAIT, Action.REST)
