"""The page of `purchase`."""

from collections import Counter
from itertools import accumulate

from nfweave.dashboards.formats import counted, show, some
from nfweave.dashboards.page import Axis, Bars, Card, Column, Lines, Map, Page, Series, Table
from nfweave.dashboards.studies.searched import method
from nfweave.models.scenario import Scenario
from nfweave.models.studies.growth import Purchase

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
        method=method(simulated=simulated) + " Money is not discounted.",
    )
