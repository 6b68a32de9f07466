"""What a function's packets take on a worker of the node, as `nfweave calibrate` measures it."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from nfweave.models.errors import BadValueError
from nfweave.models.fields import Count, Duration, Strict, Time
from nfweave.models.units import SECOND

BURSTS = 1, 2, 4, 8, 16, 64
"""In packets. A worker takes at most the last in one turn."""
SIZES = 64, 128, 256, 768, 1500

_Row = Annotated[tuple[Count, ...], Field(min_length=len(BURSTS), max_length=len(BURSTS))]
Grid = Annotated[tuple[_Row, ...], Field(min_length=len(SIZES), max_length=len(SIZES))]
"""The ns that a whole burst takes: a row for each of SIZES, and a column for each of BURSTS."""


class Way(Strict):
    """One direction. Each table has a row for packets of 64, 128, 256, 768 and 1,500 bytes, with the ns of a burst of
    1, 2, 4, 8, 16 and 64."""

    port: Grid
    """Receiving and sending, which a visit to the server does once."""
    blocks: Annotated[tuple[Grid, ...], Field(max_length=32)]
    """For each block that runs in this direction."""


class Worker(Strict):
    """What holds packets up whatever the function."""

    transit: Time = 0
    """What a packet takes outside the worker's turn, in and out."""
    nap: Time = 0
    """From one look at the port to the next, while the worker sleeps."""
    size_change: Time = 0
    """More for a packet whose size is unlike that of the one before it in the burst."""
    chain_change: Time = 0
    """Likewise for one of another chain or direction."""
    spread: Annotated[float, Field(ge=0, le=1)] = 0
    """The share of a packet's work that varies. It is drawn from an exponential distribution."""
    pause: Time = 0
    """How long an interrupt takes the core away."""
    pause_every: Duration = SECOND
    """How often."""

    @model_validator(mode="after")
    def _works_sometimes(self) -> Self:
        if self.pause >= self.pause_every:
            raise BadValueError("the worker would never run", "make pause shorter than pause_every", "pause")
        return self


class Timing(Strict):
    """A function on a worker of the node."""

    worker: Worker = Worker()
    """A server's workers take the median of each figure over its instances."""
    forward: Way
    """Packets from the chain's source."""
    reverse: Way | None = None
    """Replies. Without it, they take the profile's figures."""

    def way(self, *, reverse: bool) -> Way | None:
        return self.reverse if reverse else self.forward
