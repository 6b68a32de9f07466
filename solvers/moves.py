"""The neighbourhoods of the local search: which chains to take out, and on what terms they go back."""

import random
from collections.abc import Callable, Sequence
from fractions import Fraction
from itertools import product
from typing import NamedTuple

import numpy as np

from nfweave.models.capacity.accounts import NONE
from nfweave.models.chains import Chain
from nfweave.models.devices import KINDS
from nfweave.solvers.chaining.legs import Admitted
from nfweave.solvers.chaining.pricing import DIRECT, THRIFTY, Pricing
from nfweave.solvers.chaining.records import BANNED, FREE
from nfweave.solvers.chaining.router import Limits, flow_of
from nfweave.solvers.solution import Solution

_PRICINGS = [
    Pricing(opening=opening, filling=filling, spare=spare, hardware=hardware, hardware_filling=scale, fill=spare < 1)
    for (opening, filling), spare, (hardware, scale) in product(
        [(1, 0.02), (1, 0.1), (1, 0.4), (0.5, 0.5), (0.1, 1)], (1, 0.3), [(0, 0.05), (0, 0.3), (0, 1), (0.1, 1)]
    )
]
_WARY_PRICINGS = [pricing for pricing in _PRICINGS if pricing.opening == 1]
_FEW_CHAINS = 12


class Move(NamedTuple):
    removed: list[Admitted]
    pricing: Pricing
    limits: Limits
    vacated: Sequence[int] = ()
    """Devices whose fixed instances must go elsewhere."""
    newcomer: Chain | None = None
    """A refused chain, which goes in first."""


class Moves:
    def __init__(self, solution: Solution, rng: random.Random) -> None:
        self._solution = solution
        self._ledger = solution.ledger
        self._rng = rng
        self._devices: list[int] = []
        """Those in use, emptiest first."""
        self._kinds: dict[Callable[[], Move], float] = {
            self._repack_instances: 6,
            self._reroute_chains: 3,
            self._drain_device: 3,
            self._close_devices: 2,
            self._replace_devices: 4,
        }

    def cheaper(self, fullness: Sequence[float]) -> Move:
        """`fullness` is each device's, and negative for one that is not in use."""
        self._devices = [int(device) for device in np.argsort(fullness, kind="stable") if fullness[device] >= 0]
        if not self._devices:
            return self._reroute_chains()
        weights = list(self._kinds.values())
        # Whole devices are slow to rebuild when each serves many chains.
        crowding = max(len(self._solution.owners) / len(self._devices) / 4, 1)
        weights[-2:] = [weight / crowding for weight in weights[-2:]]
        return self._rng.choices(list(self._kinds), weights)[0]()

    def making_way(self, chain: Chain) -> Move:
        """Remove chains from the route that a refused one would take alone."""
        empty, ledger, rng = self._solution.admission.empty, self._ledger, self._rng
        flow = flow_of(chain, Fraction(1, empty.fewest_routes(chain) or 1))
        path = empty.router.find(chain, flow, Limits(empty.bound(chain)), DIRECT)
        arcs = [] if path is None else [int(arc) for arc in path if arc < ledger.arc_count]
        sites = [empty.inventory.site_index[chain.source], *ledger.tables.arcs["head"][arcs].tolist()]
        devices = ledger.accounts.devices[: ledger.device_count]
        near = np.flatnonzero(np.isin(ledger.tables.groups["site"][devices["group"]], sites)).tolist()
        fullest = max(
            arcs, key=lambda arc: ledger.accounts.queues["bits"][arc] - ledger.accounts.queues["limit"][arc], default=0
        )
        queues = rng.choice(
            [[fullest] if arcs else [], arcs, [each for one in near for each in ledger.instances_on(one)]]
        )
        crossing = self._solution.chains_on(queues) or self._solution.movable()
        lower = [each for each in crossing if each.chain.priority < chain.priority]
        pool = lower if lower and rng.random() < 0.7 else crossing
        removed = rng.sample(pool, min(len(pool), rng.choice((0, 1, 2, 3, 5, 8, 16))))
        barred = [rng.randrange(len(ledger.tables.groups))] if len(ledger.tables.groups) and rng.random() < 0.2 else []
        limits = Limits(group_marks=dict.fromkeys(barred, BANNED), quick=True)
        return Move(removed, rng.choice((THRIFTY, DIRECT)), limits, newcomer=chain)

    def _early(self, ranked: Sequence[int]) -> int:
        return ranked[int(len(ranked) * self._rng.random() ** 3)]

    def _chains_on_devices(self, devices: Sequence[int]) -> list[Admitted]:
        return self._solution.chains_on(queue for device in devices for queue in self._ledger.instances_on(device))

    def _some(self, chains: list[Admitted], most: int) -> list[Admitted]:
        return self._rng.sample(chains, min(len(chains), most))

    def _move(
        self, removed: list[Admitted], closed: Sequence[int] = (), offered: Sequence[int] = (), *, vacate: bool = False
    ) -> Move:
        # Half the time a closed device's like may not be bought, or it would often just come back.
        groups = self._ledger.accounts.devices["group"]
        barred = {int(groups[device]): BANNED for device in closed if vacate and self._rng.random() < 0.5}
        limits = Limits(
            device_marks=dict.fromkeys(closed, BANNED), group_marks=barred | dict.fromkeys(offered, FREE), quick=True
        )
        if removed and self._rng.random() < 0.3:
            limits = limits._replace(barred_profile=self._some_profile(self._rng.choice(removed).chain))
        pricing = self._rng.choice(_WARY_PRICINGS if closed else _PRICINGS)
        return Move(list(dict.fromkeys(removed)), pricing, limits, closed if vacate else ())

    def _some_profile(self, chain: Chain) -> int:
        """One of the chain's functions on one kind of device, where another kind could run it."""
        form = self._solution.admission.empty.forms(chain)
        runs = form.profiles["limit"] > 0
        if not len(pairs := np.argwhere(runs & (runs.sum(axis=1, keepdims=True) > 1))):
            return NONE
        stage, kind = self._rng.choice(pairs.tolist())
        return int(form.shape.stops["profile"][stage] + kind)

    def _reroute_chains(self) -> Move:
        admitted = self._solution.movable()
        return self._move(self._some(admitted, self._rng.randint(2, _FEW_CHAINS)))

    def _repack_instances(self) -> Move:
        ledger = self._ledger
        instances = ledger.accounts.queues[ledger.arc_count : ledger.queue_count]
        order = np.argsort(instances["work"] / np.maximum(instances["limit"], 1), kind="stable")
        if not len(used := order[instances["users"][order] > 0]):
            return self._close_devices()
        first = self._early(used.tolist())
        functions = instances["profile"] // len(KINDS)
        alike = used[functions[used] == functions[first]].tolist()
        others = [ledger.arc_count + self._early(alike) for _ in range(self._rng.randint(0, 2))]
        on_first = self._solution.chains_on([ledger.arc_count + first])
        return self._move(
            self._some(on_first, 3 * _FEW_CHAINS) + self._some(self._solution.chains_on(others), _FEW_CHAINS)
        )

    def _drain_device(self) -> Move:
        """Push some chains off a lightly used device, with a few others to make room."""
        device, rng = self._early(self._devices), self._rng
        others = self._chains_on_devices([rng.choice(self._devices)])
        removed = self._some(self._chains_on_devices([device]), rng.randint(1, 6)) + self._some(
            others, rng.randint(0, 4)
        )
        return self._move(removed, [device] if rng.random() < 0.7 else [])

    def _close_devices(self) -> Move:
        device, rng = self._early(self._devices), self._rng
        others = self._some(self._solution.movable(), rng.choice((0, 0, 3, _FEW_CHAINS)))
        return self._move(self._chains_on_devices([device]) + others, [device], vacate=True)

    def _replace_devices(self) -> Move:
        """Offer new devices, as if they were free, in place of some old ones."""
        ledger, rng = self._ledger, self._rng
        closed = list({self._early(self._devices): None for _ in range(rng.choice((1, 1, 2, 2, 3)))})
        removed = self._chains_on_devices(closed)
        sites = [site for each in self._some(removed, 2) for site in self._sites_of(each)]
        groups = ledger.tables.groups
        spare = range(len(groups))
        near = [group for site in sites for group in range(*ledger.tables.first_group[site : site + 2])]
        offered = [rng.choice(near if near and rng.random() < 0.7 else spare) for _ in range(rng.choice((1, 1, 2)))]
        others = self._some(self._solution.movable(), rng.choice((0, 3, _FEW_CHAINS)))
        return self._move(removed + others, closed if rng.random() < 0.7 else [], offered, vacate=True)

    def _sites_of(self, admitted: Admitted) -> list[int]:
        path = admitted.legs[0].primary.path
        heads: list[int] = self._ledger.tables.arcs["head"][path[path < self._ledger.arc_count]].tolist()
        return [self._ledger.inventory.site_index[admitted.chain.source], *heads]
