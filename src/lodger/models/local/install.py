"""Getting weights into the cache.

One process at a time works in a staging folder, and a file gets its real name only when it is whole.
The work runs in child processes, which can be cancelled and keep heavy imports out of ours.
"""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from lodger.core.deltas import Emit, Notice, Progress
from lodger.core.errors import LodgerError
from lodger.core.file_locks import try_lock
from lodger.models.local import download, machine, weights
from lodger.models.local.child import POLL_SECONDS, Child, program
from lodger.models.local.weights import Release, Weights

_HUB_SETTINGS = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "HF_HUB_DISABLE_XET": "1",  # a plain download grows its file steadily, and that is how we measure it
}


class _Refused(LodgerError):
    """The hub won't give this release, but may give another."""


async def install(emit: Emit) -> Weights:
    """The best release that fits in memory and that the hub will give."""
    cache = machine.cache_folder()
    try:
        cache.mkdir(parents=True, exist_ok=True)
        async with _lock(cache / "lock", emit):
            return weights.cached() or await _install_best(cache / "staging", emit)
    except OSError as error:
        raise LodgerError(
            f"Can't write the built-in model to {cache}: {error.strerror}. Set XDG_CACHE_HOME to another folder."
        ) from error


async def _install_best(staging: Path, emit: Emit) -> Weights:
    *preferred, last = weights.fitting()
    for release in preferred:
        try:
            return await _install(release, staging, emit)
        except _Refused as refusal:
            emit(Notice(f"{refusal} Falling back to a smaller, weaker model."))
    try:
        return await _install(last, staging, emit)
    except _Refused as refusal:
        raise LodgerError(f"{refusal} Get a GGUF file another way, and pass --model local/PATH.") from refusal


async def _install(release: Release, staging: Path, emit: Emit) -> Weights:
    machine.require_packages("huggingface_hub", "gguf", "numpy")
    shutil.rmtree(staging, ignore_errors=True)  # whatever a killed run left
    machine.require_disk(release.name, release.download_size + release.converted_size, staging.parent)
    try:
        file = await _download(release, staging / "download", emit)
        if release.converted_size:
            file = await _convert(release, file.parent, staging / "converted", emit)
        if not weights.is_gguf(file):
            raise LodgerError(f"What arrived as {release.name} is not a GGUF file. Check your proxy and HF_ENDPOINT.")
        await asyncio.to_thread(_publish, file, release.weights.path)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    return release.weights


async def _download(release: Release, folder: Path, emit: Emit) -> Path:
    command = program("download", release.repository, release.revision, folder, *release.files)
    status, cause = await _fill(folder, command, f"Downloading {release.title}", release.download_size, emit)
    if status == download.REFUSED:
        raise _Refused(f"Hugging Face refused {release.name} ({cause}).")
    if status:
        raise LodgerError(f"Can't download {release.name}: {cause}\nTry again, or pass --model local/PATH.")
    return folder / release.files[0]


async def _convert(release: Release, checkpoint: Path, folder: Path, emit: Emit) -> Path:
    file = folder / "model.gguf"
    command = program("convert", checkpoint, file)
    status, cause = await _fill(folder, command, f"Converting {release.name}", release.converted_size, emit)
    if status:
        raise LodgerError(f"Can't convert {release.name}: {cause}\nTry again, or pass --model local/PATH.")
    return file


async def _fill(folder: Path, command: list[str], label: str, size: int, emit: Emit) -> tuple[int, str]:
    """Runs a command that writes `size` bytes into a new folder. Returns its status and last line."""
    folder.mkdir(parents=True)
    emit(Progress(label, 0, size))
    child, reported = Child(command, _HUB_SETTINGS), 0
    try:
        while (status := child.status) is None:
            if reported < (done := _size_of(folder)) < size:
                reported = done
                emit(Progress(label, done, size))
            await asyncio.sleep(POLL_SECONDS)
        if status == 0:
            emit(Progress(label, size, size))
        return status, child.last_words(1)
    finally:
        await child.stop()


def _size_of(folder: Path) -> int:
    with suppress(FileNotFoundError):  # a file was renamed while we counted
        return sum(path.stat().st_size for path in folder.rglob("*") if path.suffix in (".incomplete", ".gguf"))
    return 0


def _publish(file: Path, target: Path) -> None:
    with file.open("rb+") as written:
        os.fsync(written)  # or a power cut could leave the name without the bytes
    file.replace(target)


@asynccontextmanager
async def _lock(path: Path, emit: Emit) -> AsyncIterator[None]:
    with path.open("a") as file:
        if not try_lock(file.fileno()):
            emit(Progress("Waiting for another Lodger to download the built-in model"))
            while not try_lock(file.fileno()):
                await asyncio.sleep(POLL_SECONDS)
        yield
