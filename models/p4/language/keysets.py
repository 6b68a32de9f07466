"""The values, masks and ranges of a select's cases and a table's entries."""

from collections.abc import Sequence

from nfweave.models.p4 import ir, matching
from nfweave.models.p4.ir import ones
from nfweave.models.p4.language import expressions, values
from nfweave.models.p4.language.builder import Builder
from nfweave.models.p4.language.limits import SourceError
from nfweave.models.p4.language.scopes import Scope
from nfweave.models.p4.language.syntax import Expression
from nfweave.models.p4.language.types import Bits, Named
from nfweave.models.switching import masks


def spread(keysets: Sequence[Expression], count: int) -> Sequence[Expression]:
    """One for each key. A lone `_` stands for them all."""
    if len(keysets) == 1 and keysets[0].kind == "_":
        return [keysets[0]] * count
    if len(keysets) != count:
        raise SourceError(f"expected a value for each of {count} keys, not {len(keysets)}")
    return keysets


def patterns(build: Builder, scope: Scope, node: Expression, kind: Bits | Named) -> list[matching.Pattern]:
    def number(operand: Expression) -> int:
        found = expressions.constant(build, scope, operand)
        enumerated = isinstance(kind, Named) and kind.members and found.type != kind
        wanted = (kind.base or kind) if isinstance(kind, Named) and enumerated else kind
        if isinstance(found, values.Number) and not -(1 << kind.width) <= found.value < 1 << kind.width:
            raise SourceError(f"this value does not fit in {kind}")
        return values.known(values.converted(found, wanted)) or 0

    build.spend(1 + kind.width / ir.WORD)
    every = ones(kind.width)
    if node.kind == "_":
        return [(0, 0)]
    if node.kind not in ("&&&", ".."):
        return [(number(node) & every, every)]
    if isinstance(kind, Named) and not (kind.members and kind.base):
        raise SourceError(f"{node.kind} is not defined on {kind}")
    first, second = map(number, node.operands)
    if node.kind == "&&&":
        return [(first & second & every, second & every)]
    found = list(masks(max(first, 0), second + 1, kind.width))
    if first < 0 and first <= second:
        found += masks(first & every, (min(second, -1) & every) + 1, kind.width)
    build.spend(len(found))
    return found
