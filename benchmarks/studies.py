"""What-ifs, N-1 and headroom on a planned network, against the time that planning it took.

    python -m benchmarks.studies [--scenario example:germany50] [--only whatif|n-1|headroom]

Start-up and packet simulation are left out. The failures are the busiest device and link, and some at random.
"""

import argparse
import random
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import nfweave
from nfweave.models.memory import collect_seldom

T = TypeVar("T")


def timed(work: Callable[[], T]) -> tuple[T, float]:
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def questions(result: nfweave.Result, seed: int) -> list[dict[str, Any]]:
    rng, plan, scenario = random.Random(seed), result.plan, result.scenario
    device = max(plan.devices, key=lambda each: each.reserved_bps)
    link = max(plan.links, key=lambda each: max(each.reserved_bps))
    chain = scenario.chains[rng.choice(plan.chains).name]
    return [
        {"fail": f"device:{device.name}"},
        {"fail": f"device:{device.name}", "buy": True},
        {"fail": f"link:{link.name}"},
        {"fail": f"site:{device.site}"},
        {"fail": [f"link:{each.name}" for each in rng.sample(plan.links, 3)]},
        {"scale": 1.05},
        {"scale": 1.5},
        {"scale": 1.5, "buy": True},
        {"scale": 1.2, "fail": f"device:{rng.choice(plan.devices).name}", "buy": True},
        {"add": {"chains": chain.model_dump(exclude_unset=True) | {"name": "newcomer"}}},
        {"set": {f"device:{device.type}": {"cost": scenario.devices[device.type].cost / 2}}},
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scenario", default="example:germany50")
    parser.add_argument("--only", choices=["whatif", "n-1", "headroom"])
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    collect_seldom()
    nfweave.n_minus_1(nfweave.plan("example:regional-isp", time_limit=0.3, simulate=False), samples=10)
    scenario = nfweave.load(options.scenario)
    result, planning = timed(lambda: nfweave.plan(scenario, simulate=False))
    print(f"{result} in {planning:.1f} s")
    ask = partial(nfweave.whatif, scenario, plan=result.plan, simulate=False)
    for question in questions(result, options.seed) if options.only in (None, "whatif") else ():
        study, seconds = timed(partial(ask, question))
        answer = study.answer
        outcomes = dict(Counter(each.outcome for each in answer.chains))
        said = ", ".join(answer.changes) + ", buying" * ("buy" in question)
        print(f"{seconds:5.2f} s {seconds / planning:6.1%}  {said}: {outcomes}, cost {answer.cost_change:+.0f}")
    if options.only in (None, "n-1"):
        failures, seconds = timed(lambda: nfweave.n_minus_1(result).answer)
        points = len(failures.single_points_of_failure)
        print(f"N-1: {len(failures.failures)} failures in {seconds:.1f} s; {points} lose traffic")
    if options.only in (None, "headroom"):
        limit, seconds = timed(lambda: nfweave.headroom(result).answer)
        print(
            f"Headroom {limit.headroom} ({limit.in_place} in place) in {seconds:.1f} s, from {len(limit.probes)} plans"
        )
        for near in (0.97, 0.99, 0.999, 1.005, 1.01, 1.03) if limit.headroom else ():
            lost = ask({"scale": near * (limit.headroom or 0)}).answer.plan.refused
            print(f"  at {near:g} of it, a what-if loses {len(lost)} chains")


if __name__ == "__main__":
    main()
