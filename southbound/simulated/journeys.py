"""Where packets go, found by following what the switches and devices really hold."""

from collections import deque
from collections.abc import Collection, Mapping
from typing import NamedTuple

from nfweave.models.flows import FlowKey
from nfweave.models.holdings import POSITIONS, Classifier, Task
from nfweave.models.network import Link
from nfweave.models.units import MICROSECOND
from nfweave.southbound.simulated.branches import Labelled
from nfweave.southbound.simulated.device import SLOWDOWN, SimulatedDevice
from nfweave.southbound.simulated.holds import ROOM
from nfweave.southbound.simulated.switch import SimulatedSwitch
from nfweave.southbound.simulated.world import World

SLOW_SWITCH_US = 1000.0
_UNLABELLED: Mapping[str, str] = {}


class Journey(NamedTuple):
    sites: list[str]
    links: list[str]
    tasks: list[tuple[str, Task]]
    """Each with its device."""
    lost: str | None = None
    """Why the packet did not arrive."""
    transit_us: float = 0
    processing_us: float = 0
    detoured: bool = False
    packet: FlowKey | None = None
    """Of one that was sent and arrived: its header then."""
    held: bool = False
    """It waits at its first device. What becomes of it is added to `Fabric.released`."""

    @property
    def instances(self) -> list[str]:
        return [task.instance for _, task in self.tasks]


class Fabric:
    def __init__(self, world: World) -> None:
        self.switches: dict[str, SimulatedSwitch] = {}
        self.devices: dict[str, SimulatedDevice] = {}
        self.links: Mapping[str, Link] = {}
        self.released: deque[Journey] = deque(maxlen=ROOM)
        self._world = world

    def follow(self, chain: str, site: str, path: int | None) -> Journey:
        sites, links, tasks = [site], list[str](), list[tuple[str, Task]]()
        position, transit, processing, detoured = 0, 0.0, 0.0, False
        faults = self._world.faults

        def end(lost: str | None) -> Journey:
            return Journey(sites, links, tasks, lost, transit, processing, detoured)

        if path is None:
            return end(f"site:{site} has no path for it")
        for _ in range(POSITIONS):
            switch = self.switches[site]
            if faults:
                if not switch.up:
                    return end(f"site:{site} is down")
                transit += SLOW_SWITCH_US * switch.slow
            steering = switch.chains.get(chain)
            for rule in steering.paths.get(path, ()) if steering else ():
                if rule.position == position:
                    break
            else:
                return end(f"site:{site} has no rule for it")
            _, action, target, position, detour, _ = rule
            if action == "deliver":
                return end(None)
            if action == "link":
                if not switch.carrier(target):
                    if not (detour and switch.carrier(detour[0])):
                        return end(f"link:{target} is down")
                    (target, position), detoured = detour, True
                slow = faults and faults.get(f"link:{target}") == "slow"
                transit += self.links[target].latency / MICROSECOND * (SLOWDOWN if slow else 1)
                site = switch.neighbours[target]
                sites.append(site)
                links.append(target)
                continue
            device = self.devices.get(target)
            if device is None or device.site != site or not device.up:
                return end(f"device:{target} is down")
            config = device.chains.get(chain)
            for visit in config.paths.get(path, ()) if config else ():
                if visit.position == rule.position:
                    break
            else:
                return end(f"device:{target} is not configured for it")
            transit += device.model.latency / MICROSECOND
            for stage in visit.stages:
                longest = 0.0
                for task in stage:
                    tasks.append((target, task))
                    if task.share == 1:  # a probe earns no label, so it takes no branch
                        longest = max(longest, device.latency_us(task.instance) * (1 - task.merged))
                processing += longest
        return end("it loops")

    def send(self, site: str, packet: FlowKey, size: int, labels: Mapping[str, str] = _UNLABELLED) -> Journey:
        switch = self.switches[site]
        if not switch.up or (found := switch.classify(packet, size)) is None:
            return Journey([site], [], [], f"site:{site} gives it to no chain")
        chain, classifier = found
        flow_hash = packet.flow_hash()
        path = next((each.path for each in classifier.buckets if each.low <= flow_hash < each.high), None)
        return self.carry(chain, site, path, packet, reverse=classifier.reverse, labels=labels)

    def carry(
        self,
        chain: str,
        site: str,
        path: int | None,
        packet: FlowKey,
        *,
        reverse: bool,
        labels: Mapping[str, str] = _UNLABELLED,
    ) -> Journey:
        """Take a packet that has been classified along its path."""

        def resume(sent: FlowKey = packet) -> None:
            self.released.append(self.carry(chain, site, path, sent, reverse=reverse, labels=labels))

        journey, flow_hash = self.follow(chain, site, path), packet.flow_hash()
        if path and journey.tasks and self.devices[journey.tasks[0][0]].room.holds(path, resume):
            return journey._replace(lost=None, held=True)
        labelled = Labelled(chain, path or 0, labels)
        for device, task in journey.tasks:
            self.devices[device].room.passed[path or 0] += 1
            if labelled.meets(self.devices[device], task):
                passed = self.devices[device].process(task.instance, chain, packet, flow_hash, reverse=reverse)
                if passed is None:
                    return journey._replace(lost=f"the instance '{task.instance}' drops it")
                if labels and not labelled.goes_on(self.devices[device], task):
                    return journey._replace(lost="its branch is not there")
                packet = passed
        return journey if journey.lost else journey._replace(packet=packet)

    def classifiers(self, site: str, chain: str) -> Collection[Classifier]:
        """One for each direction that starts at the site: the others differ only in their match."""
        steering = self.switches[site].chains.get(chain) if site in self.switches else None
        return {each.reverse: each for each in steering.classifiers}.values() if steering else ()
