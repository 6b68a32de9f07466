"""CoNFV's experiments."""

from nfweave.scenarios.experiments.listing import Entry, Paper

TITLES = {
    "nat": "NAT",
    "sqli_detector": "SQL-injection detector",
    "syn_flood_detector": "SYN-flood detector",
    "firewall": "Firewall",
}
"""The paper's functions, by their names in the catalogue."""
SIZES = 54, 418, 784, 1150, 1514
"""Spread evenly over the range that the paper gives."""

PAPER = Paper(
    "CoNFV",
    'Zhang et al., "Scalable Network Function Virtualization for Heterogeneous Middleboxes"',
    entries=(
        Entry("confv-fig7", "Figure 7", "The shared store under stress", "store:FIGURE_7", ("lab",)),
        Entry("confv-fig8", "Figure 8", "SQL-injection detection on up to 2 FPGAs and 8 servers", "scaling:FIGURE_8"),
        Entry("confv-fig9", "Figure 9", "A full reconfiguration", "reconfiguration:FIGURE_9", ("lab", "fpga")),
        Entry("confv-fig10", "Figure 10", "A partial reconfiguration", "reconfiguration:FIGURE_10", ("lab", "fpga")),
        Entry("confv-table1", "Table I", "What each core takes of an FPGA", "resources:TABLE_1"),
        Entry("confv-table2", "Table II", "Functions in software and hardware", "functions:TABLE_2", ("node", "fpga")),
    ),
    left_out={
        "Bro in VirtualBox": "The paper's software functions. nfweave's run on its DPDK node, which stands for them.",
        "A Stratix V board": "No card is used. The Verilog runs under Verilator, where loading a core is a set wait.",
        "Figures 1 to 6": "They show the design, and hold no results.",
    },
)
