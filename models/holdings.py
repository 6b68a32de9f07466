"""What devices and switches are told to hold for a chain.

A classified packet carries a path id and a position, which NSH has 24 and 8 bits for. A path is one direction of one
walk. Its position starts at 0, and changes with each link and each visit to a device.
"""

from collections.abc import Mapping
from ipaddress import IPv4Network, IPv6Network
from typing import Literal, NamedTuple

from nfweave.models.flows import HASHES
from nfweave.models.holds import Hold
from nfweave.models.policies import Branch, Edges
from nfweave.models.rules import Match

PATH_IDS = range(1, 1 << 24)
POSITIONS = 256


class InstanceSpec(NamedTuple):
    name: str
    function: str | None
    needs: Mapping[str, float] | None = None
    """Default: what the function takes on this kind of device."""


class Role(NamedTuple):
    """What one instance does for one chain."""

    function: str
    settings: object = None
    """The chain's `config` for the function: a FirewallConfig, a NatConfig, plain data or None."""
    bps: int = 0
    """Reserved, for both directions together."""
    flows: int = 0
    """State entries that no other chain can take."""


class Task(NamedTuple):
    """One function of a chain. See plan.Graph for the last three."""

    instance: str
    place: int
    """Among the chain's functions, from 0."""
    share: float = 1
    merged: float = 0
    copies: bool = False


class Visit(NamedTuple):
    """What a device does with a packet that arrives at `position`. It returns it at the next."""

    position: int
    stages: tuple[tuple[Task, ...], ...]
    """In order. The tasks of one stage may run in parallel."""
    reverse: bool = False
    hashes: tuple[int, int] = (0, HASHES)
    """The route's flows have their hash in this range. A NAT keeps them there, so that replies find it."""
    absent: int = 0
    """A bit for each of the chain's branches that is on demand, and that this path lacks."""


class ChainConfig(NamedTuple):
    """All that one device does for one chain."""

    roles: Mapping[str, Role]
    """By instance."""
    paths: Mapping[int, tuple[Visit, ...]]
    branches: tuple[Branch, ...] = ()
    tentative: bool = False
    """Flows that the settings deny pass no packet, but keep their records, as the change may yet be undone."""
    damaged: bool = False
    """In a read-back: it was given this, but some of the entries that it holds for it differ."""
    hold: Hold | None = None
    edges: Edges = Edges()

    @property
    def branching(self) -> list[str]:
        """Those of its functions that have a part in a branch or a signal, or may be skipped."""
        parts = {name for branch in self.branches for name in (branch.source, *branch.to)}
        parts |= {*self.edges.skippable, *(name for each in self.edges.signals for name in (each.source, each.to))}
        return [role.function for role in self.roles.values() if role.function in parts]


class Fence(NamedTuple):
    field: Literal["src", "dst"]
    prefixes: tuple[IPv4Network | IPv6Network, ...]


class Rule(NamedTuple):
    """What a switch does with a path's packet at `position`."""

    position: int
    action: Literal["link", "device", "deliver"]
    target: str = ""
    """The link's or device's name."""
    onward: int = 0
    """The position that the packet has at the link's far end, or on its return from the device."""
    detour: tuple[str, int] | None = None
    """The link and onward position to use while the target link has no carrier."""
    fence: Fence | None = None
    """What alone it delivers."""


class Meter(NamedTuple):
    bps: int
    pps: int
    burst: int = 1
    """The packets that the chain may send back to back. A meter is at least that deep."""


class Bucket(NamedTuple):
    """The flows whose hash is in range(low, high). Both ends of a chain give a flow the same hash."""

    low: int
    high: int
    path: int | None
    """None where the route starts at another site."""
    backup: int | None = None
    """Installed and idle. A switch cannot see a far device fail, so it is steered again to use this."""


class Classifier(NamedTuple):
    match: Match
    reverse: bool
    meter: Meter
    """Classifiers of one chain and direction on a switch share it."""
    buckets: tuple[Bucket, ...]
    answers: bool = False
    """Its destinations exist only inside the chain, as a NAT's do, so the switch answers ARP for them."""
    errors: bool = False
    """It also takes ICMP errors to its destinations, if no other chain has a claim on them."""


class Steering(NamedTuple):
    """All that one switch does for one chain."""

    paths: Mapping[int, tuple[Rule, ...]]
    classifiers: tuple[Classifier, ...] = ()
    damaged: bool = False
    """In a read-back: it was given this, but some of the rules that it holds for it differ."""

    @property
    def entries(self) -> int:
        return len(self.classifiers) + sum(map(len, self.paths.values()))

    @property
    def working(self) -> list[int]:
        """The paths that its classifiers send packets on."""
        return list(dict.fromkeys(bucket.path for each in self.classifiers for bucket in each.buckets if bucket.path))


class Layout(NamedTuple):
    """One chain, across the network."""

    configs: Mapping[str, ChainConfig]
    """By device."""
    steerings: Mapping[str, Steering]
    """By site."""


NOWHERE = Layout({}, {})
