"""The compiler's entry points. Each takes a chain's functions in the order that `arrange` gave them."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, groupby
from operator import and_

from nfweave.models.blocks import Behaviour
from nfweave.models.policies import Branch, branch_at, check_labels
from nfweave.solvers.graph.hazards import Hazard, footprint, hazard
from nfweave.solvers.graph.merging import Group, merge_repeats
from nfweave.solvers.graph.nodes import list_nodes
from nfweave.solvers.graph.stages import lay_out
from nfweave.solvers.graph.structure import Node, Outline, Pipeline, ServiceGraph

Nodes = tuple[Node, ...]


def compile_graph(
    functions: Sequence[str],
    behaviours: Mapping[str, Behaviour],
    branches: Sequence[Branch],
    configs: Mapping[str, object],
) -> ServiceGraph:
    """The graph before placement: as parallel as one server could run it, with nothing merged."""
    directions, joins, _ = _analyse(functions, behaviours, branches, configs)
    forward, reverse = (
        lay_out(nodes, tuple(range(len(nodes))), _groups(nodes, joins, [0] * len(functions))) for nodes in directions
    )
    return ServiceGraph(tuple(functions), joins, None, forward, reverse)


def merge(graph: ServiceGraph, hosts: Sequence[Hashable | None]) -> ServiceGraph:
    """The graph once placed. `hosts` names the server at each position, or is None for hardware.

    Blocks are merged, and run in parallel, only among consecutive positions with one host.
    """
    if len(hosts) != len(graph.functions):
        raise ValueError(f"{len(hosts)} hosts were given for {len(graph.functions)} functions")
    runs = enumerate(groupby(hosts))
    visits = [None if host is None else visit for visit, (host, run) in runs for _ in run]

    def place(pipeline: Pipeline) -> Pipeline:
        nodes = pipeline.nodes
        return lay_out(nodes, *merge_repeats(nodes, _groups(nodes, graph.joins, visits)))

    return replace(graph, hosts=tuple(hosts), forward=place(graph.forward), reverse=place(graph.reverse))


def outline(
    functions: Sequence[str],
    behaviours: Mapping[str, Behaviour],
    branches: Sequence[Branch],
    configs: Mapping[str, object],
    alone: Collection[str] = (),
) -> Outline:
    """What `compile_graph` and `merge` would do, by position. It depends on which configs are equal, not on more.

    The functions in `alone` share a stage with no other.
    """
    directions, joins, copies = _analyse(functions, behaviours, branches, configs)
    saved, saved_back = (_saved(nodes, joins) for nodes in directions)
    free = [not (name in alone or functions[at - 1] in alone) for at, name in enumerate(functions)]
    return Outline(tuple(map(and_, joins, free)), tuple(map(and_, copies, free)), saved, saved_back)


def _analyse(
    functions: Sequence[str],
    behaviours: Mapping[str, Behaviour],
    branches: Sequence[Branch],
    configs: Mapping[str, object],
) -> tuple[list[Nodes], tuple[bool, ...], tuple[bool, ...]]:
    """The nodes of both directions, which positions join the stage before them, and which need a copy for it."""
    check_labels(branches, behaviours)
    directions = [list_nodes(functions, behaviours, branches, configs, reverse=reverse) for reverse in (False, True)]
    out, back = ([footprint(own) for own in _by_position(nodes, len(functions))] for nodes in directions)
    on = branch_at(functions, branches)
    joins, copies = [], []
    start = 0
    for position in range(len(functions)):
        worst = Hazard.CONFLICT
        if position and on[position] == on[start]:
            worst = max(
                max(hazard(out[member], out[position]), hazard(back[position], back[member]))
                for member in range(start, position)
            )
        if worst == Hazard.CONFLICT:
            start = position
        joins.append(worst != Hazard.CONFLICT)
        copies.append(worst == Hazard.NEEDS_COPY)
    return directions, tuple(joins), tuple(copies)


def _by_position(nodes: Nodes, length: int) -> list[list[Node]]:
    own: list[list[Node]] = [[] for _ in range(length)]
    for node in nodes:
        own[node.position].append(node)
    return own


def _groups(nodes: Nodes, joins: Sequence[bool], visits: Sequence[int | None]) -> list[Group]:
    """The stages of functions, cut wherever the chain leaves a server."""
    stage = list(accumulate(not joined or visit is None for joined, visit in zip(joins, visits, strict=True)))
    lanes = [(position, tuple(own)) for position, own in groupby(range(len(nodes)), lambda i: nodes[i].position)]
    return [
        Group(visit, tuple(lane for _, lane in members))
        for (_, visit), members in groupby(lanes, lambda lane: (stage[lane[0]], visits[lane[0]]))
    ]


def _saved(nodes: Nodes, joins: Sequence[bool]) -> tuple[float, ...]:
    runs_as, _ = merge_repeats(nodes, _groups(nodes, joins, [0] * len(joins)))
    removed, total = [0.0] * len(joins), [0.0] * len(joins)
    for index, node in enumerate(nodes):
        total[node.position] += node.block.cost
        if runs_as[index] != index:
            removed[node.position] += node.block.cost
    return tuple(part / whole if whole else 0.0 for part, whole in zip(removed, total, strict=True))
