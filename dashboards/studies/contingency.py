"""The page of `n-1`."""

from collections import Counter
from typing import Any

from nfweave.dashboards.formats import counted, show, some
from nfweave.dashboards.page import Axis, Bars, Card, Chart, Column, Map, Page, Table
from nfweave.models.plan import Plan
from nfweave.models.scenario import Scenario
from nfweave.models.studies.contingency import ChainRisk, Contingency

_BARS = 15
_YEAR = 365.25 * 86400
_FAILURES = (
    Column("failure", "Failure"),
    Column("lost_bps", "Lost", "bps"),
    Column("replanned_bps", "Replanned", "bps"),
    Column("protected_bps", "Protected", "bps"),
    Column("cut_off_bps", "Ends there", "bps"),
    Column("lost", "Chains lost", brief=False),
    *(Column(key, None) for key in ("replanned", "protected", "cut_off", "degraded")),
)
_CHAINS = (
    Column("name", "Chain"),
    Column("points", "Lost by", "count"),
    Column("interruptions", "Replanned after", "count"),
    Column("single_points", "Single points of failure", brief=False),
)
_SAMPLED = (
    Column("min_availability", "Asks", "availability"),
    Column("planned_availability", "Planned", "availability", brief=False),
    Column("availability", "With backups", "availability"),
    *(Column(key, None) for key in ("availability_low", "availability_high", "replanned_availability")),
    Column("replanned_availability_low", "With replanning, over", "availability"),
    Column("replanned_availability_high", None),
)


def contingency_page(answer: Contingency, scenario: Scenario, plan: Plan) -> Page:
    points, worst = answer.single_points_of_failure, next(iter(answer.failures), None)
    sampled = answer.multiple_failures is not None
    chains = sorted(
        answer.chains, key=lambda each: (each.availability or 1, -len(each.single_points), -each.interruptions)
    )
    kinds = Counter(each.failure.partition(":")[0] for each in answer.failures)
    cards = [
        Card("Failures tried", f"{len(answer.failures):,}", ", ".join(counted(n, kind) for kind, n in kinds.items()))
    ]
    if worst and worst.lost_bps:
        share = show(worst.lost_bps / answer.carried_bps, "share")
        cards.append(
            Card("Worst loss", show(worst.lost_bps, "bps"), f"{share} of the traffic, if {worst.failure} fails")
        )
    safe = sum(not each.single_points for each in chains)
    cards.append(Card("Chains that survive each", f"{safe:,}", f"of {len(chains):,}, unless one of their ends fails"))
    if sampled and chains:
        cards.append(
            Card("Lowest availability", show(chains[0].availability, "availability"), f"{chains[0].name}, sampled")
        )
    named = [each.partition(":") for each in points]
    sites = {device.name: device.site for device in plan.devices}
    view = Map(
        "Single points of failure",
        scenario.network,
        plan,
        scenario.max_utilization,
        bad_links=[name for kind, _, name in named if kind == "link"],
        bad_sites=[sites[name] if kind == "device" else name for kind, _, name in named if kind in ("device", "site")],
        bad="its failure, or that of a device there, loses traffic",
    )
    note = "Traffic that starts or ends at a failed site is not counted as lost, as no plan could save it."
    checks = "verified and simulated" if answer.simulated else "verified"
    method = f"Each failure was replanned on the owned and planned devices, and {checks}."
    if sampled:
        method += (
            f" Availability counts single failures exactly. The {show(answer.multiple_failures, 'share')} of the time"
            f" with several is sampled {answer.samples:,} times with backups alone,"
            f" and {answer.replanned_samples:,} times with replanning."
        )
    notes = [f"The plan leaves out {some([each.name for each in plan.refused])}."] * bool(plan.refused)
    return Page(
        "n-1",
        scenario.name,
        f"{counted(len(points), 'single point')} of failure: {some(points, 4)}."
        if points
        else "No single failure loses a chain."
        if worst
        else "There is nothing of those kinds to fail.",
        good=not points,
        cards=cards,
        sections=[
            *_charts(answer, chains),
            view,
            Table(
                "failures",
                "Failures, by traffic lost",
                (*_FAILURES, Column("unplaced", "Instances lost" if scenario.instances else None)),
                list(map(dict, answer.failures)),
                note,
            ),
            Table(
                "chains",
                "Chains, most at risk first",
                _CHAINS + _SAMPLED * sampled,
                list(map(_row, chains)),
                on_screen=8,
            ),
        ],
        notes=notes,
        method=method + " Failures are independent. Nothing here was measured.",
    )


def _row(chain: ChainRisk) -> dict[str, Any]:
    row: dict[str, Any] = dict(chain) | {"points": len(chain.single_points)}
    for key in ("availability", "replanned_availability"):
        row[f"{key}_low"], row[f"{key}_high"] = row[f"{key}_ci"] or (None, None)
    return row


def _charts(answer: Contingency, chains: list[ChainRisk]) -> list[Chart]:
    worst = [each for each in answer.failures if each.lost_bps or each.replanned_bps or each.protected_bps][:_BARS]
    stacks = {key: [getattr(each, f"{key}_bps") for each in worst] for key in ("lost", "replanned", "protected")}
    axis = Axis("Traffic hit, both directions", "bps")
    charts: list[Chart] = [
        Bars("failures", "The worst failures", axis, [each.failure for each in worst], stacks)
    ] * bool(worst)
    if down := [each for each in chains[:_BARS] if each.availability_ci]:
        hours = {"down": [(1 - (each.availability or 0)) * _YEAR for each in down]}
        intervals = [((1 - ci[1]) * _YEAR, (1 - ci[0]) * _YEAR) for each in down if (ci := each.availability_ci)]
        title, names = "The least available chains", [each.name for each in down]
        charts.append(
            Bars("downtime", title, Axis("Down in a year, with backups alone", "seconds"), names, hours, intervals)
        )
    return charts
