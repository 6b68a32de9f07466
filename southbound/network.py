"""The driver for real networks: an OpenFlow switch at each site, and on each device an agent or a P4Runtime server."""

import logging
from collections.abc import Collection
from itertools import islice
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING, cast

from nfweave.models.closing import Closing
from nfweave.models.devices import DeviceType
from nfweave.models.drivers import UnknownPartError, UnreachableError
from nfweave.models.errors import InputError
from nfweave.models.parts import device_named, parts_of
from nfweave.models.readers.wiring import read_wiring
from nfweave.models.scenario import Scenario
from nfweave.models.tls import Tls
from nfweave.models.units import SECOND
from nfweave.models.wiring import Endpoint, Wiring
from nfweave.southbound.agent import AgentDevice
from nfweave.southbound.openflow.ports import Cabling
from nfweave.southbound.openflow.probes import Prober
from nfweave.southbound.openflow.switch import OpenFlowSwitch
from nfweave.state.proxy import StateProxy

if TYPE_CHECKING:
    from nfweave.southbound.p4runtime import P4Device

_DRAIN_SECONDS = 0.15
_PROBE_SECONDS = 0.5
_FARTHEST_SECONDS = 0.5
_MOST_UNWIRED = 1000

log = logging.getLogger(__name__)


class NetworkDriver(Closing):
    """It connects when it is first used. `holder` is what it notes on each switch that it takes over."""

    concurrent = True
    skip_unknown = False
    """For a lab: on a P4 switch, packets pass unchanged through a function that has no program and lists no blocks."""

    def __init__(self, scenario: Scenario, wiring: Wiring, *, holder: str = "service") -> None:
        self.scenario, self.wiring = scenario, wiring
        self._holder = holder
        self._prober = Prober()
        self._switches: dict[str, tuple[Endpoint, OpenFlowSwitch]] = {}
        self._devices: dict[str, tuple[Endpoint, AgentDevice | P4Device]] = {}
        self._dialling = False
        self.state: StateProxy | None = None
        """For the service, and for the P4 switches, whose control plane runs here."""
        self._rewiring = RLock()
        self.rewire(wiring)

    def use(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.rewire(self.wiring)

    def rewire(self, wiring: Wiring) -> None:
        """Connections whose address is the same are kept, and so are the rules of ports that lead where they did."""
        with self._rewiring:
            self._rewire(wiring)

    def _rewire(self, wiring: Wiring) -> None:
        """Other threads may be looking parts up, so the tables are replaced whole."""
        tls = Tls.in_folder(wiring.keys) if wiring.keys else None
        if tls:
            tls.client()
        if wiring.keys != self.wiring.keys or wiring.store != (self.state and self.state.store):
            state = StateProxy(wiring.store) if wiring.store else None  # first, as its password may be missing
            self.close()
            self.state = state
        self.wiring, network = wiring, self.scenario.network
        cablings, switches, devices = self._cablings(), dict(self._switches), dict(self._devices)
        new_switches, new_devices = {}, {}
        for site, cabling in cablings.items():
            address = wiring.sites[site].switch
            if site in switches and switches[site][0] == address:
                switch = switches.pop(site)[1]
                switch.rewire(cabling)
            else:
                switch = OpenFlowSwitch(site, address, cabling, self._prober, tls, self._holder)
            new_switches[site] = address, switch
        for name in (name for cabling in cablings.values() for name in cabling.devices):
            address = wiring.devices[name].agent
            kept = devices.pop(name)[1] if name in devices and devices[name][0] == address else None
            new_devices[name] = address, self._device(name, address, tls, kept)
        self._switches, self._devices, self._dialling = new_switches, new_devices, False
        _close(*switches.values(), *devices.values())
        farthest = min(sum(link.latency for link in network.links.values()) / SECOND, _FARTHEST_SECONDS)
        self.drain_seconds, self._prober.patience = _DRAIN_SECONDS + farthest, _PROBE_SECONDS + farthest

    def devices(self) -> Collection[str]:
        return self._devices.keys()

    def device(self, name: str) -> "AgentDevice | P4Device":
        if name in self._devices:
            return self._devices[name][1]
        if device_named(self.scenario, name):
            raise UnreachableError("the wiring does not say how to reach it")
        raise UnknownPartError("the scenario has no such device")

    def switch(self, site: str) -> OpenFlowSwitch:
        if not self._dialling:
            # Together, so that many dead switches cost the time of one.
            with self._rewiring:
                for _, switch in self._switches.values():
                    switch.connection.start()
                self._dialling = True
        if site in self._switches:
            return self._switches[site][1]
        if site in self.scenario.network.sites:
            raise UnreachableError("the wiring does not say how to reach it")
        raise UnknownPartError("the scenario has no such site")

    def close(self) -> None:
        """Switches and devices keep what they hold."""
        _close(*self._switches.values(), *self._devices.values())
        if self.state:
            self.state.close()
        self._switches, self._devices, self.state = {}, {}, None

    def _device(
        self, name: str, address: Endpoint, tls: Tls | None, kept: "AgentDevice | P4Device | None"
    ) -> "AgentDevice | P4Device":
        entry, _ = cast(tuple[DeviceType, str], device_named(self.scenario, name))
        if kept and isinstance(kept, AgentDevice) == (entry.kind == "p4"):
            kept.close()
            kept = None
        if entry.kind != "p4":
            device = kept or AgentDevice(name, address, tls)
        else:
            from nfweave.southbound.p4runtime import P4Device  # gRPC is slow to import

            device = kept if isinstance(kept, P4Device) else P4Device(name, address, tls, state=self.state)
            device.capacity, device.skip_unknown = entry.capacity or {}, self.skip_unknown
        device.functions = self.scenario.functions
        return device

    def _cablings(self) -> dict[str, Cabling]:
        """By site, of what both the scenario and the wiring have."""
        sites = {site: each for site, each in self.wiring.sites.items() if site in self.scenario.network.sites}
        cablings = {site: Cabling({}, {}, each.hosts, self.scenario.network.host_mtu) for site, each in sites.items()}
        for link in self.scenario.network.links.values():
            for near, far in (link.between, link.between[::-1]):
                if near in sites:
                    cablings[near].links[link.name] = sites[near].links.get(link.name), far
        for name, device in self.wiring.devices.items():
            if (found := device_named(self.scenario, name)) and found[1] in sites:
                cablings[found[1]].devices[name] = device.port
        return cablings


class WiredByFile(NetworkDriver):
    """The service's driver, `network`. It reads its wiring file again whenever that changes."""

    def __init__(self, scenario: Scenario, file: Path) -> None:
        self._file, self._version = file, _version(file)
        super().__init__(scenario, read_wiring(file))

    def devices(self) -> Collection[str]:
        """With those that an operator has added and not yet wired. They count as down, so nothing is placed on them."""
        if (version := _version(self._file)) != self._version:
            self._version = version
            try:
                self.rewire(read_wiring(self._file))
            except InputError as error:
                log.error("the wiring has changed, but cannot be used", extra={"cause": str(error)})
        wired = super().devices()
        unwired = (part.name for part in parts_of(self.scenario, "device") if part.name not in wired)
        return [*wired, *islice(unwired, _MOST_UNWIRED)]


def _close(*parts: "tuple[Endpoint, OpenFlowSwitch | AgentDevice | P4Device]") -> None:
    for _, part in parts:
        part.close()


def _version(file: Path) -> tuple[int, ...]:
    try:
        status = file.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_mtime_ns, status.st_size
