"""What the channels whose platforms post to `/hooks/NAME` share."""

import hmac
from abc import abstractmethod

import msgspec

from lodger.core.errors import LodgerError
from lodger.service.channels.channel import Callback, Channel, Receipt


class Forged(Exception):
    """Nothing shows that the platform sent this. Its text goes to the caller, who may be anyone."""


class CalledChannel(Channel):
    async def hear(self, callback: Callback) -> Receipt:
        try:
            return await self.take(callback) if callback.method == "POST" else self.greet(callback)
        except Forged as why:
            return Receipt(401, str(why))
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return Receipt(400, "The body is not as the platform sends it.")
        except LodgerError:
            return Receipt(503, "It could not be checked or stored. Send it again later.")

    @abstractmethod
    async def take(self, callback: Callback) -> Receipt:
        """Checks who sent a POST, and gives its messages to the host."""

    def greet(self, callback: Callback) -> Receipt:
        """Answers a GET."""
        return Receipt(405, "Send it with POST.")


def has_hub_signature(callback: Callback, secret: str) -> bool:
    """As GitHub and Meta sign."""
    wanted = "sha256=" + hmac.digest(secret.encode(), callback.body, "sha256").hex()
    return is_same(callback.headers.get("x-hub-signature-256", ""), wanted)


def is_same(given: str, wanted: str) -> bool:
    """In constant time, whatever a stranger put in it."""
    return hmac.compare_digest(given.encode(errors="replace"), wanted.encode())
