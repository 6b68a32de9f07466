"""A compiled service graph, as plain data. The docstrings are the contract with whatever runs it."""

from collections.abc import Hashable
from dataclasses import dataclass

from nfweave.models.blocks import Block


@dataclass(frozen=True)
class Label:
    """Holds for a packet that the function at `position` called `name`, and for replies on that packet's flow."""

    position: int
    name: str


@dataclass(frozen=True)
class Node:
    """One block of one function of the chain."""

    position: int
    function: str
    block: Block
    config: int | None
    """Equal for nodes whose per-chain configuration is equal. None if the block takes none."""
    uses: tuple[int, ...]
    """The nodes whose results it needs, in the order of `block.uses`."""
    labels: tuple[Label, ...]
    """What a packet must be called to come here, outermost branch first. Empty on the default edge."""


@dataclass(frozen=True)
class Lane:
    """Nodes that run one after another, until one drops the packet."""

    nodes: tuple[int, ...]
    copy: bool = False
    """It works on a copy of the headers, made before any lane of the stage starts. The payload is never copied."""
    takes: tuple[str, ...] = ()
    """The fields that the join moves from the copy to the packet."""
    adds: tuple[str, ...] = ()
    """The checksums to which the join adds what this lane added to its copy's."""


@dataclass(frozen=True)
class Edge:
    to: int | None
    """A later stage, or None to leave the chain."""
    label: Label | None = None
    """None on the default edge."""


@dataclass(frozen=True)
class Stage:
    """Lanes that may run at the same time, or in any order, and the join that waits for all of them.

    If any lane dropped the packet, the join drops it, and counts that against the first such lane alone.
    The alerts that different lanes raise for one packet come in any order.
    """

    lanes: tuple[Lane, ...]
    edges: tuple[Edge, ...]
    """A packet takes the first whose label holds. The last is the default edge."""


@dataclass(frozen=True)
class Pipeline:
    """The graph for one direction of traffic."""

    nodes: tuple[Node, ...]
    """In the order of the sequential chain. Everything else names a node by its index here."""
    runs_as: tuple[int, ...]
    """For each node, the one whose result stands for its own: itself, unless it is merged and so in no lane."""
    entry: tuple[Edge, ...]
    stages: tuple[Stage, ...]


@dataclass(frozen=True)
class ServiceGraph:
    functions: tuple[str, ...]
    joins: tuple[bool, ...]
    """As in the outline, whatever the placement."""
    hosts: tuple[Hashable | None, ...] | None
    """By position, once it is placed. All the nodes of a stage have one host."""
    forward: Pipeline
    reverse: Pipeline


@dataclass(frozen=True)
class Outline:
    """What the planner needs to know of a graph, by position."""

    joins: tuple[bool, ...]
    """It may run in parallel with every member of the stage of the position before it, in both directions."""
    copies: tuple[bool, ...]
    """Joining takes a header copy, in at least one direction."""
    saved: tuple[float, ...]
    """The share of its cost for each packet that merging removes, when one server runs the whole chain."""
    saved_back: tuple[float, ...]
    """The same for replies."""
