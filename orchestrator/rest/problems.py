"""Every error as an RFC 9457 answer."""

import logging
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from sqlalchemy.exc import SQLAlchemyError
from starlette.exceptions import HTTPException

from nfweave.models.errors import InputError
from nfweave.models.service.answers import Objection, RejectedError
from nfweave.models.service.resources import Mistake, Problem
from nfweave.orchestrator.service.desk import BusyError

MEDIA_TYPE = "application/problem+json"
_STATUS: dict[Objection, int] = {"forbidden": 403, "not_found": 404, "conflict": 409, "stale": 412, "invalid": 422}
_SOON = {"Retry-After": "1"}

log = logging.getLogger("nfweave.rest")


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None, **members: Any) -> Response:
    usual: dict[int, dict[str, Any]] = {
        409: {"reason": detail, "refusal": None},
        422: {"errors": [Mistake(detail=detail, fix=None)]},
    }
    members = usual.get(status, {}) | members
    body = Problem(type="about:blank", title=HTTPStatus(status).phrase, status=status, detail=detail, **members)
    return Response(body.model_dump_json(exclude_unset=True), status, headers, MEDIA_TYPE)


def too_many(detail: str, seconds: int) -> HTTPException:
    return HTTPException(429, detail, {"Retry-After": str(seconds)})


def _malformed(mistakes: list[Mistake]) -> Response:
    first, more = mistakes[0], len(mistakes) - 1
    detail = first.detail + (f"; {first.fix}" if first.fix else "") + (f" (and {more} more)" if more else "")
    return problem(422, detail, errors=mistakes)


def _methods_beside(endpoint: object, routes: Sequence[APIRoute]) -> str:
    """Starlette names only those of the first route at an address."""
    paths = {each.path for each in routes if each.endpoint is endpoint}
    return ", ".join(sorted({method for each in routes if each.path in paths for method in each.methods or ()}))


def answer_errors(app: FastAPI, routes: Sequence[APIRoute]) -> None:
    @app.exception_handler(RejectedError)
    async def rejected(_: Request, error: RejectedError) -> Response:
        return problem(_STATUS[error.kind], str(error), **error.details)

    @app.exception_handler(InputError)
    async def bad_input(_: Request, error: InputError) -> Response:
        return _malformed([Mistake(detail=each.cause, fix=each.fix) for each in error.faults])

    @app.exception_handler(RequestValidationError)
    async def bad_parameter(_: Request, error: RequestValidationError) -> Response:
        return _malformed([Mistake(detail=f"{each['loc'][1]}: {each['msg']}", fix=None) for each in error.errors()])

    @app.exception_handler(HTTPException)
    async def plain(request: Request, error: HTTPException) -> Response:
        if error.status_code == 405 and (allowed := _methods_beside(request.scope.get("endpoint"), routes)):
            return problem(error.status_code, f"This address takes {allowed}.", {"Allow": allowed})
        return problem(error.status_code, error.detail, error.headers)

    @app.exception_handler(BusyError)
    async def busy(_: Request, __: BusyError) -> Response:
        return problem(503, "Too many requests are waiting. Nothing was changed.", _SOON)

    @app.exception_handler(SQLAlchemyError)
    async def unreachable(_: Request, error: SQLAlchemyError) -> Response:
        # Only its kind, since a driver's text may quote the database's address or a row.
        log.warning("the database failed", extra={"cause": type(getattr(error, "orig", error)).__name__})
        return problem(503, "The database cannot be reached. A change may or may not have been stored.", _SOON)
