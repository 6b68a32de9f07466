"""`GET /metrics`, for Prometheus. No label names a tenant or a chain, or repeats anything that a caller sent."""

import re
import time
from collections.abc import Awaitable, Callable
from functools import cache
from http import HTTPMethod
from typing import Any

from fastapi import Depends, FastAPI, Response
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, disable_created_metrics
from prometheus_client.exposition import CONTENT_TYPE_LATEST, generate_latest
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nfweave.orchestrator.rest.gauges import Gauges
from nfweave.orchestrator.service.desk import Desk
from nfweave.orchestrator.store.database import Database

_SECONDS = 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10
_METHODS = frozenset(HTTPMethod.__members__)
_ADMISSIONS = {("POST", "/v1/chains"): "create", ("PATCH", "/v1/chains/{}"): "change"}
_OUTCOMES = {202: "admitted", 409: "refused", 403: "forbidden"}


def mount(app: FastAPI, desk: Desk, database: Database, operator_dependency: Callable[..., Any]) -> None:
    """Call it after other middleware has been added, so that what that turns away is counted too."""
    disable_created_metrics()  # type: ignore[no-untyped-call]
    registry = CollectorRegistry()
    registry.register(Gauges(desk, database))
    ProcessCollector(registry=registry)
    app.add_middleware(_Measuring, requests=_Requests(registry))

    @app.get("/metrics", dependencies=[Depends(operator_dependency)], include_in_schema=False)
    def metrics() -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)


class _Requests:
    def __init__(self, registry: CollectorRegistry) -> None:
        self._answers = Counter(
            "nfweave_http_requests", "Requests that were answered.", ["method", "route", "status"], registry=registry
        )
        self._durations = Histogram(
            "nfweave_http_request_duration_seconds",
            "Time until the answer begins.",
            ["method", "route"],
            buckets=_SECONDS,
            registry=registry,
        )
        self._admissions = Counter(
            "nfweave_admissions", "Decisions on new and changed chains.", ["action", "outcome"], registry=registry
        )
        # A rate misses the first increase of a series that does not start at 0.
        for action in _ADMISSIONS.values():
            for outcome in _OUTCOMES.values():
                self._admissions.labels(action, outcome)
        self._series = cache(self._look_up)

    def _look_up(self, method: str, route: str, status: int) -> tuple[Histogram, list[Counter]]:
        counters = [self._answers.labels(method, route, status)]
        action = _ADMISSIONS.get((method, re.sub(r"{\w+}", "{}", route)))
        if action and status in _OUTCOMES:
            counters.append(self._admissions.labels(action, _OUTCOMES[status]))
        return self._durations.labels(method, route), counters

    def count(self, scope: Scope, status: int, seconds: float) -> None:
        # Recent FastAPI keeps an included router's prefix apart from its routes.
        route = scope.get("fastapi", {}).get("effective_route_context") or scope.get("route")
        method = scope["method"] if scope["method"] in _METHODS else "other"
        durations, counters = self._series(method, getattr(route, "path", None) or "other", status)
        durations.observe(seconds)
        for counter in counters:
            counter.inc()


class _Measuring:
    """A request is timed until its answer begins, so a stream of events does not count as a slow one."""

    def __init__(self, app: ASGIApp, requests: _Requests) -> None:
        self._app = app
        self._requests = requests

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began, answered = time.perf_counter(), False

        def counting(message: Message) -> Awaitable[None]:
            nonlocal answered
            if message["type"] == "http.response.start":
                answered = True
                self._requests.count(scope, message["status"], time.perf_counter() - began)
            return send(message)

        try:
            return await self._app(scope, receive, counting)
        except Exception:
            # The 500 is sent further out.
            if not answered:
                self._requests.count(scope, 500, time.perf_counter() - began)
            raise
