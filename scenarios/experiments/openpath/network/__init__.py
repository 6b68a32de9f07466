"""OpenPATH's experiments on a network of nodes."""

from nfweave.scenarios.experiments.listing import Entry, Need


def _figure(number: int, title: str, home: str, *needs: Need) -> Entry:
    places = home.startswith("placement:")
    return Entry(f"openpath-fig{number}", f"Figure {number}", title, f"network.{home}", needs, takes_solvers=places)


ENTRIES = (
    _figure(22, "Connection set-up through a stateful firewall", "handshakes:SETUP", "lab"),
    _figure(27, "Throughput of a cluster", "placement:THROUGHPUT"),
    _figure(28, "Use of a cluster's cores", "placement:UTILIZATION"),
    _figure(29, "Accepted requests", "placement:ACCEPTANCE"),
    _figure(30, "Latency of accepted requests", "placement:LATENCY"),
    _figure(36, "Flow rules", "rules:RULES"),
    _figure(42, "Mice beside elephants", "mice:MICE", "node"),
    _figure(43, "A SYN flood is found and limited", "flood:FLOOD", "lab"),
    _figure(44, "A sandbox on demand", "sandbox:SANDBOX", "lab"),
)
LEFT_OUT = {
    "ParaMatch and FlexChain, in Figures 27 to 30": "The paper gives each a few words, which is too little to build "
    "them from. `--solver` adds your own.",
    "Figures 38, 40 and 41": "They compare controllers that discover a topology and install flows as packets come, "
    "such as Floodlight and Quagga. nfweave is given its topology, and installs a chain's rules beforehand.",
}
