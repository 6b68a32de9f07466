"""HyperVDP's experiments."""

from nfweave.scenarios.experiments.listing import Entry, Paper

PAPER = Paper(
    "HyperVDP",
    'Zhang, Bi, Zhou and Wu, "HyperVDP: High-Performance Virtualization of the Programmable Data Plane"',
    entries=(
        Entry("hypervdp-fig7", "Figure 7", "Tables that the hypervisor declares", "resources:TABLES"),
        Entry("hypervdp-fig8", "Figure 8", "Metadata that the hypervisor declares", "resources:METADATA"),
        Entry("hypervdp-fig9", "Figure 9", "Tables used at run time", "resources:LOOKUPS", ("node",)),
        Entry("hypervdp-fig11", "Figure 11", "An L2 switch's throughput", "throughput:THROUGHPUT", ("node",)),
        Entry("hypervdp-fig12", "Figure 12", "An L2 switch's latency", "latency:LATENCY", ("node",)),
        Entry("hypervdp-fig13", "Figure 13", "Where a packet's cycles go", "cycles:CYCLES", ("node",)),
        Entry("hypervdp-fig15", "Figure 15", "What virtualisation costs seven policies", "policies:COST", ("node",)),
        Entry("hypervdp-fig17", "Figure 17", "TCP flows across a fat tree", "flows:FLOWS", ("lab",)),
    ),
    left_out={
        "Hyper4": "It is another project's hypervisor, written for BMv2, and nfweave does not include it. Its numbers "
        "are shown where the paper's text or tables give them.",
        "PISCES": "It is another project's fork of Open vSwitch, with a P4 compiler of its own, and nfweave does not "
        "include it.",
        "BMv2": "nfweave does not depend on it, and its source for BMv2 has never been run there. Figures 15 and 17 "
        "use DPDK's SWX for both the hypervisor and the native programs.",
        "The 40 Gbit/s testbed (Figure 10)": "It takes three servers with 10 Gbit/s cards. Figures 11 to 13 use one "
        "worker and DPDK's virtual ports.",
        "Figures 14 and 16": "They hold no results. They are the policies and the topology of Figures 15 and 17.",
    },
)
