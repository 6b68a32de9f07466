"""Removes what cannot affect a packet, so that it takes no room on the switch.

Every register stays, since the control plane may keep its own state in one.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

from nfweave.models.p4 import ir
from nfweave.models.p4.language import jumps, limits, words

T = TypeVar("T")

_ROUNDS = 6  # each removes one link of a chain of unused values; what is left after that is harmless


def tidied(program: ir.Program) -> ir.Program:
    applied = {item.table for item in _walk(program.ingress + program.egress) if isinstance(item, ir.Apply)}
    program = replace(program, tables=_among(program.tables.items(), applied))
    for _ in range(_ROUNDS):
        before, program = program, _without_dead_stores(program)
        if program == before:
            break
    items = list(_statements(program))
    leaves = _leaves(program)
    targets = [item.target for item in items if isinstance(item, ir.Assign | ir.Read | ir.Mark | ir.Hash)]
    fields = dict.fromkeys(leaf.field for leaf in [*targets, *leaves] if isinstance(leaf, ir.Ref))
    validated = {
        item.header for item in items if isinstance(item, ir.Extract) or (isinstance(item, ir.SetValid) and item.valid)
    }
    headers = {
        *(field.header for field in fields),
        *(item.header for item in [*items, *leaves] if isinstance(item, ir.Extract | ir.SetValid | ir.Valid)),
        *(
            part.header
            for item in items
            if isinstance(item, ir.Hash)
            for part in item.inputs
            if isinstance(part, ir.Rest)
        ),
    }
    return replace(
        program,
        headers=_among(program.headers.items(), headers),
        metadata=tuple(field for field in fields if field.header is None and field not in ir.STANDARD),
        emits=tuple(name for name in program.emits if name in validated),
        counters=_among(program.counters.items(), {item.counter for item in items if isinstance(item, ir.Count)}),
        meters=_among(program.meters.items(), {item.meter for item in items if isinstance(item, ir.Mark)}),
        digests=_among(program.digests.items(), {item.digest for item in items if isinstance(item, ir.Send)}),
    )


def _among(items: Iterable[tuple[str, T]], names: Iterable[str | None]) -> dict[str, T]:
    kept = set(names)
    return {name: item for name, item in items if name in kept}


def _walk(block: ir.Block, depth: int = 0) -> Iterator[ir.Statement]:
    if depth > limits.NESTING:
        raise limits.too_deep()
    for item in block:
        yield item
        for inner in jumps.branches(item):
            yield from _walk(inner, depth + 1)


def _statements(program: ir.Program) -> Iterator[ir.Statement | ir.Step]:
    for state in program.states.values():
        yield from state.steps
    yield from _walk(program.ingress + program.egress)
    for table in program.tables.values():
        for action in table.actions:
            yield from _walk(action.body)


def _operands(item: ir.Statement | ir.Step) -> list[ir.Expr]:
    match item:
        case ir.Assign():
            return [item.value]
        case ir.If():
            return [item.condition]
        case ir.Read() | ir.Count() | ir.Mark():
            return [item.index]
        case ir.Write():
            return [item.index, item.value]
        case ir.Send():
            return list(item.values)
        case ir.Hash():
            return [part for part in (*item.inputs, item.modulus) if isinstance(part, ir.Expr)]
    return []


def _leaves(program: ir.Program) -> list[ir.Expr]:
    read = [operand for item in _statements(program) for operand in _operands(item)]
    read += [key for state in program.states.values() for key in state.keys]
    read += [part for table in program.tables.values() for key in table.keys for part in key.parts]
    return [leaf for value in read for leaf in words.leaves(value)]


def _without_dead_stores(program: ir.Program) -> ir.Program:
    live = {*ir.STANDARD, *(leaf.field for leaf in _leaves(program) if isinstance(leaf, ir.Ref))}

    def matters(item: ir.Statement | ir.Step) -> bool:
        if isinstance(item, ir.Assign | ir.Read | ir.Hash):
            return item.target.field.header is not None or item.target.field in live
        return not isinstance(item, ir.If) or bool(item.then or item.otherwise)

    def swept(block: ir.Block) -> ir.Block:
        return tuple(filter(matters, (jumps.with_branches(item, swept) for item in block)))

    return replace(
        program,
        states={
            name: replace(state, steps=tuple(filter(matters, state.steps))) for name, state in program.states.items()
        },
        ingress=swept(program.ingress),
        egress=swept(program.egress),
        tables={
            name: replace(table, actions=tuple(replace(action, body=swept(action.body)) for action in table.actions))
            for name, table in program.tables.items()
        },
    )
