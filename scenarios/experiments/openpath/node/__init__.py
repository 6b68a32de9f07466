"""OpenPATH's experiments on one node."""

from nfweave.scenarios.experiments.listing import Entry


def _on_the_node(name: str, figure: str, title: str, home: str) -> Entry:
    return Entry(f"openpath-{name}", figure, title, f"node.{home}", needs=("node",))


ENTRIES: tuple[Entry, ...] = (
    _on_the_node("table5", "Table 5", "Software switching performance", "outside:SWITCHING"),
    Entry("openpath-table6", "Table 6", "Flow tables that keep synapses", "node.synapses:SCALING"),
    _on_the_node("fig24", "Figure 24", "Spinning up a function", "spin_up:SPIN_UP"),
    _on_the_node("fig25", "Figure 25", "Forwarding rate, in the switch and outside it", "outside:RATE"),
    _on_the_node("fig26", "Figure 26", "Latency, in the switch and outside it", "outside:LATENCY"),
    _on_the_node("fig32", "Figure 32", "Parallelism by function and packet size", "parallelism:FUNCTIONS"),
    _on_the_node("fig33", "Figure 33", "Parallelism by packet size and degree", "parallelism:DEGREES"),
    _on_the_node("fig34", "Figure 34", "Latency by the graph's structure", "parallelism:STRUCTURES"),
    _on_the_node("fig47", "Figure 47", "Throughput against the chain's length", "platforms:LENGTH"),
    _on_the_node("fig48", "Figure 48", "Latency against the functions' complexity", "platforms:COMPLEXITY"),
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
