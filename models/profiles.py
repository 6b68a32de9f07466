"""A file of server profiles, as `nfweave calibrate` writes it."""

from typing import Annotated, Literal

from pydantic import Field

from nfweave.models.devices import Profile
from nfweave.models.fields import Amount, Count, Name, Strict, Time
from nfweave.models.timings import Timing

PAPERS = "papers"
"""Stands for a file of the figures that are derived from the papers."""


class Point(Strict):
    """What one packet cost at one size, in nanoseconds of CPU time."""

    size: Count
    ns: Amount
    """With the ports' share. The profile is fitted to this."""
    best_ns: Amount
    """The least in any repeat."""


class Waits(Strict):
    """How long bursts took through an idle node."""

    bursts: Count
    median: Time
    p99: Time


class Measured(Strict):
    server: Profile
    blocks: tuple[Name, ...] | None = None
    """The figures hold only for a function of these blocks."""
    points: tuple[Point, ...] = ()
    waits: Waits | None = None
    timing: Timing | None = None


class ProfileFile(Strict):
    format: Literal[1, "1"] = 1
    source: str = "Written by hand."
    machine: str | None = None
    method: str | None = None
    functions: Annotated[dict[Name, Measured], Field(max_length=2000)]

    @property
    def provenance(self) -> str:
        parts = self.source, self.machine and f"Machine: {self.machine}", self.method and f"Method: {self.method}"
        return " ".join(filter(None, parts))
