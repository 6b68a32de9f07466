"""What a program declares at its top level."""

from nfweave.models.p4 import ir
from nfweave.models.p4.ir import ones
from nfweave.models.p4.language import (
    calls,
    components,
    expressions,
    limits,
    parsers,
    scopes,
    statements,
    syntax,
    types,
    values,
)
from nfweave.models.p4.language.builder import Builder
from nfweave.models.p4.language.limits import SourceError, unsupported
from nfweave.models.p4.language.scopes import Scope
from nfweave.models.p4.language.types import Bits, Named


def declare(build: Builder, scope: Scope, node: syntax.Declaration) -> None:
    match node:
        case syntax.Variable(qualifier="const"):
            statements.declare(build, scope, node)
        case syntax.Alias():
            scope.declare(node.name, _alias(node, expressions.type_of(build, scope, node.type)))
        case syntax.Structure():
            fields = {field.name: expressions.type_of(build, scope, field.type) for field in node.fields}
            if len(fields) < len(node.fields):
                raise SourceError(f"{node.name} has two fields with the same name")
            scope.declare(node.name, types.composite("header" if node.is_header else "struct", node.name, fields))
        case syntax.Enumeration():
            _enumeration(build, scope, node)
        case syntax.Routine():
            components.declare_routine(build, scope, node)
        case syntax.Component():
            components.check_params(build, scope, node.constructor + node.params)
            if directed := [param for param in node.constructor if param.qualifier]:
                raise SourceError("a constructor's parameter cannot have a direction", line=directed[0].line)
            blueprint = scopes.Blueprint(node, scope.so_far())
            build.declared.append(blueprint)
            scope.declare(node.name, blueprint)
        case syntax.Instantiation():
            scope.declare(node.name, components.create(build, scope, node))
        case _:
            raise SourceError(f"{node.name} must be declared inside a control or a parser")


def _alias(node: syntax.Alias, kind: types.Type) -> types.Type:
    if not node.distinct:
        return kind
    if not isinstance(kind, Bits | Named) or kind == types.ERROR or (isinstance(kind, Named) and kind.members):
        raise SourceError(f"a new type cannot be made from {kind}", "use typedef")
    return Named(node.name, kind.width, kind)


def _enumeration(build: Builder, scope: Scope, node: syntax.Enumeration) -> None:
    names = [name for name, _ in node.members]
    if not names or len(set(names)) < len(names):
        raise SourceError(f"{node.name} needs members, with different names")
    if any((value is None) != (node.base is None) for _, value in node.members):
        raise SourceError("an enum's members have values if, and only if, it has an underlying type")
    if node.name == "__builtin":
        for name in names:
            scope.declare(name, scopes.Builtin(name))
    elif node.name == "match_kind":
        if again := build.match_kinds.intersection(names):
            raise SourceError(f"match kind {min(again)} is declared twice")
        build.match_kinds.update(names)
    elif node.name == "error":
        _errors(build, names)
    elif node.base is None:
        scope.declare(node.name, Named(node.name, len(names).bit_length(), None, {n: i for i, n in enumerate(names)}))
    else:
        base = expressions.type_of(build, scope, node.base)
        if not isinstance(base, Bits):
            raise SourceError(f"an enum's underlying type cannot be {base}")
        members = {name: _member(build, scope, value, base) for name, value in node.members if value}
        scope.declare(node.name, Named(node.name, base.width, base, members))


def _errors(build: Builder, names: list[str]) -> None:
    if again := set(build.errors).intersection(names):
        raise SourceError(f"error {min(again)} is declared twice")
    build.errors += names
    if tuple(build.errors[: len(ir.ERRORS)]) != ir.ERRORS:
        raise unsupported("declaring errors before #include <core.p4>")
    if len(build.errors) > limits.ERRORS:
        raise SourceError(f"the program has more than {limits.ERRORS} errors")


def _member(build: Builder, scope: Scope, node: syntax.Expression, base: Bits) -> int:
    number = values.known(expressions.constant(build, scope, node, base))
    if number is None or number != expressions.integer(build, scope, node):
        raise SourceError(f"this value does not fit in {base}", line=node.line)
    return number & ones(base.width)


def check_unused(build: Builder) -> None:
    """Checks what the switch never runs. The last comes first, as it may use the others."""
    while build.declared:
        item = build.declared.pop()
        if item.used:
            continue
        with build.at(item.syntax), build.aside(stage="unused"):
            if isinstance(item, scopes.Routine):
                calls.inline(build, item, scopes.Binding(calls.stand_ins(build, item.scope, item.syntax.params), []))
                continue
            given = calls.stand_ins(build, item.scope, item.syntax.constructor)
            given = [values.constant(one.type, 1) if isinstance(one, values.Scalar) else one for one in given]
            instance = scopes.Instance(
                item, item.syntax.name, calls.entered(item.scope, item.syntax.constructor, given)
            )
            arguments = calls.stand_ins(build, item.scope, item.syntax.params)
            if item.syntax.body is None:
                parsers.unroll(build, instance, arguments)
            else:
                components.run_control(build, instance, arguments, once=False)
