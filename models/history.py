"""What happened on a timeline, as `nfweave timeline --json` prints it.

A figure called `simulated` comes from windows of packets. Other figures about traffic come from the fluid model.
"""

from typing import Literal

from pydantic import Field

from nfweave.models.plan import Binding, Part, Plan

Cause = Literal[
    "fail", "drain", "repair", "failover", "reroute", "stranded", "migrate", "scale_out", "scale_in", "swap"
]


class Summary(Part):
    """Plain numbers. One is null where there was nothing to measure."""

    requests: int
    """The scenario's own chains and the workload's, from `warm_up` on. So are the next seven."""
    accepted: int
    refused: int
    acceptance: float | None
    rate_acceptance: float | None
    """Weighted by rate."""
    decision_mean_us: float | None
    """CPU time, measured on this machine. Only these differ between runs."""
    decision_p50_us: float | None
    decision_p99_us: float | None
    cost: float
    """What a plan with everything in use would cost over the horizon: its mean over time, and its peak."""
    peak_cost: float
    chains: float
    """Present, on average."""
    peak_chains: int
    link_utilization: float
    """Means over time, as in an interval."""
    instance_utilization: float
    device_utilization: float
    offered_bps: float
    carried_bps: float
    violation_minutes: float
    """Added over the chains."""
    minutes_with_violation: float
    """In which any chain missed its SLA."""
    chains_violated: int
    packets_offered: int
    packets_lost: int
    loss: float
    moves: int
    """A chain counts each time that some of its traffic gets another route."""
    flows_reset: int
    """Moved without their state."""
    failures: int
    failovers: int
    """Chains that took a backup; then those that got a new route, and those that found none."""
    reroutes: int
    stranded: int
    scale_outs: int
    scale_ins: int
    swaps: int
    simulated_packets: int
    simulated_loss: float | None
    simulated_late: float | None


class Window(Part):
    """Packets simulated in the middle of an interval, on the routes that were up."""

    packets: int
    loss: float
    fluid_loss: float
    """What the fluid model gave for the same routes at that moment."""
    late: float
    """The share of those delivered that took longer than their chain's `max_latency`."""
    mean_us: float | None
    p99_us: float | None


class Interval(Part):
    """Counts within it, and means over it."""

    start_s: float
    requests: int
    refused: int
    decision_mean_us: float | None
    chains: float
    cost: float
    devices: float
    instances: float
    link_utilization: float
    """Traffic over capacity, for all links together."""
    busiest_link: float
    instance_utilization: float
    """The mean share of the time that an instance is busy."""
    busiest_instance: float
    """What is offered to it over what it can serve, which may be above 1."""
    device_utilization: float
    """The mean share that is reserved of each device's fullest resource, among those in use."""
    reserved_bps: float
    offered_bps: float
    carried_bps: float
    packets_lost: float
    violation_minutes: float
    moves: int
    served_bps: dict[str, float]
    """By function and kind of device, as in `nat on fpga`."""
    simulated: Window | None = None


class Happening(Part):
    time_s: float
    cause: Cause
    subject: str
    detail: str = ""
    chains: int = 0
    """How many it moved, or left without a route."""
    takes_s: float = 0
    """Until their traffic is on its new routes."""


class Bottleneck(Part):
    """A link's direction, or a function's instances on one device, that dropped packets while it was up."""

    name: str
    packets_dropped: int
    peak_load: float
    """The most that it was offered, over what it can serve. Below 1, it was its device that dropped them."""


class Stay(Part):
    """One request, and how it fared."""

    name: str
    group: str | None
    """Its entry of the workload. Null for the scenario's own chains."""
    at_s: float
    lifetime_s: float | None
    source: str
    exits: list[str]
    functions: list[str]
    rate_bps: int
    max_latency_us: float | None
    accepted: bool
    decision_us: float
    binding: Binding | None = None
    reason: str | None = None
    """Only the first refusals are explained."""
    violation_s: float
    packets_lost: float
    moves: int


class Snapshot(Part):
    time_s: float
    plan: Plan
    """Of the chains that had routes then. It has passed the verifier."""


class History(Part):
    format: Literal[1] = 1
    name: str
    solver: str
    seed: int
    duration_s: float
    interval_s: float
    warm_up_s: float
    queueing: bool
    currency: str | None
    requests_digest: str
    """Equal for runs that met the same requests at the same times."""
    ledger_empty: bool
    """Whether nothing stayed reserved once every chain had been released at the end."""
    summary: Summary
    intervals: list[Interval]
    events: list[Happening]
    bottlenecks: list[Bottleneck]
    requests: list[Stay]
    snapshots: list[Snapshot] = Field(default_factory=list)
    notes: list[str] = Field(default_factory=list)
