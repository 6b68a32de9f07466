"""Lets a table do the work of the branch before it, so that a parser and its first table are one lookup."""

from nfweave.models.p4 import ir
from nfweave.models.p4.compiler.graph import Row
from nfweave.models.p4.compiler.specialising import SMALL_TABLE
from nfweave.models.p4.compiler.stages import ENTRIES, Act, Match

_MOST_ROWS = 8


def _can_both_fit(one: Row, other: Row) -> bool:
    pairs = zip(one.values, one.masks, other.values, other.masks, strict=True)
    return not any((value ^ rival) & mask & cared for value, mask, rival, cared in pairs)


def guarded(branch: Match, program: ir.Program) -> Match:
    """If its likeliest way leads straight to a table: that table, with each entry inside the rows that lead there.

    Packets that might go another way meet the rest of the branch afterwards.
    """
    passing = [number for number, target in enumerate(branch.targets) if target.then != "drop"]
    likeliest = max(passing, key=branch.shares.__getitem__, default=0)
    act, share = branch.targets[likeliest], branch.shares[likeliest]
    table = act.then
    if branch.arguments or act.run or not isinstance(table, Match) or table.table not in program.tables:
        return branch
    leading = [row for row in branch.rows if row.target == likeliest]
    others = [row for row in branch.rows if row.target != likeliest]
    rows = [
        row._replace(target=ENTRIES if row.target == likeliest else len(table.targets))
        for place, row in enumerate(branch.rows, 1)
        if row.target == likeliest
        or place == len(branch.rows)
        or any(later.target == likeliest and _can_both_fit(row, later) for later in branch.rows[place:])
    ]
    most_copies = 2 if program.tables[table.table].size <= SMALL_TABLE else 1
    if len(table.rows) > 1 or len(leading) > most_copies or len(rows) > _MOST_ROWS:
        return branch

    kept = sorted({row.target for row in others})
    otherwise = branch.targets[kept[0]]
    if len(kept) > 1:
        targets, shares = tuple(branch.targets[n] for n in kept), tuple(branch.shares[n] for n in kept)
        rest = tuple(row._replace(target=kept.index(row.target)) for row in others)
        otherwise = Act(
            (), Match("branch", branch.columns, targets, tuple(each / sum(shares) for each in shares), rest)
        )
    shares = (*(each * share for each in table.shares), min(1 - share, share * min(table.shares) / 2))
    return Match("table", branch.columns + table.columns, (*table.targets, otherwise), shares, tuple(rows), table.table)
