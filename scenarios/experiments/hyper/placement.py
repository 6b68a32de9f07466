"""Figure 5: the devices that a set of instances takes."""

import random
from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean
from typing import Any

from nfweave.dashboards.page import Axis
from nfweave.dashboards.reproduction import Panel
from nfweave.scenarios.experiments.claims import Claim
from nfweave.scenarios.experiments.experiment import Experiment, Finding
from nfweave.scenarios.experiments.run import Run, point

_OURS, _STRAWMAN, _BOUND = "joint", "first-fit-decreasing", "lower bound"
_ENTRIES, _MBPS = 4000, 20_000
_SHARES = 0.05, 0.5


def inventory(count: int, seed: int) -> dict[str, Any]:
    """A larger set of one seed begins with the smaller."""
    rng = random.Random(seed)

    def part(whole: int) -> int:
        return round(whole * rng.uniform(*_SHARES))

    board = {"kind": "fpga", "cost": 1, "capacity": {"tcam": _ENTRIES}, "throughput": f"{_MBPS}Mbps"}
    return {
        "name": f"{count} instances, seed {seed}",
        "seed": seed,
        "max_utilization": 1,
        "devices": [{"name": "board", "count": count, **board}],
        "instances": [
            {"name": f"vnf-{number}", "needs": {"tcam": part(_ENTRIES)}, "throughput": f"{part(_MBPS)}Mbps"}
            for number in range(count)
        ],
    }


def _findings(run: Run) -> Iterator[Finding]:
    counts, seeds = run.pick((25, 50, 100, 200), (25, 50, 100, 200, 300, 400, 500)), run.seeds(3, 10)
    sets = [(count, inventory(count, seed)) for count in counts for seed in seeds]
    sizes = {each["name"]: count for count, each in sets}
    settings = {"solvers": [_OURS, _STRAWMAN], "simulate": False, "time_limit": run.pick("300ms", "1s")}
    rows: list[Any] = run.sweep({"scenarios": [each for _, each in sets], **settings}).runs
    used: dict[tuple[str, int], list[float]] = defaultdict(list)
    for row in rows:
        if not row["unplaced"]:
            used[row["solver"], sizes[row["scenario"]]].append(row["devices"])
    for row in (row for row in rows if row["solver"] == _OURS):
        used[_BOUND, sizes[row["scenario"]]].append(row["lower_bound"])
    for (series, count), devices in used.items():
        if len(devices) == len(seeds):
            yield point("devices", series, "simulated", count, devices, seeds)
            saved = [1 - own / other for own, other in zip(devices, used[_STRAWMAN, count], strict=True)]
            yield point("saving", series, "simulated", count, saved, seeds)
    for solver in sorted({row["solver"] for row in rows if row["unplaced"]}):
        yield f"{solver} left some instances out, and has no point for those sizes."
    if any(row["clock_hit"] for row in rows):
        yield "The machine was so busy that the clock ended a search, so another run may differ."


_INSTANCES = Axis("Instances", "count")
FIGURE_5 = Experiment(
    f"The planner packs fixed instances onto identical boards, each with {_ENTRIES:,} TCAM entries and "
    f"{_MBPS // 1000} Gbit/s. The paper gives no sizes, so each instance takes {_SHARES[0]:.0%} to {_SHARES[1]:.0%} "
    "of each, drawn uniformly and independently. Every solver meets the same sets. The default solver, joint, whose "
    "searches include the paper's bin completion, gets 1 s of work for a set, or 0.3 s in a quick run. No packing can "
    "beat the lower bound.",
    [
        Panel(name="devices", title="Devices in use", x=_INSTANCES, y=Axis("Devices", "count")),
        Panel(name="saving", title="Saving over first-fit decreasing", x=_INSTANCES, y=Axis("Devices saved", "share")),
    ],
    _findings,
    [
        Claim(
            "Placement saves devices over first-fit decreasing, on average over the sizes",
            "VII-D",
            "about",
            0.05,
            "share",
            lambda data: fmean(data.series("saving", _OURS).values()),
            lambda data: (
                "The saving depends on the instances' sizes, which the paper does not give. On ours, no packing could "
                f"save more than {fmean(data.series('saving', _BOUND).values()):.1%}."
            ),
        )
    ],
)
