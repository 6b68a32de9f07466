"""Makes a graph smaller: equal blocks become one, and so do branches that follow each other."""

from collections import Counter

from nfweave.models.p4 import ir
from nfweave.models.p4.compiler import branches, terms
from nfweave.models.p4.compiler.graph import DROP, Block, Do, End, Graph
from nfweave.models.p4.compiler.terms import Term
from nfweave.models.p4.pipeline import sizes

_FUSED_ROWS = 64
"""What the switch searches at once."""


def is_matchable(key: Term) -> bool:
    """Whether a table can match it where it lies."""
    if isinstance(key, terms.Bits):
        return key.base == 0 and key.offset + key.width <= 8 * sizes.WINDOW_BYTES
    return key in (terms.LENGTH, terms.PORT)


def tidy(graph: Graph) -> None:
    for _ in range(2):
        graph.sweep()
        _share(graph)
    _fuse(graph)
    graph.sweep()
    _share(graph)
    _concatenate(graph)


def _share(graph: Graph) -> None:
    same: dict[Block, Block] = {}
    seen: dict[tuple[tuple[Do, ...], End], Block] = {}
    for block in reversed(graph.ordered()):
        block.end = end = block.end.leading(same.__getitem__)
        if end.kind == "branch":
            block.end = end = branches.branch(branches.choices(end), branches.odds_of(end))
        if end.kind == "leave" and end.keys == (ir.DROP_PORT,) and not end.targets:
            block.end = end = DROP
        while end == DROP and block.steps and block.steps[-1].kind in ("put", "resize"):
            block.steps.pop()
        if block is graph.loop:
            same[block] = block
        elif end.kind == "goto" and not block.steps:
            same[block] = end.targets[0]
        else:
            same[block] = seen.setdefault((tuple(block.steps), end), block)
    graph.start = same[graph.start]


def _fuse(graph: Graph) -> None:
    """The likeliest targets are taken in first."""
    for block in graph.ordered():
        tried = set()
        while block.end.kind == "branch":
            odds = branches.odds_of(block.end)
            plain = [each for each in odds if each not in tried and not each.steps and each.end.kind == "branch"]
            if not plain:
                break
            tried.add(inner := max(plain, key=odds.__getitem__))
            entering = sum(block.end.targets[row.target] is inner for row in block.end.rows)
            if len(block.end.rows) + entering * (len(inner.end.rows) - 1) > 2 * _FUSED_ROWS:
                continue
            fused = branches.fused(block.end, inner)
            held = [key for key in fused.keys if not is_matchable(key)]
            # What has to be worked out is worked out only for the packets that need it.
            is_free = all(isinstance(key, terms.Var) or key in block.end.keys for key in held)
            has_arguments = any(map(terms.has_args, fused.keys))
            if is_free and len(held) <= sizes.KEY_WORDS and len(fused.rows) <= (4 if has_arguments else _FUSED_ROWS):
                block.end = fused


def _concatenate(graph: Graph) -> None:
    blocks = graph.ordered()
    uses = Counter(target for block in blocks for target in block.end.targets)
    for block in reversed(blocks):
        if block.end.kind == "goto" and uses[target := block.end.targets[0]] == 1 and target is not graph.loop:
            block.steps, block.end = block.steps + target.steps, target.end
