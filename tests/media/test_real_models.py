"""Real Whisper and a real Piper voice, which these tests download."""

import re
import shutil

import pytest
from support.chat_server import say
from support.served import OWNER

from lodger import LodgerError
from lodger.extensions import Voice
from lodger.service.channels.channel import Attachment

pytestmark = [pytest.mark.real_model, pytest.mark.timeout(1800), pytest.mark.usefixtures("sound_programs")]
PIPER = "piper/en_US-ljspeech-medium"


@pytest.fixture
def piper():
    if not shutil.which("piper"):
        pytest.skip("piper is missing. See .ci/voice")


async def words_in(recording, **options):
    return " ".join(re.findall(r"\w+", (await Voice(listen="whisper/tiny", **options).transcribe(recording)).lower()))


async def test_whisper_understands_espeak():
    speech = await Voice(speak="espeak").speak("Good morning. I would like a cup of coffee.")
    assert await words_in(speech) == "good morning i would like a cup of coffee"
    with pytest.raises(LodgerError, match="knows no language 'xx'"):
        await words_in(speech, language="xx")


async def test_whisper_finds_out_the_language():
    speech = await Voice(speak="espeak/de").speak(
        "Guten Morgen. Ich möchte eine Tasse Kaffee und ein Stück Kuchen, bitte."
    )
    assert "guten morgen ich möchte" in await words_in(speech)


async def test_piper_is_understood_past_whispers_window(piper):
    lines = [
        "The train left the station early in the morning, while the town was still asleep.",
        "We passed green fields, a wide river, and many small houses with red roofs.",
        "My sister read a book about the history of music, and I looked out of the window.",
        "At noon we ate bread and cheese, and drank hot tea from a bottle.",
        "Later the sky grew dark, and heavy rain began to fall on the mountains.",
        "An old man told us a long story about his years as a teacher in the north.",
        "Nobody believed him, but everybody laughed, and the hours went quickly by.",
        "In the evening we finally arrived, and our mother was waiting in the garden.",
    ]
    words = await words_in(await Voice(speak=PIPER).speak("\n".join(lines), "mp3"))
    assert re.search("station.*river.*music.*cheese.*mountains.*teacher.*everybody.*garden", words)


async def test_a_voice_note_goes_through_a_chat_and_back(served, piper):
    speech = await Voice(speak="espeak").speak("Hello, please tell me what time it is.")
    await Voice(speak=PIPER).speak("Hello")  # both are used once, so that no notice of a download comes first
    await words_in(speech)
    served.start(f'[voice]\nlisten = "whisper/tiny"\nspeak = "{PIPER}"')
    note = Attachment("voice.ogg", "audio/ogg", speech, is_voice=True)
    assert served.ask(OWNER, "", say("It is **late** in the evening."), file=note) == "It is late in the evening."
    assert "what time it is" in served.request
    assert "in the evening" in await words_in(served.next(OWNER).attachment.data)
