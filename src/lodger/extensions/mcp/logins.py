"""OAuth. The SDK runs the flow, and we keep what it gains in the store, which no tool can read."""

from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx2
from mcp.client.auth import OAuthClientProvider
from mcp.client.auth.extensions.client_credentials import ClientCredentialsOAuthProvider
from mcp.shared.auth import AuthorizationCodeResult, OAuthClientInformationFull, OAuthClientMetadata, OAuthToken
from pydantic import AnyUrl

from lodger.extensions.mcp.peer import SignIn
from lodger.extensions.mcp.server import LOGINS, McpServer
from lodger.runtime.tools import ToolError
from lodger.stores.store import Store

_PERSON_SECONDS = 600
_REDIRECT_URI = "http://127.0.0.1/callback"


class Login:
    """It is the SDK's `TokenStorage` too. Without `sign_in`, it can use and renew a token but not get one."""

    def __init__(self, name: str, server: McpServer, store: Store, sign_in: SignIn | None) -> None:
        self.seconds = _PERSON_SECONDS if sign_in else 0  # to add to a deadline
        self._name = name
        self._server = server
        self._url = str(server.url)
        self._records = store.records
        self._sign_in = sign_in
        self._page = ""

    def auth(self) -> httpx2.Auth:
        server = self._server
        if server.grant == "client_credentials":
            assert server.client_id and server.client_secret
            return ClientCredentialsOAuthProvider(
                self._url, self, server.client_id, server.client_secret, issuer=server.issuer
            )
        us = OAuthClientMetadata(client_name="Lodger", redirect_uris=[AnyUrl(server.redirect_uri or _REDIRECT_URI)])
        document = server.client_id if self._is_client_document else None
        return OAuthClientProvider(
            self._url, us, self, self._note_page, self._code, document, select_scopes=self._scopes
        )

    async def get_tokens(self) -> OAuthToken | None:
        return OAuthToken.model_validate(kept) if (kept := await self._get("tokens")) else None

    async def set_tokens(self, tokens: OAuthToken) -> None:
        await self._put("tokens", tokens.model_dump(mode="json"))

    async def get_client_info(self) -> OAuthClientInformationFull | None:
        server = self._server
        if server.client_id and not self._is_client_document:
            return OAuthClientInformationFull(
                client_id=server.client_id,
                client_secret=server.client_secret,
                token_endpoint_auth_method="client_secret_basic" if server.client_secret else "none",
                issuer=server.issuer,
            )
        return OAuthClientInformationFull.model_validate(kept) if (kept := await self._get("client")) else None

    async def set_client_info(self, client_info: OAuthClientInformationFull) -> None:
        await self._put("client", client_info.model_dump(mode="json"))

    @property
    def _is_client_document(self) -> bool:
        """An id that is an address needs no registration: the page there describes the client."""
        return (self._server.client_id or "").startswith("https://")

    async def _scopes(self, wanted: list[str]) -> list[str]:
        """The SDK asks this before it registers a client. What a call lacked is remembered for the next sign-in."""
        scopes = list(dict.fromkeys([*(await self._get("scopes") or ()), *wanted]))
        if self._sign_in is None:
            await self._put("scopes", scopes)
            raise ToolError(f"The user has to sign in first, with: lodger mcp login {self._name}")
        return scopes

    async def _note_page(self, url: str) -> None:
        if urlsplit(url).scheme not in ("http", "https"):
            raise ToolError("Its sign-in page is not a web address.")
        self._page = url

    async def _code(self) -> AuthorizationCodeResult:
        assert self._sign_in
        fields = dict(parse_qsl(urlsplit(await self._sign_in(self._page)).query))
        if "code" not in fields:
            raise ToolError(f"The sign-in gave no code. {fields.get('error', '')[:200]}".strip())
        return AuthorizationCodeResult(code=fields["code"], state=fields.get("state"), iss=fields.get("iss"))

    async def _get(self, field: str) -> Any:
        record = await self._records.get(LOGINS, self._url)
        return record.value.get(field) if record else None

    async def _put(self, field: str, value: Any) -> None:
        record = await self._records.get(LOGINS, self._url)
        await self._records.put(LOGINS, self._url, (record.value if record else {}) | {field: value})
