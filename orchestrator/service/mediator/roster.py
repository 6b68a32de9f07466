"""The devices and switches that one lease holder watches."""

from collections.abc import Iterator, Mapping

from nfweave.models.drivers import Driver
from nfweave.models.holdings import ChainConfig, Layout, Steering
from nfweave.models.scenario import Scenario
from nfweave.orchestrator.service.mediator.crew import Crew
from nfweave.orchestrator.service.mediator.devices import DeviceMember
from nfweave.orchestrator.service.mediator.lease import Lease
from nfweave.orchestrator.service.mediator.members import H
from nfweave.orchestrator.service.mediator.switches import SwitchMember


class Roster:
    """A member joins when it is first named."""

    def __init__(self, driver: Driver, token: int, crew: Crew | None = None) -> None:
        self.lease = Lease(token, crew=crew or Crew())
        self.devices: dict[str, DeviceMember] = {}
        self.switches: dict[str, SwitchMember] = {}
        self._driver = driver

    def __iter__(self) -> Iterator[DeviceMember | SwitchMember]:
        """Devices first, so that repairs send no packet to one that is not ready."""
        return iter((*self.devices.copy().values(), *self.switches.copy().values()))

    def enrol(self, scenario: Scenario) -> None:
        """Every part that may hold something."""
        for name in self._driver.devices():
            self.device(name)
        for site in scenario.network.sites:
            self.switch(site)

    def device(self, name: str) -> DeviceMember:
        if name not in self.devices:
            self.devices.setdefault(name, DeviceMember(self.lease, self._driver, name))
        return self.devices[name]

    def switch(self, site: str) -> SwitchMember:
        if site not in self.switches:
            self.switches.setdefault(site, SwitchMember(self.lease, self._driver, site))
        return self.switches[site]

    def named(self, part: str) -> DeviceMember | SwitchMember:
        kind, _, name = part.partition(":")
        return self.device(name) if kind == "device" else self.switch(name)

    def drop(self, member: DeviceMember | SwitchMember) -> None:
        (self.devices if isinstance(member, DeviceMember) else self.switches).pop(member.name, None)


def layouts_of(
    devices: Mapping[str, Mapping[str, ChainConfig]], switches: Mapping[str, Mapping[str, Steering]]
) -> dict[str, Layout]:
    """By chain, from what each device and each site's switch holds."""
    configs, steerings = _by_chain(devices), _by_chain(switches)
    return {chain: Layout(configs.get(chain, {}), steerings.get(chain, {})) for chain in {**configs, **steerings}}


def _by_chain(parts: Mapping[str, Mapping[str, H]]) -> dict[str, dict[str, H]]:
    found: dict[str, dict[str, H]] = {}
    for name, held in parts.items():
        for chain, holding in held.items():
            found.setdefault(chain, {})[name] = holding
    return found
