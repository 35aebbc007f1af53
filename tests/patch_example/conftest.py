import sys
from pathlib import Path

import pytest

from lodger.environments.sandbox import kinds

# As when each is run as a program.
sys.path += [str(Path(__file__).parent), str(Path(__file__).parents[2] / "examples/patch")]


@pytest.fixture(autouse=True)
def sandbox(tmp_path, monkeypatch):
    if not any(kinds.available("bubblewrap")):
        pytest.skip("needs bubblewrap")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
