"""OpenPATH's experiments on one node."""

from nfweave.scenarios.experiments.listing import Entry

ENTRIES: tuple[Entry, ...] = (
    Entry("openpath-table6", "Table 6", "Flow tables that keep synapses", "node.synapses:SCALING"),
)
LEFT_OUT: dict[str, str] = {
    "Figures 20 and 21 (cache misses and cycles against active flows)": (
        "They need the processor's performance counters, which few virtual machines give, and the paper does not "
        "state its gateway's pipeline."
    ),
    "Table 7 (switch resources)": "It is of an unnamed vendor's switch, and of an imitated TCAM.",
    "Figure 46 and Table 8 (BESS, FastClick and VPP)": (
        "Their four set-ups need physical ports and virtual machines on vhost-user."
    ),
    "Open vSwitch's kernel datapath (Table 5, Figure 25)": "It needs a kernel module, which only root can load.",
    "Virtual machines (Figures 24 to 26)": (
        "They need KVM and a guest's image. Processes behind memif take their place, and cost less."
    ),
    "OpenNetVM, NFVnice and Metron (Figures 47 and 48)": (
        "They are not packaged, and expect NICs, hugepages and more cores. The node is laid out in their manner "
        "instead, which compares the designs and not those programs."
    ),
    "NetBricks": "The paper only discusses it, and gives no measurement to compare with.",
}
