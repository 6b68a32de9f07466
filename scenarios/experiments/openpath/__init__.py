"""OpenPATH's experiments."""

from nfweave.scenarios.experiments.listing import Paper
from nfweave.scenarios.experiments.openpath import network, node

PAPER = Paper(
    "OpenPATH",
    'Krishnan, Duttagupta and Buyya, "OpenPATH: Application aware high-performance software-defined switching '
    'framework"',
    entries=sorted([*node.ENTRIES, *network.ENTRIES], key=lambda entry: entry.name),
    left_out=node.LEFT_OUT | network.LEFT_OUT,
)
