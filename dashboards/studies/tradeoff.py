"""The page of `tradeoff`."""

from nfweave.dashboards.formats import show, some
from nfweave.dashboards.page import Axis, Card, Column, Lines, Page, Series, Table
from nfweave.dashboards.studies.searched import method
from nfweave.models.devices import KINDS
from nfweave.models.scenario import Scenario
from nfweave.models.studies.growth import Threshold, Tradeoff

_HARDWARE = {"server": "servers", "fpga": "FPGAs", "p4": "P4 switches"}


def _threshold(threshold: Threshold, beyond: str) -> str:
    below = f"pay at {show(threshold.bound_us, 'us')}{beyond} and below"
    says = {"never": "never pay", "always": "pay at every bound", "below": below}
    return f"{_HARDWARE[threshold.kind]} {says[threshold.pays]}"


def tradeoff_page(answer: Tradeoff, scenario: Scenario, *, simulated: bool) -> Page:
    points, title = answer.points, "Bound beyond propagation" if answer.relative else "Latency bound"
    bounds, offered = [each.bound_us for each in points], [each.kind for each in answer.thresholds]
    series = [Series("any hardware", bounds, [each.cost for each in points], "steps")]
    series += [
        Series(f"no {_HARDWARE[kind]}", bounds, [each.cost_without[kind] for each in points], "points")
        for kind in offered
    ]
    kinds = [kind for kind in KINDS if any(kind in each.devices for each in points)]
    counts = [
        Series(
            _HARDWARE[kind],
            bounds,
            [None if each.cost is None else each.devices.get(kind, 0) for each in points],
            "steps",
        )
        for kind in kinds
    ]
    marks = [
        (each.bound_us, f"{_HARDWARE[each.kind]} pay")
        for each in answer.thresholds
        if each.pays == "below" and each.bound_us
    ]
    columns = [
        Column("bound_us", title, "us"),
        Column("cost", "Cost", "money"),
        *(Column(f"cost_without_{kind}", f"With no {_HARDWARE[kind]}", "money") for kind in offered),
        *(Column(kind, _HARDWARE[kind][0].upper() + _HARDWARE[kind][1:], "count") for kind in kinds),
        Column("refused", "Refused", "count"),
    ]
    rows = [
        dict(each)
        | {f"cost_without_{kind}": each.cost_without[kind] for kind in offered}
        | {kind: each.devices.get(kind, 0) for kind in kinds}
        for each in points
    ]
    costs = [each.cost for each in points if each.cost is not None]
    cards = [
        Card(
            "Tightest bound met",
            show(answer.tightest_us, "us"),
            "beyond each chain's own propagation" * answer.relative,
        )
    ]
    cards += [
        Card(f"Cost at the {end}", show(costs[at], "money", scenario.currency))
        for end, at in (("tightest", 0), ("loosest", -1))
        if costs
    ]
    cards += [
        Card(f"{_HARDWARE[each.kind]} are needed", show(each.needed_us, "us"), "and below")
        for each in answer.thresholds
        if each.needed_us
    ]
    found = (
        "; ".join(_threshold(each, " beyond propagation" * answer.relative) for each in answer.thresholds)
        or "only servers are on offer"
    )
    axis = Axis(title, "us", log=True)
    return Page(
        "tradeoff",
        scenario.name,
        f"For {some(answer.chains)}: {found if costs else 'no bound is met'}.",
        good=bool(costs),
        cards=cards,
        sections=[
            Lines("cost", "Cost against the bound", axis, Axis("Cost", "money"), series, marks),
            Lines("devices", "Devices against the bound", axis, Axis("Devices", "count"), counts, marks),
            Table("points", "Each bound", columns, rows, "A dash: no plan carries every chain.", on_screen=len(rows)),
        ],
        notes=["Each bound is counted beyond a chain's own propagation delay, on its shortest path."] * answer.relative,
        currency=scenario.currency,
        method=method(simulated=simulated),
    )
