"""Listening and speaking on this machine. Each is a process that ends with its work, and so gives back its memory."""

import re
from abc import abstractmethod
from pathlib import Path

from lodger.core.content import Document, Usage
from lodger.core.deltas import Emit
from lodger.core.errors import UsageError
from lodger.core.events import Reply
from lodger.core.paths import expanded
from lodger.core.render import Prompt
from lodger.extensions.media.asking import FREE, bearing
from lodger.extensions.voice.hub import Files, is_path
from lodger.extensions.voice.programs import find, module, require_packages, run, scratch
from lodger.extensions.voice.sound import BYTES_A_SECOND
from lodger.models.model import Model
from lodger.runtime.threads import in_thread

_NO_COST = Usage(cost=0.0)
_SECONDS = 300  # and for Whisper twice the recording's length on top
_WHISPER_SIZES = ("tiny", "base", "small")
_WHISPER_FILES = (
    "config.json",
    "vocab.json",
    "added_tokens.json",
    "onnx/encoder_model.onnx",  # the quantised pair is a quarter of the size, but misses whole sentences
    "onnx/decoder_model_merged.onnx",
)


class Whisper(Model):
    """Its prompt holds samples, and in `system` the language if that is known."""

    price = FREE

    def __init__(self, name: str) -> None:
        self.name, which = name, name.partition("/")[2]
        if is_path(which):
            self._files = Files(expanded(which).absolute(), _WHISPER_FILES)
        elif which in _WHISPER_SIZES or re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", which):
            self._files = Files.on_hub(which if "/" in which else f"Xenova/whisper-{which}", *_WHISPER_FILES)
        else:
            sizes = ", ".join(_WHISPER_SIZES)
            raise UsageError(f"{name!r} needs a size ({sizes}), as in whisper/base, or OWNER/REPOSITORY or a /FOLDER.")

    def check(self) -> None:
        find("ffmpeg")
        require_packages(self.name, "onnx_asr", "onnxruntime")
        self._files.check(self.name)

    async def complete(self, prompt: Prompt, emit: Emit) -> Reply:
        (samples,) = (part.data for part in prompt.messages[0].parts if isinstance(part, Document))
        await self._files.fetch(self.name, emit)
        with scratch() as folder:
            source, target = folder / "samples", folder / "text"
            await in_thread(lambda: source.write_bytes(samples))
            program, seconds = module(f"{__package__}.whisper"), _SECONDS + 2 * len(samples) / BYTES_A_SECOND
            await run(self.name, *program, self._files.folder, prompt.system, source, target, seconds=seconds)
            return Reply.of(target.read_text("utf-8"), usage=_NO_COST)


class _Speaker(Model):
    price = FREE

    async def complete(self, prompt: Prompt, emit: Emit) -> Reply:
        with scratch() as folder:
            source, target = folder / "text", folder / "speech.wav"
            # Both would obey control characters, and take what stands in double brackets for phonemes.
            source.write_text(re.sub(r"[\0-\t\v-\x1f]|(?<=\[)(?=\[)", " ", prompt.messages[0].text), "utf-8")
            await run(self.name, *await self._command(source, target, emit), seconds=_SECONDS)
            return bearing(await in_thread(target.read_bytes), _NO_COST)

    @abstractmethod
    async def _command(self, source: Path, target: Path, emit: Emit) -> list[str | Path]: ...


class Espeak(_Speaker):
    def __init__(self, name: str) -> None:
        self.name, self._voice = name, name.partition("/")[2] or "en-us"
        if not re.fullmatch(r"\w[\w+-]*", self._voice):
            raise UsageError(f"{name!r} names no voice. Write one that `espeak-ng --voices` lists, as in espeak/de.")

    def check(self) -> None:
        find("ffmpeg")
        find("espeak-ng")

    async def _command(self, source: Path, target: Path, emit: Emit) -> list[str | Path]:
        return [find("espeak-ng"), "-b", "1", "-v", self._voice, "-f", source, "-w", target]


class Piper(_Speaker):
    """Piper is under the GPL, so it is run as the user's own program, and never imported."""

    def __init__(self, name: str) -> None:
        self.name, which = name, name.partition("/")[2]
        if is_path(which):
            file = expanded(which).absolute()
            self._files = Files(file.parent, (file.name, f"{file.name}.json"))
        elif parts := re.fullmatch(r"(([a-z]+)_[A-Z]+)-(\w+)-(\w+)", which):
            file = Path(parts[2], parts[1], parts[3], parts[4], f"{which}.onnx")
            self._files = Files.on_hub("rhasspy/piper-voices", str(file), f"{file}.json")
        else:
            raise UsageError(f"{name!r} needs a voice, as in piper/en_US-ljspeech-medium, or a /FILE.onnx.")

    def check(self) -> None:
        find("ffmpeg")
        find("piper")
        self._files.check(self.name)

    async def _command(self, source: Path, target: Path, emit: Emit) -> list[str | Path]:
        await self._files.fetch(self.name, emit)
        voice = self._files.folder / self._files.names[0]
        return [find("piper"), "--model", voice, "--input-file", source, "--output-file", target]
