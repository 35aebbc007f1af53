import pytest
from support.home import real_home


@pytest.fixture(scope="session")
def running_home(tmp_path_factory):
    with real_home(tmp_path_factory.mktemp("homeassistant")) as home:
        yield home


@pytest.fixture
def hass(running_home):
    return running_home.reset()
