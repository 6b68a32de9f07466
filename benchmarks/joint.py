"""The default solver against the exact model on small cases, and against the baselines on backbones.

    python -m benchmarks.joint [--seeds 1 101] [--seconds 2] [--only small|medium|backbones] [--cache FILE]

The exact model gets ten times the default solver's time. Where a baseline refuses chains, the default solver is
run again on just the chains that the baseline accepted, so that costs compare like with like. `--cache` keeps every
result but the default solver's; delete the file when another solver changes. Seeds 1, 11, 12, 101, 202, 303,
404 and 505 were used for tuning.
"""

import argparse
import hashlib
import json
import time
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import nfweave
from benchmarks.cases import BACKBONE_GBPS, Case, backbone_case, medium_cases, small_cases
from nfweave.models.units import GBPS
from nfweave.solvers.registry import built_in_names

BASELINES = [name for name in built_in_names() if name not in ("joint", "online", "exact")]
_EQUAL = 1e-6


class Outcome(NamedTuple):
    cost: float
    bound: float
    proved: bool
    refused: list[str]
    gbps: float
    """Accepted, both directions together."""
    seconds: float


def run(case: Case, solver: str, seconds: float) -> Outcome:
    scenario = nfweave.load(case)
    started = time.perf_counter()
    plan = nfweave.plan(scenario, solver=solver, time_limit=seconds, simulate=False).plan
    taken = time.perf_counter() - started
    accepted = [scenario.chains[entry.name] for entry in plan.chains if entry.accepted]
    gbps = sum(chain.rate + chain.rate_back for chain in accepted) / GBPS
    refused = [entry.name for entry in plan.refused]
    return Outcome(plan.cost, plan.lower_bound, plan.status == "optimal", refused, gbps, taken)


class Cache:
    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._results = json.loads(path.read_text()) if path and path.exists() else {}

    def run(self, case: Case, solver: str, seconds: float) -> Outcome:
        digest = hashlib.sha256(json.dumps(case, sort_keys=True).encode()).hexdigest()[:12]
        key = f"{case['name']} {digest} {solver} {seconds:g}s"
        if key not in self._results:
            self._results[key] = run(case, solver, seconds)._asdict()
            if self._path:
                self._path.write_text(json.dumps(self._results, indent=1))
        return Outcome(**self._results[key])


def compare_exact(cases: list[Case], seconds: float, cache: Cache) -> None:
    print(f"\n{'case':<18}{'joint':>10}{'bound':>10}{'s':>6}{'exact':>10}{'bound':>10}{'s':>6}{'gap':>9}")
    gaps, unproved, unlike = [], [], 0
    for case in cases:
        ours, exact = run(case, "joint", seconds), cache.run(case, "exact", 10 * seconds)
        gap = ours.cost / exact.cost - 1
        if ours.refused != exact.refused:
            unlike += 1
            verdict = f"not comparable: joint refuses {len(ours.refused)}, exact {len(exact.refused)}"
        elif ours.cost < exact.bound * (1 - _EQUAL) or exact.cost < ours.bound * (1 - _EQUAL):
            raise SystemExit(f"{case['name']}: one solver's bound is above the other's cost: {ours} {exact}")
        else:
            (gaps if exact.proved else unproved).append(gap)
            verdict = "proved" if exact.proved else "not proved"
        figures = "".join(f"{each.cost:>10.0f}{each.bound:>10.0f}{each.seconds:>6.1f}" for each in (ours, exact))
        print(f"{case['name']:<18}{figures}{gap:>9.2%}  {verdict}", flush=True)
    if gaps:
        hits = sum(gap < _EQUAL for gap in gaps)
        print(f"{len(gaps)} proved: joint is {fmean(gaps):.2%} above the optimum on average, and meets it on {hits}")
    print(f"{len(unproved)} not proved: joint is dearer on {sum(gap > _EQUAL for gap in unproved)}")
    if unlike:
        print(f"{unlike} not comparable")


def compare_backbone(case: Case, seconds: float, baselines: list[str], cache: Cache) -> None:
    print(f"\n{case['name']:<22}{'cost':>10}{'chains':>8}{'Gbit/s':>8}{'s':>6}{'joint on those':>16}{'saving':>8}")

    def row(name: str, outcome: Outcome) -> str:
        chains = len(case["chains"]) - len(outcome.refused)
        return f"{name:<22}{outcome.cost:>10.0f}{chains:>8}{outcome.gbps:>8.1f}{outcome.seconds:>6.1f}"

    whole = run(case, "joint", seconds)
    print(f"{row('joint', whole)}  (bound {whole.bound:.0f})", flush=True)
    ours_without = {frozenset[str](): whole}
    for name in baselines:
        # A baseline's time limit matters only to packing, and these cases have no fixed instances.
        theirs = cache.run(case, name, 10)
        if (refused := frozenset(theirs.refused)) not in ours_without:
            fewer = case | {"chains": [chain for chain in case["chains"] if chain["name"] not in refused]}
            ours_without[refused] = run(fewer, "joint", seconds)
        ours = ours_without[refused]
        saving = f"  joint refuses {len(ours.refused)}" if ours.refused else f"{1 - ours.cost / theirs.cost:>8.1%}"
        print(f"{row(name, theirs)}{ours.cost:>16.0f}{saving}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    parser.add_argument("--seconds", type=float, default=2, help="for the default solver on small cases")
    parser.add_argument("--backbone-seconds", type=float, default=10, help="for the default solver on backbones")
    parser.add_argument("--only", choices=["small", "medium", "backbones"])
    parser.add_argument("--backbones", nargs="+", choices=list(BACKBONE_GBPS), default=list(BACKBONE_GBPS))
    parser.add_argument("--baselines", nargs="+", choices=BASELINES, default=BASELINES)
    parser.add_argument("--cache", type=Path)
    options = parser.parse_args()
    cache = Cache(options.cache)
    # Loading the compiled kernels is not the first case's time.
    nfweave.plan("example:starter", simulate=False)
    for seed in options.seeds:
        for size, cases in (("small", small_cases), ("medium", medium_cases)):
            if options.only in (None, size):
                compare_exact(cases(seed), options.seconds, cache)
        for name in options.backbones if options.only in (None, "backbones") else ():
            compare_backbone(backbone_case(name, seed), options.backbone_seconds, options.baselines, cache)


if __name__ == "__main__":
    main()
