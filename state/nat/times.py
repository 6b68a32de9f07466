"""The times that leasing rests on, in seconds. All devices of a network must have the same."""

from typing import NamedTuple


class Times(NamedTuple):
    lease: float = 600
    """How long the store keeps a silent holder's ports from others. The holder stops using them a tenth sooner."""
    rest: float = 120
    """How long a port stays claimed after its last flow here. That flow may have moved to a device which has yet to say
    so. It is also RFC 6888's time before reuse, and how long holders are awaited by a store that has lost them."""
    lapsed: float = 3600
    """How long after that a silent holder's ports are given out last."""
    grace: float = 2
    """From when a store is first reached until it leases anything, so that earlier holders can claim theirs again."""
    renewal: float = 1
    """At least. It grows with a device's leases."""

    @property
    def hint(self) -> float:
        """How long a mapping serves other seats after it was read. Its port cannot have finished resting by then."""
        return self.rest * 3 / 4
