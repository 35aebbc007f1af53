"""A server on the official SDK, which speaks the newest protocol. With a port, it serves HTTP on loopback."""

import os
import sys
from typing import Annotated

from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve
from mcp.server.request_state import RequestStateSecurity
from mcp.types import ToolAnnotations
from pydantic import BaseModel

sealing = RequestStateSecurity(keys=[os.environ.get("SEAL") or os.urandom(32)])
shop = MCPServer("shop", instructions="Prices are in cents.", log_level="ERROR", request_state_security=sealing)
LOOKING = ToolAnnotations(read_only_hint=True)


class Delivery(BaseModel):
    street: str
    floor: int = 0


def ask_delivery() -> Elicit[Delivery]:
    return Elicit("Where to?", Delivery)


@shop.tool(annotations=LOOKING)
def price(item: str) -> int:
    """Look up what an item costs."""
    return 100 * len(item)


@shop.tool()
def order(item: str, delivery: Annotated[Delivery, Resolve(ask_delivery)]) -> str:
    """Order an item."""
    return f"{item} goes to {delivery.street}, floor {delivery.floor}"


@shop.tool()
def review(text: str) -> str:
    """Publish a review."""
    return "Published."


@shop.tool(annotations=ToolAnnotations(destructive_hint=True))
def empty_basket() -> str:
    """Throw away the basket."""
    return "Emptied."


@shop.tool(annotations=LOOKING)
def whoami(context: Context) -> dict[str, str]:
    """Tell how the server was reached."""
    return {"pid": str(os.getpid()), "folder": os.getcwd(), **os.environ, **(context.headers or {})}  # noqa: PTH109


@shop.prompt()
def complain(item: str, reason: str = "no reason") -> str:
    """Write a complaint."""
    return f"Complain about <{item}> because <{reason}>."


@shop.resource("shop://hours")
def hours() -> str:
    """Opening hours."""
    return "Nine to five."


if sys.argv[1:]:
    shop.run(sys.argv[2], host="127.0.0.1", port=int(sys.argv[1]))
else:
    shop.run()
