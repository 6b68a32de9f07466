"""HYPER's experiments."""

from typing import TYPE_CHECKING

from nfweave.scenarios.experiments.listing import Entry, Paper

if TYPE_CHECKING:
    from nfweave.models.devices import Kind

DEVICES: "dict[Kind, str]" = {"fpga": "FPGA", "server": "server", "p4": "P4 switch"}

PAPER = Paper(
    "HYPER",
    'Sun, Bi, Zheng and Hu, "HYPER: A Hybrid High-Performance Framework for Network Function Virtualization"',
    entries=(
        Entry("hyper-fig4a", "Figure 4a", "A firewall in hardware and software", "chains:FIGURE_4A", ("node", "fpga")),
        Entry("hyper-fig4b", "Figure 4b", "A chain in hardware and in software", "chains:FIGURE_4B", ("node", "fpga")),
        Entry("hyper-fig4c", "Figure 4c", "A hybrid chain, and one in software", "chains:FIGURE_4C", ("node", "fpga")),
        Entry("hyper-fig5", "Figure 5", "Devices that a set of instances takes", "placement:FIGURE_5", (), True),
        Entry("hyper-deployment", "VII-B", "Time to deploy a firewall", "deployment:DEPLOYMENT", ("lab", "fpga")),
        Entry("hyper-migration", "VII-C", "Migrating a firewall's flows", "migration:MIGRATION", ("lab", "fpga")),
        Entry("hyper-chaining", "VII-E", "Time to chain a request", "chaining:CHAINING"),
    ),
    left_out={
        "Software without DPDK, in Figure 4": "nfweave's software functions run only on its DPDK node.",
        "ONetCard and the Ixia tester": "No card is used. The Verilog runs under Verilator, which counts its cycles.",
        "Figures 1 to 3 and Table I": "They show the design and its notation, and hold no results.",
    },
)
