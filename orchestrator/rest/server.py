"""One replica, from its start to a clean stop."""

import socket
import sys
from contextlib import ExitStack
from pathlib import Path
from types import FrameType

import uvicorn
from fastapi import FastAPI

from nfweave.models.errors import Fault, InputError, shorten, suggest
from nfweave.models.memory import collect_steadily
from nfweave.models.scenario import Scenario
from nfweave.orchestrator.rest.app import create_app
from nfweave.orchestrator.rest.heads import BoundedHttp
from nfweave.orchestrator.rest.listening import BACKLOG, Listener
from nfweave.orchestrator.service import wired
from nfweave.orchestrator.service.desk import Desk
from nfweave.orchestrator.service.logs import log_as_json
from nfweave.orchestrator.service.opening import open_books
from nfweave.orchestrator.service.worker import Settings, Worker
from nfweave.orchestrator.store.database import Database
from nfweave.orchestrator.store.granting import first_token
from nfweave.southbound.registry import driver_names

_GRACE_SECONDS = 15
_KEEP_ALIVE_SECONDS = 75
"""Longer than clients and proxies keep a connection, so that it is they who close it."""


class Server(uvicorn.Server):
    def __init__(self, app: FastAPI, listener: Listener) -> None:
        certificate, key = listener.tls or (None, None)
        config = uvicorn.Config(
            app,
            ssl_certfile=certificate,
            ssl_keyfile=key,
            backlog=BACKLOG,
            http=BoundedHttp,
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        super().__init__(config)
        self._feed = app.state.replica.feed

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Uvicorn's own raises the signal again, which would skip the rest of the shutdown."""
        self.force_exit, self.should_exit = self.should_exit, True

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._feed.close()
        await super().shutdown(sockets)


def serve(
    scenario: Scenario, listener: Listener, settings: Settings, rate_limit: float, *, take_over: bool = False
) -> None:
    """Until SIGTERM or SIGINT."""
    if settings.driver not in driver_names():
        raise InputError(Fault(f"unknown driver {shorten(settings.driver)}", suggest(settings.driver, driver_names())))
    running: set[str] = set()
    if settings.driver == "network":
        running = wired.chains_running(scenario, Path(settings.wiring) if settings.wiring else None)
    with ExitStack() as stack:
        database = Database(settings.database).migrate()
        stack.callback(database.close)
        if running and not take_over:
            wired.check_all_known(database, running)
        if differences := open_books(database, scenario):
            _say("The scenario differs from what the database holds:", *(f"  {each}" for each in differences))
        stack.callback(Worker(settings).close)
        desk = Desk(database)
        stack.callback(desk.close)
        server = Server(create_app(database, desk, settings.driver, rate_limit), listener)
        # From here on a signal asks for a clean stop, however early it comes.
        stack.enter_context(server.capture_signals())
        listener.listen()
        if token := first_token(database):
            print(f"Operator token, shown only this once: {token}", flush=True)
        if listener.exposed:
            _say("Warning: without --tls-cert, or a proxy that adds TLS, tokens cross the network in the clear.")
        _say(f"Serving {scenario.name} from {database} at {listener.url} (API docs: {listener.url}/docs)")
        log_as_json()
        collect_steadily()
        server.run([listener.socket])


def _say(*lines: str) -> None:
    print(*lines, sep="\n", file=sys.stderr, flush=True)
