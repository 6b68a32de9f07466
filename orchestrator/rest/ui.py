"""The web UI's files. They hold no data, so they need no token."""

import hashlib
from importlib.resources import files

from fastapi import FastAPI, Request, Response

from nfweave.orchestrator.rest import ui_map

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types map"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    # Browsers ask each time, so that an upgrade never leaves them with a mix of versions.
    "Cache-Control": "no-cache",
}
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_FROM_THE_REPORTS = "report.css", "format.js", "table.js", "map.js"


def mount(app: FastAPI) -> None:
    """The page is at /, and what it loads is under /ui."""
    app.include_router(ui_map.router)
    root = files("nfweave.dashboards")
    for file in (*root.joinpath("ui").iterdir(), *(root.joinpath("assets", name) for name in _FROM_THE_REPORTS)):
        if media_type := _TYPES.get(file.name.rpartition(".")[2]):
            _serve(app, "/" if file.name == "index.html" else f"/ui/{file.name}", file.read_bytes(), media_type)


def _serve(app: FastAPI, path: str, content: bytes, media_type: str) -> None:
    tag = f'"{hashlib.sha256(content).hexdigest()[:16]}"'
    headers = _HEADERS | {"ETag": tag}

    async def send(request: Request) -> Response:
        if tag in request.headers.get("if-none-match", ""):
            return Response(status_code=304, headers=headers)
        return Response(content, headers=headers, media_type=media_type)

    app.add_route(path, send, include_in_schema=False)
