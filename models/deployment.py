"""What the service asks of the devices and switches, and what it learns from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from ipaddress import IPv4Network, IPv6Network
from typing import Any, NamedTuple

from nfweave.models.chains import Chain
from nfweave.models.devices import Kind
from nfweave.models.plan import Device, Graph, Route
from nfweave.models.rules import Match

SATURATED, RECOVERED = 0.95, 0.8
"""A device reports overload when it is as busy as the first, and not again until it has been below the second."""


class Claim(NamedTuple):
    """Packets that enter the network at a site and belong to one chain."""

    site: str
    match: Match
    reverse: bool
    answers: bool = False
    """Its destinations exist only inside the chain, as a NAT's do."""


@dataclass(frozen=True)
class Deployment:
    """One chain as it is to run. The chain's `name` is its id."""

    chain: Chain
    claims: Sequence[Claim]
    routes: Sequence[Route]
    hosts: Mapping[str, Device]
    """By instance, for routes and backups."""
    graph: Graph | None = None
    fence: tuple[IPv4Network | IPv6Network, ...] = ()
    """See claims.fence_of."""


class FixedDeployment(NamedTuple):
    name: str
    function: str | None
    host: Device


class Probes(NamedTuple):
    """A chain's probe packets since the last look. With none sent, nothing is known."""

    sent: int
    latencies_us: Sequence[float]
    """Of those that arrived."""


class Counters(NamedTuple):
    """What classifiers have matched for a chain, since they were first installed."""

    packets: int = 0
    octets: int = 0
    over_rate: int = 0
    """Packets that a meter dropped."""


class InstanceLoad(NamedTuple):
    """What an instance did since the last look."""

    function: str
    kind: Kind
    bps: float
    pps: float
    busy: float
    """The share of the time."""
    latency_us: float | None
    """Through the function, without its queue."""
    dropped: float = 0
    """The share of the packets sent to it that it had no time for."""
    typical: bool = True
    """False where its speed says nothing of the function's profile, as in a lab."""


class Notice(NamedTuple):
    """An event from a device or a switch."""

    kind: str
    """A part's own `alert`, `overload`, `lost_contact`, `miswired` or `rewired`, or the mediator's
    `lost_contact`, `back`, `rebooted`, `drift` or `repair_failed`."""
    source: str
    """device:NAME or site:NAME."""
    chain: str | None
    detail: Mapping[str, Any]


@dataclass(frozen=True)
class Observation:
    down: frozenset[str] = frozenset()
    """Of what is watched: device:NAME, link:NAME and site:NAME."""
    probes: Mapping[str, Probes] = field(default_factory=dict)
    """By chain."""
    instances: Mapping[str, InstanceLoad] = field(default_factory=dict)
    notices: Sequence[Notice] = ()
