"""HYPER's experiments."""

from nfweave.scenarios.experiments.listing import Entry, Paper

PAPER = Paper(
    "HYPER",
    'Sun, Bi, Zheng and Hu, "HYPER: A Hybrid High-Performance Framework for Network Function Virtualization"',
    entries=(
        Entry("hyper-fig5", "Figure 5", "Devices that a set of instances takes", "placement:FIGURE_5", (), True),
        Entry("hyper-chaining", "VII-E", "Time to chain a request", "chaining:CHAINING"),
    ),
    left_out={
        "Software without DPDK, in Figure 4": "nfweave's software functions run only on its DPDK node.",
        "ONetCard and the Ixia tester": "No card is used. The Verilog runs under Verilator, which counts its cycles.",
        "Figures 1 to 3 and Table I": "They show the design and its notation, and hold no results.",
    },
)
