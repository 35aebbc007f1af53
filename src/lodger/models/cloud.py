"""Credentials that a cloud's own library finds and renews.

The libraries are slow to import, read files and block on the network, so all their work is done in a thread.
"""

import asyncio
import json
import os
import threading
import warnings
from abc import abstractmethod
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from lodger.core.errors import UsageError
from lodger.core.events import FailureKind
from lodger.core.paths import expanded
from lodger.core.text import decode, one_line
from lodger.models.keys import Credentials
from lodger.models.model import ModelError

_SECONDS = 60  # to find and renew them
_LONGEST_RATE_LIMIT = 600  # a longer rest means that the credentials themselves were refused
_MAX_KEY_BYTES = 1_000_000
_GOOGLE_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]
_AWS_SECRETS = ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN")
_AWS_SETTINGS = {
    "AWS_PROFILE": "profile",
    "AWS_CONFIG_FILE": "config_file",
    "AWS_SHARED_CREDENTIALS_FILE": "credentials_file",
}


class _CloudCredentials(Credentials):
    _extra: str
    _remedy: str

    def __init__(self, variables: Mapping[str, str] | None = None) -> None:
        self._variables = os.environ if variables is None else variables
        self._found: Any = None
        self._lock = threading.Lock()  # so that sessions which begin together share one renewal

    async def sign(self, url: str, body: bytes, key_header: str) -> dict[str, str]:
        try:
            async with asyncio.timeout(_SECONDS):
                return await asyncio.to_thread(self._sign, url, body)
        except TimeoutError:
            raise ModelError("retry", f"Getting {self.source} took over {_SECONDS} s. Check the network.") from None

    def rest(self, headers: Mapping[str, str], seconds: float) -> bool:
        if seconds > _LONGEST_RATE_LIMIT:
            self._found = None  # the user may sign in again while we run
        return False

    def _sign(self, url: str, body: bytes) -> dict[str, str]:
        try:
            with self._lock:
                self._found = found = self._found or self._find()
                return self._headers(found, url, body)
        except ImportError as error:
            missing = f"Using {self.source} needs {error.name or 'a library that is missing'}."
            raise UsageError(f"{missing} Install Lodger with its extra: lodger[{self._extra}].") from error
        except Exception as error:  # a broken file or helper program comes out of the libraries as any type
            self._found = None
            kind: FailureKind = "retry" if self._may_pass(error) else "fatal"
            cause = one_line(self.mask(str(error.args[0] if error.args else error)), 300).rstrip(".")
            remedy = "Check the network." if kind == "retry" else self._remedy
            raise ModelError(kind, f"Can't get {self.source}: {cause}. {remedy}") from None

    @abstractmethod
    def _find(self) -> Any: ...

    @abstractmethod
    def _headers(self, found: Any, url: str, body: bytes) -> dict[str, str]: ...

    @abstractmethod
    def _may_pass(self, error: Exception) -> bool: ...


class GoogleCredentials(_CloudCredentials):
    """For Vertex: the file in GOOGLE_APPLICATION_CREDENTIALS, or else Google's application default credentials.

    variables: by default, those of the process.
    """

    source = "your Google credentials"
    _extra = "vertex"
    _remedy = "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS to a key file."

    def _find(self) -> Any:
        import google.auth

        library: Any = google.auth  # it is only partly annotated
        wanted = {"scopes": _GOOGLE_SCOPES, "quota_project_id": self._variables.get("GOOGLE_CLOUD_QUOTA_PROJECT")}
        if not (file := self._variables.get("GOOGLE_APPLICATION_CREDENTIALS")):
            return library.default(**wanted)[0]
        # It warns of files from strangers. This one is the user's own, which `default` would load in the same way.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            return library.load_credentials_from_dict(_key_in(expanded(file)), **wanted)[0]

    def _headers(self, found: Any, url: str, body: bytes) -> dict[str, str]:
        if not found.valid:
            from google.auth.transport.requests import Request

            found.refresh(partial(Request(), timeout=_SECONDS / 2))
            self.secrets = frozenset({found.token})
        headers: dict[str, str] = {}
        found.apply(headers)
        return headers

    def _may_pass(self, error: Exception) -> bool:
        from google.auth.exceptions import TransportError

        return isinstance(error, TransportError) or getattr(error, "retryable", False)


def _key_in(file: Path) -> Any:
    """Google's library would refuse a file that Notepad or PowerShell saved."""
    try:
        with file.open("rb") as stream:
            return json.loads(decode(stream.read(_MAX_KEY_BYTES)))
    except OSError as error:
        raise UsageError(f"{file} can't be read: {error.strerror}") from error
    except ValueError as error:
        raise UsageError(f"{file} is not JSON of at most {_MAX_KEY_BYTES:,} bytes: {error}") from error


class AwsCredentials(_CloudCredentials):
    """For Bedrock: keys in AWS_ACCESS_KEY_ID and its fellows, or else a profile or the machine's role.

    variables: by default, those of the process.
    """

    source = "your AWS credentials"
    _extra = "bedrock"
    _remedy = "Run `aws configure` or `aws sso login`, or set AWS_PROFILE, or AWS_ACCESS_KEY_ID and its secret."

    def __init__(self, region: str, variables: Mapping[str, str] | None = None) -> None:
        super().__init__(variables)
        self._region = region
        self.secrets = frozenset(filter(None, map(self._variables.get, _AWS_SECRETS)))

    def _find(self) -> Any:
        from botocore.credentials import EnvProvider
        from botocore.exceptions import NoCredentialsError

        if found := EnvProvider(self._variables).load() or self._session().get_credentials():
            return found
        raise NoCredentialsError

    def _session(self) -> Any:
        """botocore reads only the process's variables, so it is told what ours say."""
        from botocore.session import Session

        session = Session()
        session.set_config_variable("region", self._region)
        for variable, setting in _AWS_SETTINGS.items():
            if value := self._variables.get(variable):
                session.set_config_variable(setting, value)
        if self._variables.get("AWS_EC2_METADATA_DISABLED", "").lower() == "true":
            session.get_component("credential_provider").remove("iam-role")
        return session

    def _headers(self, found: Any, url: str, body: bytes) -> dict[str, str]:
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest

        keys, request = found.get_frozen_credentials(), AWSRequest("POST", url, data=body)
        self.secrets = frozenset(filter(None, (keys.secret_key, keys.token)))  # AWS quotes the token in some refusals
        SigV4Auth(keys, "bedrock", self._region).add_auth(request)
        return dict(request.headers)

    def _may_pass(self, error: Exception) -> bool:
        from botocore import exceptions

        return isinstance(error, exceptions.ConnectionError | exceptions.HTTPClientError)
