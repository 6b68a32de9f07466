"""The OpenAPI document. Routes read their own bodies, so those are described from the models here."""

from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from nfweave.models.fields import Strict
from nfweave.models.readers.document import MAX_DEPTH
from nfweave.models.rules import MAX_RULES
from nfweave.models.schema import AsWritten
from nfweave.models.service.resources import Problem
from nfweave.orchestrator.rest import limits
from nfweave.orchestrator.rest.problems import MEDIA_TYPE

INTRODUCTION = f"""
Tenants book chains of network functions with an SLA. Operators see and steer the network that carries them.

Send `Authorization: Bearer TOKEN`. Errors are RFC 9457 problems, and times are RFC 3339.
A call that answers 202 goes on in the background: poll its `Location`, or follow `/v1/events`.

A body may have {limits.MAX_BODY_BYTES:,} bytes and {MAX_DEPTH} levels, and a chain {MAX_RULES:,} firewall rules.
The examples fit the scenario `example:starter`. Those of tables need a P4 switch too.
"""
TAGS = {
    "Chains": "For tenants and operators. A tenant sees only its own.",
    "Programs": "P4 programs and their tables, for tenants and operators. A tenant sees only its own.",
    "Activity": "For tenants and operators. A tenant sees only its own.",
    "Network": "For operators.",
    "Studies": "For operators.",
    "Accounts": "For operators, except `/v1/me`.",
    "Health": "No token is needed.",
}

_REFERENCE = "#/components/schemas/{model}"
_NULL = {"type": "null"}
_MEANINGS = {
    401: "The token is missing, unknown, expired or revoked.",
    403: "The action, an address or the quota is not the caller's.",
    404: "There is no such thing, or it is another tenant's.",
    408: "The body took too long to arrive.",
    409: "It cannot be done as things are. Nothing has changed.",
    412: "`If-Match` names another revision.",
    413: "The body is too large.",
    422: "The request is malformed.",
    429: "Too many requests, streams or wrong tokens.",
    503: "The database cannot be reached, or too many requests are waiting.",
}
_HEADERS = {
    "ETag": "The chain's revision, for `If-Match`.",
    "Location": "Where to read it.",
    "Retry-After": "Seconds to wait.",
    "WWW-Authenticate": "The Bearer challenge.",
}
_HEADER_OF = {401: "WWW-Authenticate", 429: "Retry-After", 503: "Retry-After"}
_models: dict[type[BaseModel], None] = {}


def _or(*others: str, kind: dict[str, Any], given: Any) -> dict[str, Any]:
    return kind if given.get("strict") else kind | {"type": [kind["type"], *others]}


class _AsRead(AsWritten):
    """The models also read YAML, where every value is text, so unless strict they take one type for another."""

    def int_schema(self, schema: Any) -> dict[str, Any]:
        return _or("string", kind=super().int_schema(schema), given=schema)

    def float_schema(self, schema: Any) -> dict[str, Any]:
        return _or("string", kind=super().float_schema(schema), given=schema)

    def str_schema(self, schema: Any) -> dict[str, Any]:
        return _or("number", kind=super().str_schema(schema), given=schema)

    def bool_schema(self, schema: Any) -> dict[str, Any]:
        return _or("string", "number", kind=super().bool_schema(schema), given=schema)

    def default_schema(self, schema: Any) -> dict[str, Any]:
        """A null is read as a key left out."""
        described = super().default_schema(schema)
        if _NULL in described.get("anyOf", ()):
            return described
        notes: dict[str, Any] = {key: described.pop(key) for key in ("default", "examples") if key in described}
        return {"anyOf": [*described.get("anyOf", [described]), _NULL], **notes}


def reference(model: type[BaseModel]) -> dict[str, str]:
    _models[model] = None
    return {"$ref": _REFERENCE.format(model=model.__name__)}


def body(model: type[BaseModel] | None, *, required: bool = True, **examples: dict[str, Any]) -> dict[str, Any]:
    """For a route's `openapi_extra`. With no model, it is a merge patch of any keys."""
    shown = {name: {"summary": name.replace("_", " "), "value": value} for name, value in examples.items()}
    content = {"schema": reference(model) if model else {"type": "object"}, "examples": shown}
    kinds = ["application/json"] if model else ["application/merge-patch+json", "application/json"]
    return {"requestBody": {"required": required, "content": dict.fromkeys(kinds, content)}}


def headers(*names: str) -> dict[str, Any]:
    return {"headers": {name: {"description": _HEADERS[name], "schema": {"type": "string"}} for name in names}}


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """For a route's `responses`."""
    content = {MEDIA_TYPE: {"schema": reference(Problem)}}
    return {
        status: {"description": _MEANINGS[status], "content": content}
        | (headers(_HEADER_OF[status]) if status in _HEADER_OF else {})
        for status in statuses
    }


def accepted(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """The `responses` of a route that starts an operation."""
    return {202: {"description": "It has begun.", **headers("Location")}, **problems(*statuses)}


def describe(app: FastAPI) -> None:
    """It is done at the first request for the document, which keeps the start quick."""
    generated = app.openapi

    def document() -> dict[str, Any]:
        whole = generated()
        if Problem.__name__ not in (schemas := whole["components"]["schemas"]):
            bodies = _definitions([each for each in _models if issubclass(each, Strict)], _AsRead)
            answers = _definitions([each for each in _models if not issubclass(each, Strict)], AsWritten)
            whole["components"]["schemas"] = dict(sorted((bodies | answers | schemas).items()))
            for each in (each for model in schemas.values() for each in model.get("properties", {}).values()):
                _as_list(each)
            for operation in (each for path in whole["paths"].values() for each in path.values()):
                _complete(operation)
        return whole

    app.openapi = document  # type: ignore[method-assign]


def _definitions(models: list[type[BaseModel]], generator: type[AsWritten]) -> dict[str, Any]:
    _, found = models_json_schema(
        [(each, "validation") for each in models], ref_template=_REFERENCE, schema_generator=generator
    )
    return dict(found["$defs"])


def _as_list(schema: dict[str, Any]) -> None:
    """Every pair here is of one type, and many tools cannot read `prefixItems`."""
    for each in schema.get("anyOf", [schema]):
        if "prefixItems" in each:
            each["items"] = each.pop("prefixItems")[0]


def _complete(operation: dict[str, Any]) -> None:
    if "requestBody" in operation:
        operation["responses"] |= {str(status): each for status, each in problems(408, 413).items()}
    operation["responses"] = dict(sorted(operation["responses"].items()))
    for schema in (each["schema"] for each in operation.get("parameters", ())):
        # A parameter is left out, never null.
        if _NULL in schema.get("anyOf", ()):
            schema |= schema.pop("anyOf")[0]
