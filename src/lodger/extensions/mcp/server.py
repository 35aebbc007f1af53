"""How to reach one server. It is also the table `[mcp.NAME]` of the settings."""

import re
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from lodger.core.errors import UsageError
from lodger.core.masking import secret_variables

LOGINS = "mcp.logins"  # records by a server's URL, so that no other address is ever sent its token


class McpServer(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, kw_only=True):
    """A `command` that speaks MCP on stdin and stdout, or the `url` of a server.

    env, folder: of the command. It inherits only a few plain variables, such as PATH and HOME.
    sse: the server takes only the older transport of that name.
    description: a few words for the system prompt, so that the model knows what to look for.
    tools: those to offer, by the server's names for them, which may hold `*`.
    timeout: the seconds that it may take to start, and that a call may go without progress.
    client_id, client_secret, redirect_uri: for OAuth, where clients can't register themselves.
    grant: with "client_credentials", that client signs in at `issuer`, and no person has to.
    """

    command: Sequence[str] = ()  # a program that speaks MCP on stdio, with its arguments
    env: dict[str, str] = {}  # its variables, beside a few plain ones such as `PATH` and `HOME`
    folder: str | None = None  # where it starts
    url: str | None = None  # a server on Streamable HTTP, in place of a command
    headers: dict[str, str] = {}  # for each request to it
    sse: bool = False  # it takes only the older transport of that name
    description: str = ""  # a few words for the prompt
    tools: Sequence[str] = ("*",)  # those to offer, by the server's names, which may hold `*`
    timeout: float = 60  # seconds to start, and for a call to go without progress
    enabled: bool = True  # false keeps the table and leaves the server out
    # For OAuth where a client can't register itself. It may be a metadata document's address.
    client_id: str | None = None
    client_secret: str | None = None  # that client's
    redirect_uri: str | None = None  # the one that it is registered with
    # With `client_credentials` it signs in with no person.
    grant: Literal["authorization_code", "client_credentials"] = "authorization_code"
    issuer: str | None = None  # where it does that

    def __post_init__(self) -> None:
        if isinstance(self.command, str) or isinstance(self.tools, str):
            raise UsageError('command and tools are lists, as in command = ["npx", "some-server"]')
        if bool(self.command) == bool(self.url):
            raise UsageError("An MCP server has either a command or a url")
        if self.url and not self.url.lower().startswith(("http://", "https://", "${")):
            raise UsageError("The url of an MCP server begins with http:// or https://")
        if (self.env or self.folder) if self.url else (self.headers or self.sse or self.client_id):
            raise UsageError("env and folder go with a command. headers, sse and client_id go with a url")
        if not (isinstance(self.timeout, int | float) and 0 < self.timeout <= 3_600):
            raise UsageError("The timeout of an MCP server is a number of seconds up to 3,600")
        if self.grant == "client_credentials" and not (self.client_id and self.client_secret and self.issuer):
            raise UsageError("That grant takes a client_id, a client_secret and an issuer")

    @property
    def secrets(self) -> list[str]:
        named = self.env | {name.replace("-", "_"): value for name, value in self.headers.items()}
        tokens = [
            value.split()[-1] for name, value in named.items() if name.lower() == "authorization" and value.strip()
        ]
        return [*secret_variables(named).values(), *tokens, *filter(None, [self.client_secret])]


def checked_name(name: str) -> str:
    """It can't hold `__`, which parts it from the name of a tool."""
    if not (isinstance(name, str) and len(name) <= 32 and re.fullmatch(r"[a-zA-Z0-9-]+(_[a-zA-Z0-9-]+)*", name)):
        raise UsageError(f"{name!r:.80} can't name an MCP server. Use up to 32 letters, digits, '-' and single '_'.")
    return name
