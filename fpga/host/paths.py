"""The chains' paths in the shell, and the one hold that its waiting room can serve."""

import math
import time
from threading import Lock
from typing import NamedTuple

from nfweave.fpga.host.chains import Routes
from nfweave.fpga.host.shell import Meanwhile, Shell
from nfweave.models.drivers import DriverError, RefusedError
from nfweave.models.holdings import ChainConfig
from nfweave.models.holds import Hold

_IN_LINE_SECONDS = 1
"""If the room has not emptied by then, it may never: later packets then overtake, rather than be lost."""


class _Holding(NamedTuple):
    chain: str
    paths: tuple[int, ...]


class Paths:
    """Any thread may call it. `meanwhile` is called while released packets run."""

    def __init__(self, shell: Shell, meanwhile: Meanwhile) -> None:
        self._shell, self._meanwhile, self._lock = shell, meanwhile, Lock()
        self._routes: dict[str, Routes] = {}
        self._holds: dict[str, Hold] = {}
        """As each chain was last given it, though it may have run out."""
        self._waited: dict[str, tuple[int, int]] = {}
        self._holding: _Holding | None = None
        self._deadline = math.inf

    def check(self, chain: str, config: ChainConfig) -> None:
        holding, wants = self._holding, config.hold not in (None, self._holds.get(chain))
        if holding and holding.chain != chain and (wants or config.paths.keys() & holding.paths):
            raise RefusedError("another chain's packets are in its waiting room")

    def route(self, chain: str, routes: Routes, hold: Hold | None) -> None:
        """A new hold starts at once. One that is to end goes on until `follow`, so that settings can change between."""
        with self._lock:
            starts = hold and hold != self._holds.get(chain) and not self._holding
            if hold and starts:
                self._start(chain, hold, routes)
            else:
                self._write(chain, routes, self._holding)

    def follow(self, chain: str, hold: Hold | None) -> None:
        with self._lock:
            if hold != self._holds.get(chain):
                routes, holding = self._routes.get(chain, {}), self._holding
                if holding and holding.chain == chain and not (hold and set(hold.paths) >= set(holding.paths)):
                    self._end(holding)
                if hold:
                    self._start(chain, hold, routes)
                else:
                    del self._holds[chain]
            if chain not in self._routes:
                self._waited.pop(chain, None)

    def expire(self) -> None:
        if time.monotonic() >= self._deadline:
            with self._lock:
                if self._holding and time.monotonic() >= self._deadline:
                    self._end(self._holding)

    def waited(self, chain: str) -> tuple[int, int]:
        """The packets that the chain's latest hold has queued, and those that it had no room for."""
        with self._lock:
            in_force = self._holding and self._holding.chain == chain
            return self._shell.waited() if in_force else self._waited.get(chain, (0, 0))

    def _start(self, chain: str, hold: Hold, routes: Routes) -> None:
        self._shell.hold()
        try:
            self._write(chain, routes, holding := _Holding(chain, hold.paths))
        except RefusedError:
            self._shell.let_go()
            raise
        self._holding, self._holds[chain], self._deadline = holding, hold, time.monotonic() + hold.seconds

    def _end(self, holding: _Holding) -> None:
        self._shell.let_go(self._meanwhile, _IN_LINE_SECONDS)
        self._write(holding.chain, self._routes.get(holding.chain, {}), None)
        if not self._shell.let_go(self._meanwhile):
            raise DriverError("packets are stuck in its waiting room")
        self._waited[holding.chain] = self._shell.waited()
        self._holding, self._deadline = None, math.inf

    def _write(self, chain: str, routes: Routes, holding: _Holding | None) -> None:
        held = holding.paths if holding and holding.chain == chain else ()
        routes = {step: route._replace(held=step[0] in held) for step, route in routes.items()}
        if routes != (before := self._routes.get(chain, {})):
            changed = {step: route for step, route in routes.items() if before.get(step) != route}
            self._shell.set_paths(changed, before.keys() - routes.keys())
        if routes:
            self._routes[chain] = routes
        else:
            self._routes.pop(chain, None)
