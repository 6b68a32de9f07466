"""Traffic as a fluid: what each queue is offered, what it drops, and how late that makes each chain.

A queue, or a device, that is offered more than it can serve drops the excess of all its chains alike, and those
behind it get only the rest. Waits come from the ledger's queueing model at the offered rates, up to a full buffer.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from nfweave.models.capacity.accounts import ENTRY
from nfweave.models.capacity.ledger import NO_BOUND, Booking, Ledger
from nfweave.models.capacity.outages import Closed
from nfweave.models.chains import Chain
from nfweave.models.compiled import Flags, Floats, Ints, Records
from nfweave.models.traffic import Traffic
from nfweave.models.units import SECOND
from nfweave.simulator.longrun import flows
from nfweave.simulator.longrun.flows import COURSE, FLOW

_ROUNDS = 60
_BOLD_ROUNDS = 4
"""Later ones take shorter steps, in case queues that feed each other swing."""
_SETTLED = 1e-7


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


class Fluid:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        inventory = ledger.inventory
        self._traffics: dict[Traffic, int] = {}
        self._stacked = lru_cache(1)(self._stacked_burdens)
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
        ledger, count = self._ledger, len(present)
        courses = np.frombuffer(b"".join([each.courses for each in present]), COURSE)
        entries = np.frombuffer(b"".join([each.entries for each in present]), ENTRY)
        routes = np.array([len(each.bookings) for each in present], np.int64)
        owner, dead, sending = np.arange(count).repeat(routes), failed.queues(ledger), ~failed.sites[courses["source"]]
        queues, device_load, rates, delivered = self._settled(courses, entries, factors[owner] * sending, dead)
        load = queues["work"] / self.throughputs()
        dropped = ~dead * (queues["arriving"] - queues["bits"] * queues["passes"]) / np.maximum(queues["arriving"], 1)
        sent = np.column_stack([courses["rate"], courses["rate_back"]]) * factors[owner, None]
        lost = sent * (1 - delivered * sending[:, None])
        loss = np.bincount(owner, lost.sum(axis=1), count) / np.maximum(
            np.bincount(owner, sent.sum(axis=1), count), 1e-30
        )
        violated = routes == 0
        for excess in (lost - sent * courses["max_loss"][:, None]).T:
            violated |= np.bincount(owner, excess, count) > 0
        # Within its reservations, the ledger has already promised every bound.
        reserved = ledger.accounts.queues["bits"][: len(queues)]
        if ledger.inventory.queueing and (factors.max(initial=0) > 1 or (queues["bits"] > reserved + 1).any()):
            full = self.buffers() * load * SECOND / np.maximum(queues["packets"], 1e-30)
            waits = flows.tail_waits(courses, entries, rates, self._burdens()[1], len(queues))
            violated[owner[flows.late_courses(courses, entries, np.minimum(waits, full))]] = True
        up = sending / courses["packet_bits"]
        if dead.any():
            up[np.arange(len(courses)).repeat(courses["entries"])[dead[entries["queue"]]]] = 0
        return Look(
            load=load,
            dropped=dropped,
            bits=queues["bits"],
            packets=queues["packets"],
            dead=dead,
            device_load=device_load,
            loss=np.where(routes > 0, loss, 1.0),
            violated=violated & (factors > 0),
            overflow=float((up * lost.T).sum() / max((up * sent.T).sum(), 1e-30)),
        )

    def _settled(
        self, courses: Records, entries: Records, factors: Floats, dead: Flags
    ) -> tuple[Records, Floats, Floats, Floats]:
        """Drops thin the traffic that causes other drops, so they are sought as a fixed point."""
        ledger, speeds = self._ledger, self.throughputs()
        hosts = ledger.accounts.queues["device"][: len(dead)].copy()
        types = ledger.tables.groups["type"][ledger.accounts.devices["group"][: ledger.device_count]]
        passes, delivered = np.append(1.0 - dead, np.ones(len(types))), np.ones((len(courses), 2))
        for attempt in range(_ROUNDS):
            both, rates = np.zeros(len(passes), FLOW), np.zeros(len(entries))
            both["passes"], queues, devices = passes, both[: len(dead)], both[len(dead) :]
            flows.pour(courses, entries, factors, self._burdens()[0], hosts, queues, devices, rates, delivered)
            device_load = devices["arriving"] / self._type_throughput[types]
            aims = np.append((1.0 - dead) / np.maximum(queues["work"] / speeds, 1), 1 / np.maximum(device_load, 1))
            if np.abs(aims - passes).max(initial=0) < _SETTLED:
                break
            passes += (aims - passes) * (1.0 if attempt < _BOLD_ROUNDS else 0.6)
        return queues, device_load, rates, delivered

    def _burdens(self) -> tuple[Floats, Floats]:
        """Stretches and curves, by traffic and service."""
        return self._stacked(len(self._traffics), len(self._ledger.inventory.services))

    def _speeds(self) -> Floats:
        return np.array([each.throughput for each in self._ledger.inventory.services], float)

    def _stacked_burdens(self, *_: int) -> tuple[Floats, Floats]:
        burdens = [self._ledger.inventory.burden(each) for each in self._traffics or [Traffic()]]
        return np.array([each.stretch for each in burdens]), np.array([each.curve for each in burdens])
