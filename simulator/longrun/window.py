"""A short window of packets through the routes of the moment.

Delays that never vary are added afterwards, so a window need not wait for packets to cross a continent.
Functions that run in parallel are passed one after another, which can only overstate their waits.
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
from nfweave.simulator.fabric import PICOSECONDS, Fabric, Queue, Route, Visit
from nfweave.simulator.layout import PER_NANOSECOND
from nfweave.simulator.longrun.fluid import Carried, Look
from nfweave.simulator.machine import LOST
from nfweave.simulator.sources import Sources, Stream
from nfweave.simulator.statistics import microseconds
from nfweave.simulator.timeline import RateChange, Timeline

MAX_PACKETS = 20_000_000
_PACKETS = 50_000
_PACKETS_EACH = 50
"""A window counts the first of these in all, or the second for each chain if that is more."""
_FILLING = 10**6
"""ps in which an overloaded queue's buffer is filled, which its own excess could take seconds to do."""
_LONGEST = 3600 * PICOSECONDS


class Sampler:
    def __init__(self, ledger: Ledger, seed: int, length: int | None) -> None:
        self._ledger = ledger
        self._seed = seed
        self._length = length
        self._laid: dict[tuple[Booking, bool], list[tuple[float, Route]]] = {}

    def sample(self, now: int, present: Sequence[Carried], factors: Floats, look: Look, buffers: Ints) -> Window | None:
        """Its packets depend on the seed, the time and each chain's name alone."""
        earlier, self._laid = self._laid, {}
        streams, routes, fixed, bounds = [], [], [], []
        for (chain, bookings, *_), factor in zip(present, factors.tolist(), strict=True):
            up = [each for each in bookings if not look.dead[each.path].any()]
            for reverse in (False, True):
                shares = []
                for booking in (each for each in up if factor and each.flow[reverse]):
                    key = booking, reverse
                    self._laid[key] = earlier.get(key) or list(self._routes(chain, booking, reverse=reverse))
                    for chance, route in self._laid[key]:
                        shares.append(chance * factor * booking.flow[reverse] / chain.traffic.mean_bits)
                        routes.append(route)
                        fixed.append(booking.propagation + booking.processing)
                        bounds.append(chain.max_latency or np.inf)
                if shares:
                    streams.append(Stream(f"{now} {reverse} {chain.name}", sum(shares), chain.traffic, shares))
        if not streams:
            return None
        fates = self._run(streams, routes, look, buffers)
        delivered = fates[fates["time"] != LOST]
        latency = delivered["time"] - delivered["birth"] + PER_NANOSECOND * np.array(fixed)[delivered["route"]]
        late = latency > PER_NANOSECOND * np.array(bounds)[delivered["route"]]
        return Window(
            packets=len(fates),
            loss=(len(fates) - len(delivered)) / max(len(fates), 1),
            fluid_loss=look.overflow,
            late=np.count_nonzero(late) / max(len(late), 1),
            mean_us=microseconds(latency.mean()) if len(latency) else None,
            p99_us=microseconds(float(np.quantile(latency, 0.99))) if len(latency) else None,
        )

    def _run(self, streams: list[Stream], routes: list[Route], look: Look, buffers: Ints) -> Records:
        """The fates of the packets that count."""
        rate, full = sum(each.packet_rate for each in streams), np.flatnonzero(look.load > 1).tolist()
        fitted = min(round(max(_PACKETS, _PACKETS_EACH * len(streams)) * PICOSECONDS / rate), _LONGEST) + 1
        length = self._length * PER_NANOSECOND if self._length else fitted
        if rate * length > MAX_PACKETS * PICOSECONDS and self._length:
            cause = f"a window would hold {rate * length / PICOSECONDS:.3g} packets; the limit is {MAX_PACKETS:.0e}"
            raise InputError(Fault(cause, "shorten timeline.window", self._ledger.inventory.scenario.file))
        # What waits in a full buffer should reach the next queue before counting starts.
        emptying = max((buffers[q] * look.load[q] / look.packets[q] for q in full), default=0) * PICOSECONDS
        margin = length // 5 + round(min(emptying, length)) + _FILLING
        counted, own = (margin, margin + length), len(routes)
        ballast = range(len(streams), len(streams) + len(full))
        for queue in full:
            size = min(max(round(look.bits[queue] / look.packets[queue] / 8), 1), MAX_PACKET_BYTES)
            traffic = Traffic.model_construct(arrivals="constant", packet_size=((size, 1.0),))
            streams.append(Stream("ballast", buffers[queue] * PICOSECONDS / _FILLING, traffic))
            routes.append(Route([Visit(queue)]))
        services, numbers = self._ledger.inventory.services, self._ledger.accounts.queues["service"].tolist()
        queues = [
            Queue(services[number].throughput, 0, services[number].packet_rate, buffer)
            for number, buffer in zip(numbers, buffers.tolist(), strict=False)
        ]
        kept: list[Records] = []

        def take(fates: Records) -> None:
            kept.append(fates[(fates["birth"] >= counted[0]) & (fates["birth"] < counted[1]) & (fates["route"] < own)])

        timeline = Timeline(Fabric(queues, routes), Sources(streams, self._seed), counted, take)
        timeline.run(counted[1] + margin // 2, [RateChange(_FILLING, ballast, 0)], lambda _: None)
        return np.concatenate(kept)

    def _routes(self, chain: Chain, booking: Booking, *, reverse: bool) -> Iterator[tuple[float, Route]]:
        """One for each way through the chain's branches, with its chance."""
        services, own = self._ledger.inventory.services, self._ledger.accounts.queues["service"]
        everything = [(Fraction(1), tuple(range(len(chain.functions))))]
        for chance, passed in variants(chain.functions, chain.branches) if chain.branches else everything:
            visits, position = [], -1
            for queue, service, ways in booking.entries[["queue", "service", "ways"]].tolist():
                position += ways == THERE | BACK
                if ways & (BACK if reverse else THERE) and (ways != THERE | BACK or position in passed):
                    # Merged blocks leave a chain less work for each packet.
                    work = (services[own[queue]].packet_rate or 0) / (services[service].packet_rate or np.inf)
                    visits.append(Visit(queue, 0, work))
            yield float(chance), Route(visits[::-1] if reverse else visits)
