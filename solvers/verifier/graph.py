"""Checks what a plan claims from its service graphs: functions that run in parallel, and work that merging saves."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import combinations

from nfweave.models.blocks import CHECKSUMS, FIELDS, Behaviour, Block
from nfweave.models.policies import Branch


def parallel_fault(
    functions: Sequence[str], behaviours: Mapping[str, Behaviour], branches: Sequence[Branch], positions: Sequence[int]
) -> str | None:
    """Why the functions at these positions may not run in parallel, with header copies allowed; None if they may."""
    ordered = sorted(positions)
    if any(not 0 <= position < len(functions) for position in ordered):
        return f"the chain has no function at one of the positions {ordered}"
    if any(position != ordered[0] + step for step, position in enumerate(ordered)):
        return f"the positions {ordered} are not consecutive"
    for one, other in combinations((functions[position] for position in ordered), 2):
        for name in (one, other):
            if not behaviours[name].declared:
                return f"'{name}' declares neither blocks nor actions"
        if _conditions(one, branches) != _conditions(other, branches):
            return f"'{one}' and '{other}' are not on the same branch"
        for first, second, reverse in ((one, other, False), (other, one, True)):
            early, late = _steps(behaviours[first], reverse), _steps(behaviours[second], reverse)
            if fault := _pair_fault(early, late, same_function=first == second):
                return f"{'on replies, ' * reverse}'{second}' cannot run beside '{first}': {fault}"
    return None


def most_saved(
    functions: Sequence[str],
    behaviours: Mapping[str, Behaviour],
    branches: Sequence[Branch],
    configs: Mapping[str, object],
    position: int,
    *,
    reverse: bool,
) -> float:
    """The largest share of the function's cost for each packet that merging could remove."""
    passed = range(len(functions) - 1, position - 1, -1) if reverse else range(position + 1)
    steps = [(at, block) for at in passed for block in _steps(behaviours[functions[at]], reverse)]

    def provider(index: int, kind: str) -> int:
        return next(before for before in range(index - 1, -1, -1) if steps[before][1].type == kind)

    @cache
    def repeats(early: int, late: int) -> bool:
        (there, first), (here, second) = steps[early], steps[late]
        return early == late or (
            behaviours[functions[there]].blocks is not None
            and _same_check(first, second)
            and (not first.configured or configs.get(functions[there]) == configs.get(functions[here]))
            and not any(
                _moves(block) or any(_alters(block, field) for field in first.reads) for _, block in steps[early:late]
            )
            and all(repeats(provider(early, kind), provider(late, kind)) for kind in first.uses)
        )

    if behaviours[functions[position]].blocks is None:
        return 0.0
    conditions = _conditions(functions[position], branches)
    certain = [index for index, (at, _) in enumerate(steps) if _conditions(functions[at], branches) <= conditions]
    own = {index: block.cost for index, (at, block) in enumerate(steps) if at == position}
    spare = [cost for late, cost in own.items() if any(repeats(early, late) for early in certain if early < late)]
    return sum(spare) / sum(own.values()) if spare else 0.0


def _conditions(name: str, branches: Sequence[Branch]) -> set[tuple[str, str]]:
    """Who must have called a packet what, for it to reach the function."""
    for branch in branches:
        if name in branch.to:
            return {(branch.source, branch.label)} | _conditions(branch.source, branches)
    return set()


def _steps(behaviour: Behaviour, reverse: bool) -> list[Block]:
    if behaviour.blocks is not None:
        blocks = behaviour.blocks
    elif actions := behaviour.actions:
        state = ("own",) if actions.stateful else ()
        access = actions.model_dump(exclude={"stateful"})
        blocks = (Block(type="actions", state=state, gives_label=bool(behaviour.labels), **access),)
    else:
        blocks = (Block(type="undeclared", reshapes=True),)
    return [block for block in blocks if block.direction in ("both", "reverse" if reverse else "forward")]


def _moves(block: Block) -> bool:
    return block.reshapes or "length" in block.writes


def _alters(block: Block, field: str) -> bool:
    return any(written == field or written in CHECKSUMS.get(field, ()) for written in block.writes)


def _remembered(block: Block) -> bool:
    return bool(block.state or block.alerts or block.gives_label)


def _same_check(one: Block, other: Block) -> bool:
    """Whether both only look at the packet, and in the same way."""
    return (
        one.type == other.type
        and not (one.writes or one.reshapes or _remembered(one))
        and all(getattr(one, key) == getattr(other, key) for key in Block.known_keys - {"cost", "direction"})
    )


def _pair_fault(early: list[Block], late: list[Block], *, same_function: bool) -> str | None:
    """What goes wrong if `late` starts without waiting for `early`."""
    if any(map(_moves, early + late)):
        return "one of them adds or removes headers"
    alike = 0
    while alike < min(len(early), len(late)) and not early[alike].configured and _same_check(early[alike], late[alike]):
        alike += 1
    for field in FIELDS:
        if any(_alters(block, field) for block in early) and any(field in block.reads for block in late):
            return f"it reads {field}, which the other changes"
        for one, other in ((early, late), (late, early)):
            if any(field in block.writes for block in one) and any(_alters(block, field) for block in other):
                return f"both change {field}"
    if any("payload" in block.reads for block in early) and any("payload" in block.writes for block in late):
        return "it writes the payload, which the other reads and which is never copied"
    tables = {table for block in early for table in block.state}
    if same_function and any(tables.intersection(block.state) for block in late):
        return "they may share state"
    if any(block.drops for block in early[alike:]) and any(map(_remembered, late)):
        return "it would count, label or report packets that the other drops"
    return None
