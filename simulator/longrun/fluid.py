"""Traffic as a fluid: what each queue is offered, what it drops, and how late that makes each chain.

A queue, or a device, that is offered more than it can serve drops the excess of all its chains alike, and those
behind it get only the rest. Waits come from the ledger's queueing model at the offered rates, up to a full buffer.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from nfweave.models.capacity.accounts import BACK, ENTRY, NONE, THERE
from nfweave.models.capacity.ledger import NO_BOUND, Booking, Ledger
from nfweave.models.capacity.outages import Closed
from nfweave.models.capacity.queueing import THETAS, effective_load, shift_for, tail_wait
from nfweave.models.chains import Chain
from nfweave.models.compiled import Flags, Floats, Ints, kernel
from nfweave.models.traffic import Traffic
from nfweave.models.units import SECOND

_ROUNDS = 60
_SETTLED = 1e-7
_NOTHING = -60.0
"""The logarithm of the share that passes what is down."""

COURSE = np.dtype(
    [
        *((name, "i8") for name in ("source", "traffic", "entries", "fixed", "bound")),
        *((name, "f8") for name in ("rate", "rate_back", "bits", "max_loss")),
    ]
)


class Carried(NamedTuple):
    """A chain, and the routes that its traffic takes. Their bookings may have been released."""

    chain: Chain
    bookings: Sequence[Booking]
    courses: bytes
    entries: bytes


class Look(NamedTuple):
    """The network at one moment."""

    load: Floats
    """By queue: the work that reaches it, over what it can serve."""
    dropped: Floats
    """By queue: the share of what reaches it, drops at its device included."""
    bits: Floats
    packets: Floats
    dead: Flags
    device_load: Floats
    loss: Floats
    """By chain, over both directions."""
    violated: Flags
    overflow: float
    """The share of packets that is dropped on the routes that are up."""


class _Lanes(NamedTuple):
    """One for each direction of each route; and a row for each queue that it passes, in order."""

    course: Ints
    rate: Floats
    lane: Ints
    first: Ints
    """By row: where its lane's rows start."""
    entries: np.ndarray
    share: Floats
    """By row: of its lane's traffic. It is below 1 on a branch."""


class Fluid:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        inventory = ledger.inventory
        self._traffics: dict[Traffic, int] = {}
        self._burdens = lru_cache(1)(self._stacked_burdens)
        self._link_buffers = np.repeat([link.buffer for link in inventory.links], 2)
        self._profile_buffers = np.array([each.buffer if each else 0 for each in inventory.profiles])
        self._type_throughput = np.array([each.throughput or np.inf for each in inventory.types])

    def carried(self, chain: Chain, bookings: Sequence[Booking]) -> Carried:
        traffic = self._traffics.setdefault(chain.traffic, len(self._traffics))
        own = self._ledger.inventory.site_index[chain.source], traffic
        terms = chain.traffic.mean_bits, chain.max_loss
        rows = [
            (*own, len(b.entries), b.propagation + b.processing, chain.max_latency or NO_BOUND, *b.flow[:2], *terms)
            for b in bookings
        ]
        entries = b"".join(each.entries.tobytes() for each in bookings)
        return Carried(chain, bookings, np.array(rows, COURSE).tobytes(), entries)

    def throughputs(self) -> Floats:
        """By queue."""
        return self._speeds().take(self._ledger.accounts.queues["service"][: self._ledger.queue_count])

    def load_of(self, route: Booking) -> Floats:
        """By entry: how busy its reserved rate keeps the queue."""
        services = route.entries["service"]
        load: Floats = route.entries["rate"] * route.burden.stretch[services] / self._speeds()[services]
        return load

    def buffers(self) -> Ints:
        profiles = self._ledger.accounts.queues["profile"][self._ledger.arc_count : self._ledger.queue_count]
        return np.concatenate([self._link_buffers, self._profile_buffers[profiles]]).astype(np.int64)

    def look(self, present: Sequence[Carried], factors: Floats, failed: Closed) -> Look:
        """`factors` is by chain. One with no route loses everything."""
        ledger, queues = self._ledger, self._ledger.accounts.queues[: self._ledger.queue_count]
        courses = np.frombuffer(b"".join([each.courses for each in present]), COURSE)
        owner = np.repeat(np.arange(len(present)), [len(each.bookings) for each in present])
        lanes = _lanes(courses, np.frombuffer(b"".join([each.entries for each in present]), ENTRY))
        queue, lane_count = np.ascontiguousarray(lanes.entries["queue"]), len(lanes.course)
        stretch, curves = self._burdens(len(self._traffics), len(ledger.inventory.services))
        kind = courses["traffic"][lanes.course][lanes.lane], lanes.entries["service"]
        dead, whose = failed.queues(ledger), owner[lanes.course]
        silenced = failed.sites[courses["source"]][lanes.course]
        sent = lanes.rate * factors[whose]
        offered = (sent * ~silenced)[lanes.lane]
        work = lanes.share * stretch[kind] / self.throughputs()[queue]
        reaching, passing, load, dropped, device_load = self._settled(lanes, offered, work, dead)
        packet_bits = courses["bits"][lanes.course]
        rates = reaching * lanes.share
        bits = _sums(queue, rates, len(queues))
        packets = _sums(queue, rates / packet_bits[lanes.lane], len(queues))
        lost = np.where(silenced, 1.0, -np.expm1(_sums(lanes.lane, passing, lane_count)))
        routed, sending = np.bincount(owner, minlength=len(present)) > 0, _sums(whose, sent, len(present))
        loss = np.where(routed, _sums(whose, sent * lost, len(present)) / np.maximum(sending, 1e-30), 1.0)
        # The loss of each direction is held to max_loss over all its routes together.
        way = 2 * whose + (np.arange(lane_count) >= len(courses))
        excess = _sums(way, sent * (lost - courses["max_loss"][lanes.course]), 2 * len(present))
        violated = (excess.reshape(-1, 2) > 0).any(axis=1) | ~routed
        # Within its reservations, the ledger has already promised every bound.
        if ledger.inventory.queueing and (factors.max(initial=0) > 1 or (bits > queues["bits"] + 1).any()):
            waits = _waits(queue, *kind, lanes.entries["passes"], rates, curves, len(queues))
            full = self.buffers() * load * SECOND / np.maximum(packets, 1e-30)
            delays = np.minimum(waits, full)[queue] + lanes.entries["own"]
            latency = courses["fixed"][lanes.course] + _sums(lanes.lane, delays, lane_count)
            violated[whose[latency > courses["bound"][lanes.course]]] = True
        up = (sent / packet_bits) * ~silenced * (_sums(lanes.lane, dead[queue], lane_count) == 0)
        overflow = float(up @ lost / up.sum()) if up.any() else 0.0
        return Look(load, dropped, bits, packets, dead, device_load, loss, violated & (factors > 0), overflow)

    def _settled(
        self, lanes: _Lanes, offered: Floats, work: Floats, dead: Flags
    ) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        """Drops thin the traffic that causes other drops, so they are sought as a fixed point."""
        ledger, queue = self._ledger, lanes.entries["queue"]
        hosts, visits = ledger.accounts.queues["device"][: len(dead)], lanes.entries["visit"] > 0
        groups = ledger.accounts.devices["group"][: ledger.device_count]
        # The last stands for a link's device, which is NONE.
        throughput = np.append(self._type_throughput[ledger.tables.groups["type"][groups]], np.inf)
        host = np.where(hosts == NONE, len(groups), hosts)[queue]
        passes, enters = 1.0 - dead, np.ones(len(throughput))
        reaching, passing, entering = offered, np.zeros(len(queue)), np.ones(len(queue))
        for attempt in range(_ROUNDS):
            if attempt or dead.any():
                entering = np.where(visits, enters[host], 1.0)
                with np.errstate(divide="ignore"):
                    passing = np.maximum(np.log(entering * (1 - lanes.share * (1 - passes[queue]))), _NOTHING)
                before = np.cumsum(passing) - passing
                reaching = offered * np.exp(before - before[lanes.first])
            device_load = _sums(host, reaching * visits, len(throughput)) / throughput
            load = _sums(queue, reaching * entering * work, len(dead)) * ~dead
            aims = (1.0 - dead) / np.maximum(load, 1), 1 / np.maximum(device_load, 1)
            if max(np.abs(aims[0] - passes).max(initial=0), np.abs(aims[1] - enters).max()) < _SETTLED:
                break
            step = 1.0 if attempt < 4 else 0.6
            passes, enters = passes + step * (aims[0] - passes), enters + step * (aims[1] - enters)
        arriving = _sums(queue, reaching * lanes.share, len(dead))
        served = _sums(queue, reaching * lanes.share * entering, len(dead)) * passes
        dropped = np.where(dead, 0.0, (arriving - served) / np.maximum(arriving, 1))
        return reaching * entering * ~dead[queue], passing, load, dropped, device_load[:-1]

    def _speeds(self) -> Floats:
        return np.array([each.throughput for each in self._ledger.inventory.services], float)

    def _stacked_burdens(self, *_: int) -> tuple[Floats, Floats]:
        burdens = [self._ledger.inventory.burden(each) for each in self._traffics or [Traffic()]]
        return np.array([each.stretch for each in burdens]), np.array([each.curve for each in burdens])


def _sums(index: Ints, weights: np.ndarray, length: int) -> Floats:
    return np.bincount(index, weights, length).astype(float, copy=False)


def _lanes(courses: np.ndarray, entries: np.ndarray) -> _Lanes:
    course = np.repeat(np.arange(len(courses)), courses["entries"])
    replying = np.flatnonzero(courses["rate_back"])[::-1]
    there = np.flatnonzero(entries["ways"] & THERE)
    back = np.flatnonzero((entries["ways"] & BACK > 0) & (courses["rate_back"][course] > 0))[::-1]
    lane_back = np.zeros(len(courses), np.int64)
    lane_back[replying] = len(courses) + np.arange(len(replying))
    lane, rows = np.concatenate([course[there], lane_back[course[back]]]), np.concatenate([there, back])
    chosen, both = entries.take(rows), (courses["rate"] + courses["rate_back"])[course[rows]]
    lengths = np.bincount(lane)
    return _Lanes(
        course=np.concatenate([np.arange(len(courses)), replying]),
        rate=np.concatenate([courses["rate"], courses["rate_back"][replying]]),
        lane=lane,
        first=(np.cumsum(lengths) - lengths)[lane],
        entries=chosen,
        share=np.where(chosen["ways"] == THERE | BACK, chosen["rate"] / both, 1.0),
    )


@kernel
def _waits(
    queue: Ints, traffic: Ints, service: Ints, passes: Ints, rates: Floats, curves: Floats, count: int
) -> Floats:
    """The tail wait of each queue. Rows that load a queue alike are added up first."""
    keys = ((queue * len(curves) + traffic) * curves.shape[1] + service) * (
        passes.max() + 1 if len(queue) else 1
    ) + passes
    order, waits = np.argsort(keys), np.zeros(count)
    present, rate = np.zeros(len(THETAS), np.int64), 0.0
    for place, row in enumerate(order):
        following = order[place + 1] if place + 1 < len(order) else NONE
        rate += rates[row]
        if following == NONE or keys[following] != keys[row]:
            curve = curves[traffic[row], service[row], shift_for(passes[row]) :]
            for point in range(len(present)):
                present[point] += effective_load(curve, point, int(min(rate, 1e18)))
            rate = 0.0
        if following == NONE or queue[following] != queue[row]:
            waits[queue[row]] = tail_wait(present, THETAS, 0)
            present[:] = 0
    return waits
