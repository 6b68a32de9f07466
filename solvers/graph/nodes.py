"""Lists a chain's blocks in the order that packets of one direction meet them."""

from collections.abc import Mapping, Sequence

from nfweave.models.blocks import FIELDS, Actions, Behaviour, Block
from nfweave.models.policies import Branch, branch_at
from nfweave.solvers.graph.structure import Label, Node

OPAQUE = "whole_function"

_ANYTHING = Actions(reads=FIELDS, reshapes=True, drops=True, alerts=True)


def blocks_of(behaviour: Behaviour) -> tuple[Block, ...]:
    """A function that lists no blocks is one block. If it declares no actions either, it may do anything."""
    if behaviour.blocks is not None:
        return behaviour.blocks
    access = (behaviour.actions or _ANYTHING).model_dump()
    state = ("all",) if access.pop("stateful") else ()
    return (Block(type=OPAQUE, state=state, gives_label=bool(behaviour.labels), **access),)


def list_nodes(
    functions: Sequence[str],
    behaviours: Mapping[str, Behaviour],
    branches: Sequence[Branch],
    configs: Mapping[str, object],
    *,
    reverse: bool,
) -> tuple[Node, ...]:
    labels = _labels_needed(functions, branches)
    settings = [configs.get(name) for name in functions]
    nodes: list[Node] = []
    for position, name in sorted(enumerate(functions), reverse=reverse):
        config = settings.index(settings[position])
        latest: dict[str, int] = {}
        for block in blocks_of(behaviours[name]):
            if block.runs(reverse=reverse):
                uses = tuple(latest[used] for used in block.uses)
                latest[block.type] = len(nodes)
                nodes.append(Node(position, name, block, config if block.configured else None, uses, labels[position]))
    return tuple(nodes)


def _labels_needed(functions: Sequence[str], branches: Sequence[Branch]) -> list[tuple[Label, ...]]:
    needed: list[tuple[Label, ...]] = []
    for branch in branch_at(functions, branches):
        if branch is None:
            needed.append(())
        else:
            source = functions.index(branch.source)
            needed.append((*needed[source], Label(source, branch.label)))
    return needed
