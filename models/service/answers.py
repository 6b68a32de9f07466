"""What the service works out for its callers."""

from typing import Any, Literal

from nfweave.models.devices import Kind
from nfweave.models.plan import Part, Refusal
from nfweave.models.service.records import Fault, Use

Objection = Literal["forbidden", "not_found", "conflict", "stale", "invalid"]


class RejectedError(Exception):
    """A request that changed nothing. Its text and its `details` are fit for whoever made it."""

    def __init__(self, kind: Objection, text: str, **details: Any) -> None:
        super().__init__(text)
        self.kind = kind
        self.details = details


class Limits(Part):
    """What the chain's meters let through."""

    rate_bps: int
    packets_per_second: int
    reverse_rate_bps: int
    reverse_packets_per_second: int


class Outlook(Part):
    """The chain with all its branches on demand inserted, if that were now. No room is kept for them."""

    fits: bool
    latency_us: float | None = None
    monthly_cost: float | None = None


class Quote(Part):
    """What a chain would get now. Nothing is reserved."""

    accepted: bool
    reason: str | None = None
    refusal: Refusal | None = None
    latency_us: float | None = None
    """The planned p99."""
    availability: float | None = None
    protected: bool = False
    cost: float | None = None
    """Its share of the devices, licences and links that it would use, over the horizon."""
    monthly_cost: float | None = None
    """That cost, spread evenly."""
    currency: str | None = None
    limits: Limits
    on_demand: Outlook | None = None


class DeviceView(Part):
    name: str
    type: str
    kind: Kind
    site: str
    use: Use
    down: bool
    fault: Fault | None
    capacity: dict[str, float]
    used: dict[str, float]
    reserved_bps: int
    instances: list[str]
    chains: int


class LinkView(Part):
    name: str
    between: tuple[str, str]
    use: Use
    down: bool
    fault: Fault | None
    capacity_bps: int
    latency_us: float
    reserved_bps: tuple[int, int]
    """From the first of its sites to the second, and back."""


class LedgerAudit(Part):
    clean: bool
    chains: int
    faults: list[str]
