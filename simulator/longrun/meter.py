"""Adds up what holds between events: each chain's traffic, loss and violations, and the network's gauges."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from nfweave.models.capacity.ledger import Ledger
from nfweave.models.chains import Chain
from nfweave.models.compiled import Floats, Ints
from nfweave.models.units import SECOND
from nfweave.simulator.longrun.fluid import Look

Key = str | tuple[str, str]
"""A figure's name, or a function and a kind of device."""

_NOISE = 1e-9


class Meter:
    def __init__(self, chains: Sequence[Chain]) -> None:
        self._rates = np.array([chain.rate + chain.rate_back for chain in chains], float)
        self._packet_rates = self._rates / [chain.traffic.mean_bits for chain in chains]
        self._since = np.zeros(len(chains), np.int64)
        self._factors, self._loss = np.zeros(len(chains)), np.zeros(len(chains))
        self._violated = np.zeros(len(chains), bool)
        self._violating = 0
        self._gauges: dict[Key, tuple[int, float]] = {}
        self._sums: dict[Key, float] = defaultdict(float)
        self.peaks: dict[Key, float] = {}
        self.violation: Floats = np.zeros(len(chains))
        """Seconds, by request."""
        self.lost: Floats = np.zeros(len(chains))
        self.dropped: dict[int, float] = defaultdict(float)
        """Packets, by queue, for want of throughput."""
        self.peak_load: dict[int, float] = defaultdict(float)
        self._dropping: list[tuple[int, float, float]] = []
        self._dropping_since = 0

    def enter(self, now: int, requests: Ints, factors: Floats) -> None:
        self._since[requests], self._factors[requests] = now, factors

    def leave(self, now: int, requests: Ints) -> None:
        self._settle(now, requests)
        if left := np.count_nonzero(self._violated[requests]):
            self._violating -= int(left)
            self.gauge(now, {"any_violation": self._violating > 0})

    def see(self, now: int, requests: Ints, factors: Floats, look: Look) -> None:
        self._settle(now, requests)
        self._factors[requests], self._loss[requests], self._violated[requests] = factors, look.loss, look.violated
        self._violating = int(np.count_nonzero(look.violated))
        self._count_drops(now)
        queues = np.flatnonzero(look.dropped > _NOISE)
        share, load = look.dropped[queues], look.load[queues]
        rates = look.packets[queues] / np.maximum(load, 1) * share / np.maximum(1 - share, _NOISE)
        self._dropping = list(zip(queues.tolist(), rates.tolist(), load.tolist(), strict=True))
        self.gauge(now, {"any_violation": self._violating > 0})

    def gauge(self, now: int, values: Mapping[Key, float]) -> None:
        """Each holds from now on."""
        for key, value in values.items():
            since, before = self._gauges.get(key, (now, 0.0))
            self._gauges[key] = now, value
            if now > since:
                self._sums[key] += before * (now - since) / SECOND
                self.peaks[key] = max(self.peaks.get(key, 0.0), before)

    def close(self, now: int, requests: Ints) -> dict[Key, float]:
        """Each figure times the seconds that it held, since the last call."""
        self._settle(now, requests)
        self._count_drops(now)
        self.gauge(now, {key: value for key, (_, value) in self._gauges.items()})
        sums, self._sums = self._sums, defaultdict(float)
        return sums

    def _count_drops(self, now: int) -> None:
        for queue, rate, load in self._dropping if now > self._dropping_since else ():
            self.dropped[queue] += rate * (now - self._dropping_since) / SECOND
            self.peak_load[queue] = max(self.peak_load[queue], load)
        self._dropping_since = now

    def _settle(self, now: int, requests: Ints) -> None:
        seconds = (now - self._since[requests]) / SECOND
        self._since[requests] = now
        sending, loss = seconds * self._factors[requests], self._loss[requests]
        bits, packets = sending * self._rates[requests], sending * self._packet_rates[requests]
        violation = seconds * self._violated[requests]
        self.violation[requests] += violation
        self.lost[requests] += packets * loss
        for key, amounts in (
            ("reserved_bps", seconds * self._rates[requests]),
            ("offered_bps", bits),
            ("carried_bps", bits * (1 - loss)),
            ("packets", packets),
            ("packets_lost", packets * loss),
            ("violation", violation),
        ):
            self._sums[key] += float(amounts.sum())


def gauges_of(ledger: Ledger, look: Look, throughputs: Floats) -> dict[Key, float]:
    arcs, accounts = ledger.arc_count, ledger.accounts
    instances = accounts.queues[arcs : ledger.queue_count]
    running, busy = instances["users"] > 0, np.minimum(look.load, 1)
    devices = np.flatnonzero(accounts.devices["users"])
    capacity = ledger.tables.capacity[ledger.tables.groups["type"][accounts.devices["group"][devices]]]
    fullest = ((capacity - accounts.free[devices]) / np.maximum(capacity, 1)).max(axis=1, initial=0)
    served = np.bincount(instances["profile"], (look.bits / np.maximum(look.load, 1))[arcs:])
    return {
        "devices": len(devices),
        "instances": int(running.sum()),
        "link_utilization": float(np.average(busy[:arcs], weights=throughputs[:arcs])) if arcs else 0.0,
        "busiest_link": float(look.load[:arcs].max(initial=0)),
        "instance_utilization": float(busy[arcs:][running].mean()) if running.any() else 0.0,
        "busiest_instance": float(look.load[arcs:].max(initial=0)),
        "device_utilization": float(fullest.mean()) if len(devices) else 0.0,
        **{ledger.inventory.describe_profile(each): served[each] for each in np.unique(instances["profile"]).tolist()},
    }
