"""The token that makes a caller the owner."""

import hmac
import os
import secrets
from hashlib import sha256

from lodger.core.errors import LodgerError, UsageError
from lodger.profile.dotenv import read_dotenv
from lodger.service.config import Config
from lodger.service.logs import log

_USUAL_VARIABLE = "LODGER_TOKEN"
_LEAST_CHARACTERS = 16


class OwnersToken:
    """Making one raises `UsageError` if there is no sound token. If there is none later, nothing matches.

    It reads .env itself, so that a token can be revoked while the other settings are refused.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        self._file = config.profile.home / ".env"
        self._stamp = self._present_stamp()
        self._digest = _digest(self._find())

    @property
    def fingerprint(self) -> str:
        """It changes with the token, and is empty while there is none."""
        return self._present().hex()

    def matches(self, token: str) -> bool:
        return hmac.compare_digest(self._present(), _digest(token))

    def _present(self) -> bytes:
        if self._stamp != (stamp := self._present_stamp()):
            self._stamp, self._digest = stamp, b""
            try:
                self._digest = _digest(self._find())
            except LodgerError as error:
                log.error("no token for the owner", error=str(error))
        return self._digest

    def _present_stamp(self) -> tuple[int, ...]:
        try:
            found = self._file.stat()
        except OSError:
            return (self._config.version,)
        return self._config.version, found.st_mtime_ns, found.st_size

    def _find(self) -> str:
        named = self._config.settings.server.token_env
        variable = named or _USUAL_VARIABLE
        token = (os.environ.get(variable) or read_dotenv(self._file).get(variable, "")).strip()
        was_loaded = self._config.profile.variables.get(variable, "").strip()  # then the file may be half saved
        if not (token or named or was_loaded):
            return self._generate()
        if len(token) < _LEAST_CHARACTERS or not token.isascii():
            raise UsageError(
                f"{variable} must hold the API's token, of at least {_LEAST_CHARACTERS} ASCII characters. "
                "Make one with: openssl rand -hex 32"
            )
        return token

    def _generate(self) -> str:
        from lodger.profile.editing import set_secret

        token = secrets.token_urlsafe(32)
        set_secret(self._file, _USUAL_VARIABLE, token)
        log.info("token generated", variable=_USUAL_VARIABLE, file=str(self._file))
        return token


def _digest(token: str) -> bytes:
    """So that not even its length shows in the time that a comparison takes."""
    return sha256(token.encode()).digest()
