"""A program that writes down speech: `whisper MODEL_FOLDER LANGUAGE SAMPLES_FILE TEXT_FILE`."""

import fcntl
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from lodger.core.text import decode
from lodger.extensions.voice.sound import pieces

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # before the import of onnxruntime, which reads it
import onnx_asr

_WINDOW_SECONDS = 30  # all that the model hears at once
_LEAST_SECONDS = 7
_MAX_COMPRESSION = 2.4  # Whisper's own sign that it is stuck in a loop


def transcribe(folder: Path, language: str, samples: bytes) -> str:
    if language and f'"<|{language}|>"' not in decode((folder / "added_tokens.json").read_bytes()):
        sys.exit(f"it knows no language {language!r}")
    fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_EX)  # one at a time, or many notes would fill the memory
    model = onnx_asr.load_model("whisper", folder, providers=["CPUExecutionProvider"])

    def recognise(piece: bytes) -> str:
        wave = np.frombuffer(piece, "<i2").astype(np.float32) / np.float32(2**15)
        return model.recognize(wave, language=language or None).strip()

    return " ".join(filter(None, passages(recognise, samples)))


def passages(recognise: Callable[[bytes], str], samples: bytes, seconds: int = _WINDOW_SECONDS) -> Iterator[str]:
    """A small model may repeat one phrase to the end of its room. Then it hears that piece again in halves."""
    for piece in pieces(samples, seconds):
        text = recognise(piece)
        if len(text.encode()) <= _MAX_COMPRESSION * len(zlib.compress(text.encode())):
            yield text
        elif seconds > _LEAST_SECONDS:
            yield from passages(recognise, piece, seconds // 2)
        else:
            yield "[unclear]"


if __name__ == "__main__":
    model_folder, spoken, source, target = sys.argv[1:]
    Path(target).write_text(transcribe(Path(model_folder), spoken, Path(source).read_bytes()), "utf-8")
