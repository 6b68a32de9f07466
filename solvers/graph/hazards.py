"""Decides, field by field, whether two runs of blocks may work on one packet at the same time.

Of an earlier and a later run in the sequential chain:

- The later must not read a field that the earlier changes, and they must not write the same field.
- The later may change a header field that the earlier reads, on a copy of the headers. The payload is not copied.
- Both may adjust one checksum, the later on a copy: differences to a checksum add up in any order (RFC 1624).
- If the earlier may drop, the later must leave no trace (state, an alert, a label), for it would not have seen
  the packet. A check that both runs open with is exempt, since it stops the packet in both.
- They must not share state, and a run that adds or removes headers runs alone.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from enum import IntEnum

from nfweave.models.blocks import CHECKSUMS, FIELDS, Block
from nfweave.solvers.graph.nodes import OPAQUE
from nfweave.solvers.graph.structure import Node


class Hazard(IntEnum):
    NONE = 0
    NEEDS_COPY = 1
    CONFLICT = 2


def reshapes(block: Block) -> bool:
    return block.reshapes or "length" in block.writes


def changed_by(block: Block) -> frozenset[str]:
    """The fields that it writes, and the checksums over them."""
    if reshapes(block):
        return frozenset(FIELDS)
    adjusted = (checksum for checksum, covered in CHECKSUMS.items() if not covered.isdisjoint(block.writes))
    return frozenset((*block.writes, *adjusted))


def leaves_trace(block: Block) -> bool:
    return bool(block.state) or block.alerts or block.gives_label


def repeatable(block: Block) -> bool:
    """Whether a second run on the same input would change nothing, and give the same result and verdict."""
    return not (block.writes or block.reshapes or leaves_trace(block) or block.type == OPAQUE)


def identity(block: Block) -> Hashable:
    """Equal for repeatable blocks that compute the same thing from the same input."""
    return block.type, block.reads, block.uses, block.drops, frozenset(block.config.items())


@dataclass(frozen=True)
class Footprint:
    """All that a run of nodes may do."""

    reads: frozenset[str]
    writes: frozenset[str]
    changes: frozenset[str]
    """What it writes, and the checksums that it only adjusts."""
    state: frozenset[tuple[str, str]]
    """By function name, not position: a function that a chain lists twice may be one instance."""
    reshapes: bool
    leaves_trace: bool
    opening: tuple[Hashable, ...]
    """Its leading blocks that are repeatable, and the same for every chain."""
    drops_within: int
    """How many of its blocks there are up to the last that may drop."""


def footprint(nodes: Sequence[Node]) -> Footprint:
    blocks = [node.block for node in nodes]
    opening = []
    for block in blocks:
        if block.configured or not repeatable(block):
            break
        opening.append(identity(block))
    return Footprint(
        reads=frozenset(field for block in blocks for field in block.reads),
        writes=frozenset(field for block in blocks for field in block.writes),
        changes=frozenset(field for block in blocks for field in changed_by(block)),
        state=frozenset((node.function, table) for node in nodes for table in node.block.state),
        reshapes=any(map(reshapes, blocks)),
        leaves_trace=any(map(leaves_trace, blocks)),
        opening=tuple(opening),
        drops_within=max((index + 1 for index, block in enumerate(blocks) if block.drops), default=0),
    )


def hazard(earlier: Footprint, later: Footprint) -> Hazard:
    if (
        earlier.reshapes
        or later.reshapes
        or earlier.state & later.state
        or earlier.changes & (later.reads | later.writes)
        or earlier.writes & later.changes
        or "payload" in earlier.reads & later.writes
        or (later.leaves_trace and not _repeats_every_drop(earlier, later))
    ):
        return Hazard.CONFLICT
    return Hazard.NEEDS_COPY if later.changes & (earlier.reads | earlier.changes) else Hazard.NONE


def _repeats_every_drop(earlier: Footprint, later: Footprint) -> bool:
    checks = earlier.opening[: earlier.drops_within]
    return len(checks) == earlier.drops_within and later.opening[: len(checks)] == checks
