import shutil

import pytest
from support.media_server import MediaServer
from support.served import Served
from support.telegram_server import TelegramServer


@pytest.fixture
def media():
    with MediaServer() as server:
        yield server


@pytest.fixture
def served(lodger):
    with TelegramServer() as telegram:
        served = Served(lodger, telegram)
        try:
            yield served
        finally:
            served.stop()
            print(served.log)
        assert "raceback" not in served.log


@pytest.fixture
def sound_programs():
    for program in "ffmpeg", "espeak-ng":
        if not shutil.which(program):
            pytest.skip(f"{program} is missing. See .ci/voice")
