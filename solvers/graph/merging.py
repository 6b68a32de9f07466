"""Finds the blocks that repeat work already done, by value numbering.

Two nodes get one number if they are the same repeatable block with the same configuration, the blocks that they
use have equal numbers, and nothing between them may change a field that they read. The later is merged into the
earlier if every packet that reaches it has passed the earlier, in the same visit to a server. That holds for a
block that drops, too: what it would drop never reaches its repeat.

Lanes of a parallel stage do not wait for each other, so between them only the blocks that all of them open with are
merged. Those run once before the lanes fork, which delays none of them.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from nfweave.solvers.graph.hazards import changed_by, identity, repeatable, reshapes
from nfweave.solvers.graph.structure import Node


@dataclass(frozen=True)
class Group:
    """Nodes of functions that run in parallel, or of one function."""

    visit: int | None
    """Which visit to a server runs it. None on hardware."""
    lanes: tuple[tuple[int, ...], ...]
    """One for each function."""
    before: tuple[int, ...] = ()
    """Nodes that run before the lanes fork."""


def merge_repeats(nodes: Sequence[Node], groups: Sequence[Group]) -> tuple[tuple[int, ...], list[Group]]:
    """The node that stands for each, and the groups without those that are merged."""
    values = _number_values(nodes)
    runs_as = list(range(len(nodes)))
    done: dict[tuple[int | None, int], list[int]] = defaultdict(list)

    def keep_new(run: Sequence[int], visit: int) -> tuple[int, ...]:
        own: dict[int, int] = {}
        for index in run:
            labels = nodes[index].labels
            sources = (s for s in done[visit, values[index]] if labels[: len(nodes[s].labels)] == nodes[s].labels)
            runs_as[index] = next(sources, own.get(values[index], index))
            if runs_as[index] == index:
                own[values[index]] = index
        return tuple(own.values())

    def publish(run: Sequence[int], visit: int) -> None:
        for index in run:
            done[visit, values[index]].append(index)

    merged = []
    for group in groups:
        if group.visit is None:
            merged.append(group)
            continue
        shared = _common_opening([[values[index] for index in lane] for lane in group.lanes])
        before = keep_new(group.lanes[0][:shared], group.visit)
        publish(before, group.visit)
        lanes = (group.lanes[0][shared:], *group.lanes[1:])
        lanes = tuple(keep_new(lane, group.visit) for lane in lanes)
        for lane in lanes:
            publish(lane, group.visit)
        merged.append(Group(group.visit, tuple(filter(None, lanes)), before))
    return tuple(runs_as), merged


def _number_values(nodes: Sequence[Node]) -> list[int]:
    """For each node, the first that is sure to give the same result."""
    first: dict[Hashable, int] = {}
    versions: Counter[str] = Counter()
    layout = 0
    values: list[int] = []
    for index, node in enumerate(nodes):
        block = node.block
        if repeatable(block):
            inputs = tuple(versions[field] for field in block.reads), tuple(values[used] for used in node.uses)
            values.append(first.setdefault((identity(block), node.config, layout, inputs), index))
        else:
            values.append(index)
            versions.update(changed_by(block))
            layout += reshapes(block)
    return values


def _common_opening(lanes: list[list[int]]) -> int:
    alike = [len(set(column)) == 1 for column in zip(*lanes, strict=False)]
    return [*alike, False].index(False)
