"""The SDKs that .ci/chat-sdks installs. Their folder comes last, so that the project's own libraries win."""

import sys

import pytest

_FOLDER = "/opt/chat-sdks"


def sdk(module):
    sys.path.append(_FOLDER)
    try:
        return pytest.importorskip(module, reason=f"{module} is missing. Run .ci/chat-sdks")
    finally:
        sys.path.remove(_FOLDER)
