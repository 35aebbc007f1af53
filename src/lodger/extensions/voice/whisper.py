"""A program that writes down speech: `whisper MODEL_FOLDER LANGUAGE SAMPLES_FILE TEXT_FILE`."""

import fcntl
import os
import sys
from pathlib import Path

import numpy as np
import onnx_asr

from lodger.core.text import decode
from lodger.extensions.voice.sound import pieces

_WINDOW_SECONDS = 30  # all that the model hears at once


def transcribe(folder: Path, language: str, samples: bytes) -> str:
    if language and f'"<|{language}|>"' not in decode((folder / "added_tokens.json").read_bytes()):
        sys.exit(f"it knows no language {language!r}")
    fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_EX)  # one at a time, or many notes would fill the memory
    quantization = "quantized" if any(folder.glob("**/encoder_model_quantized.onnx")) else None
    model = onnx_asr.load_model("whisper", folder, quantization=quantization, providers=["CPUExecutionProvider"])
    waves = (
        np.frombuffer(each, "<i2").astype(np.float32) / np.float32(2**15) for each in pieces(samples, _WINDOW_SECONDS)
    )
    return " ".join(model.recognize(wave, language=language or None).strip() for wave in waves)


if __name__ == "__main__":
    model_folder, spoken, source, target = sys.argv[1:]
    Path(target).write_text(transcribe(Path(model_folder), spoken, Path(source).read_bytes()), "utf-8")
