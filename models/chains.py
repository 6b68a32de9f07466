"""Chains, and the demand entries that make many of them at once."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from nfweave.models import units
from nfweave.models.defence import DefenceConfig
from nfweave.models.fields import (
    Availability,
    Capacity,
    Count,
    Duration,
    Name,
    OneOrMany,
    Rate,
    Share,
    Strict,
)
from nfweave.models.flows import HASH_BITS
from nfweave.models.policies import MAX_BRANCHES, MAX_POLICIES, Branch, Policy, Signal
from nfweave.models.rules import Match
from nfweave.models.settings.config import Config
from nfweave.models.traffic import Traffic

MAX_FUNCTIONS = 32
MAX_ROUTES = 1 << HASH_BITS
"""The flow hash has no more values."""

Functions = Annotated[OneOrMany[Name], Field(max_length=MAX_FUNCTIONS)]
Factor = Annotated[float, Field(ge=0, le=1e9)]


def _rate_unit(unit: str) -> str:
    units.RATE.factor(unit)
    return unit


RateUnit = Annotated[str, AfterValidator(_rate_unit)]


class AntiAffinity(Strict):
    group: Name | None = None
    """Chains that name the same group share no device, backups included."""
    functions: Functions = ()
    """No two of these run on one device of a route."""


class Terms(Strict):
    """What a chain asks for, apart from its ends and its rate."""

    functions: Functions = ()
    """In the order that packets from `from` meet them."""
    max_latency: Duration | None = None
    """A bound on the 99th percentile, one way. Default: none."""
    min_availability: Availability | None = None
    """Routes get backups until it holds."""
    max_loss: Share = 0.001
    """The share of its packets that may be lost in simulation."""
    flows: Count = 0
    """State entries and NAT ports that no other chain can take."""
    split: Annotated[int, Field(ge=1, le=MAX_ROUTES)] = 1
    """Spread the flows over this many routes, each with instances of its own."""
    priority: Annotated[int, Field(ge=-1000, le=1000)] = 0
    """When not everything fits, no chain is carried at the expense of one with a higher number."""
    affinity: Literal["high", "low"] | None = None
    """`high`: one device runs all the functions of a route. `low`: no route shares a device with another
    route of the chain, or with any of its backups."""
    anti_affinity: AntiAffinity | None = None
    """What may not share a device."""
    pin: dict[Name, Annotated[OneOrMany[Name], Field(min_length=1)]] | None = None
    """For some of its functions, the only sites where each may run."""
    avoid: OneOrMany[Name] = ()
    """Sites that its packets never pass."""
    backups: Literal["shared", "dedicated"] = "shared"
    """`shared` backups pool their throughput with others', wherever the availability still holds."""
    policies: Annotated[tuple[Policy, ...], Field(max_length=MAX_POLICIES)] = ()
    """Rules that reorder its functions."""
    branches: Annotated[tuple[Branch, ...], Field(max_length=MAX_BRANCHES)] = ()
    """Functions that only labelled packets pass."""
    skippable: Functions = ()
    """These may let a flow pass them by from then on."""
    signals: Annotated[tuple[Signal, ...], Field(max_length=MAX_BRANCHES)] = ()
    """What its functions may tell each other of a flow."""
    mice_first: bool = False
    """On servers, the flows that its `elephant_detector` finds wait for other packets."""
    traffic: Traffic = Traffic.model_construct()
    """Its packets' sizes and spacing."""
    match: Match | None = None
    """Which packets are steered into it. Default: the two sites' prefixes."""
    config: Config | None = None
    """Its functions' settings. Those of a function with no blocks and no program are kept unchecked."""
    defence: DefenceConfig = DefenceConfig.model_construct()
    """How the service answers attacks on it."""


class Chain(Terms):
    """Traffic between two sites that must pass some functions, and its SLA."""

    name: Name
    """As plans, reports and commands call it."""
    source: Name = Field(alias="from")
    """The site where it starts."""
    exits: Annotated[OneOrMany[Name], Field(min_length=1)] = Field(alias="to")
    """A site, or several: routes and backups may end at any."""
    functions: Functions
    """In order. Replies pass the same instances and links in reverse."""
    rate: Capacity
    """In the tenant's bytes, without NSH."""
    reverse_rate: Rate | None = None
    """The way back. With 0 the chain is one-way. Default: the same as `rate`."""

    @property
    def rate_back(self) -> int:
        return self.rate if self.reverse_rate is None else self.reverse_rate

    @property
    def rate_both_ways(self) -> int:
        return self.rate + self.rate_back

    @property
    def configs(self) -> dict[str, object]:
        """By function."""
        return {name: settings for name, settings in self.config or () if settings is not None}


class DemandClass(Terms):
    """Terms for the chains made from demands."""

    reverse_ratio: Factor = 0
    """The rate of the way back, as a multiple of the demand. Default: one way."""


class Demands(DemandClass):
    """Makes one chain of each demand in a file, or in the topology."""

    name: Name | None = None
    """Put before each chain's name."""
    file: str | None = None
    """CSV, xlsx or SNDlib, beside the scenario. Default: the topology's own demands."""
    sheet: Name | None = None
    """Which sheet of a workbook, if several hold a table."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, for a file whose numbers could be read either way."""
    unit: RateUnit | None = None
    """The unit of rates that the file gives as plain numbers."""
    scale: Annotated[Factor, Field(gt=0)] = 1
    """Multiplies every rate."""
    mix: Annotated[tuple[DemandClass, ...], Field(max_length=1000)] = ()
    """Terms that are dealt to the demands in turn, over those of this entry."""
