"""CoNFV's experiments."""

from nfweave.scenarios.experiments.listing import Paper

PAPER = Paper(
    "CoNFV",
    'Zhang et al., "Scalable Network Function Virtualization for Heterogeneous Middleboxes"',
    entries=(),
    left_out={},
)
