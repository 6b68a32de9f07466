"""The traffic on each queue and device: with everything up, and after each single failure."""

from collections import defaultdict
from collections.abc import Iterable

from nfweave.models.walks import Hop, Step
from nfweave.solvers.verifier.layout import Element, Layout, Path, Source

Mixture = dict[Source, float]
"""bit/s of each kind of traffic."""


class Loads:
    def __init__(self, layout: Layout) -> None:
        routes = [route for each in layout.routes.values() for route in each]
        # A dedicated backup has its room whatever else has failed.
        dedicated = [(route, route.backup) for route in routes if route.backup and not route.backup.pooled]
        queues, devices = _tally((path, 1) for path in routes + [backup for _, backup in dedicated])
        for route, backup in dedicated:
            # The two never run at once, so what both put on a link counts once.
            first, second = (_tally([(path, 1)])[0] for path in (route, backup))
            for step in first.keys() & second.keys():
                both = min(sum(first[step].values()), sum(second[step].values()))
                for source, rate in second[step].items():
                    queues[step][source] -= both * rate / sum(second[step].values())
        routes = [route for route in routes if route.backup and route.backup.pooled]
        self.queues: dict[Step, list[Mixture]] = defaultdict(list, {step: [mix] for step, mix in queues.items()})
        """Each mixture that the queue may have to carry."""
        self.devices: dict[str, float] = defaultdict(float, devices)
        """The most bit/s that visits may bring."""
        moves: dict[Element, list[tuple[Path, int]]] = defaultdict(list)
        for route in routes:
            if route.backup:
                for element in route.elements - route.backup.elements:
                    moves[element] += [(route, -1), (route.backup, 1)]
        # A backup that no failure calls on must still be able to run.
        idle = [[(r, -1), (r.backup, 1)] for r in routes if r.backup and r.elements <= r.backup.elements]
        for moved in dict.fromkeys(map(tuple, [*moves.values(), *idle])):
            queue_changes, device_changes = _tally(moved)
            for step, change in queue_changes.items():
                if max(change.values()) > 0 or step not in queues:
                    before = queues.get(step, {})
                    self.queues[step].append({k: max(before.get(k, 0) + change.get(k, 0), 0) for k in before | change})
            for device, rate in device_changes.items():
                self.devices[device] = max(self.devices[device], devices.get(device, 0) + rate)
        self.flows: dict[str, float] = defaultdict(float)
        self.held_bits: dict[Step, float] = defaultdict(float)
        """By instance, like `flows`, with every backup counted: table space and resources are never shared."""
        for path in (path for chain in layout.routes for path in layout.paths(chain)):
            for instance in path.walk.instances:
                self.flows[instance] += path.chain.flows * path.share
            for step, _, rate in (demand for way in path.ways for demand in way if not isinstance(demand.step, Hop)):
                self.held_bits[step] += rate

    def peak_bits(self, step: Step) -> float:
        return max((sum(mixture.values()) for mixture in self.queues.get(step, ())), default=0.0)


def _tally(paths: Iterable[tuple[Path, int]]) -> tuple[dict[Step, Mixture], dict[str, float]]:
    queues: dict[Step, Mixture] = defaultdict(lambda: defaultdict(float))
    devices: dict[str, float] = defaultdict(float)
    for path, sign in paths:
        for way in path.ways:
            for step, source, rate in way:
                queues[step][source] += sign * rate
        for device in path.visits:
            devices[device] += sign * path.share * (path.chain.rate + path.chain.rate_back)
    return queues, devices
