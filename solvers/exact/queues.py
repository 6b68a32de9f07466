"""Cuts that charge a chain for the waits that others cause it. They are added once a solution makes it late.

Two sorts, both valid for any mix of traffic. A *line* lies under the wait as a function of the load, and counts only
traffic that is at least as heavy, bit for bit, as the kind that it was drawn for. A *crowd* cut gives the exact wait
when one set of chains is all there; as there are finitely many sets, these alone would end the search.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

from nfweave.models.traffic import Traffic
from nfweave.models.units import MICROSECOND
from nfweave.solvers.exact import waits
from nfweave.solvers.exact.model import Model, Passage, Queue
from nfweave.solvers.exact.program import times

_STEEPEST = 100
"""The most that a line rises, in latency bounds."""
_SLOP = 0.01
"""ns of lateness that an engine's tolerances may hide."""


def _wait(crowd: Sequence[Passage], queue: Queue) -> float:
    mixture: dict[Traffic, float] = defaultdict(float)
    passes = Counter((each.chain, each.ways) for each in crowd)
    for passage in crowd:
        # Packets that pass a queue several times weigh at least as much as bursts that many times as long.
        burst = passage.traffic.burst * passes[passage.chain, passage.ways]
        mixture[passage.traffic.model_copy(update={"burst": burst})] += passage.rate
    return waits.wait(mixture, queue.service)


class QueueCuts:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._program = model.program
        self._extra: dict[int, dict[tuple[int, ...], tuple[int, tuple[int, ...]]]] = defaultdict(dict)
        """By chain and step: the variable for its wait beyond being alone, and the directions that it delays."""
        self._lined: set[Passage] = set()
        self._seen: set[tuple[Passage, frozenset[Passage], float]] = set()

    def separate(self, values: Sequence[float], caution: float = 1) -> bool:
        """Cut the solution off if it makes a chain late, with waits taken `caution` times. False if nothing is new."""
        model, before = self._model, len(self._seen)
        taken = [[each for each in passages if values[each.variable] > 0.5] for passages in model.passages]
        crowds: dict[Queue, list[Passage]] = defaultdict(list)
        for passage in (each for passages in taken for each in passages):
            crowds[passage.queue].append(passage)
        # With caution, also make up for the rounding of service times.
        wait = {queue: caution * _wait(crowd, queue) + 2 * (caution > 1) for queue, crowd in crowds.items()}
        for number, passages in enumerate(taken):
            fixed = sum(ns for variable, ns in model.fixed_delays[number] if values[variable] > 0.5)
            queueing = max(sum(wait[p.queue] for p in passages if way in p.ways) for way in model.ways(number))
            if fixed + queueing > model.chains[number].bound + _SLOP:
                for passage in passages:
                    self._charge(passage, crowds[passage.queue], wait[passage.queue])
                model.bound_latency(number, list(self._extra[number].values()))
        return len(self._seen) > before

    def _charge(self, passage: Passage, crowd: list[Passage], wait: float) -> None:
        """On every like queue for the same step, or the engine would only move the crowd there."""
        if wait <= passage.alone:
            return
        who = {(each.chain, each.step) for each in crowd}
        excess = (min(wait, 2 * self._model.chains[passage.chain].bound) - passage.alone) / MICROSECOND
        for twin in self._model.passages[passage.chain]:
            if twin.step != passage.step or twin.queue.service != passage.queue.service:
                continue
            self._draw_lines(twin)
            same = [each for each in twin.queue.passages if (each.chain, each.step) in who]
            if len(same) == len(crowd) and (key := (twin, frozenset(same), wait)) not in self._seen:
                self._seen.add(key)
                terms = [*times(excess, (each.variable for each in same)), (self._variable(twin), -1)]
                self._program.at_most("crowd", terms, excess * (len(same) - 1))

    def _variable(self, passage: Passage) -> int:
        extra = self._extra[passage.chain]
        if passage.step not in extra:
            name = "_".join(map(str, (f"wait_c{passage.chain}", *passage.step)))
            extra[passage.step] = self._program.variable(name, None, whole=False), passage.ways
        return extra[passage.step][0]

    def _draw_lines(self, passage: Passage) -> None:
        if passage in self._lined:
            return
        self._lined.add(passage)
        queue, bound = passage.queue, self._model.chains[passage.chain].bound
        for kind in dict.fromkeys(each.traffic for each in queue.passages):
            counted = [each for each in queue.passages if waits.at_least_as_heavy(each.traffic, kind, queue.service)]
            others = [each for each in counted if each is not passage]
            if not others:
                continue
            least = passage.rate * (passage in counted)
            beside = min(sum(each.rate for each in others), queue.limit)
            # Beyond the rate at which the wait alone breaks the bound, a line need only be high.
            too_much = waits.most_rate(kind, queue.service, bound)
            for start, slope in waits.lines(kind, queue.service, least, min(least + beside, queue.limit, too_much)):
                # Even a trickle of bursts can give a slope that no engine takes. A line scaled down still holds.
                scale = min(_STEEPEST * bound / (slope * beside), 1)
                start, slope = scale * start, scale * slope
                if (highest := start + slope * beside - passage.alone) > 0:
                    # The cut is void unless the chain is there.
                    terms = [(each.variable, slope * each.rate) for each in others] + [(passage.variable, highest)]
                    terms = [(variable, ns / MICROSECOND) for variable, ns in terms]
                    self._program.at_most("line", [*terms, (self._variable(passage), -1)], slope * beside / MICROSECOND)
