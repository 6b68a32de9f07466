"""HYPER's experiments."""

from nfweave.scenarios.experiments.listing import Paper

PAPER = Paper(
    "HYPER",
    'Sun, Bi, Zheng and Hu, "HYPER: A Hybrid High-Performance Framework for Network Function Virtualization"',
    entries=(),
    left_out={},
)
