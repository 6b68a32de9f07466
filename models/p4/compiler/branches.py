"""Choices as lists of ternary patterns, of which the first that fits is taken."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

from nfweave.models.p4.compiler import terms
from nfweave.models.p4.compiler.graph import Block, End, Pattern, Row, goto
from nfweave.models.p4.compiler.terms import Op, Slice, Term
from nfweave.models.p4.ir import ones
from nfweave.models.switching import masks

Choices: TypeAlias = list[tuple[Pattern, Block]]


def choices(end: End, keys: Sequence[Term] | None = None) -> Choices:
    """Its rows, with `keys` for its own, each matched as directly as it can be. None that cannot fit is among them."""
    keys = end.keys if keys is None else keys
    if len(keys) == 1 and isinstance(test := keys[0], Op) and test.op in terms.COMPARISONS:
        no, yes = (
            next(end.targets[row.target] for row in end.rows if n & row.masks[0] == row.values[0]) for n in (0, 1)
        )
        if compared := _compared(test, yes, no):
            return compared
    found = []
    for row in end.rows:
        pattern: Pattern = {}
        if all(narrow(pattern, *each) for each in zip(keys, row.values, row.masks, strict=True)):
            found.append((pattern, end.targets[row.target]))
    return found


def _compared(test: Op, yes: Block, no: Block) -> Choices | None:
    swapped = isinstance(test.left, int) or (terms.is_fixed(test.left) and not terms.is_fixed(test.right))
    left, right = (test.right, test.left) if swapped else (test.left, test.right)
    width = terms.width_of(left)
    if test.op in ("==", "!="):
        yes, no = (yes, no) if test.op == "==" else (no, yes)
        if isinstance(right, int):
            return _first_of(left, [(right, ones(width))], yes, no)
        if terms.is_fixed(right):  # the entry's own value goes into the pattern
            difference = terms.operation("^", left, right, 64)
            return _first_of(difference, [(0, ones(terms.width_of(difference)))], yes, no)
    if not isinstance(right, int):
        return None
    bound = min(right + ((test.op == "<=") != swapped), 1 << width)
    below, above = list(masks(0, bound, width)), list(masks(bound, 1 << width, width))
    yes, no = (no, yes) if swapped else (yes, no)
    return _first_of(left, below, yes, no) if len(below) <= len(above) else _first_of(left, above, no, yes)


def _first_of(key: Term, patterns: Sequence[tuple[int, int]], yes: Block, no: Block) -> Choices:
    found: Choices = []
    for value, mask in patterns:
        pattern: Pattern = {}
        if narrow(pattern, key, value, mask):
            found.append((pattern, yes))
    return [*found, ({}, no)]


def narrow(pattern: Pattern, key: Term, value: int, mask: int) -> bool:
    """Adds a demand to the pattern. False if nothing can then fit."""
    if isinstance(key, int):
        return key & mask == value
    if value >> key.width or value & ~mask:
        return False
    mask &= ones(key.width)
    if isinstance(key, Slice):
        return narrow(pattern, key.value, value << key.low, mask << key.low)
    if isinstance(key, Op) and isinstance(key.right, int):
        if key.op == "&":
            return not value & ~key.right and narrow(pattern, key.left, value, mask & key.right)
        if key.op == "^":
            return narrow(pattern, key.left, value ^ key.right & mask, mask)
    old_value, old_mask = pattern.get(key, (0, 0))
    if mask:
        pattern[key] = old_value | value, old_mask | mask
    return not (old_value ^ value) & old_mask & mask


def _covers(wide: Pattern, pattern: Pattern) -> bool:
    return all(
        key in pattern and not mask & ~pattern[key][1] and pattern[key][0] & mask == value
        for key, (value, mask) in wide.items()
    )


def _reachable(found: Choices) -> Iterator[tuple[Pattern, Block]]:
    earlier: list[Pattern] = []
    for pattern, target in found:
        if not any(_covers(each, pattern) for each in earlier[:64]):
            yield pattern, target
        if not pattern:
            return
        earlier.append(pattern)


def branch(found: Choices, odds: dict[Block, float]) -> End:
    """The last choice must fit any packet."""
    found = list(_reachable(found))
    while len(found) > 1 and found[-2][1] is found[-1][1]:
        del found[-2]
    targets = {target: number for number, target in enumerate(dict.fromkeys(target for _, target in found))}
    if len(targets) == 1:
        return goto(found[0][1])
    keys = tuple(dict.fromkeys(key for pattern, _ in found for key in pattern))
    rows = []
    for pattern, target in found:
        values, cared = zip(*(pattern.get(key, (0, 0)) for key in keys), strict=True)
        rows.append(Row(values, cared, targets[target]))
    return End("branch", keys, tuple(targets), tuple(rows), odds=tuple(odds[target] for target in targets))


def odds_of(end: End) -> dict[Block, float]:
    odds = dict.fromkeys(end.targets, 0.0)
    for target, share in zip(end.targets, end.shares(), strict=True):
        odds[target] += share
    return odds


def fused(end: End, inner: Block) -> End:
    """One branch that does the work of this and of `inner`, a target of it that only branches."""
    found: Choices = []
    following = choices(inner.end)
    for pattern, target in choices(end):
        if target is not inner:
            found.append((pattern, target))
            continue
        for demands, further in following:
            both = dict(pattern)
            if all(narrow(both, key, *each) for key, each in demands.items()):
                found.append((both, further))
    odds = odds_of(end)
    for target, share in odds_of(inner.end).items():
        odds[target] = odds.get(target, 0) + share * odds[inner]
    return branch(found, odds)
