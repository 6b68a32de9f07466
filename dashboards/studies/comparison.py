"""The pages of `whatif` and `diff`."""

from collections import Counter, defaultdict
from dataclasses import replace
from statistics import fmean
from typing import get_args

from nfweave.dashboards import figures
from nfweave.dashboards.formats import counted, show, some
from nfweave.dashboards.page import Axis, Bars, Card, Column, Map, Page, Table
from nfweave.models.plan import Plan
from nfweave.models.scenario import Scenario
from nfweave.models.studies.comparison import ChainChange, Comparison, Outcome, WhatIf

_OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
_BARS = 15
_CHAINS = (
    Column("name", "Chain"),
    Column("outcome", "Outcome"),
    Column("degraded", None),
    Column("backups_changed", None),
    Column("devices_before", "Ran on", brief=False),
    Column("devices_after", "Runs on"),
    Column("sites_before", None),
    Column("sites_after", None),
    Column("latency_before_us", None),
    Column("latency_after_us", "Planned p99", "us"),
    Column("latency_change_us", "Change", "us", signed=True),
    Column("availability_before", None),
    Column("availability_after", "Availability", "availability", brief=False),
    Column("reason", None),
)
_DEVICES = (
    Column("name", "Device"),
    Column("change", "Change"),
    Column("type", None),
    Column("site", "Site"),
    Column("owned", "Owned"),
    Column("cost", "Cost", "money"),
)
_INSTANCES = (
    Column("name", "Instance"),
    Column("change", "Change"),
    Column("function", "Function"),
    Column("device_before", "From"),
    Column("device_after", "To"),
)


def diff_page(answer: Comparison, before: Plan, after: Plan) -> Page:
    counts = Counter(each.outcome for each in answer.chains)
    same = not (answer.devices or answer.instances or answer.cost_change or counts.keys() - {"unaffected", "refused"})
    same = same and not any(each.backups_changed for each in answer.chains)
    unlike = (before.horizon_months, before.currency) != (after.horizon_months, after.currency)
    return Page(
        "diff",
        " to ".join(dict.fromkeys((before.name or "plan", after.name or "plan"))),
        "The two plans place everything alike." if same else _verdict(answer),
        good=not counts["lost"],
        cards=_cards(answer, after),
        sections=[*_charts(answer, before, after), *_tables(answer)],
        notes=["The plans differ in horizon or currency, so their costs cannot be compared."] * unlike,
        currency=after.currency,
        method="Every figure is as its plan states it. Devices and instances that differ only in name count as one.",
    )


def whatif_page(answer: WhatIf, scenario: Scenario, before: Plan, after: Scenario) -> Page:
    plan, network = answer.plan, scenario.network
    failed = [each.site for each in answer.devices if each.change == "failed"]
    moved = {each.name for each in answer.chains if each.outcome in ("replanned", "protected", "added")}
    routes = [route for each in plan.chains if each.name in moved for route in each.routes]
    old = {link for each in before.chains if each.name in moved for route in each.routes for link in route.links}
    network = replace(after.network, links=network.links | after.network.links)
    view = Map(
        "The network afterwards",
        network,
        plan,
        after.max_utilization,
        bad_links=answer.failed_links,
        bad_sites=[*answer.failed_sites, *failed],
        bad="failed, or the site of a failed device",
        chosen_links=sorted({link for route in routes for link in route.links} - old),
        chosen_sites=[each.site for each in answer.devices if each.change == "added"],
        chosen="newly used by chains that moved",
    )
    lost = [each for each in answer.chains if each.outcome in ("lost", "refused")]
    lost.sort(key=lambda each: each.outcome != "lost")
    left_out = [{"name": each.name, "reason": each.reason} for each in lost] + list(map(dict, plan.unplaced))
    notes = figures.notes(plan.model_copy(update={"moved": None}))
    if degraded := [each.name for each in answer.chains if each.degraded]:
        notes.append(f"Carried below their min_availability, as no backup can be found: {some(degraded, 10)}.")
    homeless = f" No place is left for {some([each.name for each in plan.unplaced])}." * bool(plan.unplaced)
    if answer.lost_bps or plan.unplaced:
        notes += ["Only owned, planned and added devices were used. --buy allows the others."] * (not answer.buy)
    checks = "verified, and simulated packet by packet" if plan.simulation else "verified, but not simulated"
    return Page(
        "whatif",
        scenario.name,
        f"If you {_listed(answer.changes) or 'change nothing'}: {_verdict(answer)}{homeless}",
        good=plan.complete,
        cards=[Card("Traffic lost", show(answer.lost_bps, "bps"), "both directions"), *_cards(answer, plan)],
        sections=[
            Table("left-out", "Not carried", (Column("name", "Name"), Column("reason", "Why")), left_out, on_screen=6),
            view,
            *_charts(answer, before, plan),
            *_tables(answer),
        ],
        notes=notes,
        currency=plan.currency,
        method=f"Latencies are planned with a queueing model. The new plan was {checks}. Nothing here was measured.",
    )


def _verdict(answer: Comparison) -> str:
    counts = Counter(each.outcome for each in answer.chains)
    if not counts:
        return f"{counted(len(answer.instances), 'instance')} changed."
    (outcome, count), *rest = ((each, counts[each]) for each in _OUTCOMES if counts[each])
    parts = [f"{counted(count, 'chain')} {'is' if count == 1 else 'are'} {outcome}", *(f"{n:,} {x}" for x, n in rest)]
    return f"{_listed(parts)}."


def _listed(parts: list[str]) -> str:
    return some(parts, 7) if len(parts) > 7 else " and ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:])))


def _cards(answer: Comparison, after: Plan) -> list[Card]:
    def money(amount: float, *, signed: bool = False) -> str:
        return show(amount, "money", after.currency, signed=signed)

    changes = Counter(each.change for each in answer.devices)
    bought = [each.cost for each in answer.devices if each.change == "added" and not each.owned]
    devices = ", ".join(f"{count:,} {change}" for change, count in changes.items()) or "the same ones"
    unpaid = "; failed devices are no longer counted" * bool(changes["failed"])
    cards = [
        Card(
            "Cost",
            money(answer.cost_change, signed=True),
            f"from {money(answer.cost_before)} to {money(answer.cost_after)}{unpaid}",
        ),
        Card(
            "Devices", f"{len(after.devices):,}", devices + f"; the new ones cost {money(sum(bought))}" * bool(bought)
        ),
    ]
    if shifts := [each.latency_change_us for each in answer.chains if each.latency_change_us is not None]:
        mean = show(fmean(shifts), "us", signed=True)
        cards.append(Card("Largest change in p99", show(max(shifts, key=abs), "us", signed=True), f"{mean} on average"))
    return cards


def _notable(chain: ChainChange) -> bool:
    shifted = abs(chain.latency_change_us or 0) > 0.01 * (chain.latency_before_us or 0)
    return chain.outcome != "unaffected" or chain.degraded or shifted


def _tables(answer: Comparison) -> list[Table]:
    def rank(each: ChainChange) -> tuple[int, bool, float]:
        return _OUTCOMES.index(each.outcome), not each.degraded, -abs(each.latency_change_us or 0)

    chains = sorted(answer.chains, key=rank)
    notable = sum(_notable(each) for each in chains)
    return [
        Table("chains", "Chains", _CHAINS, list(map(dict, chains)), on_screen=min(notable, 12)),
        Table("devices", "Devices that change", _DEVICES, list(map(dict, answer.devices))),
        Table("instances", "Instances that change", _INSTANCES, list(map(dict, answer.instances)), on_screen=0),
    ]


def _charts(answer: Comparison, before: Plan, after: Plan) -> list[Bars]:
    shifted = sorted(
        (each for each in answer.chains if each.latency_change_us and _notable(each)),
        key=lambda e: -abs(e.latency_change_us or 0),
    )
    shifts = {"change": [each.latency_change_us or 0 for each in shifted[:_BARS]]}
    names = [each.name for each in shifted[:_BARS]]
    charts = [Bars("latency", "The largest changes in p99", Axis("Planned p99, change", "us"), names, shifts)] * bool(
        names
    )
    stacks: dict[str, list[float]] = defaultdict(lambda: [0, 0])
    for index, plan in enumerate((before, after)):
        for device in plan.devices:
            stacks[device.type][index] += device.cost
        rest = plan.cost - sum(device.cost for device in plan.devices)
        stacks["licences and links" if plan.costs else "not itemised"][index] += round(rest, 6)
    paid = {item: costs for item, costs in stacks.items() if any(costs)}
    return charts + [Bars("cost", "Cost", Axis("Over the horizon", "money"), ["before", "after"], paid)] * bool(paid)
