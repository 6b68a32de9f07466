"""What a chain's probes showed over a period."""

from pydantic import AwareDatetime, BaseModel, ConfigDict

MAX_OUTAGES = 1000


class _Period(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True, defer_build=True)

    start: AwareDatetime
    end: AwareDatetime


class Outage(_Period):
    """A time in which at least half of the probes were lost, as far as it lies inside the period."""

    seconds: float


class SlaPoint(_Period):
    """The figures are null if nothing was measured."""

    measured_seconds: float
    unknown_seconds: float
    """Time with no measurements, which counts as neither up nor down."""
    down_seconds: float
    availability: float | None
    """The share of the measured time in which the chain was up."""
    p99_us: float | None
    """The 99th percentile of all probes that arrived, within 0.5%."""
    loss: float | None
    """The share of the probes that were lost, in outages too."""
    probes: int


class SlaReport(SlaPoint):
    """What a chain's probes showed over a period.

    Times are exact. Probes are kept by the hour after 6 hours, and by the day (UTC) after 7 days;
    a period that cuts through one of those takes its share of them.
    """

    outage_count: int
    outages: list[Outage]
    """The latest 1,000 at the most, oldest first."""
    series: list[SlaPoint]
    """The period in up to 101 steps, for a chart."""
