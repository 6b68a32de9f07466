"""Blocks and limits: what the service has done by itself to defend a chain."""

from datetime import datetime
from typing import Literal

from nfweave.models.plan import Part

DefenceKind = Literal["block", "limit"]
DefenceState = Literal["pending", "active", "expired", "lifted", "withdrawn"]
LIVE = "pending", "active"


class Defence(Part):
    """A block of one sender at a chain's firewall, or a limit on the SYNs that its detectors pass."""

    id: str
    chain: str
    """The chain's id."""
    kind: DefenceKind
    state: DefenceState
    """`pending` until the devices have it. `withdrawn` if the chain was deleted, or its keys no longer allow it."""
    address: str | None
    """Of a block: the sender."""
    direction: Literal["forward", "reverse"] | None
    """Of a block: the way that the sender's request went."""
    cause: str
    created: datetime
    expires: datetime
    """A limit's moves on for as long as the flood lasts."""
    ended: datetime | None
