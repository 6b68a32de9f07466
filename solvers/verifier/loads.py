"""What the chains take of each queue, device and address. A chain is added or taken away exactly."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import TypeVar

from nfweave.models.chains import Chain
from nfweave.models.fit import fit, is_limited
from nfweave.models.plan import Route
from nfweave.models.walks import Hop, Step
from nfweave.solvers.verifier.layout import Carried, Demand, Layout, Path
from nfweave.solvers.verifier.steering import Tables
from nfweave.solvers.verifier.tallies import Queue, Tally, exact

K = TypeVar("K")

Block = tuple[int, int]
"""A public prefix: its first address, and how many it has."""


def count(totals: dict[K, float], key: K, amount: float) -> None:
    """A total that returns to zero is forgotten."""
    if total := totals.get(key, 0) + amount:
        totals[key] = total
    else:
        totals.pop(key, None)


class Loads:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.queues: dict[Step, Queue] = {}
        self.devices: dict[str, Tally[None]] = {}
        """The bit/s that visits bring to each device with a limit."""
        self.flows: dict[str, float] = {}
        self.places: dict[str, float] = {}
        """By instance: the shares of its chains and rules that are taken."""
        self.held_bits: dict[str, float] = {}
        """By instance, like `flows`, with every backup counted: table space and resources are never shared."""
        self.held_packets: dict[str, float] = {}
        """Likewise, for instances whose needs depend on them."""
        self.diverted: dict[Hop, dict[str, float]] = {}
        """The bit/s that detours bring, by the link that they lead round."""
        self.translators: dict[Block, float] = {}
        """How many chains leave with each prefix."""
        self.ports: dict[Block, float] = {}
        """Reserved in each prefix, or in any that lies inside it."""
        self.holders: dict[tuple[str, str], dict[str, None]] = {}
        """The chains of an anti-affinity group on a device, the earliest first."""
        self.tables = Tables(layout)

    def post(self, carried: Carried, sign: int) -> None:
        """Add the chain, or with a sign of -1 take it away."""
        self.tables.post(carried, sign)
        for route in carried.routes:
            self._post_route(route, sign)
        self._post_places(carried, sign)
        if blocks := public_blocks(carried.chain):
            count(self.translators, blocks[0], sign)
            for block in blocks if carried.chain.flows else ():
                count(self.ports, block, sign * carried.chain.flows)
        for seat in carried.seats():
            if sign > 0:
                self.holders.setdefault(seat, {})[carried.chain.name] = None
            else:
                del self.holders[seat][carried.chain.name]
                if not self.holders[seat]:
                    del self.holders[seat]

    def peak_bits(self, step: Step) -> float:
        return self.queues[step].strain().bits if step in self.queues else 0.0

    def _post_places(self, carried: Carried, sign: int) -> None:
        chain, layout = carried.chain, self._layout
        stops = {each for path in carried.paths for each in zip(chain.functions, path.walk.instances, strict=True)}
        for function, instance in stops:
            profile = layout.profiles[instance]
            if is_limited(profile) and (share := fit(chain, function, profile, layout.scenario).share):
                count(self.places, instance, sign * exact(float(share)))

    def _post_route(self, route: Path, sign: int) -> None:
        backup = route.backup
        if backup is None:
            self._post_path(route, route.ways, sign, working=True)
        elif backup.pooled:
            # A backup that no failure calls on must still be able to run, so it is a case of its own.
            failures: list[Hashable] = [*(self._layout.elements(route) - self._layout.elements(backup))] or [route]
            self._post_path(route, route.ways, sign, failures, working=True)
            self._post_path(backup, backup.ways, sign, failures)
        else:
            self._post_path(route, route.ways, sign, working=True)
            self._post_path(backup, [_beyond(route, backup)], sign)
        for hop, failed, rate in diversions(route):
            count(self.diverted.setdefault(hop, {}), failed, sign * rate)
            if not self.diverted[hop]:
                del self.diverted[hop]

    def _post_path(
        self, path: Path, ways: list[list[Demand]], sign: int, failures: Sequence[Hashable] = (), working: bool = False
    ) -> None:
        """After any of the `failures`, a working path's traffic leaves and a backup's arrives."""
        always, moved = sign * (working or not failures), -sign if working else sign
        for way in ways:
            for step, source, rate in way:
                queue = self.queues.get(step) or self.queues.setdefault(step, Queue())
                queue.known = None
                queue.users += sign
                if always:
                    queue.add(source, sign * rate)
                if failures:
                    queue.add(source, moved * rate, failures)
                if working:
                    queue.working += sign * rate
                if not queue.users:
                    del self.queues[step]
                if isinstance(step, str):
                    count(self.held_bits, step, sign * rate)
                    if self._layout.profiles[step].needs_per_mpps:
                        count(self.held_packets, step, sign * exact(rate / path.chain.traffic.mean_bits))
        chain = path.chain
        rate = exact(path.share * (chain.rate + chain.rate_back))
        for name in path.visits:
            if self._layout.types[name].throughput:
                device = self.devices.get(name) or self.devices.setdefault(name, Tally())
                device.users += sign
                device.add(None, always * rate)
                if failures:
                    device.add(None, moved * rate, failures)
                if not device.users:
                    del self.devices[name]
        for instance in path.walk.instances if chain.flows else ():
            count(self.flows, instance, sign * exact(chain.flows * path.share))


def _beyond(route: Path, backup: Path) -> list[Demand]:
    """A dedicated backup has its room whatever has failed. It never runs beside its route, so a link counts once."""
    first, second = _totals(route), _totals(backup)
    return [
        (step, source, exact(rate * max(1 - first[step] / second[step], 0)) if first[step] and rate else rate)
        for way in backup.ways
        for step, source, rate in way
    ]


def _totals(path: Path) -> dict[Step, float]:
    totals: dict[Step, float] = defaultdict(float)
    for way in path.ways:
        for step, _, rate in way:
            totals[step] += rate
    return totals


def diversions(route: Path) -> Iterator[tuple[Hop, str, float]]:
    """Each hop of the route's detours, with the link that it leads round and its bit/s."""
    for detour in route.walk.detours if isinstance(route.walk, Route) else ():
        cut = Hop(detour.link, detour.sites[0], detour.sites[-1])
        share = route.share * sum(step == cut for step, _, _ in route.ways[0])
        for hop in map(Hop, detour.links, detour.sites, detour.sites[1:]):
            yield hop, detour.link, exact(share * route.chain.rate)
            yield hop.reversed(), detour.link, exact(share * route.chain.rate_back)


def public_blocks(chain: Chain) -> list[Block]:
    """The chain's public prefix, and then each that contains it."""
    if not (chain.config and chain.config.nat):
        return []
    public = chain.config.nat.public
    first = int(public.network_address)
    return [(first >> bits << bits, 1 << bits) for bits in range(32 - public.prefixlen, 33)]
