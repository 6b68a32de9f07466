"""Lays the blocks out as stages of parallel lanes, and draws the edges between the stages.

Functions that run in parallel make one stage, with a lane each. All other blocks keep their order, and each shares
a stage with those just before it if it conflicts with none of them. So a graph's lanes, read in order, are always
the sequential chain less its merged blocks.
"""

from collections.abc import Iterator, Sequence

from nfweave.models.blocks import HEADER_FIELDS
from nfweave.solvers.graph.hazards import Footprint, Hazard, footprint, hazard
from nfweave.solvers.graph.merging import Group
from nfweave.solvers.graph.structure import Edge, Label, Lane, Node, Pipeline, Stage

Runs = Sequence[tuple[int, ...]]


def lay_out(nodes: tuple[Node, ...], runs_as: tuple[int, ...], groups: Sequence[Group]) -> Pipeline:
    layout = list(_stage_runs(nodes, runs_as, groups))
    needs = [nodes[runs[0][0]].labels for runs in layout]
    stages = (Stage(_lanes(nodes, runs), _edges(needs, index + 1, needs[index])) for index, runs in enumerate(layout))
    return Pipeline(nodes, runs_as, _edges(needs, 0, ()), tuple(stages))


def _stage_runs(nodes: Sequence[Node], runs_as: Sequence[int], groups: Sequence[Group]) -> Iterator[Runs]:
    members: dict[int, Footprint] = {}
    visit = None

    def fits(index: int, own: Footprint) -> bool:
        return all(
            nodes[member].labels == nodes[index].labels
            and all(runs_as[used] != member for used in nodes[index].uses)
            and hazard(earlier, own) < Hazard.CONFLICT
            for member, earlier in members.items()
        )

    def close() -> Iterator[Runs]:
        if members:
            yield [(member,) for member in members]
            members.clear()

    for group in groups:
        forks = len(group.lanes) > 1
        for index in group.before if forks else sum(group.lanes, group.before):
            own = footprint([nodes[index]])
            if group.visit is None or group.visit != visit or not fits(index, own):
                yield from close()
            members[index], visit = own, group.visit
        if forks:
            yield from close()
            yield group.lanes
    yield from close()


def _lanes(nodes: Sequence[Node], runs: Runs) -> tuple[Lane, ...]:
    prints = [footprint([nodes[index] for index in run]) for run in runs]
    lanes = []
    for place, (run, own) in enumerate(zip(runs, prints, strict=True)):
        if any(hazard(earlier, own) == Hazard.NEEDS_COPY for earlier in prints[:place]):
            takes = tuple(field for field in HEADER_FIELDS if field in own.writes)
            lanes.append(Lane(run, copy=True, takes=takes, adds=tuple(sorted(own.changes - own.writes))))
        else:
            lanes.append(Lane(run))
    return tuple(lanes)


def _edges(needs: Sequence[tuple[Label, ...]], start: int, known: tuple[Label, ...]) -> tuple[Edge, ...]:
    """Where a packet with the `known` labels goes next, among the stages from `start` on."""
    given = {label.position: label for label in known}
    labelled: dict[Label, Edge] = {}
    for index in range(start, len(needs)):
        if all(label in known for label in needs[index]):
            return (*labelled.values(), Edge(index))
        # A function gives a packet one label, and only if the packet came to it: the innermost implies the rest.
        if all(given.get(label.position, label) == label for label in needs[index]):
            labelled.setdefault(needs[index][-1], Edge(index, needs[index][-1]))
    return (*labelled.values(), Edge(None))
