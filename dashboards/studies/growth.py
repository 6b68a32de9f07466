"""The pages of `headroom`, `purchase` and `tradeoff`."""

from collections import Counter
from itertools import accumulate

from nfweave.dashboards.formats import counted, show, some
from nfweave.dashboards.page import Axis, Bars, Card, Column, Lines, Map, Page, Series, Table
from nfweave.models.devices import KINDS
from nfweave.models.plan import Plan
from nfweave.models.scenario import Scenario
from nfweave.models.studies.growth import Headroom, Purchase, Threshold, Tradeoff

_BARS = 12
_HARDWARE = {"server": "servers", "fpga": "FPGAs", "p4": "P4 switches"}
_USAGE = (
    Column("name", "Name"),
    Column("resource", "Resource"),
    Column("today", "Today", "share"),
    Column("at_limit", "At the limit", "share"),
)
_PROBES = (
    Column("factor", "Demand", "factor"),
    Column("fits", "Fits"),
    Column("carried", "Traffic carried", "share"),
    Column("moved", "Chains moved", "count"),
)
_ORDERS = (
    Column("period", "Period"),
    Column("month", "Month", "count"),
    Column("item", "Item"),
    Column("kind", "Kind"),
    Column("site", "Site"),
    Column("quantity", "Quantity", "count"),
    Column("cost", "Cost", "money"),
)
_PERIODS = (
    Column("name", "Period"),
    Column("month", "From month", "count"),
    Column("months", None),
    Column("demand_bps", "Demand", "bps"),
    Column("devices", "Devices", "count"),
    Column("moved", "Chains moved", "count"),
    Column("purchases", "Purchases", "money"),
    Column("running", "Running", "money"),
    Column("refused", "Refused", brief=False),
)


def _method(*, simulated: bool) -> str:
    checks = "verified and simulated" if simulated else "verified, but not simulated"
    return f"Each plan was found by search, and {checks}. A longer search may do better. Nothing here was measured."


def _growth(factor: float | None) -> str:
    return "no limit" if factor is None else f"+{100 * (factor - 1):,.1f}%" if factor < 10 else show(factor, "factor")


def headroom_page(answer: Headroom, scenario: Scenario, present: Plan, *, simulated: bool) -> Page:
    what = "Demand" if len(answer.grown) == len(answer.plan.chains) else f"The demand of {some(answer.grown)}"
    limit = f"{show(answer.headroom, 'factor')} ({_growth(answer.headroom)})"
    verdict = f"{what} fits today's hardware up to {limit}." if answer.headroom else f"{what} meets no limit."
    marks = [(answer.in_place, "nothing moved"), (answer.headroom, "headroom")][answer.in_place == answer.headroom :]
    tried = [[each for each in answer.probes if each.fits == fits] for fits in (True, False)]
    series = [
        Series(label, [each.factor for each in probes], [each.carried for each in probes], "points")
        for label, probes in zip(("fits", "does not fit"), tried, strict=True)
    ]
    fullest = answer.usage[:_BARS]
    stacks = {
        "today": [min(each.today, each.at_limit) for each in fullest],
        "more at the limit": [max(each.at_limit - each.today, 0) for each in fullest],
    }
    full = [each.name.partition(":") for each in answer.usage if each.at_limit > 0.97]
    sites = {device.name: device.site for device in answer.plan.devices}
    notes = [f"Left out, as the plan refuses them: {some([each.name for each in present.refused])}."] * bool(
        present.refused
    )
    if any(scenario.chains[name].flows for name in answer.grown):
        notes.append("Only rates grow. Each chain keeps the number of flows that it reserves.")
    return Page(
        "headroom",
        scenario.name,
        verdict,
        good=present.complete,
        cards=[
            Card("Headroom", _growth(answer.headroom), f"with {counted(len(answer.plan.moved or ()), 'chain')} moved"),
            Card(
                "With nothing moved",
                _growth(answer.in_place),
                f"then {answer.in_place_reason}" if answer.in_place_reason else "",
            ),
            Card(
                "What binds",
                (answer.binding or "nothing").replace("_", " "),
                f"at {show(answer.too_much, 'factor')}" * bool(answer.too_much),
            ),
        ],
        sections=[
            Lines(
                "probes",
                "Each demand that was tried",
                Axis("Times today's demand", "factor", from_zero=False),
                Axis("Traffic carried", "share", from_zero=False),
                series,
                [(place, label) for place, label in marks if place],
            ),
            Bars(
                "usage",
                "The fullest at the limit",
                Axis("Of what may be used", "share"),
                [f"{each.name} {each.resource}" for each in fullest],
                stacks,
            ),
            Map(
                "The network at the limit",
                scenario.network,
                answer.plan,
                scenario.max_utilization,
                bad_links=[name for kind, _, name in full if kind == "link"],
                bad_sites=[sites[name] for kind, _, name in full if kind == "device"],
                bad="over 97% full, or the site of a device that is",
            ),
            Table("usage", "The fullest at the limit", _USAGE, list(map(dict, answer.usage)), on_screen=8),
            Table("probes", "Demands tried", _PROBES, list(map(dict, answer.probes)), on_screen=0),
        ],
        notes=[f"Just beyond the headroom, the first to be left out is {answer.reason}"] * bool(answer.reason) + notes,
        method=_method(simulated=simulated),
    )


def purchase_page(answer: Purchase, last: Scenario, *, simulated: bool) -> Page:
    def money(amount: float) -> str:
        return show(amount, "money", last.currency)

    periods, months = answer.periods, sum(each.months for each in answer.periods)
    devices = sum(each.quantity for each in answer.orders if each.kind != "licence")
    short = next((each for each in periods if each.refused), None)
    verdict = f"Buy {counted(devices, 'device')}; with running costs, spend {money(answer.total)} over {months} months."
    if short:
        verdict += f" In '{short.name}', nothing on offer carries {some(short.refused)}."
    fleets = [Counter(device.type for device in each.plan.devices) for each in periods]
    names, starts = [each.name for each in periods], [each.month for each in periods]
    spend = {"purchases": [each.purchases for each in periods], "running": [each.running for each in periods]}
    totals = list(accumulate((cost for each in periods for cost in (each.purchases, each.running)), initial=0))
    times = [month for month in starts for _ in range(2)] + [months]
    saving = answer.other_total and answer.other_total - answer.total
    reasons = [f"{entry.name}: {entry.reason}" for entry in (short.plan.refused[:3] if short else ())]
    return Page(
        "purchase",
        last.name,
        verdict,
        good=not short,
        cards=[
            Card(
                "Purchases",
                money(answer.purchases),
                counted(devices, "device") + ", and licences" * (devices < sum(e.quantity for e in answer.orders)),
            ),
            Card("Running costs", money(answer.running), f"over {months} months"),
            Card(
                "Demand at the end", show(periods[-1].demand_bps, "bps"), f"from {show(periods[0].demand_bps, 'bps')}"
            ),
            Card("Planned", answer.strategy, f"{money(saving)} less than the other way" if saving else ""),
        ],
        sections=[
            Table("orders", "What to buy", _ORDERS, list(map(dict, answer.orders)), on_screen=24),
            Bars("spend", "Spending in each period", Axis("Spent", "money"), names, spend),
            Bars(
                "fleet",
                "Devices in use",
                Axis("Devices", "count"),
                names,
                {name: [each[name] for each in fleets] for name in sum(fleets, Counter[str]())},
            ),
            Lines(
                "total",
                "Spent so far",
                Axis("Month", "count"),
                Axis("Spent", "money"),
                [Series("total", times, totals)],
            ),
            Table("periods", "Periods", _PERIODS, list(map(dict, periods)), on_screen=len(periods)),
            Map(
                "The network in the last period",
                last.network,
                periods[-1].plan,
                last.max_utilization,
                chosen_sites=[each.site for each in answer.orders if each.site],
                chosen="a site that gets devices",
            ),
        ],
        notes=reasons,
        currency=last.currency,
        method=_method(simulated=simulated) + " Money is not discounted.",
    )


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
        method=_method(simulated=simulated),
    )
