"""Telling a recording by its first bytes."""

import re

from lodger.core.content import Content, Document

# Each by the name of ffmpeg's reader for it. None of these can refer to another file, as a playlist does.
_SIGNATURES = {
    "ogg": rb"OggS\0",
    "wav": rb"RIFF.{4}WAVE",
    "flac": rb"fLaC[\0\x80]",
    "mp3": rb"ID3[\2-\4]|\xff[\xe2\xe3\xf2\xf3\xfa\xfb]",
    "aac": rb"\xff[\xf0\xf1\xf8\xf9]",
    "mp4": rb"\0.{3}ftyp(?!hei|hev|mif|msf|avi)",  # those are pictures
    "webm": rb"\x1a\x45\xdf\xa3",
    "amr": rb"#!AMR(-WB)?\n",
}
KINDS = "Ogg, WAV, FLAC, MP3, AAC, MP4, WebM or AMR"


def format_of(data: bytes) -> str | None:
    return next((name for name, start in _SIGNATURES.items() if re.match(start, data, re.DOTALL)), None)


def recording(data: bytes, name: str) -> Document:
    """As a part of an input, where `Voice` puts its words in its place."""
    return Document(data, name, f"audio/{format_of(data) or 'unknown'}")


def is_recording(part: Content) -> bool:
    return isinstance(part, Document) and part.media_type.startswith("audio/")
