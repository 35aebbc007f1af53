"""Sound in and out of files, by ffmpeg. In between it is samples: mono, 16 bits, at the rate that Whisper hears."""

import io
import wave
from array import array
from collections.abc import Iterator

from lodger.extensions.reporting import UnfitError
from lodger.extensions.voice.formats import KINDS, format_of
from lodger.extensions.voice.programs import ProgramError, find, run, scratch
from lodger.runtime.threads import in_thread

RATE = 16_000
BYTES_A_SECOND = 2 * RATE
MAX_BYTES = 100_000_000
ENCODINGS = {
    "ogg": ("-f", "ogg", "-c:a", "libopus", "-b:a", "32k", "-ar", "48000"),  # what chats take for a voice note
    "mp3": ("-f", "mp3", "-b:a", "64k"),
    "wav": ("-f", "wav"),
}
_SECONDS = 120
_MAX_SPEECH_SECONDS = 900
_PAUSE_BYTES = BYTES_A_SECOND // 5
_PAUSE_WITHIN_BYTES = 5 * BYTES_A_SECOND
_SILENT_PEAK = 100  # of 32,768


async def samples_in(data: bytes, max_minutes: float) -> bytes:
    """Decoding stops just past the limit, so a small file that holds hours costs no more than any other."""
    if len(data) > MAX_BYTES:
        raise UnfitError(f"It is over the limit of {MAX_BYTES:,} bytes.")
    samples = await _converted(data, "-t", f"{60 * max_minutes + 1:.3f}", "-f", "s16le", "-ar", str(RATE))
    if len(samples) > 60 * max_minutes * BYTES_A_SECOND:
        raise UnfitError(f"It is longer than {max_minutes:g} minutes, which is the limit max_minutes.")
    return samples


async def encoded(data: bytes, format: str) -> bytes:
    return await _converted(data, "-t", str(_MAX_SPEECH_SECONDS), *ENCODINGS[format])


def pieces(samples: bytes, seconds: int) -> Iterator[bytes]:
    """Each is cut at the quietest moment near its end, to split no word. Of silence Whisper would invent some."""
    start, size = 0, seconds * BYTES_A_SECOND
    while start < len(samples):
        end = start + size
        if end < len(samples):
            moments = range(end - _PAUSE_BYTES, end - _PAUSE_WITHIN_BYTES, -_PAUSE_BYTES // 2)
            end = min(moments, key=lambda at: _peak(samples[at : at + _PAUSE_BYTES])) + _PAUSE_BYTES // 2
        moments = range(start, min(end, len(samples)) - _PAUSE_BYTES + 1, _PAUSE_BYTES)  # none in a mere click
        if any(_peak(samples[at : at + _PAUSE_BYTES]) > _SILENT_PEAK for at in moments):
            yield samples[start:end]
        start = end


def as_wav(samples: bytes) -> bytes:
    with wave.open(file := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 2, RATE, 0, "NONE", ""))
        writer.writeframes(samples)
    return file.getvalue()


def _peak(samples: bytes) -> int:
    return max(map(abs, array("h", samples)))


async def _converted(data: bytes, *options: str) -> bytes:
    """Anyone may have made the file, so ffmpeg is told which reader to use, and may open nothing but files."""
    if not (format := format_of(data)):
        raise UnfitError(f"It is no {KINDS} file.")
    with scratch() as folder:
        source, target = folder / "in", folder / "out"
        await in_thread(lambda: source.write_bytes(data))
        reading = "-nostdin", "-v", "error", "-protocol_whitelist", "file", "-f", format, "-i", str(source)
        writing = "-map", "0:a:0", "-map_metadata", "-1", "-ac", "1", *options, str(target)
        try:
            await run("ffmpeg", find("ffmpeg"), *reading, *writing, seconds=_SECONDS)
        except ProgramError as error:
            raise UnfitError(f"It is damaged, or has no sound. {str(error).replace(f'{source}: ', '')}") from error
        return await in_thread(target.read_bytes)
