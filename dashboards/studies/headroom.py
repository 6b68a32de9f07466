"""The page of `headroom`."""

from nfweave.dashboards.formats import counted, show, some
from nfweave.dashboards.page import Axis, Bars, Card, Column, Lines, Map, Page, Series, Table
from nfweave.dashboards.studies.searched import method
from nfweave.models.plan import Plan
from nfweave.models.scenario import Scenario
from nfweave.models.studies.growth import Headroom

_BARS = 12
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


def _growth(factor: float | None) -> str:
    return "no limit" if factor is None else f"+{100 * (factor - 1):,.1f}%" if factor < 10 else show(factor, "factor")


def headroom_page(answer: Headroom, scenario: Scenario, present: Plan, *, simulated: bool) -> Page:
    what = "Demand" if len(answer.grown) == len(answer.plan.chains) else f"The demand of {some(answer.grown)}"
    limit = show(answer.headroom, "factor") + f" ({_growth(answer.headroom)})" * ((answer.headroom or 0) < 10)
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
        method=method(simulated=simulated),
    )
