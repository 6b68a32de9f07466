"""A timeline's charts. One with nothing to show is left out."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal

from nfweave.dashboards.formats import Unit, show
from nfweave.dashboards.page import Axis, Lines, Series
from nfweave.models.history import History, Interval

_MOST_MARKS = 5
_MOST_FUNCTIONS = 8
_MARK_WIDTH = 0.03
"""Of the time axis."""


def charts(history: History) -> Iterator[Lines]:
    rows, total = history.intervals, history.summary
    edges, each_long = [*(row.start_s for row in rows), history.duration_s], show(history.interval_s, "seconds")

    def steps(label: str, figure: str | Callable[[Interval], float | None]) -> Series:
        values = [getattr(row, figure) if isinstance(figure, str) else figure(row) for row in rows]
        return Series(label, edges, [*values, values[-1]], "steps")

    def points(label: str, key: str, style: Literal["points", "line"] = "points") -> Series:
        sampled = [(row.start_s + history.interval_s / 2, row.simulated) for row in rows if row.simulated]
        return Series(
            label, [time for time, _ in sampled], [getattr(window, key) or None for _, window in sampled], style
        )

    def chart(name: str, title: str, unit: Unit, *series: Series, note: str = "", marked: bool = False) -> Lines:
        return Lines(
            name, title, Axis("Time", "seconds"), Axis("", unit), series, _outages(history) if marked else (), note
        )

    traffic = (steps(key.capitalize(), f"{key}_bps") for key in ("reserved", "offered", "carried"))
    yield chart("traffic", "Traffic", "bps", *traffic, note="Both directions of the chains that were accepted.")
    if any(row.requests for row in rows[1:]):
        yield chart(
            "requests",
            f"Requests in each {each_long}",
            "count",
            steps("Arrived", "requests"),
            steps("Refused", "refused"),
        )
    yield chart("cost", "Cost of what is in use", "money", steps("Cost", "cost"), note="Over the scenario's horizon.")
    yield chart(
        "utilization",
        "Utilisation",
        "share",
        steps("Devices, reserved", "device_utilization"),
        steps("Instances", "instance_utilization"),
        steps("Busiest instance", "busiest_instance"),
        *[steps("Links", "link_utilization"), steps("Busiest link", "busiest_link")] * bool(total.link_utilization),
        note="Above 100%, a queue is offered more than it can serve.",
    )
    if total.chains_violated:
        violations = steps(
            "Chains", lambda row: 60 * row.violation_minutes / min(history.interval_s, history.duration_s - row.start_s)
        )
        note = f"The mean in each {each_long}."
        yield chart("violations", "Chains that miss their SLA", "number", violations, note=note)
    if total.packets_lost or total.simulated_loss:
        lost = steps("Fluid model", lambda row: max(1 - row.carried_bps / row.offered_bps, 0) if row.offered_bps else 0)
        sampled = [points("Simulated window", "loss")] * bool(total.simulated_loss)
        note = "Windows that lost packets are shown. Each is one moment, on the routes that are up." * bool(sampled)
        yield chart("loss", "Traffic lost", "share", lost, *sampled, note=note, marked=True)
    yield chart(
        "size", "In use", "count", *(steps(key.capitalize(), key) for key in ("chains", "instances", "devices"))
    )
    if total.moves:
        yield chart("moves", f"Moves in each {each_long}", "count", steps("Moves", "moves"))
    if served := functions_served(history)[:_MOST_FUNCTIONS]:
        series = (steps(name, partial(_served, name)) for name in served)
        yield chart(
            "functions",
            "Traffic served, by function",
            "bps",
            *series,
            note=f"All of it: {served[0]}." * (len(served) == 1),
        )
    if total.simulated_packets:
        latencies = points("p99", "p99_us", "line"), points("Mean", "mean_us", "line")
        yield chart("latency", "Simulated latency", "us", *latencies, note="Of all chains' packets together.")
    if any(row.requests for row in rows[1:]):
        yield chart("decisions", "Mean decision time", "us", steps("Mean", "decision_mean_us"))


def functions_served(history: History) -> list[str]:
    """The busiest first."""
    totals: dict[str, float] = defaultdict(float)
    for row in history.intervals:
        for name, rate in row.served_bps.items():
            totals[name] += rate
    return sorted(totals, key=lambda name: -totals[name])


def _served(function: str, row: Interval) -> float:
    return row.served_bps.get(function, 0)


def _outages(history: History) -> list[tuple[float, str]]:
    """The failures and drains that touched most chains, as far as their labels have room."""
    touched: Counter[tuple[float, str]] = Counter()
    latest: dict[str, float] = {}
    for event in history.events:
        if event.cause in ("fail", "drain"):
            latest[event.subject] = event.time_s
        elif event.chains and event.subject in latest:
            touched[latest[event.subject], event.subject] += event.chains
    marks: list[tuple[float, str]] = []
    for (time, part), _ in touched.most_common(_MOST_MARKS):
        if all(abs(time - other) > _MARK_WIDTH * history.duration_s for other, _ in marks):
            marks.append((time, part))
    return marks
