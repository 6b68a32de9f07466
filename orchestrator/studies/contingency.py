"""N-1: every single failure as a what-if that buys nothing. Then availability, from sampled multiple failures."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import reduce
from itertools import pairwise
from operator import or_
from typing import Any

import numpy as np

from nfweave.models.compiled import Floats
from nfweave.models.plan import Interval
from nfweave.models.progress import Progress, silent
from nfweave.models.studies.contingency import ChainRisk, Contingency, FailureCase
from nfweave.orchestrator.studies.comparison import outcome_of
from nfweave.orchestrator.studies.situation import Situation
from nfweave.orchestrator.studies.whatif import Replanner, cut_off_by
from nfweave.solvers.outages import Element, Odds, Outages, packed

KINDS = "device", "link", "site", "domain"
_SAMPLES_PER_REPLAN = 2500
_Z = 1.96


class _Failures:
    def __init__(self, situation: Situation, seconds: float, *, simulate: bool) -> None:
        self._situation = situation
        self._seconds = seconds
        self._simulate = simulate
        scenario, plan, devices = situation.scenario, situation.plan, situation.devices()
        self.carried = {each.name: each for each in plan.chains if each.accepted}
        self.availabilities: dict[Element, float] = {
            **{("device", each.name): scenario.devices[each.type].availability or 1 for each in devices.values()},
            **{("link", name): each.availability for name, each in scenario.network.links.items()},
            **{("site", name): scenario.network.switch_availability for name in scenario.network.sites},
            **{("domain", name): each.availability for name, each in scenario.failure_domains.items()},
        }
        walks = [walk for each in self.carried.values() for walk in each.walks]
        self._idle = {("link", name) for name in scenario.network.links} - {("link", n) for w in walks for n in w.links}
        self._idle |= {("device", name) for name in devices.keys() - {each.name for each in plan.devices}}
        self._cases: dict[frozenset[Element], FailureCase] = {}

    def rate(self, names: Iterable[str]) -> int:
        chains = self._situation.scenario.chains
        return sum(chains[name].rate + chains[name].rate_back for name in names)

    def case(self, elements: Collection[Element]) -> FailureCase:
        if (key := frozenset(elements)) not in self._cases:
            self._cases[key] = self._worked_out(elements)
        return self._cases[key]

    def _worked_out(self, elements: Collection[Element]) -> FailureCase:
        situation = self._situation
        names: dict[str, list[str]] = defaultdict(list)
        if not self._idle.issuperset(elements):
            loss = reduce(or_, (situation.loss_of(kind, [name]) for kind, name in elements))
            replanner = Replanner(situation, loss, edited=False, explain=False)
            plan = replanner.plan(self._seconds, silent, simulate=self._simulate)
            cut_off = cut_off_by(loss, situation.scenario.chains)
            for entry in (each for each in plan.chains if each.name in self.carried):
                before = self.carried[entry.name]
                names["cut_off" if entry.name in cut_off else outcome_of(before, entry)].append(entry.name)
                names["degraded"] += [entry.name] * (entry.degraded and not before.degraded)
            names["unplaced"] = sorted(
                {each.name for each in plan.unplaced} - {e.name for e in situation.plan.unplaced}
            )
        fields: dict[str, Any] = {key: names[key] for key in ("degraded", "unplaced")}
        for key in ("lost", "cut_off", "replanned", "protected"):
            fields |= {key: names[key], f"{key}_bps": self.rate(names[key])}
        return FailureCase(failure=" + ".join(map(":".join, elements)), **fields)


def every_failure(
    situation: Situation, kinds: Collection[str], samples: int, seconds: float, progress: Progress, *, simulate: bool
) -> Contingency:
    failures = _Failures(situation, seconds, simulate=simulate)
    chosen = [element for element in failures.availabilities if element[0] in kinds]
    cases: list[FailureCase] = []
    for element in chosen:
        progress("Failing each in turn", len(cases) / len(chosen))
        cases.append(failures.case([element]))
    cases.sort(key=lambda each: (-each.lost_bps, -len(each.unplaced), -each.replanned_bps, -each.protected_bps))
    sampled = _Availability(situation, failures, samples, progress)
    points: dict[str, list[str]] = defaultdict(list)
    interruptions: dict[str, int] = defaultdict(int)
    for case in cases:
        for name in case.lost:
            points[name].append(case.failure)
        for name in case.replanned:
            interruptions[name] += 1
    chains = [
        ChainRisk(
            name=name,
            single_points=points[name],
            interruptions=interruptions[name],
            min_availability=situation.scenario.chains[name].min_availability,
            planned_availability=entry.availability,
            **sampled.of(number),
        )
        for number, (name, entry) in enumerate(failures.carried.items())
    ]
    return Contingency(
        carried_bps=failures.rate(failures.carried),
        single_points_of_failure=[each.failure for each in cases if each.lost or each.unplaced],
        failures=cases,
        chains=chains,
        multiple_failures=sampled.odds.several if sampled.estimates else None,
        samples=sampled.counts[0],
        replanned_samples=sampled.counts[1],
        simulated=simulate,
    )


class _Availability:
    """Single failures are counted exactly, so every sample is spent on the rare moments with several."""

    def __init__(self, situation: Situation, failures: _Failures, samples: int, progress: Progress) -> None:
        self._failures = failures
        self._elements = [element for element, up in failures.availabilities.items() if up < 1]
        self.odds = odds = Odds([failures.availabilities[element] for element in self._elements])
        self.estimates: dict[str, tuple[Floats, Floats, int]] = {}
        """By figure and chain: the chance of an outage from one failure, and the samples with one. Then their count."""
        self.counts = [samples, -(-samples // _SAMPLES_PER_REPLAN)] if odds.several else [0, 0]
        if not (self._elements and samples):
            return
        progress("Sampling multiple failures", None)
        outages, singles = (
            Outages(situation.scenario, situation.plan, self._elements),
            [[n] for n in range(len(odds.alone))],
        )
        states = odds.sample(samples, np.random.default_rng(situation.scenario.seed)) if odds.several else packed([])
        few = [states.items[a:b].tolist() for a, b in pairwise(states.first[: self.counts[1] + 1])]
        self.estimates = {
            "availability": (
                outages.down(packed(singles), odds.alone),
                outages.down(states, np.ones(self.counts[0])),
                self.counts[0],
            ),
            "replanned_availability": (
                self._lost(singles, odds.alone, progress),
                self._lost(few, np.ones(len(few)), progress),
                len(few),
            ),
        }

    def of(self, chain: int) -> dict[str, Any]:
        figures: dict[str, Any] = {}
        for key in ("availability", "replanned_availability"):
            figures[key] = figures[f"{key}_ci"] = None
            if self.estimates:
                singly, outages, count = self.estimates[key]
                shares = outages[chain] / max(count, 1), *_wilson(outages[chain], count)[::-1]
                figures[key], *ends = (round(1 - singly[chain] - self.odds.several * each, 12) for each in shares)
                figures[f"{key}_ci"] = ends
        return figures

    def _lost(self, states: list[list[int]], weights: Floats, progress: Progress) -> Floats:
        numbers = {name: number for number, name in enumerate(self._failures.carried)}
        lost = np.zeros(len(numbers))
        for index, (state, weight) in enumerate(zip(states, weights, strict=True)):
            progress("Replanning sampled failures", index / len(states))
            case = self._failures.case([self._elements[each] for each in state])
            lost[[numbers[name] for name in case.lost + case.cut_off]] += weight
        return lost


def _wilson(hits: float, count: int) -> Interval:
    middle = (hits + _Z**2 / 2) / (count + _Z**2)
    half = _Z * math.sqrt(hits * (count - hits) / max(count, 1) + _Z**2 / 4) / (count + _Z**2)
    return max(middle - half, 0), min(middle + half, 1)
