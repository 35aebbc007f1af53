"""Putting an unpacked backup in the place of what a home holds, while any service stands aside."""

import asyncio
import os
import shutil
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from pathlib import Path

from lodger.core.errors import LodgerError
from lodger.profile.backups import layout
from lodger.profile.backups.packing import back_up
from lodger.profile.home import HALT_LOCK, SERVICE_LOCK, STORE
from lodger.stores import SQLiteStore, Store
from lodger.stores.sqlite.copies import DamagedStoreError, overwrite_store

STOP_SECONDS = 90.0
_HALT_SECONDS = 3  # the service looks at that lock by taking it for a moment
_POLL_SECONDS = 0.1


@contextmanager
def working_folder(home: Path) -> Iterator[Path]:
    """Private, and in the home, so that a rename puts its files in place."""
    home.mkdir(0o700, parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=layout.WORKING_PREFIX, dir=home))
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


async def restore(home: Path, unpacked: Path) -> list[Path]:
    """Returns where the former state is kept: in a backup, and in a folder too if that could not hold it all."""
    store = SQLiteStore(home / STORE)  # for its locks, which work even if it is damaged
    async with (
        _holding(store, HALT_LOCK, _HALT_SECONDS, "Another restore is under way. Let it finish."),
        _holding(store, SERVICE_LOCK, STOP_SECONDS, "The service does not stand aside. Stop it, and try again."),
    ):
        return _replace(home, unpacked, store)


@asynccontextmanager
async def _holding(store: Store, name: str, seconds: float, complaint: str) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            while not (lock := await store.log.lock(name)):
                await asyncio.sleep(_POLL_SECONDS)
    except TimeoutError:
        raise LodgerError(f"{complaint} Nothing was changed.") from None
    try:
        yield
    finally:
        await lock.release()


def _replace(home: Path, unpacked: Path, store: Store) -> list[Path]:
    saved = layout.new_file(home, "before-restore")
    saved.parent.mkdir(0o700, exist_ok=True)
    try:
        left_out, damaged = back_up(home, saved), []
    except DamagedStoreError:
        left_out = back_up(home, saved, with_store=False)
        damaged = [file for file in store.files if file.is_file()]
    former = saved.with_name(saved.name.removesuffix(".tar.gz"))
    former.mkdir(0o700)
    with ExitStack() as undoing:
        undoing.callback(former.rmdir)
        _move_all([*_files_of(home), *damaged], former, undoing)
        _move_all(_files_of(unpacked), home, undoing)
        overwrite_store(store.files[0], unpacked / STORE)
        undoing.pop_all()
    os.sync()
    if left_out or damaged:
        return [saved, former]
    shutil.rmtree(former, ignore_errors=True)
    return [saved]


def _files_of(home: Path) -> list[Path]:
    return [entry for entry in home.iterdir() if layout.is_held(entry.name) and entry.name != STORE]


def _move_all(paths: list[Path], folder: Path, undoing: ExitStack) -> None:
    for path in paths:
        shutil.move(path, folder / path.name)
        undoing.callback(shutil.move, folder / path.name, path)
