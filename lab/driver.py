"""The real drivers, on a network that is built as it is needed."""

import time
from collections.abc import Collection, Mapping
from typing import Any, cast

from sqlalchemy import select

from nfweave.lab import control
from nfweave.lab.inside import ask, start_device
from nfweave.lab.wishes import wishes_of
from nfweave.models.chains import Chain
from nfweave.models.drivers import Device, DeviceState, Switch
from nfweave.models.errors import Fault, InputError
from nfweave.models.holdings import Steering
from nfweave.models.scenario import Scenario
from nfweave.models.wiring import Wiring
from nfweave.orchestrator.store import tables
from nfweave.orchestrator.store.database import Database
from nfweave.southbound.agent import AgentDevice
from nfweave.southbound.network import NetworkDriver
from nfweave.southbound.openflow.switch import OpenFlowSwitch
from nfweave.southbound.simulated.device import SLOWDOWN

_START_SECONDS = 120


def _wiring(scenario: Scenario) -> Wiring:
    links = {name: link.between for name, link in scenario.network.links.items()}
    return Wiring.model_validate(ask("wiring", links=links))


class _Passing:
    def __init__(self, part: Any) -> None:
        self._part = part

    def __getattr__(self, name: str) -> Any:
        return getattr(self._part, name)


class _Device(_Passing):
    def __init__(self, part: Device, driver: "LabDriver") -> None:
        super().__init__(part)
        self._driver = driver

    def get_state(self, *chains: Collection[str] | None, **options: Any) -> DeviceState:
        """How fast a node is on a shared core says nothing of the scenario's devices, so no profile learns from it."""
        state = cast(DeviceState, self._part.get_state(*chains, **options))
        if any(each.kind == "server" for each in state.load.values()):
            self._driver.slow(self._part)
        return state._replace(load={name: each._replace(typical=False) for name, each in state.load.items()})


class _Switch(_Passing):
    def __init__(self, part: Switch, driver: "LabDriver") -> None:
        super().__init__(part)
        self._driver = driver

    def steer(self, token: int, chain: str, steering: Steering | None) -> None:
        self._driver.prepare_hosts(chain)
        self._part.steer(token, chain, steering)


class LabDriver(NetworkDriver):
    """A device starts when it is first named, and hosts get a chain's addresses before its rules are installed."""

    skip_unknown = True

    def __init__(self, scenario: Scenario) -> None:
        if control.INSIDE not in control.names():
            raise InputError(Fault("the driver 'lab' runs only inside a lab", "use `nfweave lab up`"))
        self._database = Database(control.DATABASE)
        self._served: dict[str, tuple[int, bool]] = {}
        self._ready: set[str] = set()
        self._faults: Mapping[str, str] = {}
        self._sound: set[str] = set()
        """The servers that are known not to be slowed."""
        super().__init__(scenario, _wiring(scenario))

    def use(self, scenario: Scenario) -> None:
        with self._rewiring:
            self.scenario = scenario
            self.rewire(_wiring(scenario))

    def device(self, name: str) -> AgentDevice:
        if name not in self._ready:
            self._start(name)
        return cast(AgentDevice, _Device(super().device(name), self))

    def switch(self, site: str) -> OpenFlowSwitch:
        return cast(OpenFlowSwitch, _Switch(super().switch(site), self))

    def set_faults(self, faults: Mapping[str, str]) -> None:
        """Only `slow` has an effect, and only on servers."""
        self._faults = faults

    def slow(self, server: AgentDevice) -> None:
        """At each look at its load, so that new instances are slowed too."""
        if self._faults.get(f"device:{server.name}") == "slow":
            self._sound.discard(server.name)
            server.slow(SLOWDOWN)
        elif server.name not in self._sound:
            server.slow(0)
            self._sound.add(server.name)

    def prepare_hosts(self, chain: str) -> None:
        columns = tables.chains.c
        with self._database.reading() as connection:
            row = connection.execute(
                select(columns.revision, columns.state, columns.spec).where(columns.id == chain)
            ).first()
        if row and self._served.get(chain) != (now := (row.revision, row.state in ("deleting", "deleted"))):
            wishes = [] if now[1] else wishes_of(Chain.model_validate(row.spec), self.scenario)
            ask("serve", chain=chain, wishes=wishes)
            self._served[chain] = now

    def _start(self, name: str) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while start_device(self.scenario, name) == "starting" and time.monotonic() < deadline:
            time.sleep(0.02)
        with self._rewiring:
            self.rewire(_wiring(self.scenario))
        self._ready.add(name)
