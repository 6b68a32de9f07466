"""Shared against dedicated backups on germany50, and the stated availability against sampled failures.

    python -m benchmarks.protection [--seeds 1 2]

Every chain asks for 99.95%, which no route gives without a backup. Seed 1 was used for tuning.
"""

import argparse
from typing import Any

import nfweave
from benchmarks.cases import backbone_case
from tests.solvers.failures import sampled_availability, shortfall

_SAMPLES = 500_000


def protected(seed: int, backups: str) -> dict[str, Any]:
    """The bounds leave room for a second path."""
    case = backbone_case("germany50", seed)
    terms = {"min_availability": 0.9995, "max_latency": "8ms", "backups": backups}
    return case | {
        "topology": case["topology"] | {"link_availability": 0.9995},
        "devices": [device | {"availability": 0.999} for device in case["devices"]],
        "chains": [chain | terms for chain in case["chains"]],
    }


def spare_gbps(scenario: nfweave.Scenario, plan: nfweave.Plan) -> tuple[float, float]:
    """What is reserved beyond the working routes: on links, and on instances."""
    links, instances = (
        sum(sum(link.reserved_bps) for link in plan.links),
        sum(each.reserved_bps for each in plan.instances),
    )
    for entry in plan.chains:
        chain = scenario.chains[entry.name]
        for route in entry.routes:
            links -= round(route.share * (chain.rate + chain.rate_back)) * len(route.links)
            instances -= round(route.share * (chain.rate + chain.rate_back)) * len(route.instances)
    return links / 1e9, instances / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    for seed in parser.parse_args().seeds:
        spare = {}
        for backups in ("dedicated", "shared"):
            result = nfweave.plan(protected(seed, backups), simulate=False)
            scenario, plan = result.scenario, result.plan
            spare[backups] = spare_gbps(scenario, plan)
            sampled = sampled_availability(scenario, plan, _SAMPLES, seed)
            worst = max(shortfall(e.availability or 0, sampled[e.name], _SAMPLES) for e in plan.chains if e.accepted)
            print(
                f"seed {seed}, {backups}: {len(sampled)} of {len(plan.chains)} accepted, cost {plan.cost:,.0f}; "
                f"spare {spare[backups][0]:.0f} Gbit/s on links and {spare[backups][1]:.0f} on instances; "
                f"the worst sampled availability is {worst:.1f} standard errors below the stated one",
                flush=True,
            )
        links, instances = (1 - shared / own for shared, own in zip(spare["shared"], spare["dedicated"], strict=True))
        print(f"  sharing saves {links:.0%} on links and {instances:.0%} on instances")


if __name__ == "__main__":
    main()
