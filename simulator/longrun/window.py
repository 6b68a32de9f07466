"""A short window of packets through the routes of the moment.

Delays that never vary are added afterwards, so a window need not wait for packets to cross a continent. That includes
most of an overloaded queue's buffer, which is always full. Functions that run in parallel are passed one after another,
which can only overstate their waits.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np

from nfweave.models.capacity.accounts import BACK, THERE
from nfweave.models.capacity.ledger import Booking, Ledger
from nfweave.models.chains import Chain
from nfweave.models.compiled import Floats, Ints, Records
from nfweave.models.errors import Fault, InputError
from nfweave.models.history import Window
from nfweave.models.policies import variants
from nfweave.models.traffic import MAX_PACKET_BYTES, Traffic
from nfweave.simulator.fabric import PER_NANOSECOND, PICOSECONDS, Fabric, Queue, Route, Visit
from nfweave.simulator.longrun.fluid import Carried, Look
from nfweave.simulator.machine import LOST
from nfweave.simulator.sources import Sources, Stream
from nfweave.simulator.statistics import microseconds
from nfweave.simulator.timeline import RateChange, Timeline

MAX_PACKETS = 20_000_000
_PACKETS = 50_000
_PACKETS_EACH = 50
"""A window counts the first of these in all, or the second for each stream if that is more."""
_LONGEST = 3600 * PICOSECONDS
_BRIM = 256
"""Packets at the top of a full buffer that are simulated. An overloaded device gets a queue of so many."""
_FILLING = 10**6
"""ps in which those are filled, which a small excess would take long to do."""
_CASCADE = 4
"""Overloaded queues in a row that a packet has time to pass before counting starts."""


class Sampler:
    def __init__(self, ledger: Ledger, seed: int, length: int | None) -> None:
        self._ledger = ledger
        self._seed = seed
        self._length = length
        self._laid: dict[tuple[Booking, bool], list[tuple[float, Route]]] = {}
        self._gates: dict[int, int] = {}
        """For each overloaded device, the number of its queue."""

    def sample(self, now: int, present: Sequence[Carried], factors: Floats, look: Look, buffers: Ints) -> Window | None:
        """Its packets depend on the seed, the time and each chain's name alone."""
        overloaded = np.flatnonzero(look.device_load > 1).tolist()
        gates = {device: len(buffers) + number for number, device in enumerate(overloaded)}
        earlier, self._laid, self._gates = self._laid if gates == self._gates else {}, {}, gates
        spacing = (look.load > 1) * look.load * PICOSECONDS / np.maximum(look.packets, 1e-30)
        held = np.append(spacing * np.maximum(buffers - _BRIM, 0), np.zeros(len(gates))).tolist()
        streams, routes, facts = [], [], []
        for (chain, bookings, *_), factor in zip(present, factors.tolist(), strict=True):
            for reverse in (False, True):
                shares = []
                for booking in (each for each in bookings if factor and each.flow[reverse]):
                    key, fixed = (booking, reverse), PER_NANOSECOND * (booking.propagation + booking.processing)
                    self._laid[key] = earlier.get(key) or list(self._routes(chain, booking, reverse=reverse))
                    for chance, route in self._laid[key]:
                        shares.append(chance * factor * booking.flow[reverse] / chain.traffic.mean_bits)
                        routes.append(route)
                        delay = sum(held[step.queue] for step in route.steps if isinstance(step, Visit))
                        facts.append(
                            (
                                fixed + delay,
                                PER_NANOSECOND * (chain.max_latency or np.inf),
                                look.dead[booking.path].any(),
                            )
                        )
                if shares:
                    streams.append(Stream(f"{now} {reverse} {chain.name}", sum(shares), chain.traffic, shares))
        if not streams:
            return None
        delays, bounds, cut = np.array(facts).T
        fates = self._run(streams, routes, look, np.where(look.load > 1, np.minimum(buffers, _BRIM), buffers), spacing)
        fates = fates[cut[fates["route"]] == 0]
        delivered = fates[fates["time"] != LOST]
        latency = delivered["time"] - delivered["birth"] + delays[delivered["route"]]
        return Window(
            packets=len(fates),
            loss=(len(fates) - len(delivered)) / max(len(fates), 1),
            fluid_loss=look.overflow,
            late=np.count_nonzero(latency > bounds[delivered["route"]]) / max(len(latency), 1),
            mean_us=microseconds(latency.mean()) if len(latency) else None,
            p99_us=microseconds(float(np.quantile(latency, 0.99))) if len(latency) else None,
        )

    def _run(self, streams: list[Stream], routes: list[Route], look: Look, buffers: Ints, spacing: Floats) -> Records:
        """The fates of the packets that count. `spacing` is the ps between an overloaded queue's departures."""
        length, full = self._length_for(streams), np.flatnonzero(spacing).tolist()
        crossing = np.sort(spacing * buffers)[-_CASCADE:].sum()
        margin = length // 5 + round(min(crossing, 2 * length)) + _FILLING
        counted, own = (margin, margin + length), len(routes)
        ballast = range(len(streams), len(streams) + len(full))
        for queue in full:
            size = min(max(round(look.bits[queue] / look.packets[queue] / 8), 1), MAX_PACKET_BYTES)
            traffic = Traffic.model_construct(arrivals="constant", packet_size=((size, 1.0),))
            streams.append(Stream("ballast", buffers[queue] * PICOSECONDS / _FILLING, traffic))
            routes.append(Route([Visit(queue)]))
        fabric, kept = Fabric(self._queues(buffers), routes), []
        fabric.queues["down"][: len(buffers)] = look.dead

        def take(fates: Records) -> None:
            kept.append(fates[(fates["birth"] >= counted[0]) & (fates["birth"] < counted[1]) & (fates["route"] < own)])

        timeline = Timeline(fabric, Sources(streams, self._seed), counted, take)
        timeline.run(counted[1] + margin - length // 10, [RateChange(_FILLING, ballast, 0)], lambda _: None)
        return np.concatenate(kept)

    def _length_for(self, streams: list[Stream]) -> int:
        rate = sum(each.packet_rate for each in streams) / PICOSECONDS
        if self._length is None:
            return round(min(max(_PACKETS, _PACKETS_EACH * len(streams)) / rate, _LONGEST)) + 1
        if (packets := rate * self._length * PER_NANOSECOND) > MAX_PACKETS:
            cause = f"a window would hold {packets:.3g} packets; the limit is {MAX_PACKETS:.0e}"
            raise InputError(Fault(cause, "shorten timeline.window", self._ledger.inventory.scenario.file))
        return self._length * PER_NANOSECOND

    def _queues(self, buffers: Ints) -> list[Queue]:
        ledger = self._ledger
        services = map(ledger.inventory.services.__getitem__, ledger.accounts.queues["service"].tolist())
        queues = [
            Queue(speed, 0, packets, size) for (speed, packets), size in zip(services, buffers.tolist(), strict=False)
        ]
        types = ledger.tables.groups["type"][ledger.accounts.devices["group"][list(self._gates)]].tolist()
        return queues + [Queue(ledger.inventory.types[each].throughput or np.inf, buffer=_BRIM) for each in types]

    def _routes(self, chain: Chain, booking: Booking, *, reverse: bool) -> Iterator[tuple[float, Route]]:
        """One for each way through the chain's branches, with its chance."""
        services, queues = self._ledger.inventory.services, self._ledger.accounts.queues
        everything = [(Fraction(1), tuple(range(len(chain.functions))))]
        for chance, passed in variants(chain.functions, chain.branches) if chain.branches else everything:
            visits, position = [], -1
            for queue, service, ways, enters in booking.entries[["queue", "service", "ways", "visit"]].tolist():
                position += ways == THERE | BACK
                if enters and (gate := self._gates.get(queues["device"][queue])):
                    visits.append(Visit(gate))
                if ways & (BACK if reverse else THERE) and (ways != THERE | BACK or position in passed):
                    # Merged blocks leave a chain less work for each packet.
                    work = (services[queues["service"][queue]].packet_rate or 0) / (
                        services[service].packet_rate or np.inf
                    )
                    visits.append(Visit(queue, 0, work))
            yield float(chance), Route(visits[::-1] if reverse else visits)
