"""The steps of one visit, from the service-graph compiler. Chains that are alike share the result."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from nfweave.models.blocks import Behaviour, Block, is_built_in
from nfweave.models.policies import Branch
from nfweave.solvers import graph

_LIGHT = 100
"""Built-in blocks that cost less than this together are never worth a fork and a join."""


@dataclass(frozen=True)
class Declared:
    """A function's behaviour, as something that can be hashed."""

    behaviour: Behaviour = field(compare=False)
    text: str

    @classmethod
    def of(cls, behaviour: Behaviour) -> "Declared":
        return cls(behaviour, behaviour.model_dump_json(include={"blocks", "actions", "labels"}))


class Member(NamedTuple):
    """One function of a visit, with nothing that names a chain or an instance."""

    declared: Declared
    instance: int
    """Equal for members that are one instance."""
    settings: int
    """Equal for members whose settings are equal."""
    branch: int | None
    alone: bool = False
    """All before it have run when it starts, and none after it has started."""


class Fork(NamedTuple):
    """One of the chain's branches."""

    source: int
    """Equal for branches that leave one function."""
    within: int | None
    """The branch that this function lies on."""


class Run(NamedTuple):
    member: int
    block: int
    """Among all the blocks of its function."""


class Lane(NamedTuple):
    runs: tuple[Run, ...]
    copy: bool


Step = Run | tuple[Lane, ...]


def is_light(blocks: Sequence[Block]) -> bool:
    return all(map(is_built_in, blocks)) and sum(block.cost for block in blocks) < _LIGHT


@lru_cache(maxsize=4096)
def lay_out(
    members: tuple[Member, ...], forks: tuple[Fork, ...], *, reverse: bool, merge: bool, parallel: bool
) -> tuple[Step, ...]:
    """`members` are in the order that forward packets meet them."""
    sources, branches = _stand_ins(members, forks)
    behaviours = sources | {str(each.instance): each.declared.behaviour for each in members}
    functions = [*sources, *(str(each.instance) for each in members)]
    configs = {str(each.instance): each.settings for each in members}
    compiled = graph.compile_graph(functions, _kept_apart(behaviours, configs), branches, configs)
    if merge:
        compiled = graph.merge(compiled, [0] * len(functions))
    pipeline = compiled.reverse if reverse else compiled.forward
    runs = _runs(pipeline.nodes, members, len(sources), reverse=reverse)

    def alone(lane: graph.Lane) -> bool:
        return any(members[runs[node].member].alone for node in lane.nodes if node in runs)

    steps: list[Step] = []
    for stage in pipeline.stages:
        for apart, group in groupby(stage.lanes, alone):
            own = list(group)
            lanes = [Lane(tuple(runs[node] for node in lane.nodes if node in runs), lane.copy) for lane in own]
            heavy = sum(not is_light([pipeline.nodes[node].block for node in lane.nodes]) for lane in own)
            forks_here = parallel and heavy > 1 and not apart
            steps += [tuple(lanes)] if forks_here else [run for lane in lanes for run in lane.runs]
    return tuple(steps)


def _stand_ins(members: Sequence[Member], forks: Sequence[Fork]) -> tuple[dict[str, Behaviour], list[Branch]]:
    """A branch's source may be on another device, so each leaves from a stand-in that comes before the visit."""

    def depth(fork: Fork) -> int:
        return 0 if fork.within is None else 1 + depth(forks[fork.within])

    labels = tuple(map(str, range(len(forks))))
    sources = {f"source {fork.source}": Behaviour(labels=labels) for fork in sorted(forks, key=depth)}
    branches = []
    for index, fork in enumerate(forks):
        to = [str(each.instance) for each in members if each.branch == index]
        to += [f"source {each.source}" for each in forks if each.within == index]
        branches.append(Branch.model_construct(source=f"source {fork.source}", label=str(index), to=tuple(to), share=1))
    return sources, branches


def _kept_apart(behaviours: dict[str, Behaviour], configs: dict[str, int]) -> dict[str, Behaviour]:
    """Plug-ins share one place in the packet for their results, so those that may differ are never merged."""

    def noted(behaviour: Behaviour) -> Iterator[Block]:
        used = {name for block in behaviour.blocks or () for name in block.uses}
        return (block for block in behaviour.blocks or () if block.type in used and not is_built_in(block))

    results = {
        (block.model_dump_json(), configs[name] if block.configured else None)
        for name, behaviour in behaviours.items()
        for block in noted(behaviour)
    }
    if len(results) < 2:
        return behaviours

    def marked(name: str, behaviour: Behaviour) -> Behaviour:
        if behaviour.blocks is None:
            return behaviour
        own = list(noted(behaviour))
        blocks = (
            each.model_copy(update={"config": {"of": name}}) if each in own else each for each in behaviour.blocks
        )
        return behaviour.model_copy(update={"blocks": tuple(blocks)})

    return {name: marked(name, behaviour) for name, behaviour in behaviours.items()}


def _runs(nodes: Sequence[graph.Node], members: Sequence[Member], first: int, *, reverse: bool) -> dict[int, Run]:
    """By node, leaving out the stand-ins."""
    runs: dict[int, Run] = {}
    for number, member in enumerate(members):
        blocks = member.declared.behaviour.blocks
        indexes = [0] if blocks is None else [i for i, block in enumerate(blocks) if block.runs(reverse=reverse)]
        own = (index for index, node in enumerate(nodes) if node.position == first + number)
        runs |= {node: Run(number, index) for node, index in zip(own, indexes, strict=False)}
    return runs
