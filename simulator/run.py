"""Simulates a plan, and writes what each chain and queue saw into it."""

from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from nfweave.models import units
from nfweave.models.errors import Fault, InputError
from nfweave.models.plan import Measured, Plan, QueueLoad, Simulated, SimulationRun
from nfweave.models.progress import Progress, silent
from nfweave.models.scenario import Scenario
from nfweave.models.walks import Hop, Step
from nfweave.simulator.fabric import PER_NANOSECOND, PICOSECONDS, Fabric, Route
from nfweave.simulator.layout import Direction, Layout
from nfweave.simulator.recorder import Recorder
from nfweave.simulator.sources import Sources, Stream
from nfweave.simulator.statistics import measure, microseconds
from nfweave.simulator.timeline import RateChange, Timeline

MAX_PACKETS = 2 * 10**9
MAX_IN_FLIGHT = 10**8

_ENOUGH_PACKETS = 1000
_PACKETS_PER_BURST = 10
"""A direction with fewer packets, or a tenth as many bursts, is topped up with probes."""
_PROBE_VISITS = 2 * 10**8
_FEWEST_PACKETS = 200
"""The largest plans get fewer probes each, to keep their visits to queues within bounds."""
_DEFAULT_PACKETS = 2_000_000
_DEFAULT_PACKETS_EACH = 200_000
"""With no duration given: as long as the first of these takes, in all or for the thinnest direction."""


@dataclass(frozen=True)
class _Periods:
    """In ps. Sending goes on after the counted period, so that the last counted packets meet full queues."""

    warm_up: int
    duration: int
    cool_down: int

    @property
    def counted(self) -> tuple[int, int]:
        return self.warm_up, self.warm_up + self.duration

    @property
    def end(self) -> int:
        return self.warm_up + self.duration + self.cool_down


def simulate(
    scenario: Scenario,
    plan: Plan,
    progress: Progress = silent,
    measured: Container[str] | None = None,
    probe_visits: int = _PROBE_VISITS,
) -> Plan:
    """Chains that are not among the `measured` only send their packets. By default all are."""
    layout = Layout(scenario, plan)
    if not layout.directions:
        return plan
    periods = _periods(scenario, layout.directions)
    wanted = [measured is None or each.chain.name in measured for each in layout.directions]
    enough = _enough_packets(list(compress(layout.directions, wanted)), probe_visits)
    probes: list[int] = []
    streams: list[Stream] = []
    routes, tally_of, expected = [], [], [0.0] * len(layout.directions)
    for tally, direction in enumerate(layout.directions):
        for stream, probe in _streams(direction, periods.duration, enough * wanted[tally]):
            probes += [len(streams)] * probe
            streams.append(stream)
            routes += [Route(visits, probe=probe) for visits in direction.routes]
            tally_of += [tally] * len(direction.routes)
            expected[tally] += stream.packet_rate * periods.duration / PICOSECONDS
    fabric = Fabric(layout.queues, routes, layout.crews)
    recorder = Recorder(expected, np.array(tally_of), np.array([route.probe for route in routes]), periods.counted)
    timeline = Timeline(fabric, Sources(streams, scenario.seed), periods.counted, recorder.take)
    # Probes load nothing, so they are sent only while they count.
    switches = [RateChange(time, probes, factor) for time, factor in zip((0, *periods.counted), (0, 1, 0), strict=True)]
    timeline.run(periods.end, switches, lambda done: progress("Simulating packets", done))
    seen = {
        (direction.chain.name, direction.reverse): measure(row, recorder.latencies(tally), periods.duration)
        for tally, (direction, row) in enumerate(zip(layout.directions, recorder.tallies, strict=True))
        if wanted[tally]
    }
    run = SimulationRun(
        duration_us=microseconds(periods.duration),
        warm_up_us=microseconds(periods.warm_up),
        packets=np.sum(recorder.tallies["sent"] - recorder.tallies["probes"]),
        queues=list(_queue_loads(layout, fabric, periods.duration)),
    )
    chains = [entry.model_copy(update={"simulated": _both_ways(entry.name, seen)}) for entry in plan.chains]
    return plan.model_copy(update={"chains": chains, "simulation": run})


def _periods(scenario: Scenario, directions: list[Direction]) -> _Periods:
    rates = [direction.packet_rate for direction in directions]
    queueing = max(direction.planned - direction.fixed for direction in directions)
    if scenario.simulation.duration:
        # A glance at a queue, shorter than its own waits, says nothing of their tail.
        duration = max(scenario.simulation.duration * PER_NANOSECOND, 5 * queueing)
    else:
        seconds = min(_DEFAULT_PACKETS / sum(rates), _DEFAULT_PACKETS_EACH / min(rates))
        # Long enough for the slowest queue to fill and empty many times, if that is within reason.
        seconds = max(seconds, min(200 * queueing / PICOSECONDS, 10 * _DEFAULT_PACKETS / sum(rates)))
        duration = PER_NANOSECOND * units.round_digits(min(seconds * units.SECOND + 1, units.TIME.most), 2, up=False)
    crossing = max(direction.fixed for direction in directions)
    settling = min(max(duration // 10, 5 * queueing), duration)
    periods = _Periods(crossing + settling, duration, crossing + min(queueing, settling))
    packets = sum(rates) * periods.end / PICOSECONDS
    in_flight = sum(direction.packet_rate * direction.fixed for direction in directions) / PICOSECONDS
    if packets > MAX_PACKETS or in_flight > MAX_IN_FLIGHT:
        cause = (
            f"the simulation would send {packets:.3g} packets, {in_flight:.3g} of them at once; "
            f"the limits are {MAX_PACKETS:.0e} and {MAX_IN_FLIGHT:.0e}"
        )
        raise InputError(Fault(cause, "shorten simulation.duration, or plan with --no-simulate", scenario.file))
    return periods


def _enough_packets(directions: list[Direction], most_visits: int) -> int:
    visits = sum(len(direction.routes[0]) for direction in directions)
    return min(max(most_visits // max(visits, 1), _FEWEST_PACKETS), _ENOUGH_PACKETS)


def _streams(direction: Direction, duration: int, packets: int) -> Iterator[tuple[Stream, bool]]:
    """The direction's own stream and, if that is too thin for a p99, one of probes."""
    traffic = direction.chain.traffic
    name = f"{'reverse' if direction.reverse else 'forward'} {direction.chain.name}"
    yield Stream(name, direction.packet_rate, traffic, direction.shares), False
    enough = packets * max(traffic.burst / _PACKETS_PER_BURST, 1) * PICOSECONDS / duration
    if direction.packet_rate < enough:
        # Probes come at random times whatever the chain's arrivals, or they could fall into step with a queue.
        random = traffic.model_copy(update={"arrivals": "bursty"})
        yield Stream(f"probe {name}", enough - direction.packet_rate, random, direction.shares), True


def _both_ways(chain: str, seen: dict[tuple[str, bool], Measured]) -> Simulated | None:
    forward = seen.get((chain, False))
    return Simulated(**dict(forward), reverse=seen.get((chain, True))) if forward else None


def _queue_loads(layout: Layout, fabric: Fabric, duration: int) -> Iterator[QueueLoad]:
    """The instances of a server with workers all wait in their lines, and so have their figures."""
    for step, number in layout.numbers.items():
        row = fabric.queues[number]
        yield _load(step, row, row["longest_wait"], duration)
    for name, crew in layout.crew_numbers.items():
        rows = fabric.workers_of(crew)
        sums = {key: rows[key].sum() for key in ("packets", "dropped", "busy", "waited")}
        yield _load(name, sums, rows["longest_wait"].max(), duration * len(rows))


def _load(step: Step, counted: Mapping[str, Any], longest_wait: int, capacity: int) -> QueueLoad:
    return QueueLoad(
        name=step.link if isinstance(step, Hop) else step,
        towards=step.towards if isinstance(step, Hop) else None,
        packets=counted["packets"],
        dropped=counted["dropped"],
        utilization=round(counted["busy"] / capacity, 6),
        mean_wait_us=microseconds(counted["waited"] / max(counted["packets"], 1)),
        max_wait_us=microseconds(longest_wait),
    )
