"""One connection to an XMPP server, over verified TLS."""

import asyncio
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any, Literal

from slixmpp import JID, ClientXMPP

from lodger.models.transport.system import trust
from lodger.service.channels.channel import ChannelError

_ANSWER_SECONDS = 30


@asynccontextmanager
async def connected(jid: JID, password: str, host: str | None, port: int) -> AsyncIterator[ClientXMPP]:
    """With no `host`, DNS names the server. The certificate must be for the domain of `jid` either way."""
    client = ClientXMPP(jid, password, ssl_context=trust())
    client.enable_direct_tls = not host
    client.max_redirects = -1  # one may come before TLS, and would change whose certificate is expected
    client.auto_authorize = None
    for plugin in ("xep_0199", "xep_0313", "xep_0441"):  # ping, the archive and its preferences
        client.register_plugin(plugin)
    try:
        await _sign_in(client, host, port)
        yield client
    finally:
        client.cancel_connection_attempt()
        client.abort()
        if client._run_out_filters:  # slixmpp leaves this task to the garbage collector
            client._run_out_filters.cancel()


async def _sign_in(client: ClientXMPP, host: str | None, port: int) -> None:
    server = f"The XMPP server of {client.boundjid.domain}"
    outcomes = asyncio.Queue[ChannelError | None]()

    def fail_on(event: str, problem: str, kind: Literal["retry", "fatal"]) -> None:
        def fail(cause: object) -> None:
            detail = f" ({cause})" if isinstance(cause, OSError | str) else ""
            outcomes.put_nowait(ChannelError(f"{server} {problem}{detail}.", kind))

        client.add_event_handler(event, fail)

    def demand_tls(_: object) -> None:
        if not _is_encrypted(client):
            outcomes.put_nowait(ChannelError(f"{server} offers no TLS.", "retry"))

    client.add_event_handler("session_start", demand_tls)
    client.add_event_handler("failed_all_auth", demand_tls)
    client.add_event_handler("session_start", lambda _: outcomes.put_nowait(None))
    fail_on("failed_all_auth", "refused us. Check `jid` and the password", "fatal")
    fail_on("ssl_invalid_chain", "has a certificate that can't be trusted", "retry")
    fail_on("reconnect_delay", "can't be reached. Check `jid`, `host` and `port`", "retry")
    fail_on("disconnected", "hung up", "retry")
    client.connect(host, port)
    outcome: ChannelError | None = ChannelError(f"{server} did not answer.", "retry")
    with suppress(TimeoutError):
        async with asyncio.timeout(_ANSWER_SECONDS):
            outcome = await outcomes.get()
    if outcome:
        raise outcome


def _is_encrypted(client: ClientXMPP) -> bool:
    return isinstance(client.socket, ssl.SSLObject | ssl.SSLSocket)


async def answer(client: ClientXMPP, request: Any) -> Any:
    """The answer to a request that slixmpp has sent. It would itself wait on, though the connection had ended."""
    done, _ = await asyncio.wait(
        [request, client.disconnected],
        timeout=_ANSWER_SECONDS if client.transport else 0,
        return_when="FIRST_COMPLETED",
    )
    if request not in done:
        request.cancel()
        raise ChannelError("The XMPP server stopped answering.", "unknown")
    return request.result()
