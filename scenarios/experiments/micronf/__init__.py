"""MicroNF's experiments."""

from nfweave.scenarios.experiments.listing import Paper

PAPER = Paper(
    "MicroNF",
    'Chowdhury et al., "A Disaggregated Packet Processing Architecture for Network Function Virtualization"',
    entries=(),
    left_out={},
)
