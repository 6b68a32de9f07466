"""The times that leasing rests on, in seconds. All devices of a network must have the same."""

from typing import NamedTuple


class Times(NamedTuple):
    lease: float = 300
    """How long a silent holder is awaited, and its ports kept from others. It gives out none for the last tenth."""
    rest: float = 120
    """How long a port stays claimed after its last flow here. That flow may have moved to a device which has yet to say
    so. It is also RFC 6888's time before reuse."""
    lapsed: float = 3600
    """How long after its lease a silent holder's ports are given out last."""
    grace: float = 2
    """From when a store is first reached until it leases anything, so that earlier holders can claim theirs again."""
    renewal: float = 1
    """At least. It grows with a device's leases."""

    @property
    def hint(self) -> float:
        """How long a mapping serves other seats after it was read."""
        return self.rest / 2

    @property
    def slowest_renewal(self) -> float:
        """A seat that takes a hint late has then claimed the port, or is overdue, while the port still rests."""
        return self.rest / 8
