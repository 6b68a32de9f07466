"""The figures that each kind of run reports."""

from nfweave.dashboards.page import Column
from nfweave.models.sweep import Kind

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
        Column("seconds", "Time", "seconds"),
    ),
}
HEADLINES: dict[Kind, tuple[str, ...]] = {"plan": ("acceptance", "cost", "mean_p99_us", "seconds")}
"""Those that are shown unless the study chooses others."""

PROVENANCE = tuple(
    f"{name}_version" for name in ("nfweave", "python", "numpy", "numba", "scipy", "ortools", "highspy", "pulp")
)
