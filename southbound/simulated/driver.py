"""The simulated driver, and the handles by which tests and demonstrations break it."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from itertools import count

from nfweave.models.devices import DeviceType
from nfweave.models.drivers import UnknownPartError, UnreachableError
from nfweave.models.errors import BadValueError, check_known, shorten
from nfweave.models.flows import FlowKey
from nfweave.models.parts import device_named
from nfweave.models.scenario import Scenario
from nfweave.southbound.simulated.device import Abilities, SimulatedDevice
from nfweave.southbound.simulated.journeys import Fabric, Journey
from nfweave.southbound.simulated.switch import SimulatedSwitch
from nfweave.southbound.simulated.traffic import Traffic
from nfweave.southbound.simulated.world import Watcher, World

FAULTS = ("down", "slow", "refuse", "reboot")


class SimulatedDriver:
    def __init__(self, scenario: Scenario) -> None:
        self._world = World()
        self._abilities = Abilities()
        self._fabric = Fabric(self._world)
        self._traffic = Traffic(self._world, self._fabric, scenario.seed)
        self._scenario = scenario
        self.use(scenario)

    def use(self, scenario: Scenario) -> None:
        before, self._scenario, fabric = self._scenario, scenario, self._fabric
        # A function keeps the speed that it first had. Profiles learned from a slowed one would slow it further.
        for name, function in scenario.functions.items():
            for kind, profile in function.profiles.items():
                first = self._abilities.profiles.setdefault((name, kind), profile)
                if first.needs != profile.needs:  # another program has taken the name
                    self._abilities.profiles[name, kind] = profile
        fabric.links = scenario.network.links
        fabric.switches = {
            site: fabric.switches.get(site) or SimulatedSwitch(self._world, site, self._traffic.probe)
            for site in scenario.network.sites
        }
        for switch in fabric.switches.values():
            switch.neighbours = {}
        for link in fabric.links.values():
            for near, far in (link.between, link.between[::-1]):
                fabric.switches[near].neighbours[link.name] = far
        for name, device in list(fabric.devices.items()):
            if found := self._look_up(name):
                device.model = found[0]
            else:
                del fabric.devices[name]
        if (before.network, before.devices) != (scenario.network, scenario.devices):
            self._traffic.forget()

    def devices(self) -> Collection[str]:
        faulty = (part.removeprefix("device:") for part in self._world.faults if part.startswith("device:"))
        return list(dict.fromkeys([*self._fabric.devices, *filter(self._look_up, faulty)]))

    def device(self, name: str) -> SimulatedDevice:
        devices = self._fabric.devices
        if name not in devices:
            if (found := self._look_up(name)) is None:
                raise UnknownPartError("the scenario has no such device")
            model, site = found
            devices[name] = SimulatedDevice(self._world, name, site, model, self._abilities, self._traffic.rates)
        return devices[name]

    def switch(self, site: str) -> SimulatedSwitch:
        if site not in self._fabric.switches:
            raise UnknownPartError("the scenario has no such site")
        return self._fabric.switches[site]

    def set_faults(self, faults: Mapping[str, str]) -> None:
        """Exactly these faults hold from now on. A part reboots once, when its `reboot` first appears.

        A name that the scenario lacks has no effect, as a fault may outlive its device.
        """
        check_known("fault", faults.values(), FAULTS)
        for part in faults:
            if not part.startswith(("device:", "link:", "site:")):
                raise BadValueError(f"{shorten(part)} names no part", "write device:NAME, link:NAME or site:NAME")
        before = self._world.faults
        if faults == before:
            return
        self._world.faults = dict(faults)
        self._world.upset.update(part for part, _ in before.items() ^ faults.items())
        for each in (*self._fabric.devices.values(), *self._fabric.switches.values()):
            if faults.get(each.part) == "reboot" != before.get(each.part):
                each.reboot()

    def slow_function(self, function: str, factor: float) -> None:
        """Its instances take this many times as long as their profiles say."""
        self._abilities.slowdowns[function] = factor
        self._traffic.forget()

    @contextmanager
    def watching(self, watcher: Watcher) -> Iterator[None]:
        """Tell `watcher` of each call to a device or switch, before it and after it."""
        self._world.watchers.append(watcher)
        try:
            yield
        finally:
            self._world.watchers.remove(watcher)

    @contextmanager
    def failing(self, nth: int, *, after: bool = False) -> Iterator[None]:
        """The nth call from now, counting from 1, times out: before it takes effect, or after."""
        calls = count(1)

        def fail(part: str, call: str, done: bool) -> None:
            if done == after and next(calls) == nth:
                raise UnreachableError("the call timed out")

        with self.watching(fail):
            yield

    def trace(self, chain: str, *, reverse: bool = False, backup: bool = False) -> list[Journey]:
        """Where the chain's packets would go, for each route that a classifier sends them on. It changes nothing."""
        fabric = self._fabric
        return [
            fabric.follow(chain, site, path)
            for site in fabric.switches
            for classifier in fabric.classifiers(site, chain)
            for bucket in classifier.buckets
            if classifier.reverse == reverse and (path := bucket.backup if backup else bucket.path) is not None
        ]

    def send(self, site: str, packet: FlowKey, size: int = 100, labels: Mapping[str, str] | None = None) -> Journey:
        """Send one packet from a host at the site. Functions judge it, translate it and remember its flow.

        `labels` has what functions are to call it, by function.
        """
        return self._fabric.send(site, packet, size, labels or {})

    def released(self) -> list[Journey]:
        """What has become of the packets that were `held`, since the last call."""
        journeys = list(self._fabric.released)
        self._fabric.released.clear()
        return journeys

    def _look_up(self, name: str) -> tuple[DeviceType, str] | None:
        return device_named(self._scenario, name)
