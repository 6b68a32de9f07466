"""What the host needs of a board."""

from collections.abc import Sequence
from typing import Protocol

from nfweave.fpga.registers import Bus


class Card(Bus, Protocol):
    """Any thread may read and write its registers, also while a region is being loaded."""

    lossless: bool
    """A slow region holds the port back. A model needs this, as its packets come with no cycles between them."""

    def load(self, region: int, function: str) -> None:
        """Partial reconfiguration, of a region that is isolated. Raises DriverError."""

    def load_all(self, functions: Sequence[str | None]) -> None:
        """Full reconfiguration, with a function or none for each region. No register may be used meanwhile."""

    def missed(self) -> int:
        """Packets that its port has had no room for, if it can tell."""

    def wait(self, seconds: float) -> None:
        """At most so long, and less if an event may be waiting."""
