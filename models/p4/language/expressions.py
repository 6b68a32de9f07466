"""Checks expressions and types, and emits whatever statements an expression needs before its value is ready."""

import re
from collections.abc import Sequence

from nfweave.models.errors import shorten, suggest
from nfweave.models.p4 import ir
from nfweave.models.p4.language import calls, jumps, limits, operators, scopes, types, values, words
from nfweave.models.p4.language.builder import Builder
from nfweave.models.p4.language.limits import SourceError, unsupported
from nfweave.models.p4.language.scopes import Entity, Scope
from nfweave.models.p4.language.syntax import Expression, TypeName
from nfweave.models.p4.language.types import BOOL, Bits, Named, Type
from nfweave.models.p4.language.values import Number, Record, Scalar, Value

_NUMBER = re.compile(r"(?:(\d{1,9})([ws]))?(?:0([xXoOdDbB]))?([0-9a-fA-F_]{1,4096})")
_RADIX = {"x": 16, "o": 8, "d": 10, "b": 2}
_SIMPLE_TYPES: dict[str, Type] = {
    "bool": BOOL,
    "error": types.ERROR,
    "bit": Bits(1),
    "int": types.INTEGER,
    "string": types.STRING,
    "void": types.VOID,
}


def type_of(build: Builder, scope: Scope, node: TypeName) -> Type:
    with build.at(node):
        arguments = [type_of(build, scope, argument) for argument in node.arguments]
        if node.size is not None:
            size = integer(build, scope, node.size)
            if arguments:
                stack = _stack(arguments[0], size)
                build.spend(size / 8)
                return stack
            return types.Varbit(Bits(size).width) if node.name == "varbit" else Bits(size, node.name == "int")
        if node.name == "tuple":
            fields = {str(index): argument for index, argument in enumerate(arguments)}
            return types.composite("tuple", f"tuple<{', '.join(map(str, arguments))}>", fields)
        found = _SIMPLE_TYPES.get(node.name) or scope[node.name]
        if isinstance(found, scopes.Builtin) and found.name in ("packet_in", "packet_out"):
            found = types.Opaque(found.name)
        if isinstance(found, scopes.Builtin | scopes.Blueprint):
            raise unsupported(f"a parameter, variable or typedef of type {node.name}")
        if not isinstance(found, Type):
            raise SourceError(f"{node.name} is not a type")
        if arguments:
            raise SourceError(f"{node.name} takes no type arguments")
        return found


def _stack(element: Type, size: int) -> Type:
    if not isinstance(element, types.Composite) or element.kind != "header":
        raise unsupported(f"an array of {element}")
    if not 0 < size <= limits.FIELDS:
        raise SourceError(f"a header stack must have from 1 to {limits.FIELDS} elements")
    return types.composite("stack", f"{element}[{size}]", {str(index): element for index in range(size)})


def evaluate(build: Builder, scope: Scope, node: Expression) -> Value:
    with build.at(node):
        found = _entity(build, scope, node)
        if not isinstance(found, Value):
            raise SourceError(f"{node.text} is not a value")
        build.spend(types.weight(found.type))
        return build.bounded(found)


def entity(build: Builder, scope: Scope, node: Expression) -> Entity:
    with build.at(node):
        return _entity(build, scope, node)


def typed(build: Builder, scope: Scope, node: Expression, kind: Type) -> Value:
    found = evaluate(build, scope, node)
    with build.at(node):
        return values.converted(found, kind)


def condition(build: Builder, scope: Scope, node: Expression) -> ir.Expr:
    return values.scalar(typed(build, scope, node, BOOL), BOOL).word


def constant(build: Builder, scope: Scope, node: Expression, kind: Type | None = None) -> Value:
    with build.aside() as effects:
        found = evaluate(build, scope, node) if kind is None else typed(build, scope, node, kind)
    if effects or not values.is_constant(found):
        raise SourceError("this must be known when the program is compiled", line=node.line)
    return found


def integer(build: Builder, scope: Scope, node: Expression) -> int:
    found = values.plain(constant(build, scope, node))
    number = values.known(found)
    if number is None or isinstance(found.type, Named):
        raise SourceError(f"expected a number, not {found.type}", line=node.line)
    return number


def in_order(build: Builder, scope: Scope, nodes: Sequence[Expression]) -> list[Value]:
    """From left to right. A value is saved if a call further right could change it."""
    last_call = max((index for index, node in enumerate(nodes) if node.calls), default=0)
    found = []
    for index, node in enumerate(nodes):
        value = evaluate(build, scope, node)
        found.append(build.saved(value) if index < last_call else value)
    return found


def _entity(build: Builder, scope: Scope, node: Expression) -> Entity:
    match node.kind:
        case "name":
            return types.ERROR if node.text == "error" else scope[node.text]
        case "number":
            return _number(node.text)
        case "boolean":
            return values.constant(BOOL, node.text == "true")
        case "string":
            return values.Token(types.STRING)
        case "member":
            return _member(build, scope, node.operands[0], node.text)
        case "index":
            return _element(build, scope, *node.operands)
        case "slice":
            return _slice(build, scope, *node.operands)
        case "call":
            return calls.call(build, scope, node)
        case "list":
            return values.Listed(tuple(in_order(build, scope, node.operands)), node.labels)
        case "cast":
            kind = type_of(build, scope, node.types[0])
            return operators.casted(build, evaluate(build, scope, node.operands[0]), kind)
        case "unary":
            return operators.unary(build, node.text, evaluate(build, scope, node.operands[0]))
        case "&&" | "||":
            return _logical(build, scope, node)
        case "?":
            return _choice(build, scope, *node.operands)
        case "_" | "&&&" | "..":
            raise SourceError(f"{node.text or node.kind} cannot be used here")
    return operators.binary(build, node.kind, *in_order(build, scope, node.operands))


def _number(text: str) -> Value:
    found = _NUMBER.fullmatch(text)
    try:
        value = int(found[4].replace("_", ""), _RADIX[(found[3] or "d").lower()]) if found else None
    except ValueError:
        value = None
    if found is None or value is None:
        raise SourceError(f"{shorten(text)} is not a number")
    return values.constant(Bits(int(found[1]), found[2] == "s"), value) if found[1] else Number(value)


def _member(build: Builder, scope: Scope, base: Expression, name: str) -> Value:
    if table := calls.applied_table(build, scope, base):
        if name not in ("hit", "miss"):
            raise SourceError(f"{name} cannot be used here", "test hit or miss, or switch on action_run")
        hit = build.temporary(1)
        calls.apply_table(build, table, hit=(ir.Assign(hit, words.TRUE),), miss=(ir.Assign(hit, words.FALSE),))
        return values.truth(hit if name == "hit" else words.negated(hit))
    owner = entity(build, scope, base)
    if owner == types.ERROR:
        return _enumerated(types.ERROR, {error: number for number, error in enumerate(build.errors)}, name)
    if isinstance(owner, Named) and owner.members:
        return _enumerated(owner, dict(owner.members), name)
    if isinstance(owner, Record) and owner.type.kind == "stack":
        return _stack_member(build, owner, name)
    if not isinstance(owner, Record):
        raise SourceError(f"{owner.type if isinstance(owner, Value) else base.text} has no field {name}")
    if name not in owner.members:
        raise SourceError(f"{owner.type} has no field {name}", suggest(name, owner.members))
    return values.member(owner, name)


def _enumerated(kind: Named, members: dict[str, int], name: str) -> Scalar:
    if name not in members:
        raise SourceError(f"{kind} has no member {name}", suggest(name, members))
    return values.constant(kind, members[name])


def stack_name(stack: Record) -> str:
    first = stack.members["0"]
    assert isinstance(first, Record)
    return values.header_name(first)


def _stack_member(build: Builder, stack: Record, name: str) -> Value:
    size = len(stack.members)
    if name == "size":
        return values.constant(Bits(32), size)
    if name not in ("next", "last", "lastIndex"):
        raise SourceError(f"a header stack has no field {name}")
    if build.context.inside != "parser":
        raise SourceError(f"a stack's {name} can be used only in a parser")
    index = build.filled.get(stack_name(stack), 0) - (name != "next")
    if name == "lastIndex":
        return values.constant(Bits(32), index)
    if not 0 <= index < size:
        build.emit(jumps.Reject(ir.ERRORS.index("StackOutOfBounds")))
    found = values.member(stack, str(index % size))
    return found if name == "next" else values.read_only(found)


def _element(build: Builder, scope: Scope, base: Expression, index: Expression) -> Value:
    owner = evaluate(build, scope, base)
    if not isinstance(owner, Record) or owner.type.kind not in ("stack", "tuple"):
        raise SourceError(f"{owner.type} cannot be indexed")
    position = values.plain(evaluate(build, scope, index))
    if not isinstance(position, Number) and not isinstance(position.type, Bits):
        raise SourceError(f"expected a number, not {position.type}")
    if (number := values.known(position)) is None:
        raise unsupported("an index that is not a constant")
    if not 0 <= number < len(owner.members):
        raise SourceError(f"{owner.type} has no element {shorten(number)}")
    found = values.member(owner, str(number))
    return found if owner.type.kind == "stack" else values.read_only(found)


def _slice(build: Builder, scope: Scope, base: Expression, first: Expression, last: Expression) -> Value:
    value = values.plain(evaluate(build, scope, base))
    high, low = integer(build, scope, first), integer(build, scope, last)
    if isinstance(value, Number):
        value = values.constant(Bits(high + 1), value.value)
    if not isinstance(value, Scalar) or not isinstance(value.type, Bits):
        raise SourceError(f"{value.type} cannot be sliced")
    if not 0 <= low <= high < value.type.width:
        raise SourceError(f"{value.type} has no slice [{shorten(high)}:{shorten(low)}]")
    return Scalar(Bits(high - low + 1), words.sliced(value.parts, low, high - low + 1), value.writable)


def _logical(build: Builder, scope: Scope, node: Expression) -> Value:
    left = condition(build, scope, node.operands[0])
    with build.aside() as effects:
        right = condition(build, scope, node.operands[1])
    if not effects:
        return values.truth(words.binary("&" if node.kind == "&&" else "|", left, right))
    result = build.stored(left)
    build.branch(result if node.kind == "&&" else words.negated(result), [*effects, ir.Assign(result, right)], [])
    return values.truth(result)


def _choice(build: Builder, scope: Scope, test: Expression, first: Expression, second: Expression) -> Value:
    chosen = condition(build, scope, test)
    with build.aside() as then:
        one = evaluate(build, scope, first)
    with build.aside() as otherwise:
        other = evaluate(build, scope, second)
    one, other = operators.alike(one, other)
    if isinstance(chosen, ir.Const):
        build.branch(chosen, then, otherwise)
        return values.read_only(one if chosen.value else other)
    if isinstance(one, Number | values.Listed):
        raise SourceError("neither side of this ?: has a width", "give one of them a type, as in 8w1")
    result = build.variable(one.type, "#choice")
    for block, value in ((then, one), (otherwise, other)):
        with build.aside() as assignment:
            build.assign(result, value)
        block += assignment
    build.branch(chosen, then, otherwise)
    return values.read_only(result)
