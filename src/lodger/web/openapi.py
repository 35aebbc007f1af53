"""The OpenAPI description, made from the routes and the types that serve them."""

from collections.abc import Sequence
from http import HTTPStatus
from inspect import getdoc
from types import NoneType, UnionType
from typing import Any, get_args

import msgspec
from starlette.responses import Response

from lodger.web.refusals import Failure
from lodger.web.routes import Route

_TEXT = {"type": "string"}


def description_of(routes: Sequence[Route]) -> dict[str, Any]:
    bodies = [route.types["body"] for route in routes if "body" in route.types]
    answers = [kind for route in routes for kind in _answers(route) if not hasattr(kind, "media_type")]
    kinds = [Failure, *bodies, *answers]
    schemas, components = msgspec.json.schema_components(kinds, ref_template="#/components/schemas/{name}")
    schema_of = dict(zip(kinds, schemas, strict=True))
    paths: dict[str, dict[str, Any]] = {}
    for route in routes:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, schema_of)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Lodger", "version": "1", "description": "Expect new fields and new types of event."},
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _answers(route: Route) -> tuple[Any, ...]:
    kind = route.types["return"]
    return get_args(kind) if isinstance(kind, UnionType) else (kind,)


def _operation(route: Route, schema_of: dict[Any, Any]) -> dict[str, Any]:
    responses = {
        str(status): {"description": HTTPStatus(status).phrase, **_content(kind, schema_of)}
        for kind in _answers(route)
        for status in [route.status_of(kind)]
    }
    operation: dict[str, Any] = {
        "operationId": route.handler.__name__,
        "description": getdoc(route.handler),
        "security": [{"token": []}] if route.access == "token" else [],
        "parameters": _parameters(route),
        "responses": responses | {"default": {"description": "A refusal", **_content(Failure, schema_of)}},
    }
    return operation | ({"requestBody": _content(route.types["body"], schema_of)} if "body" in route.types else {})


def _content(kind: Any, schema_of: dict[Any, Any]) -> dict[str, Any]:
    if kind is NoneType:
        return {}
    if kind is bytes:
        return {"content": {"*/*": {"schema": {}}}}
    if isinstance(kind, type) and issubclass(kind, Response):
        return {"content": {getattr(kind, "media_type", "*/*"): {"schema": _TEXT}}}
    return {"content": {"application/json": {"schema": schema_of[kind]}}}


def _parameters(route: Route) -> list[dict[str, Any]]:
    query = route.types.get("query")
    fields = msgspec.json.schema(query)["$defs"][query.__name__] if query else {"properties": {}}
    return [
        *({"name": name, "in": "path", "required": True, "schema": _TEXT} for name in route.pattern.groupindex),
        *({"name": name, "in": "header", "schema": _TEXT} for name in route.headers),
        *(
            {"name": name, "in": "query", "required": name in fields.get("required", ()), "schema": schema}
            for name, schema in fields["properties"].items()
        ),
    ]
