"""A scenario: as its file is written, and with every name and default resolved."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Field

from nfweave.models.chains import Chain, Demands
from nfweave.models.devices import DeviceType, FixedInstance, Function
from nfweave.models.fields import AboveZero, Availability, Duration, Money, Months, Name, OneOrMany, Share, Strict
from nfweave.models.network import Network
from nfweave.models.timeline import TimelineSettings
from nfweave.models.topology import Topology
from nfweave.models.workload import Arrivals, Listed, WorkloadEntry

MAX_CHAINS = 200_000
MAX_INSTANCES = 200_000

Seed = Annotated[int, Field(ge=0, lt=2**63)]
ProfileNames = Annotated[OneOrMany[str], Field(max_length=32)]


class Simulation(Strict):
    duration: Duration | None = None
    """How long every packet is simulated and counted, after warm-up. It is lengthened to five times the longest planned
    queueing, if that is more. Default: fitted to the load."""


class FailureDomain(Strict):
    """Things that fail as one: a rack, a building, a duct."""

    name: Name
    """As in `domain:NAME`."""
    availability: Availability = 1
    """Of the domain as a whole, beside that of each member."""
    sites: OneOrMany[Name] = ()
    """Members."""
    links: OneOrMany[Name] = ()
    """Members."""
    devices: OneOrMany[Name] = ()
    """Entries of `devices`, with every device made from them."""


class ScenarioFile(Strict):
    """A network, its devices, and the chains to place on them."""

    schema_address: str | None = Field(None, alias="$schema")
    """For editors. It is not read."""
    format: Literal[1, "1"] = 1
    """The version of this format."""
    name: Name | None = None
    """Default: the file's name."""
    description: str | None = None
    """Shown in the report."""
    seed: Seed = 1
    """Fixes the search, the simulated traffic, and a timeline's arrivals and failures."""
    max_utilization: Annotated[Share, AboveZero] = 0.8
    """The ceiling on every throughput, packet rate and link capacity."""
    horizon: Months = 36
    """A plan's cost is the total over this period. A bare number is months."""
    currency: Name | None = None
    """Shown beside costs."""
    topology: Topology | None = None
    """Default: one site."""
    devices: Annotated[tuple[DeviceType, ...], Field(max_length=20_000)] | None = None
    """Default: the catalogue's devices, at every site."""
    functions: Annotated[dict[Name, Function], Field(max_length=1000)] = Field(default_factory=dict)
    """Your own, beside the catalogue's. One with a catalogue name replaces that function."""
    profiles: ProfileNames = ()
    """Server figures to use over the catalogue's: files from `nfweave calibrate`, or `papers`. Later ones win."""
    instances: Annotated[tuple[FixedInstance, ...], Field(max_length=MAX_INSTANCES)] = ()
    """A fixed inventory to pack."""
    chains: Annotated[tuple[Chain, ...], Field(max_length=MAX_CHAINS)] = ()
    """What to carry."""
    demands: OneOrMany[Demands] = ()
    """More chains, from a table."""
    failure_domains: Annotated[tuple[FailureDomain, ...], Field(max_length=20_000)] = ()
    """What fails together."""
    move_cost: Money | None = None
    """In replanning, what a move must save to be worth making. Default: a quarter of the cheapest device."""
    simulation: Simulation = Simulation.model_construct()
    """How a plan is checked packet by packet."""
    workload: Annotated[OneOrMany[WorkloadEntry], Field(max_length=1000)] = ()
    """Chains that arrive and leave on a timeline. Planning ignores them."""
    timeline: TimelineSettings = TimelineSettings.model_construct()
    """Load, failures and policies over time. The service follows the policies too."""


@dataclass(frozen=True, repr=False)
class Scenario:
    """What planning works on. Each device type lists its `sites` and its `capacity`."""

    name: str
    description: str | None
    seed: int
    max_utilization: float
    horizon: int
    currency: str | None
    network: Network
    devices: dict[str, DeviceType]
    functions: dict[str, Function]
    instances: dict[str, FixedInstance]
    chains: dict[str, Chain]
    failure_domains: dict[str, FailureDomain]
    move_cost: float | None
    simulation: Simulation
    file: str | None = None
    notes: tuple[str, ...] = ()
    """What was assumed in reading it."""
    workload: tuple[Arrivals | Listed, ...] = ()
    """Each trace has become a list of requests."""
    timeline: TimelineSettings = field(default_factory=TimelineSettings.model_construct)
    """Each series of matrices has become `times` and `factors`."""

    def __repr__(self) -> str:
        sizes = f"{len(self.network.sites)} sites, {len(self.network.links)} links, {len(self.chains)} chains"
        return f"<Scenario {self.name!r}: {sizes}>"
