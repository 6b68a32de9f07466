"""The layer round every request: its line in the log, its usual headers, and an answer whatever goes wrong."""

import logging
import time

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nfweave.orchestrator.rest.calls import ROOT
from nfweave.orchestrator.rest.problems import problem
from nfweave.orchestrator.store.tokens import redacted

_LONGEST_PATH = 500
_API_HEADERS = (b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")

log = logging.getLogger("nfweave.access")


class Access:
    """No header, query or body is logged, since any of them may hold a secret."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, status = time.perf_counter(), None

        async def sending(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                if scope["path"].startswith(ROOT):
                    message["headers"] = [*message["headers"], *_API_HEADERS]
            await send(message)

        try:
            await self._app(scope, receive, sending)
        except Exception:
            log.exception("a request failed")
            if status is None:
                await problem(500, "The fault is nfweave's. The log has the details.")(scope, receive, sending)
        finally:
            if status != 200 or not scope["path"].endswith("/healthz"):
                _log(scope, status, time.perf_counter() - started)


def _log(scope: Scope, status: int | None, seconds: float) -> None:
    actor, tenant = scope.get("caller", (None, None))
    fields = {
        "method": scope["method"],
        "path": redacted(scope["path"])[:_LONGEST_PATH],
        "status": status,
        "ms": round(seconds * 1000, 2),
        "client": (scope.get("client") or [None])[0],
        "actor": actor,
        "tenant": tenant,
    }
    log.info("request", extra=fields)
