"""Which headers can stay where they lie in the packet."""

from collections.abc import Iterator

from nfweave.models.p4 import ir


def statements(block: ir.Block, program: ir.Program) -> Iterator[ir.Statement]:
    """All that it may run, those of its tables' actions too."""
    waiting, tables = list(block), set()
    while waiting:
        yield (item := waiting.pop())
        if isinstance(item, ir.If):
            waiting += item.then + item.otherwise
        elif isinstance(item, ir.Apply):
            waiting += [*item.hit, *item.miss, *(each for _, case in item.cases for each in case)]
            if item.table not in tables:
                tables.add(item.table)
                waiting += [each for action in program.tables[item.table].actions for each in action.body]


def floating(program: ir.Program) -> set[str]:
    """Those that may not leave as they came, once and in the same order.

    The parser cuts these out of the packet, and they are put back at the end.
    """
    steps = [step for state in program.states.values() for step in state.steps]
    found = {
        item.header
        for item in (*steps, *statements(program.ingress + program.egress, program))
        if isinstance(item, ir.SetValid)
    }
    found |= {name for name in program.headers if program.emits.count(name) != 1}
    earlier: dict[str, set[str]] = {}
    for name, state in program.states.items():
        before = set(earlier.get(name, ()))
        for step in state.steps:
            if isinstance(step, ir.Extract) and step.header not in found:
                if before & set(program.emits[program.emits.index(step.header) :]) - found:
                    found.add(step.header)
                before.add(step.header)
        for target in (state.default, *(case.state for case in state.cases)):
            earlier.setdefault(target, set()).update(before)
    return found


def varying_lengths(program: ir.Program) -> dict[str, list[int]]:
    """How many bytes may follow each header's fields."""
    lengths = {name: {0} for name in program.headers}
    for state in program.states.values():
        for step in state.steps:
            if isinstance(step, ir.Extract):
                lengths[step.header].add(step.varying)
    return {name: sorted(found) for name, found in lengths.items()}
