"""A virtual data plane: what it is to hold, and where on the switch that lies."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from nfweave.models.p4 import ir
from nfweave.models.p4.compiler import Compiled


@dataclass(frozen=True)
class Guest:
    """One use of a program, with entries and state of its own."""

    compiled: Compiled
    contents: ir.Contents
    hosted: bool = False
    """It is the catalogue's, and in a chain may send packets to its host side by ir.HOST_PORT."""


class Visit(NamedTuple):
    guests: tuple[str, ...]
    """In the order in which the packet meets them."""
    port: int
    """Their ingress port: 1 for forward packets, and 2 for replies."""


@dataclass(frozen=True)
class Plane:
    """It has `visits` or `ports`, not both."""

    guests: Mapping[str, Guest]
    visits: Mapping[tuple[int, int], Visit] = field(default_factory=dict)
    """For packets in NSH, by path and position."""
    ports: Mapping[int, int] = field(default_factory=dict)
    """For plain packets, which meet every guest in turn: the switch's port for each number that the programs use."""


class Array(NamedTuple):
    """A register, counter or meter."""

    kind: str
    name: str
    width: int
    size: int
    directory: int
    """Where the list of its pages begins, in the register `pages`."""
    pages: tuple[tuple[int, int], ...]
    """Runs of them, as the first and how many."""


class Lodging(NamedTuple):
    guest: str
    tag: int
    """It names the guest in digests, and changes with its program."""
    tallies: int
    """The first of its cells in that register."""
    arrays: tuple[Array, ...]
    program: str
    """The fingerprint of what was compiled."""


class Placement(NamedTuple):
    """All that the allocator chose for a plane. pydantic's TypeAdapter takes it to JSON and back."""

    number: int
    version: int
    lodgings: tuple[Lodging, ...]
