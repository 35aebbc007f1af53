"""The home's sessions, for an editor. Settings are read for each, so a mistake in them can be mended as we run."""

import os
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from acp import schema

from lodger.conversation.conversation import Conversation, Options
from lodger.core.errors import UsageError
from lodger.core.text import mend
from lodger.profile.profile import Profile
from lodger.protocols.acp.errors import NoSuchSession
from lodger.protocols.acp.mcp_servers import GivenServer, WithServers
from lodger.stores import SessionInfo, Store

_PAGE = 100


class Sessions:
    def __init__(self, profile_name: str | None, options: Options) -> None:
        self._profile_name = profile_name
        self._options = options
        self._store: Store | None = None

    async def conversation(self, cwd: str, id: str | None, servers: Sequence[GivenServer]) -> Conversation:
        """In the session with this id, or in a new one."""
        folder = _folder(cwd)
        if not os.path.isdir(folder):  # noqa: PTH112 - it never raises
            raise UsageError(f"{cwd} is not a folder.")
        profile = self._profile(folder, servers)
        earlier = None if id is None else await _earlier(profile, id)
        if not (self._options.model or (earlier and earlier.model)):
            profile.usual_model_name()  # raises, so that nothing is downloaded unasked
        return await Conversation.open(profile, self._options, earlier)

    async def page(self, cwd: str | None, cursor: str | None) -> schema.ListSessionsResponse:
        """The owner's sessions that have a folder, the latest first."""
        if cursor and not (cursor.isdecimal() and len(cursor) < 10):
            raise UsageError(f"{cursor!r:.80} is not a cursor that this list gave.")
        start = int(cursor or 0)
        end, folder = start + _PAGE, _folder(cwd) if cwd else None
        log = self._profile(folder).store.log
        found = await log.sessions(folder=mend(str(folder)) if folder else None, scope="", limit=end + 1)
        listed = [
            schema.SessionInfo(
                session_id=each.id,
                cwd=cwd or each.folder,
                title=each.title or None,
                updated_at=datetime.fromtimestamp(each.updated, UTC).isoformat(timespec="seconds"),
            )
            for each in found[start:end]
            if each.folder
        ]
        return schema.ListSessionsResponse(sessions=listed, next_cursor=str(end) if found[end:] else None)

    async def close(self) -> None:
        if self._store:
            await self._store.close()

    def _profile(self, folder: Path | None, servers: Sequence[GivenServer] = ()) -> Profile:
        profile = WithServers(self._profile_name, folder, self._store, servers)
        self._store = profile.store
        return profile


def _folder(cwd: str) -> Path:
    """With links followed, as the command line finds its own, so that the two share their sessions."""
    if not Path(cwd).is_absolute() or "\0" in cwd:
        raise UsageError(f"cwd must be an absolute path, not {cwd!r:.200}.")
    return Path(os.path.realpath(cwd))


async def _earlier(profile: Profile, id: str) -> SessionInfo:
    info = await profile.store.log.info(mend(id))
    if info is None:
        raise NoSuchSession(f"There is no session {id!r:.80}. One is kept only once something is said in it.")
    if info.folder not in (None, mend(str(profile.folder))):
        raise UsageError(f"Session {id} works in {info.folder}. Open that folder to go on with it.")
    return info
