"""What the REST API shows of chains, operations, events and the network."""

from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from pydantic import ConfigDict, Field

from nfweave.models.devices import Kind
from nfweave.models.fields import Strict, Time
from nfweave.models.plan import Part, Refusal, Route
from nfweave.models.service.answers import DeviceView, LinkView
from nfweave.models.service.branches import inserted
from nfweave.models.service.records import ChainRecord, Fault, State
from nfweave.models.service.sla import SlaReport
from nfweave.models.units import SECOND

T = TypeVar("T")

OperationState = Literal["pending", "succeeded", "failed"]


class Page(Part, Generic[T]):
    items: list[T]
    next: str | None
    """The `cursor` for the page after this one. Null on the last."""


class Mistake(Part):
    detail: str
    fix: str | None


class Problem(Part):
    """RFC 9457."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    errors: list[Mistake] | None = None
    """With 422: each thing that is wrong."""
    reason: str | None = None
    """With 409."""
    refusal: Refusal | None = None
    """With 409, if it is the network that cannot meet the chain."""


class ChainView(Part):
    """Every key of the chain as it was submitted, and these."""

    model_config = ConfigDict(extra="allow")

    id: str
    name: str
    tenant: str | None
    """Null for the operators' own."""
    state: State
    revision: int
    """Rises with each change. It is also the ETag."""
    applied_revision: int | None
    """The revision that the devices run."""
    error: str | None
    latency_us: float | None
    """The planned p99."""
    availability: float | None
    created: datetime
    updated: datetime
    routes: list[Route] | None = Field(None, exclude_if=lambda routes: routes is None)
    """For operators only."""
    inserted: list[str] | None = Field(None, exclude_if=lambda names: not names)
    """The functions of its branches on demand that run now."""

    @classmethod
    def of(cls, record: ChainRecord, *, operator: bool) -> "ChainView":
        entry = record.reserved.placed.entry if record.reserved.placed else None
        planned = {
            "latency_us": entry and entry.latency_us,
            "availability": entry and entry.availability,
            "routes": (entry.routes if entry else []) if operator else None,
            "inserted": inserted(record.reserved.applied),
        }
        return cls.model_validate(record.spec | {key: getattr(record, key) for key in _STORED} | planned)


_STORED = ChainView.model_fields.keys() & ChainRecord.__slots__


class ChainSla(SlaReport):
    """What a chain's probes showed over a period, beside what its latest revision asks for."""

    max_latency_us: float | None
    min_availability: float | None
    max_loss: float


class Operation(Part):
    """Work that goes on after its request has been answered."""

    id: str
    kind: str
    """change, delete, drain, move, whatif, optimise, apply, synapses or rebalance."""
    state: OperationState
    target: str | None
    result: Any
    error: str | None
    created: datetime
    finished: datetime | None


class Event(Part):
    id: int
    time: datetime
    kind: str
    chain: str | None
    """A chain's id."""
    detail: dict[str, Any]


class AuditEntry(Part):
    id: int
    time: datetime
    actor: str
    """A token's id, or a word for who else it was."""
    tenant: str | None
    action: str
    target: str | None
    outcome: str
    """done, refused or forbidden."""


class OfferedFunction(Part):
    name: str
    description: str | None
    kinds: list[Kind]


class OfferedSite(Part):
    name: str
    prefix: str


class Catalogue(Part):
    functions: list[OfferedFunction]
    sites: list[OfferedSite]
    currency: str | None
    horizon_months: int


class SiteView(OfferedSite):
    x: float
    """On a map of `width` by `height`."""
    y: float
    down: bool


class NetworkView(Part):
    name: str
    max_utilization: float
    geographic: bool
    sites: list[SiteView]
    links: list[LinkView]
    devices: list[DeviceView]
    states: dict[str, int]
    """How many chains are in each."""
    held_back: list[str]
    """Edits of the scenario file that would have broken a booking."""
    revisions: dict[str, Any]
    """Of functions' profiles, from what was observed."""
    cut_off: list[str]
    """From the store of shared state: `service`, and devices."""
    driver: str
    width: int
    height: int


class Added(Part):
    names: list[str]


class Injection(Strict):
    fault: Fault


class Search(Strict):
    time_limit: Time = 10 * SECOND
    """Default: 10s."""


class Health(Part):
    status: Literal["ok"]
