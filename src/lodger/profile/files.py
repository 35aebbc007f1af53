"""Reading the small text files that people edit by hand."""

from pathlib import Path

from lodger.core.errors import UsageError
from lodger.runtime.inputs import text_of


def read_text(file: Path) -> str:
    """A missing file is an empty one. A file that is there but can't be read is an error."""
    try:
        file.lstat()
    except FileNotFoundError:
        return ""
    except OSError as error:  # such as a closed folder, which `lexists` would take for a missing file
        raise UsageError(f"{file} can't be read: {error.strerror}.") from error
    return text_of(file)


def files_in(folder: Path, suffix: str = "") -> list[Path]:
    """In order of name, without what editors and macOS leave behind, or what a leading `_` turns off."""
    try:
        files = sorted(folder.iterdir())
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise UsageError(f"{folder} can't be read: {error.strerror}.") from error
    return [file for file in files if file.name.lower().endswith(suffix) and not file.name.startswith((".", "_"))]
