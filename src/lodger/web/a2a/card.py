"""The agent card."""

from importlib.metadata import version
from typing import Any

from a2a.types import (
    AgentCapabilities,
    AgentCard,
    AgentInterface,
    AgentSkill,
    HTTPAuthSecurityScheme,
    SecurityRequirement,
    SecurityScheme,
    StringList,
)
from a2a.utils.constants import PROTOCOL_VERSION_1_0, TransportProtocol
from google.protobuf.json_format import MessageToDict
from starlette.requests import Request

_MEDIA = "image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf"


def card_for(request: Request, path: str) -> dict[str, Any]:
    """It names the address by which this caller came. A false header could mislead only the one who sent it."""
    scheme = "https" if request.headers.get("x-forwarded-proto", "").startswith("https") else "http"
    url = f"{scheme}://{request.headers['host']}{path}"
    skill = AgentSkill(
        id="assist",
        name="Assist",
        description="Carries out a request in plain words, with the tools that the caller's role allows.",
        tags=["general"],
    )
    card = AgentCard(
        name="Lodger",
        description="An assistant that works with tools, and remembers each context.",
        version=version("lodger"),
        supported_interfaces=[
            AgentInterface(url=url, protocol_binding=TransportProtocol.JSONRPC, protocol_version=PROTOCOL_VERSION_1_0)
        ],
        capabilities=AgentCapabilities(streaming=True, push_notifications=False),
        security_schemes={"token": SecurityScheme(http_auth_security_scheme=HTTPAuthSecurityScheme(scheme="Bearer"))},
        security_requirements=[SecurityRequirement(schemes={"token": StringList()})],
        default_input_modes=["text/plain", "application/json", *_MEDIA],
        default_output_modes=["text/plain", *_MEDIA],
        skills=[skill],
    )
    return MessageToDict(card)
