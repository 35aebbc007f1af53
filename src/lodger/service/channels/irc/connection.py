"""One connection to an IRC server, signed in with SASL, on which every message names its sender's account."""

import asyncio
import base64
import re
import secrets
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import urlsplit

from irctokens.line import Line, build, tokenise

from lodger.core.text import one_line
from lodger.models.transport.system import trust
from lodger.service.channels.channel import ChannelError

_ANSWER_SECONDS = 60
_MAX_LINE_BYTES = 16_384
_MAX_REPLIES = 200  # lines that are kept of one answer
_SASL_CHUNK = 400
_LOGGED_IN, _SASL_DONE = "900", "903"
_END_OF_GREETING = ("376", "422")
_NICK_TAKEN = ("433", "437")
_REFUSALS = ("432", "464", "465", "902", "904", "905")  # of the nick, of this machine, or of the password


class Connection:
    """After `open`, `read` must be running for `ask` to get its answers."""

    def __init__(self, server: str, nick: str) -> None:
        self.nick = nick
        self.account = ""
        self.failure = ChannelError(f"The connection to {server} broke off.", "retry")  # why it ended
        self._server = server
        self._writer: asyncio.StreamWriter | None = None
        self._asking = asyncio.Lock()
        self._replies: asyncio.Queue[Line | None] | None = None  # None in it says that the connection has ended

    @property
    def is_open(self) -> bool:
        return bool(self._writer and not self._writer.is_closing())

    async def open(self, account: str, password: str) -> None:
        address = urlsplit(self._server)
        tls = trust() if address.scheme == "ircs" else None
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                self._reader, self._writer = await asyncio.open_connection(
                    address.hostname, address.port or (6697 if tls else 6667), ssl=tls, limit=_MAX_LINE_BYTES
                )
                await self._sign_in(account, password)
        except BaseException as error:
            self.close()
            if isinstance(error, OSError | ValueError):
                raise ChannelError(f"Can't reach {self._server}: {error!r}.", "retry") from None
            raise

    async def read(self, hear: Callable[[Line], None]) -> None:
        """Until the connection ends."""
        try:
            while True:
                line = await self._next_line()
                if line.command == "NICK" and line.source and line.hostmask.nickname == self.nick:
                    self.nick = line.params[0]
                elif self._replies and (line.command == "PONG" or line.command.isdecimal()):
                    self._replies.put_nowait(line)
                hear(line)
        except ChannelError as error:
            self.failure = error
        finally:
            self.close()

    async def ask(self, *words: str) -> list[Line]:
        """Gives the numeric replies. A server works in order, so they are all there once it has answered a PING."""
        async with self._asking:
            self.write(*words)
            self.write("PING", token := secrets.token_hex(4))
            self._replies, replies = asyncio.Queue(), list[Line]()
            try:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_ANSWER_SECONDS):
                        while reply := await self._replies.get():
                            if reply.command == "PONG" and reply.params[-1] == token:
                                return replies
                            replies = [*replies, reply][:_MAX_REPLIES]
            finally:
                self._replies = None
            self.close()
            raise ChannelError(f"{self._server} stopped answering.", "unknown")

    def write(self, command: str, *params: str) -> None:
        if re.search(r"[\0\r\n]", line := build(command, list(params)).format()):
            raise ChannelError("A line for IRC can't hold a line break.", "fatal")
        if not (self._writer and self.is_open):
            raise ChannelError(str(self.failure), "unknown")
        self._writer.write(f"{line}\r\n".encode(errors="replace"))

    def close(self) -> None:
        if self._writer:
            self._writer.transport.abort()
        if self._replies:
            self._replies.put_nowait(None)

    async def _sign_in(self, account: str, password: str) -> None:
        self.write("CAP", "LS", "302")
        self.write("NICK", self.nick)
        self.write("USER", "lodger", "0", "*", "Lodger")
        self.write("CAP", "REQ", "batch")  # marks the history that some servers replay
        self.write("CAP", "REQ", "account-tag")
        while (line := await self._next_line()).command not in _END_OF_GREETING:
            match line.command, *(each.strip() for each in line.params):
                case "CAP", _, "ACK", "account-tag":
                    self.write("CAP", "REQ", "sasl")
                case "CAP", _, "NAK", "account-tag":
                    raise self._no_accounts()
                case "CAP", _, "ACK", "sasl":
                    self.write("AUTHENTICATE", "PLAIN")
                case "CAP", _, "NAK", "sasl":
                    raise ChannelError(f"{self._server} offers no SASL. Its services may be down.", "retry")
                case "AUTHENTICATE", "+":
                    self._authenticate(base64.b64encode(f"\0{account}\0{password}".encode()).decode())
                case code, _, _, name, *_ if code == _LOGGED_IN:
                    self.account = name
                case code, *_ if code == _SASL_DONE:
                    self.write("CAP", "END")
                case code, *_ if code in _NICK_TAKEN:
                    self.write("NICK", f"{self.nick}{secrets.randbelow(1_000)}")
                case code, *_, reason if code in _REFUSALS:
                    said = f"{self._server} refused us: {one_line(reason, 200).rstrip('.')}."
                    raise ChannelError(f"{said} Check `account` and the password.", "fatal")
        if not self.account:
            raise self._no_accounts()
        self.nick = line.params[0]

    def _authenticate(self, proof: str) -> None:
        for start in range(0, len(proof) + 1, _SASL_CHUNK):
            self.write("AUTHENTICATE", proof[start : start + _SASL_CHUNK] or "+")

    def _no_accounts(self) -> ChannelError:
        return ChannelError(
            f"{self._server} does not name a sender's account, and anyone can take a nick."
            " Use a network that has IRCv3 account-tag and SASL.",
            "fatal",
        )

    async def _next_line(self) -> Line:
        while True:
            try:
                line = tokenise(await self._reader.readuntil(b"\n"))
            except (OSError, EOFError, asyncio.LimitOverrunError):
                raise self.failure from None
            except (ValueError, IndexError):
                continue  # it is empty, or no line of IRC
            if line.command == "ERROR":
                raise ChannelError(f"{self._server} hung up: {one_line(' '.join(line.params), 200)}", "retry")
            if line.command == "PING":
                self.write("PONG", *line.params)
            elif line.params:
                return line
