"""The figures that each kind of run reports."""

from nfweave.dashboards.formats import Unit
from nfweave.dashboards.page import Column
from nfweave.models.history import Summary
from nfweave.models.studies.sweep import Kind

_TIME = Column("seconds", "Time", "seconds")
_TIMELINE_TITLES = {
    "acceptance": "Requests accepted",
    "rate_acceptance": "Share of requested rate accepted",
    "cost": "Mean cost",
    "decision_mean_us": "Mean decision time",
    "decision_p50_us": "Median decision time",
    "decision_p99_us": "p99 decision time",
    "offered_bps": "Traffic offered",
    "carried_bps": "Traffic carried",
    "violation_minutes": "Minutes of SLA violation",
}
_UNITS: dict[str, Unit] = {"us": "us", "bps": "bps", "cost": "money"}
_SHARES = "acceptance", "utilization", "loss", "late"


def _of_a_timeline(key: str) -> Column:
    """A figure's unit is told by the last word of its name."""
    word, whole = key.rpartition("_")[2], Summary.model_fields[key].annotation is int
    unit: Unit = "share" if word in _SHARES else _UNITS.get(word, "count" if whole else "number")
    return Column(key, _TIMELINE_TITLES.get(key, key.replace("_", " ").capitalize()), unit)


FIGURES: dict[Kind, tuple[Column, ...]] = {
    "plan": (
        Column("acceptance", "Chains accepted", "share"),
        Column("cost", "Cost", "money"),
        Column("cost_per_gbps", "Cost per Gbit/s carried", "money"),
        Column("lower_bound", "Lower bound", "money"),
        Column("chains", "Chains", "count"),
        Column("accepted", "Chains carried", "count"),
        Column("unplaced", "Instances not placed", "count"),
        Column("offered_bps", "Traffic offered", "bps"),
        Column("carried_bps", "Traffic carried", "bps"),
        Column("carried_share", "Share of traffic carried", "share"),
        Column("devices", "Devices", "count"),
        Column("server_devices", "Servers", "count"),
        Column("fpga_devices", "FPGAs", "count"),
        Column("p4_devices", "P4 switches", "count"),
        Column("instances", "Instances", "count"),
        Column("mean_p99_us", "Mean planned p99", "us"),
        Column("max_p99_us", "Worst planned p99", "us"),
        Column("simulated_p99_us", "Worst simulated p99", "us"),
        Column("simulated_loss", "Worst simulated loss", "share"),
        Column("max_link_utilization", "Busiest link", "share"),
        Column("status", "Status"),
        Column("clock_hit", "Clock hit"),
        _TIME,
    ),
    "timeline": (*map(_of_a_timeline, Summary.model_fields), Column("requests_digest", "Requests"), _TIME),
}
HEADLINES: dict[Kind, tuple[str, ...]] = {
    "plan": ("acceptance", "cost", "mean_p99_us", "seconds"),
    "timeline": ("acceptance", "cost", "violation_minutes", "decision_mean_us"),
}
"""Those that are shown unless the study chooses others."""

PROVENANCE = tuple(
    f"{name}_version" for name in ("nfweave", "python", "numpy", "numba", "scipy", "ortools", "highspy", "pulp")
)
