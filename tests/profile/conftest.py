import pytest

from lodger.conversation.conversation import Conversation, Options
from lodger.profile.profile import Profile


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def converse(lodger):
    """Starts what every surface holds, against `lodger`'s provider."""
    return lambda **options: Conversation(Profile(), Options(**options))
