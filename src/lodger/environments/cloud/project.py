"""Making the project's folder in a sandbox, and filling it with a copy of one here that holds no known secret."""

import asyncio
import errno
import io
import os
import tarfile
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

from lodger.core.globs import any_covers
from lodger.core.masking import Mask
from lodger.environments.environment import Boundary
from lodger.environments.ignoring import Rules, is_ignored, rules_in
from lodger.environments.remote.connection import Connection
from lodger.environments.remote.shell import words
from lodger.environments.sandbox.defaults import credentials

MAX_BYTES = 50_000_000
MAX_FILES = 20_000
_NEVER = ("/**/.git", "/**/.lodger", "/**/.env", "/**/.env.*", "/**/.envrc")  # matched from the folder down
_STAGE = ".lodger-upload"  # it is there for as long as the copy is incomplete
_NAMES_SHOWN = 10


async def furnish(connection: Connection, boundary: Boundary, upload: Path | None, keys: Collection[str]) -> list[str]:
    """Returns news for the model. A folder that holds anything is left as it is."""
    folder, stage = boundary.folder, f"{boundary.folder}/{_STAGE}"
    await connection.attempt(words("mkdir", "-p", "--", folder), folder)
    is_wanted = f'{words("test", "-d", stage)} || test -z "$({words("list_folder", folder, 1)})"'
    if upload is None or (await (await connection.files()).run(is_wanted)).status:
        return []
    masks = [Mask(keys), *([boundary.context().mask] if boundary.context else [])]
    data, withheld = await asyncio.to_thread(_pack, upload, _refuser(upload, boundary), masks)
    archive = f"{stage}/project.tar.gz"
    await connection.attempt(f"{words('rm', '-rf', '--', stage)} && {words('mkdir', '--', stage)}", stage)
    await connection.attempt(words("write_file", archive, len(data), "part"), archive, data=data)
    await connection.attempt(f"{words('tar', '-xzf', archive, '-C', folder)} && {words('rm', '-r', stage)}", archive)
    shown = ", ".join(withheld[:_NAMES_SHOWN]) + (", and more" if len(withheld) > _NAMES_SHOWN else "")
    return [f"These files hold a secret, and were not copied to the sandbox: {shown}."] if withheld else []


def _refuser(upload: Path, boundary: Boundary) -> Callable[[Path], bool]:
    """A hidden path is one of this machine's or, if a rule names it, one of the sandbox's."""
    hidden = (*boundary.hidden, *map(os.path.realpath, boundary.hidden))
    walls = [wall for wall in boundary.walls if not upload.is_relative_to(wall)]
    keys = [each for each in credentials() if not upload.is_relative_to(each)]  # a workspace lies in the home

    def is_refused(path: Path) -> bool:
        name = path.relative_to(upload)
        is_hidden = any_covers((*hidden, *walls, *keys), str(path)) or any_covers(hidden, f"{boundary.folder}/{name}")
        return is_hidden or any_covers(_NEVER, f"/{name}")

    return is_refused


def _pack(upload: Path, is_refused: Callable[[Path], bool], masks: Sequence[Mask]) -> tuple[bytes, list[str]]:
    """A tar file, and the names of the files that were left out for what they hold. Links stay links."""
    if not upload.is_dir():
        raise OSError(errno.ENOTDIR, f"`upload` names {upload}, which is not a folder of this machine")
    packed, size, withheld = io.BytesIO(), 0, []
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=3) as archive:
        for count, path in enumerate(_walk(upload, [], is_refused), 1):
            facts = path.lstat()
            entry, data = tarfile.TarInfo(str(path.relative_to(upload))), b""
            entry.mode, entry.mtime = facts.st_mode & 0o777, int(facts.st_mtime)
            size += facts.st_size
            if count > MAX_FILES or size > MAX_BYTES:
                limits = f"{MAX_FILES:,} files or {MAX_BYTES // 10**6} MB"
                raise OSError(errno.EFBIG, f"{upload} has over {limits} to upload. List more in its .gitignore")
            if path.is_symlink():
                entry.type, entry.linkname = tarfile.SYMTYPE, str(path.readlink())
            else:
                data = _read(path, facts.st_size)
            entry.size, text = len(data), data.decode(errors="replace")
            if any(mask(text) != text for mask in masks):
                withheld.append(entry.name)
            else:
                archive.addfile(entry, io.BytesIO(data))
    return packed.getvalue(), withheld


def _read(path: Path, size: int) -> bytes:
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        return file.read(size)


def _walk(folder: Path, rules: list[Rules], is_refused: Callable[[Path], bool]) -> Iterator[Path]:
    rules = [*rules, *rules_in(folder)]
    for path in sorted(folder.iterdir()):
        is_folder = path.is_dir() and not path.is_symlink()
        if is_refused(path) or is_ignored(f"{path}/" if is_folder else str(path), rules):
            continue
        if is_folder:
            yield from _walk(path, rules, is_refused)
        elif path.is_symlink() or path.is_file():
            yield path
