"""A session on its way into the store."""

import os
from hashlib import sha256

from msgspec.structs import replace

from lodger.core.codec import to_json
from lodger.core.errors import UsageError
from lodger.core.events import Input, Saved
from lodger.core.text import mend, one_line
from lodger.importing.belonging import Belonging, Destination, Presence
from lodger.importing.history import History
from lodger.stores.store import SessionInfo

_DIGEST = "imported"  # the topic of its last event, as long as nobody has gone on with it here
_HANDOVER = "[So far this conversation was held in another program, with other tools. Use those that you have now.]"


def session_id(program: str, their_id: str) -> str:
    return f"{program}-{sha256(ascii(their_id).encode()).hexdigest()[:12]}"


class ImportedSession(Belonging):
    """One whose folder is gone gets none, so that it can go on wherever it is opened."""

    kind = "session"

    def __init__(self, info: SessionInfo, history: History, note: str = "") -> None:
        history.end()
        history.tell(_HANDOVER)
        self._digest = sha256(to_json(history.events)).hexdigest()
        history.add(Saved(_DIGEST, self._digest))
        self.name = info.id
        self.note = note
        self._info = info
        self._events = history.events

    async def presence(self, destination: Destination) -> Presence:
        log = destination.store.log
        if not (info := await log.info(self.name)):
            return "absent"
        match await log.read(self.name, after=info.head - 1):
            case [Saved(topic, digest)] if topic == _DIGEST:
                return "same" if digest == self._digest else "older"
        if not any(isinstance(each, Saved) and each.data == self._digest for each in await log.read(self.name)):
            raise UsageError("It has gone on both there and here. It stays as it is here.")
        return "same"

    async def put(self, destination: Destination) -> None:
        log, mask = destination.store.log, destination.mask
        if not (lock := await log.lock(self.name)):
            raise UsageError("It is in use here.")
        try:
            if await self.presence(destination) == "older":
                await log.delete(self.name)
            events = [mask(event) for event in self._events]
            prompts = (each.text for each in events if isinstance(each, Input) and not each.automatic)
            folder = self._info.folder
            info = replace(
                self._info,
                title=one_line(mend(mask(self._info.title)) or next(prompts, ""), 60),
                folder=folder if folder and os.path.isdir(folder) else None,  # noqa: PTH112 - never raises
                created=events[0].time,
                updated=events[-1].time,
            )
            await log.create(info, events)
        finally:
            await lock.release()
