"""A plan's headline figures and sentences, the same in the terminal and in the report."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass

from nfweave.dashboards.formats import counted, show, some
from nfweave.models.chains import Chain
from nfweave.models.plan import ChainPlan, Device, Plan
from nfweave.models.scenario import Scenario
from nfweave.models.units import MICROSECOND, RATE


@dataclass(frozen=True)
class BillRow:
    item: str
    where: list[str]
    quantity: str
    cost: float


def money(amount: float, plan: Plan) -> str:
    return show(amount, "money", plan.currency)


def microseconds(amount: float | None) -> str:
    return show(amount, "us")


def verdict(scenario: Scenario, plan: Plan) -> str:
    parts = []
    if plan.chains or not scenario.instances:
        parts.append(f"{len(plan.chains) - len(plan.refused):,} of {counted(len(plan.chains), 'chain')} accepted")
    if total := len(scenario.instances):
        parts.append(f"{total - len(plan.unplaced):,} of {counted(total, 'fixed instance')} placed")
    checks = "verified and simulated" if plan.simulation else "verified, not simulated"
    return f"{' and '.join(parts)}; {checks}."


def proof(plan: Plan) -> str:
    if plan.status == "optimal":
        return "proved optimal"
    if plan.lower_bound >= plan.cost:
        return "the least possible for what it carries"
    return f"no plan can cost less than {money(plan.lower_bound, plan)}"


def notes(plan: Plan) -> list[str]:
    extra = []
    if plan.moved is not None:
        extra.append(f"Moved from where the earlier plan had them: {some(plan.moved, 10) or 'nothing'}.")
    if plan.clock_hit:
        extra.append("The clock ended the search early, so another run may give another plan.")
    if plan.simulation and plan.simulation.rounds > 1:
        extra.append(
            f"Some chains missed their SLA in simulation, so the plan was made {plan.simulation.rounds} times."
        )
    if raised := sum(bool(each.latency_parts and each.latency_parts.correction_us) for each in plan.chains):
        extra.append(f"The planned p99 of {counted(raised, 'chain')} was raised to what simulation showed.")
    return plan.notes + extra


def tightness(chain: Chain, entry: ChainPlan) -> float:
    """The share of its latency bound that a chain is planned to use."""
    return (entry.latency_us or 0) * MICROSECOND / (chain.max_latency or math.inf)


def bill(scenario: Scenario, plan: Plan) -> list[BillRow]:
    """Devices by type, then licences by function, then links. The costs add up to the plan's."""
    by_type: dict[str, list[Device]] = defaultdict(list)
    for device in plan.devices:
        by_type[device.type].append(device)
    rows = []
    for name, devices in by_type.items():
        kind, owned = scenario.devices[name].kind, sum(device.owned for device in devices)
        sites = Counter(device.site for device in devices).most_common()
        rows.append(
            BillRow(
                item=name if kind in name else f"{name} ({kind})",
                where=[site if count == 1 else f"{site} ×{count}" for site, count in sites],
                quantity=f"{len(devices):,}" + (f" ({owned:,} owned)" if owned else ""),
                cost=math.fsum(device.cost for device in devices),
            )
        )
    fees: dict[str | None, list[float]] = defaultdict(list)
    for instance in plan.instances:
        if instance.cost:
            fees[instance.function].append(instance.cost)
    rows += [BillRow(f"{name} licences", [], f"{len(costs):,}", math.fsum(costs)) for name, costs in fees.items()]
    if paid := sorted((link for link in plan.links if link.cost), key=lambda link: -link.cost):
        reserved = RATE.show(sum(sum(link.reserved_bps) for link in paid))
        rows.append(BillRow("link capacity", [link.name for link in paid], reserved, math.fsum(x.cost for x in paid)))
    return rows
