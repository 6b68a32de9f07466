"""How often the packing solver finds, and proves, a known optimum.

    NFWEAVE_DATA=FOLDER python -m benchmarks.packing [--seconds 5] [--seed 0] [--only TEXT ...] [--each]

Public instances come from FOLDER/packing, and only those with a proven optimum count. Planted instances
are drawn from `--seed`, which seeds the solver too. The solver was tuned on seed 0.
"""

import argparse
import json
import math
import os
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

import nfweave
from nfweave.models.compiled import Ints, clock
from nfweave.solvers.budget import Budget
from nfweave.solvers.packing import Packing, PackingProblem, first_fit_decreasing, pack


class Case(NamedTuple):
    family: str
    name: str
    problem: PackingProblem
    optimum: float


def solve(problem: PackingProblem, seconds: float, seed: int) -> tuple[Packing, Packing]:
    """The solver's packing and the baseline's. A scenario cannot vary sizes or fees by device type, only by kind."""
    expressible = (problem.sizes == problem.sizes[:, :1]).all() and not problem.fees.any()
    packing = through_api(problem, seconds, seed) if expressible else pack(problem, Budget(seconds), seed)
    return packing, first_fit_decreasing(problem)


def through_api(problem: PackingProblem, seconds: float, seed: int) -> Packing:
    """An item is kept off a type by needing a resource that only the other types have."""
    barred = np.flatnonzero(~problem.allowed.all(axis=0)).tolist()

    def resources(amounts: Ints, extra: dict[str, int]) -> dict[str, int]:
        return {f"r{number}": amount for number, amount in enumerate(amounts.tolist())} | extra

    devices = [
        {
            "name": str(number),
            "count": int(count),
            "cost": float(cost),
            "capacity": resources(
                capacity, {f"not-{other}": len(problem.sizes) * (other != number) for other in barred}
            ),
        }
        for number, (capacity, cost, count) in enumerate(
            zip(problem.capacity, problem.cost, problem.count, strict=True)
        )
    ]
    instances = [
        {"name": str(item), "needs": resources(sizes[0], {f"not-{other}": 1 for other in barred if not allowed[other]})}
        for item, (sizes, allowed) in enumerate(zip(problem.sizes, problem.allowed, strict=True))
    ]
    plan = nfweave.plan({"seed": seed, "devices": devices, "instances": instances}, time_limit=seconds).plan
    bins: dict[str, tuple[int, list[int]]] = {device.name: (int(device.type), []) for device in plan.devices}
    for instance in plan.instances:
        bins[instance.device][1].append(int(instance.name))
    return Packing(list(bins.values()), [int(each.name) for each in plan.unplaced], plan.cost, plan.lower_bound)


def one_type(sizes: Ints, capacity: Ints) -> PackingProblem:
    """Classic (vector) bin packing. `sizes` is [items, resources]."""
    cells = (len(sizes), 1)
    return PackingProblem(
        sizes[:, None], np.ones(cells, bool), np.zeros(cells), capacity[None], np.ones(1), np.array([10**6])
    )


def public_cases(data: Path) -> Iterator[Case]:
    for path in sorted((data / "packing").glob("*/*.json")):
        record = json.loads(path.read_text())
        if record["proven_optimal"]:
            problem = one_type(np.array(record["items"]), np.array(record["capacity"]))
            yield Case(record["family"], record["name"], problem, record["best_known"])


@dataclass(frozen=True)
class Recipe:
    types: int
    resources: int
    compatible: float = 1.0  # the chance that an item may use a type other than its planted one
    devices: bool = False  # sizes differ by type, some items pay fees, one type is free, numbers are huge
    slack: bool = False  # bins are not quite full
    repeats: int = 1  # each planted bin appears up to this many times


RECIPES = {
    "mixed_sizes": Recipe(types=4, resources=1),
    "mixed_vector": Recipe(types=4, resources=3),
    "mixed_slack": Recipe(types=5, resources=2, compatible=0.8, slack=True),
    "mixed_compatible": Recipe(types=8, resources=3, compatible=0.4),
    "mixed_devices": Recipe(types=6, resources=4, compatible=0.6, devices=True),
    "mixed_repeats": Recipe(types=5, resources=3, compatible=0.7, repeats=100),
}
PLANTED_BINS = (8, 12, 16, 24, 32, 40, 50, 60, 80, 100)


def planted(recipe: Recipe, bins: int, rng: np.random.Generator) -> tuple[PackingProblem, float]:
    """Cut full bins into two to five items each, and price the types so that nothing is cheaper.

    The first resource is the proof. The types that cost least per unit of it are all used, the types at the
    going rate hold the rest, and the last type is dearer. Away from its planted type an item is never
    smaller, and it pays no fee at home. Slack is worth less than the 0.25 that all costs are multiples of.
    """
    types, resources = recipe.types, recipe.resources
    units = rng.choice(np.arange(6, 25), types, replace=False)
    capacity = (units[:, None] * rng.integers(70, 131, (types, resources))).astype(np.int64)
    capacity[:, 0] = 100 * units
    bargain = np.arange(types) < types // 2
    cost = units - bargain * rng.integers(1, 9, types) / 4
    cost[-1] += rng.integers(1, 5) / 4
    if recipe.devices:
        cost[0] = 0.0

    fleet = rng.integers(0, types - 1, bins)
    times = rng.integers(1, recipe.repeats + 1, bins)
    gaps = rng.multinomial(24 * recipe.slack, np.full(bins, 1 / bins))
    rows, fees, allowed = [], [], []
    for home, copies, gap in zip(fleet, times, gaps, strict=True):
        pieces = int(rng.integers(2, 6))
        fill = (capacity[home] * rng.uniform(0.85, 1.0, resources)).astype(np.int64)
        fill[0] = capacity[home, 0] - gap
        cuts = [1 + rng.multinomial(total - pieces, rng.dirichlet(np.full(pieces, 3.0))) for total in fill]
        for size in np.transpose(cuts):
            away = np.arange(types) != home
            growth = 1 + recipe.devices * away[:, None] * rng.uniform(0, 0.2, (types, resources))
            rows += [np.ceil(size * growth).astype(np.int64)] * copies
            fees += [recipe.devices * away * (rng.random(types) < 0.3) * rng.integers(1, 5, types) / 4] * copies
            allowed += [~away | (rng.random(types) < recipe.compatible)] * copies

    used = np.bincount(fleet, times, types).astype(np.int64)
    count = np.where(bargain, used, used + rng.integers(0, 4, types))
    count[-1] = 10**6
    scale = 10**14 if recipe.devices else 1
    order = rng.permutation(len(rows))
    sizes = np.array(rows)[order] * scale
    problem = PackingProblem(sizes, np.array(allowed)[order], np.array(fees)[order], capacity * scale, cost, count)
    return problem, math.fsum(used * cost)


def planted_cases(seed: int) -> Iterator[Case]:
    for number, (family, recipe) in enumerate(RECIPES.items()):
        for bins in PLANTED_BINS:
            rng = np.random.default_rng([seed, number, bins])
            yield Case(family, f"{family}_{bins}", *planted(recipe, bins, rng))


def check(problem: PackingProblem, packing: Packing) -> None:
    """Raise unless the packing is feasible and costs what it says. Python's integers cannot overflow."""
    seen, costs = list(packing.unplaced), []
    for bin_type, items in packing.bins:
        load = problem.sizes[items, bin_type].astype(object).sum(axis=0)
        if not items or not problem.allowed[items, bin_type].all() or (load > problem.capacity[bin_type]).any():
            raise AssertionError(f"a bin of type {bin_type} cannot hold {items}")
        seen += items
        costs += [problem.cost[bin_type], *problem.fees[items, bin_type]]
    if sorted(seen) != list(range(len(problem.sizes))):
        raise AssertionError("items are lost or repeated")
    used = np.bincount([bin_type for bin_type, _ in packing.bins], minlength=len(problem.count))
    if (used > problem.count).any():
        raise AssertionError("more bins are used than exist")
    if not math.isclose(math.fsum(costs), packing.cost) or not 0 <= packing.lower_bound <= packing.cost:
        raise AssertionError("the cost or its bound is wrong")


class Result(NamedTuple):
    optimal: bool
    proved: bool
    excess: float  # NaN if items were left out
    seconds: float
    baseline_optimal: bool
    baseline_excess: float


def run(case: Case, seconds: float, seed: int) -> Result:
    start = clock()
    packing, baseline = solve(case.problem, seconds, seed)
    taken = clock() - start
    excesses = []
    for one in (packing, baseline):
        check(case.problem, one)
        if not (one.unplaced or one.lower_bound <= case.optimum <= one.cost):
            raise AssertionError(f"{case.name}: {one.lower_bound}, {one.cost} do not enclose {case.optimum}")
        excesses.append(math.nan if one.unplaced else one.cost / case.optimum - 1)
    proved = not packing.unplaced and packing.lower_bound == packing.cost
    return Result(excesses[0] == 0, proved, excesses[0], taken, excesses[1] == 0, excesses[1])


def row(label: str, results: list[Result]) -> str:
    optimal, proved, excess, seconds, baseline, baseline_excess = np.array(results, float).T
    complete = baseline_excess[~np.isnan(baseline_excess)]
    return (
        f"{label:28}{len(results):6}{optimal.sum():9.0f}{proved.sum():8.0f}{excess.mean():9.3%}"
        f"{seconds.mean():8.2f}{seconds.max():7.2f}"
        f"{baseline.sum():13.0f}{complete.mean() if len(complete) else math.nan:12.2%}"
        f"{len(results) - len(complete):16}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=float, default=5.0, help="the budget for each instance")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", default=[""], help="run instances whose family/name has this")
    parser.add_argument("--each", action="store_true", help="print a line for every instance")
    arguments = parser.parse_args()

    suites = {"planted": planted_cases(arguments.seed)}
    if data := os.environ.get("NFWEAVE_DATA"):
        suites = {"public": public_cases(Path(data)), **suites}
    else:
        print("NFWEAVE_DATA is not set, so the public instances are left out.")
    start = time.monotonic()
    print(f"{'':28} cases  optimal  proved   excess  mean s  max s  FFD optimal  FFD excess  FFD incomplete")
    for suite, cases in suites.items():
        families = defaultdict(list)
        for case in cases:
            if any(text in f"{case.family}/{case.name}" for text in arguments.only):
                families[case.family].append(run(case, arguments.seconds, arguments.seed))
                if arguments.each:
                    print(row(case.name, families[case.family][-1:]), flush=True)
        for family, results in families.items():
            print(row(family, results))
        if families:
            print(row(f"all {suite}", [one for results in families.values() for one in results]), flush=True)
    print(f"{time.monotonic() - start:.0f} s in all. Times are real, with the baseline and without compilation.")


if __name__ == "__main__":
    main()
