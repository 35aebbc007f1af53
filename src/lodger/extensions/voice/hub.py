"""A local model's files: in a folder that the user chose, or fetched from Hugging Face when first needed."""

from pathlib import Path

from msgspec import Struct

from lodger.core.deltas import Emit, Notice
from lodger.core.errors import LodgerError, UsageError
from lodger.extensions.voice.programs import ProgramError, module, require_packages, run
from lodger.models.local.machine import cache_folder

_DOWNLOAD_SECONDS = 1_800


def is_path(name: str) -> bool:
    return name.startswith(("/", "~"))


class Files(Struct, frozen=True):
    """Without a `repository` they are the user's own."""

    folder: Path
    names: tuple[str, ...]
    repository: str = ""

    @classmethod
    def on_hub(cls, repository: str, *names: str) -> "Files":
        return cls(cache_folder() / repository.replace("/", "--"), names, repository)

    def check(self, model: str) -> None:
        if missing := self._missing():
            if not self.repository:
                raise UsageError(f"{model} needs {missing[0]} in {self.folder}.")
            require_packages(model, "huggingface_hub")

    async def fetch(self, model: str, emit: Emit) -> None:
        """Once they are there, this makes no request."""
        if self.repository and (missing := self._missing()):
            emit(Notice(f"Downloading {model} from Hugging Face, which happens once."))
            command = [*module("lodger.models.local.download"), self.repository, "main", str(self.folder), *missing]
            try:
                await run(f"The download of {self.repository}", *command, seconds=_DOWNLOAD_SECONDS)
            except ProgramError as error:
                raise LodgerError(f"{error} Check the name {model}, and the connection.") from error

    def _missing(self) -> list[str]:
        return [name for name in self.names if not (self.folder / name).is_file()]
