"""HyperVDP's experiments."""

from nfweave.scenarios.experiments.listing import Paper

PAPER = Paper(
    "HyperVDP",
    'Zhang, Bi, Zhou and Wu, "HyperVDP: High-Performance Virtualization of the Programmable Data Plane"',
    entries=(),
    left_out={},
)
