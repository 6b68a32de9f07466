"""MicroNF's experiments."""

from nfweave.scenarios.experiments.listing import Entry, Paper

_FIGURES = (
    ("table1", "Table I", "Cycles saved by merging repeated blocks", "merging:MERGED"),
    ("table2", "Table II", "Cycles saved by a merged pipeline", "merging:PIPELINED"),
    ("fig5", "Figure 5", "Blocks that share a core", "scheduling:SCHEDULING"),
    ("fig6", "Figure 6", "Baseline throughput", "baseline:BASELINE"),
    ("fig7", "Figure 7", "Prefetching", "prefetching:PREFETCHING"),
    ("fig8", "Figure 8", "Latency with a parallel stage", "latency:PARALLELISM"),
    ("fig9", "Figure 9", "Latency against the chain's length", "latency:LENGTH"),
    ("fig10", "Figure 10", "Pipelines against running to completion", "completion:COMPLETION"),
)

PAPER = Paper(
    "MicroNF",
    'Chowdhury et al., "A Disaggregated Packet Processing Architecture for Network Function Virtualization"',
    entries=[Entry(f"micronf-{name}", figure, title, home, ("node",)) for name, figure, title, home in _FIGURES],
    left_out={
        "Click, and the web trace (Tables I and II)": (
            "The paper's own Click elements and its trace are not given. The node's blocks and made-up requests take "
            "their place."
        ),
        "Real-time scheduling (Figure 5)": (
            "It needs privileges, and the node's workers do not yield, so one would starve the others on its core."
        ),
        "Containers (Figure 6)": "The paper gives no figures for them, and they change nothing on a packet's path.",
        "NetBricks (Figure 10)": (
            "It is not packaged. The node runs to completion in its place, which compares the two designs and not "
            "the two programs."
        ),
    },
)
