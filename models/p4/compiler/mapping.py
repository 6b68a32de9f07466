"""Gathers primitives into the pipeline's actions, and gives each stage a table."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

from nfweave.models.p4 import ir
from nfweave.models.p4.compiler import terms
from nfweave.models.p4.compiler.graph import Block, Graph, Row, in_order
from nfweave.models.p4.compiler.guarding import guarded
from nfweave.models.p4.compiler.selecting import Selector
from nfweave.models.p4.compiler.sequencing import GROUPS, MEMBERS
from nfweave.models.p4.compiler.stages import ENTRIES, Act, Leave, Link, Match, Operand, Primitive, following
from nfweave.models.p4.pipeline import primitives, sizes

_LONGEST_RUN = max(map(len, primitives.RUNS))


def _names(run: Sequence[Primitive]) -> tuple[str, ...]:
    return tuple(each.name for each in run)


def _acts(chosen: list[Primitive], then: Act | Match | Leave | Literal["drop"], *, repeats: bool = False) -> Act:
    """From the end, each takes as many as it can. An action that follows is taken in too, if it fits."""
    last = then if isinstance(then, Act) else Act((), then, repeats)
    while chosen:
        runs = primitives.RUNS if isinstance(last.then, Act | Match) else primitives.REWRITES
        sizes = range(min(len(chosen), _LONGEST_RUN), 0, -1)
        if size := next((size for size in sizes if _names([*chosen[-size:], *last.run]) in runs), 0):
            last = _noting(Act((*chosen[-size:], *last.run), last.then, last.repeats))
            del chosen[-size:]
        else:
            last = Act((), _noting(last))
    return _noting(last)


def _arguments(*values: Operand) -> set[ir.Arg]:
    within = (part for value in values if not isinstance(value, Link) for part in terms.within(value))
    return {part for part in within if isinstance(part, ir.Arg)}


def _noting(act: Act) -> Act:
    used = _arguments(*(arg for each in act.run for arg in each.args))
    if isinstance(act.then, Leave):
        used |= _arguments(act.then.port)
    elif act.then != "drop":
        used |= set(act.then.arguments)
    act.arguments = tuple(sorted(used, key=str))
    return act


def staged(graph: Graph, program: ir.Program) -> Act | Match:
    select = Selector(program)
    acts: dict[Block, Act] = {}
    loop = Match("table", (), table=GROUPS)
    for block in reversed(graph.ordered()):
        for step in block.steps:
            select.step(step)
        end = block.end
        targets = tuple(acts[target] for target in end.targets)
        then: Act | Match | Leave | Literal["drop"] = "drop"
        if end.kind == "goto":
            then = targets[0]
        elif end.kind == "repeat":
            # The loop's first block does nothing but load its keys.
            assert graph.loop
            select.columns(graph.loop.end.keys, GROUPS)
            then = loop
        elif end.kind == "leave" and not targets and terms.is_fixed(end.keys[0]):
            then = Leave(end.keys[0])
        elif end.kind != "drop":
            then = loop if block is graph.loop else Match(end.kind, (), rows=end.rows, table=end.table)
            then.columns = select.columns(end.keys, f"table {end.table}" if end.table else "a select")
            then.targets, then.shares = targets, tuple(end.shares())
            if end.kind == "table":
                then.rows = (Row((), (), ENTRIES),)
            else:
                used = _arguments(*(column.flip for column in then.columns))
                then.arguments = tuple(sorted(used.union(*(target.arguments for target in targets)), key=str))
            if end.kind == "branch":
                then = guarded(then, program)
        acts[block] = _acts(select.taken(), then, repeats=end.kind == "repeat")
    start = acts[graph.start]
    return start.then if not start.run and isinstance(start.then, Match) else start


def ordered(start: Act | Match) -> list[Act | Match]:
    return in_order(start, lambda stage: (each for each, _ in following(stage) if each))


def next_position(position: int, *, matching: bool) -> int:
    """Of the next match table, or of the next table that is first to act in its slot."""
    return position + 1 + (int(not matching) - position - 1) % sizes.SLOT_TABLES


def place(stages: list[Act | Match]) -> None:
    """Each goes just after the stage that most of its packets come from. So exclusive branches share slots."""
    coming: dict[Act | Match | None, dict[int, float]] = defaultdict(lambda: defaultdict(float))
    coming[stages[0]][-1] = 1
    for number, stage in enumerate(stages):
        sources = coming[stage]
        last = max(sources, key=sources.__getitem__)
        stage.number, stage.position = number, next_position(last, matching=isinstance(stage, Match))
        if isinstance(stage, Act) and len(sources) == 1 and 0 < last % sizes.SLOT_TABLES < sizes.SLOT_TABLES - 1:
            stage.position = last + 1
        for further, share in following(stage):
            coming[further][stage.position] += share * sum(sources.values())


class Costs(NamedTuple):
    entries: int
    slots: int
    passes: int
    tables: int
    usual_tables: int


def costs(stages: list[Act | Match], program: ir.Program) -> Costs:
    passes: dict[Act | Match | None, int] = {None: 0}
    tables: dict[Act | Match | None, int] = {None: 0}
    for stage in reversed(stages):
        later = [each for each, _ in following(stage)]
        tables[stage] = 1 + max(map(tables.__getitem__, later))
        passes[stage] = max(
            passes[each] + (each.position % sizes.TABLES <= stage.position % sizes.TABLES) if each else 1
            for each in later
        )
    usual = [stages[0]]
    while likeliest := max(following(usual[-1]), key=lambda each: each[1])[0]:
        usual.append(likeliest)
    entries = sum(_entries(stage, program) for stage in stages if not stage.arguments)
    slots = usual[-1].position // sizes.SLOT_TABLES + 1
    return Costs(entries, slots, passes[stages[0]], tables[stages[0]], len(usual))


def _entries(stage: Act | Match, program: ir.Program) -> int:
    if isinstance(stage, Act):
        return 1
    if stage.kind != "table":
        return len(stage.rows) or sizes.PORTS + 4
    table = program.tables.get(stage.table)
    size = 2 * MEMBERS if not table else len(table.entries) if table.const_entries or not table.keys else table.size
    copies = sum(row.target == ENTRIES for row in stage.rows)
    return len(stage.rows) + (size + 1) * (
        copies + max(_entries_with_arguments(target, program) for target in stage.targets)
    )


def _entries_with_arguments(act: Act, program: ir.Program) -> int:
    found: set[Act | Match] = set()
    waiting: list[Act | Match] = [act]
    while waiting:
        fresh = {each for each, _ in following(waiting.pop()) if each and each.arguments} - found
        found |= fresh
        waiting += fresh
    return sum(_entries(stage, program) for stage in found)
