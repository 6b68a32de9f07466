"""What verifying and simulating say about a plan that was made elsewhere."""

from typing import Literal

from nfweave.models.plan import Part, Plan


class Finding(Part):
    rule: str
    message: str
    misstated: bool
    """Only a figure in the plan is wrong, and not the placement."""


class ChainReview(Part):
    name: str
    holds: bool
    max_latency_us: float | None
    stated_us: float | None
    p99_us: float | None
    """In its worse direction, like `loss`."""
    max_loss: float
    loss: float
    packets: int


class Review(Part):
    format: Literal[1] = 1
    sound: bool
    findings: list[Finding]
    chains: list[ChainReview]
    """Empty unless it was simulated."""
    plan: Plan | None
    """The same placement with its figures worked out again, or with what simulation showed."""
