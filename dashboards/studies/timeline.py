"""The page of a timeline."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from nfweave.dashboards.formats import counted, show
from nfweave.dashboards.page import Card, Column, Page, Table
from nfweave.dashboards.studies.timeline_charts import charts, functions_served
from nfweave.models.history import History, Interval, Stay, Window

_METHOD = (
    "Traffic, loss and SLA violations come from a fluid model and the planner's queueing model. Figures called "
    "simulated come from short windows of packets. Decision times were measured on the machine that ran this."
)
_CAUSES = {
    "fail": "fails",
    "drain": "is drained",
    "repair": "is back",
    "failover": "failover",
    "reroute": "reroute",
    "stranded": "stranded",
    "migrate": "migration",
    "scale_out": "scale out",
    "scale_in": "scale in",
    "swap": "FPGA swap",
}


def timeline_page(history: History) -> Page:
    total = history.summary
    missed = f"{counted(total.chains_violated, 'chain')} missed an SLA" if total.chains_violated else "every SLA held"
    notes = list(history.notes)
    if not history.queueing:
        notes.append("Queueing is left out of latency, in admission and in the count of violations.")
    if not history.ledger_empty:
        notes.append("Something stayed reserved after every chain had left.")
    return Page(
        command="timeline",
        name=history.name,
        verdict=f"{total.accepted:,} of {counted(total.requests, 'request')} accepted in "
        f"{show(history.duration_s, 'seconds')}; {missed}.",
        good=not (total.refused or total.chains_violated) and history.ledger_empty,
        cards=list(_cards(history)),
        sections=[
            *charts(history),
            _groups(history),
            _bottlenecks(history),
            _events(history),
            _requests(history),
            _intervals(history),
        ],
        notes=notes,
        currency=history.currency,
        method=f"Solver {history.solver}, seed {history.seed}. {_METHOD}",
    )


def _cards(history: History) -> Iterator[Card]:
    total = history.summary
    since = f", after {show(history.warm_up_s, 'seconds')}" * bool(history.warm_up_s)
    yield Card("Accepted", show(total.acceptance, "share"), f"{show(total.rate_acceptance, 'share')} by rate{since}")
    yield Card("Decision time", show(total.decision_mean_us, "us"), f"mean; p99 {show(total.decision_p99_us, 'us')}")
    cost, peak = (show(each, "money", history.currency) for each in (total.cost, total.peak_cost))
    yield Card("Cost", cost, f"mean; peak {peak}")
    yield Card(
        "SLA violation",
        f"{show(total.violation_minutes, 'number')} min",
        f"over all chains; {show(total.minutes_with_violation, 'number')} min by the clock",
    )
    yield Card("Packets lost", show(total.packets_lost, "count"), f"{show(total.loss, 'share')} of those offered")
    yield Card("Moves", show(total.moves, "count"), f"{counted(total.flows_reset, 'flow')} reset")
    if total.simulated_packets:
        detail = f"{show(total.simulated_loss, 'share')} lost, of {counted(total.simulated_packets, 'packet')}"
        yield Card("Simulated packets late", show(total.simulated_late, "share"), detail)


def _groups(history: History) -> Table:
    groups: dict[str | None, list[Stay]] = defaultdict(list)
    for stay in history.requests:
        groups[stay.group].append(stay)
    rows = []
    for name, stays in groups.items():
        after = [each for each in stays if each.at_s >= history.warm_up_s]
        causes = Counter(each.binding for each in after if each.binding)
        rows.append(
            {
                "group": name or "the scenario's chains",
                "requests": len(after),
                "acceptance": sum(each.accepted for each in after) / len(after) if after else None,
                "binding": next((cause.replace("_", " ") for cause, _ in causes.most_common(1)), None),
                "violation_minutes": sum(each.violation_s for each in stays) / 60,
                "packets_lost": sum(each.packets_lost for each in stays),
                "moves": sum(each.moves for each in stays),
            }
        )
    columns = [
        Column("group", "Workload"),
        Column("requests", "Requests", "count"),
        Column("acceptance", "Accepted", "share"),
        Column("binding", "Mostly refused for"),
        Column("violation_minutes", "Violation, min", "number"),
        Column("packets_lost", "Packets lost", "count"),
        Column("moves", "Moves", "count"),
    ]
    return Table("workload", "By workload", columns, rows)


def _bottlenecks(history: History) -> Table:
    columns = [
        Column("name", "Where"),
        Column("packets_dropped", "Packets dropped", "count"),
        Column("peak_load", "Peak load", "share"),
    ]
    note = "Packets that were lost to failures are not among these."
    return Table("bottlenecks", "Overloads", columns, list(map(dict, history.bottlenecks)), note, on_screen=5)


def _events(history: History) -> Table:
    columns = [
        Column("time_s", None),
        Column("time", "Time"),
        Column("cause", None),
        Column("subject", "Subject"),
        Column("what", "Event"),
        Column("detail", "Detail", brief=False),
        Column("chains", "Chains", "count"),
        Column("takes_s", "Takes", "seconds"),
    ]
    rows = [
        dict(each)
        | {"time": _clock(each.time_s, history), "what": _CAUSES[each.cause]}
        | ({} if each.chains else {"chains": None, "takes_s": None})
        for each in history.events
    ]
    return Table(
        "events", "Events", columns, rows, "An event takes until its chains' traffic is on the new routes.", on_screen=8
    )


def _requests(history: History) -> Table:
    columns = [
        Column("name", "Chain"),
        Column("group", None),
        Column("at_s", "Arrives", "seconds"),
        Column("lifetime_s", "Stays", "seconds"),
        *(Column(key, None) for key in ("source", "exits", "functions")),
        Column("rate_bps", "Rate", "bps"),
        *(Column(key, None) for key in ("max_latency_us", "decision_us", "binding")),
        Column("accepted", "Accepted"),
        Column("violation_s", "In violation", "seconds"),
        Column("packets_lost", "Packets lost", "count"),
        Column("moves", "Moves", "count"),
        Column("reason", "Why refused"),
    ]
    stays = sorted(history.requests, key=lambda each: (-each.violation_s, each.accepted))
    note = "The longest violations first, then the refusals. Only the first refusals are explained."
    return Table("requests", "Requests", columns, list(map(dict, stays)), note, on_screen=0)


def _intervals(history: History) -> Table:
    shown = [
        Column("start_s", "From", "seconds"),
        Column("requests", "Requests", "count"),
        Column("refused", "Refused", "count"),
        Column("chains", "Chains", "count"),
        Column("cost", "Cost", "money"),
        Column("offered_bps", "Offered", "bps"),
        Column("carried_bps", "Carried", "bps"),
        Column("violation_minutes", "Violation, min", "number"),
        Column("packets_lost", "Packets lost", "count"),
        Column("moves", "Moves", "count"),
    ]
    served = functions_served(history)
    keys = [key for key in Interval.model_fields if key not in ("served_bps", "simulated", *(c.key for c in shown))]
    keys += [f"simulated_{key}" for key in Window.model_fields] + [f"served_bps {name}" for name in served]
    rows = [
        dict(row)
        | {f"simulated_{key}": row.simulated and getattr(row.simulated, key) for key in Window.model_fields}
        | {f"served_bps {name}": row.served_bps.get(name, 0) for name in served}
        for row in history.intervals
    ]
    return Table("intervals", "Intervals", [*shown, *(Column(key, None) for key in keys)], rows, on_screen=0)


def _clock(seconds: float, history: History) -> str:
    """Of one width throughout, so that it sorts as text."""
    minutes, milliseconds = divmod(round(1000 * seconds), 60_000)
    days, width = minutes // 1440, len(str(int(history.duration_s // 86400)))
    return (
        f"{days:0{width}}d " * (history.duration_s > 86400)
        + f"{minutes // 60 % 24:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
    )
