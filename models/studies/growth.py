"""How much growth fits, what more would cost, and what tighter bounds would."""

from typing import Literal

from nfweave.models.devices import Kind
from nfweave.models.plan import Binding, Part, Plan


class Probe(Part):
    factor: float
    fits: bool
    carried: float
    """The share of the traffic that was placed."""
    moved: int


class Usage(Part):
    name: str
    resource: str
    today: float
    """As a share of what may be used."""
    at_limit: float


class Headroom(Part):
    """Factors are on today's rates. A null one has no limit below a millionfold."""

    format: Literal[1] = 1
    grown: list[str]
    """The chains whose demand grows."""
    headroom: float | None
    """The most that was found to fit, with chains moved where that helps."""
    too_much: float | None
    """The least that was found not to."""
    binding: Binding | None
    reason: str | None
    """Why a chain is left out at `too_much`."""
    in_place: float | None
    """The most that fits with nothing moved or started."""
    in_place_reason: str | None
    probes: list[Probe]
    usage: list[Usage]
    """Fullest first."""
    plan: Plan
    """At `headroom`. Its routes hold for any smaller demand too."""


class Order(Part):
    period: str
    month: int
    """From today."""
    item: str
    kind: Literal["server", "fpga", "p4", "licence"]
    site: str | None
    quantity: int
    cost: float
    """Paid once, for all of them."""


class PeriodPlan(Part):
    name: str
    month: int
    months: int
    demand_bps: int
    refused: list[str]
    """Chains, and fixed instances."""
    moved: int
    devices: int
    purchases: float
    running: float
    """Monthly costs over the period."""
    plan: Plan


class Purchase(Part):
    format: Literal[1] = 1
    total: float
    purchases: float
    running: float
    strategy: Literal["period by period", "last period first"]
    other_total: float | None
    """Of the other strategy, if it carries as much."""
    orders: list[Order]
    periods: list[PeriodPlan]


class CostPoint(Part):
    bound_us: float
    cost: float | None
    """Null if some chain is refused."""
    refused: int
    devices: dict[Kind, int]
    cost_without: dict[Kind, float | None]
    """For each kind of hardware on offer: the cost with none of it."""


class Threshold(Part):
    kind: Kind
    pays: Literal["never", "below", "always"]
    bound_us: float | None
    """The loosest bound at which it was found to pay."""
    needed_us: float | None
    """The loosest at which no plan without it was found."""


class Tradeoff(Part):
    format: Literal[1] = 1
    chains: list[str]
    relative: bool
    """Whether each bound is counted beyond a chain's own least propagation delay."""
    tightest_us: float | None
    """The tightest bound that was met."""
    thresholds: list[Threshold]
    points: list[CostPoint]
    """Tightest first."""
