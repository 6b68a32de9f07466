"""What each single failure does, and how available each chain is."""

from typing import Literal

from nfweave.models.plan import Interval, Part


class FailureCase(Part):
    failure: str
    """As `whatif --fail` takes it."""
    lost_bps: int
    """Both directions of the chains that have no route left, apart from those that are cut off."""
    lost: list[str]
    cut_off_bps: int
    """Of the chains that start or must end at a failed site, which no plan could save."""
    cut_off: list[str]
    replanned_bps: int
    """Down until its new routes are in place."""
    replanned: list[str]
    protected_bps: int
    protected: list[str]
    degraded: list[str]
    """Carried below their min_availability."""
    unplaced: list[str]
    """Fixed instances that have no place left."""


class ChainRisk(Part):
    name: str
    single_points: list[str]
    """The failures that lose it, apart from those of its own ends."""
    interruptions: int
    """How many failures take it down until it is replanned."""
    min_availability: float | None
    planned_availability: float | None
    availability: float | None
    """Sampled, with backups alone. Null if the scenario states no availability. Intervals are at 95%."""
    availability_ci: Interval | None
    replanned_availability: float | None
    """Sampled, were replanning instant."""
    replanned_availability_ci: Interval | None


class Contingency(Part):
    format: Literal[1] = 1
    carried_bps: int
    single_points_of_failure: list[str]
    failures: list[FailureCase]
    """By traffic lost, most first."""
    chains: list[ChainRisk]
    multiple_failures: float | None
    """The share of the time in which two or more things are down."""
    samples: int
    """Of such moments."""
    replanned_samples: int
    simulated: bool
