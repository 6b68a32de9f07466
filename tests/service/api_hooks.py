"""Hooks that let Schemathesis get past the first checks, and keep it from hanging or locking itself out."""

import json
import os
from zlib import crc32

import schemathesis

from tests.service.api import chain

_KNOWN = {
    "/v1/devices": {"sites": ["metro"], "site": None},
    "/v1/links": {"between": ["office", "metro"], "latency": "1ms", "capacity": "1Gbps"},
    "/v1/tenants": {"prefixes": ["10.0.0.0/8"]},
}


@schemathesis.hook
def before_call(context, case, kwargs):
    if case.path == "/v1/events" and case.query.get("follow") in (None, True, "true", "True"):
        case.query["follow"] = "false"
    if case.path == "/v1/tokens/{id}" and case.path_parameters.get("id") == os.environ["OWN_TOKEN_ID"]:
        case.path_parameters["id"] = "none"
    if case.method == "POST" and isinstance(case.body, dict) and case.meta.generation.mode.is_positive:
        case.body = _with_known_names(case.path, case.body)


def _with_known_names(path, body):
    """Most bodies get names that the network has, which no generator would hit on."""
    number = crc32(json.dumps(body, default=str).encode()) % 256
    usual = {key: value for key, value in chain(number).items() if key != "name"}
    return body | (usual if path in ("/v1/chains", "/v1/quotes") else _KNOWN.get(path, {})) if number % 4 else body
