"""The classic rules for where an instance goes, which HYPER (Sun et al., V-B and VII-D) compares itself with.

They say nothing of routes, so chains are routed as in `staged.py`. The rule places fixed instances too.
"""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from nfweave.models.chains import Chain
from nfweave.models.devices import KINDS
from nfweave.solvers.baselines.staged import Hyper, Job
from nfweave.solvers.plugins import Device, Workspace


class _Rule(Hyper):
    def __init__(self, *, remember_paths: bool = True) -> None:
        super().__init__(remember_paths=remember_paths)
        self._fixed: Counter[Device] = Counter()

    def fixed_order(self, workspace: Workspace) -> Iterable[str]:
        return workspace.scenario.instances

    def place_fixed(self, workspace: Workspace) -> None:
        for name in self.fixed_order(workspace):
            rate = workspace.scenario.instances[name].throughput
            jobs = {kind: Job(workspace.needs(name, kind), rate) for kind in KINDS}
            if hosts := workspace.hosts(name):
                host = min(hosts, key=lambda d: (d.kind != "server", self.rank(jobs[d.kind], d), d.price))
                self._fixed[host] += workspace.place(name, host)


class FirstFitDecreasing(_Rule):
    """The largest first, each on the oldest device that can take it, or else on the cheapest new one."""

    def __init__(self, *, remember_paths: bool = True) -> None:
        super().__init__(remember_paths=remember_paths)
        self._ages: dict[Device, int] = {}

    def order(self, chains: list[Chain]) -> list[Chain]:
        return sorted(chains, key=lambda chain: -chain.rate_both_ways)

    def fixed_order(self, workspace: Workspace) -> list[str]:
        """By the largest share that an instance takes of anything on the roomiest device."""
        scenario = workspace.scenario
        most: Counter[str] = Counter()
        for device in scenario.devices.values():
            most |= Counter(device.capacity or {})
        widest = max((device.throughput or float("inf") for device in scenario.devices.values()), default=1)

        def size(name: str) -> float:
            needs = (need for kind in KINDS for need in workspace.needs(name, kind).items())
            shares = [amount / most[resource] for resource, amount in needs if most[resource]]
            return max([*shares, scenario.instances[name].throughput / widest])

        return sorted(scenario.instances, key=size, reverse=True)

    def admit(self, chain: Chain, workspace: Workspace) -> None:
        self._ages = {device: age for age, device in enumerate(workspace.devices())}
        super().admit(chain, workspace)

    def rank(self, job: Job, device: Device) -> Any:
        # Fixed instances are shown their hosts oldest first, so there a tie is enough.
        return not (device.in_use or job.neighbours), self._ages.get(device, len(self._ages))


class LeastUsed(_Rule):
    """Each new instance goes to the host that runs the fewest."""

    def rank(self, job: Job, device: Device) -> Any:
        return len(device.instances) + self._fixed[device] + job.neighbours


class LeastBusy(_Rule):
    """Each new instance goes to the host that carries the least traffic."""

    def rank(self, job: Job, device: Device) -> Any:
        return device.load + job.neighbours * job.rate
