"""A request's JSON, within limits, and fit to be stored by either database."""

import asyncio
import json
import math
import re
from collections import Counter
from typing import Any, NoReturn

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

from nfweave.models.errors import Fault, InputError, shorten
from nfweave.models.readers.document import MAX_DEPTH
from nfweave.orchestrator.rest.limits import ARRIVAL_SECONDS, MAX_BODY_BYTES

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


async def read_object(request: Request, *, optional: bool = False) -> dict[str, Any]:
    raw = await _read(request)
    if optional and not raw:
        return {}
    try:
        data = _DECODER.decode(raw.decode("utf-8-sig"))
    except json.JSONDecodeError as error:
        _fail(f"the body is not valid JSON: {error.msg}", f"check line {error.lineno}, column {error.colno}")
    except UnicodeDecodeError:
        _fail("the body is not UTF-8", "send JSON in UTF-8")
    except (RecursionError, ValueError):
        _fail("a value is too long or too deeply nested", f"the limit is {MAX_DEPTH} levels")
    if not isinstance(data, dict):
        _fail("the body is not a JSON object", 'write it like {"key": "value"}')
    # Most bodies have too few brackets and escapes to need the walk.
    if b"\\u" in raw or raw.count(b"{") + raw.count(b"[") > MAX_DEPTH:
        _check(data, 1)
    return data


async def _read(request: Request) -> bytearray:
    body, stated = bytearray(), int(request.headers.get("content-length", 0))
    _check_size(stated)
    try:
        async with asyncio.timeout(ARRIVAL_SECONDS):
            async for chunk in request.stream():
                body += chunk
                _check_size(len(body))
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(
            408, f"The body did not arrive within {ARRIVAL_SECONDS} s.", {"Connection": "close"}
        ) from None
    return body


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise HTTPException(413, f"A body may have up to {MAX_BODY_BYTES:,} bytes.")


def _check(value: Any, depth: int) -> None:
    if isinstance(value, str) and _UNSTORABLE.search(value):
        _fail(f"{shorten(value)} holds a NUL or half a surrogate pair", "use printable text")
    if isinstance(value, dict | list):
        if depth > MAX_DEPTH:
            _fail("the nesting is too deep", f"the limit is {MAX_DEPTH} levels")
        for each in (*value, *value.values()) if isinstance(value, dict) else value:
            _check(each, depth + 1)


def _mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(result := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        _fail(f"the key {shorten(key)} is repeated", "keep one of them")
    return result


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        _fail(f"{shorten(text)} is not a finite number", "write digits only")
    return number


def _fail(cause: str, fix: str) -> NoReturn:
    raise InputError(Fault(cause, fix)) from None


_DECODER = json.JSONDecoder(object_pairs_hook=_mapping, parse_float=_finite, parse_constant=_finite)
