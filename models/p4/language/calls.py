"""Calls. Actions, functions and controls are inlined, with P4's copy-in and copy-out wherever that could be seen."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from nfweave.models.errors import suggest
from nfweave.models.p4 import ir
from nfweave.models.p4.language import (
    components,
    expressions,
    externs,
    jumps,
    scopes,
    statements,
    syntax,
    types,
    values,
)
from nfweave.models.p4.language.builder import Builder, check_writable
from nfweave.models.p4.language.jumps import Jump
from nfweave.models.p4.language.limits import SourceError, unsupported
from nfweave.models.p4.language.scopes import Binding, Scope
from nfweave.models.p4.language.syntax import Expression
from nfweave.models.p4.language.values import NOTHING, Scalar, Value


def call(build: Builder, scope: Scope, node: Expression) -> Value:
    callee = node.operands[0]
    if table := applied_table(build, scope, node):
        apply_table(build, table)
        return NOTHING
    if instance := applied_instance(build, scope, node):
        components.apply_control(build, scope, instance, node)
        return NOTHING
    if callee.kind == "member":
        return externs.method(build, scope, expressions.entity(build, scope, callee.operands[0]), node)
    found = expressions.entity(build, scope, callee)
    if isinstance(found, scopes.Builtin):
        return externs.function(build, scope, found.name, node)
    if not isinstance(found, scopes.Routine):
        raise SourceError(f"{callee.text or 'this'} cannot be called")
    if node.types:
        raise SourceError(f"{callee.text} takes no type arguments")
    if found.syntax.result is None and build.context.inside not in ("control", "action"):
        raise SourceError(f"action {callee.text} can be called only from a control or an action")
    params = found.syntax.params
    return inline(build, found, bind(build, scope, found.scope, params, matched(node, params), reach(build, found)))


def _applied(build: Builder, scope: Scope, node: Expression) -> scopes.Entity | None:
    """What `node` applies, if it has the form `name.apply(...)`."""
    match node:
        case Expression(kind="call", operands=[Expression(kind="member", text="apply", operands=[owner]), *_]):
            return expressions.entity(build, scope, owner) if owner.kind == "name" else None
    return None


def applied_table(build: Builder, scope: Scope, node: Expression) -> scopes.Table | None:
    found = _applied(build, scope, node)
    if not isinstance(found, scopes.Table):
        return None
    if node.operands[1:] or node.types:
        raise SourceError("a table's apply takes no arguments")
    if build.context.inside != "control":
        raise SourceError(f"table {found.name} can be applied only in a control's apply block")
    return found


def applied_instance(build: Builder, scope: Scope, node: Expression) -> scopes.Instance | None:
    found = _applied(build, scope, node)
    if isinstance(found, scopes.Blueprint):
        name = build.public_name(found.syntax)
        return components.instantiate(build, scope, found, name, Expression(node.line, "call", operands=(node,)))
    return found if isinstance(found, scopes.Instance) else None


def apply_table(
    build: Builder,
    table: scopes.Table,
    hit: ir.Block = (),
    miss: ir.Block = (),
    cases: Sequence[tuple[tuple[str, ...], Sequence[Any]]] = (),
) -> None:
    guard = (jumps.exit_if_exited(build),) if table.exits else ()
    build.emit(*jumps.repeated(build, table.prelude))
    build.emit(ir.Apply(table.name, hit, miss, tuple((actions, (*guard, *block)) for actions, block in cases)), *guard)


def matched(node: Expression, params: Sequence[syntax.Variable]) -> dict[str, Expression]:
    """A call's arguments by their parameters' names, in the order written."""
    optional = [param.name for param in params if param.value is not None]
    return by_name(node, [param.name for param in params], optional)


def by_name(node: Expression, names: Sequence[str], optional: Sequence[str] = ()) -> dict[str, Expression]:
    arguments = node.operands[1:]
    if len(arguments) > len(names):
        raise SourceError(f"this call takes {len(names)} arguments, not {len(arguments)}")
    given = dict(zip(node.labels or names, arguments, strict=False))
    if unknown := [name for name in given if name not in names]:
        raise SourceError(f"there is no parameter {unknown[0]}", suggest(unknown[0], names))
    if missing := [name for name in names if name not in given and name not in optional]:
        raise SourceError(f"parameter {missing[0]} is given no argument")
    return given


def reach(build: Builder, routine: scopes.Routine) -> set[ir.Field | str]:
    """The storage that a routine can get at other than through its parameters."""
    found: set[ir.Field | str] = set()
    waiting, seen = [routine], {routine}
    while waiting:
        current = waiting.pop()
        build.spend(len(current.syntax.mentions))
        for name in current.syntax.mentions - {param.name for param in current.syntax.params}:
            entity = current.scope.find(name)
            if isinstance(entity, Scalar | values.Record):
                found |= _storage(build, entity)
            elif isinstance(entity, scopes.Routine) and entity not in seen:
                seen.add(entity)
                waiting.append(entity)
    return found


def _storage(build: Builder, value: Value) -> set[ir.Field | str]:
    found = values.storage(value)
    build.spend(len(found) // 8)
    return found


def bind(
    build: Builder,
    scope: Scope,
    home: Scope,
    params: Sequence[syntax.Variable],
    given: dict[str, Expression],
    reached: set[ir.Field | str],
) -> Binding:
    """Evaluates the arguments in `scope`. `home` is where the parameters were declared."""
    by_param = {param.name: param for param in params}
    last_call = max((index for index, node in enumerate(given.values()) if node.calls), default=0)
    arguments: dict[str, Value] = {}
    bound: dict[str, Value] = {}
    for index, (name, node) in enumerate(given.items()):
        with build.at(node):
            arguments[name] = _argument(build, scope, home, by_param[name], node)
            if index < last_call and not isinstance(arguments[name], values.Token | values.Number):
                bound[name] = build.copy(arguments[name])
    for param in params:
        if param.name not in given and param.value is not None:
            kind = expressions.type_of(build, home, param.type)
            arguments[param.name] = expressions.constant(build, home, param.value, kind)

    # An argument stands for its parameter directly, unless something else could write it, or see it written.
    touched = {name: _storage(build, value) for name, value in arguments.items()}
    users = Counter(place for places in touched.values() for place in places)
    written = {place for name in given if "out" in by_param[name].qualifier for place in touched[name]}
    shared = reached | {place for place in written if users[place] > 1}
    copies = []
    for name, value in arguments.items():
        computed = any(isinstance(part, ir.Binary | ir.Resize | ir.Peek) for part in values.expressions(value))
        if name not in bound:
            bound[name] = build.copy(value) if computed or touched[name] & shared else value
        if "out" not in by_param[name].qualifier:
            bound[name] = values.read_only(bound[name])
        elif bound[name] is not value:
            copies.append((value, bound[name]))
    for param in params:
        if param.qualifier == "out":
            build.invalidate(bound[param.name])
    return Binding([bound[param.name] for param in params], copies)


def _argument(build: Builder, scope: Scope, home: Scope, param: syntax.Variable, node: Expression) -> Value:
    kind = expressions.type_of(build, home, param.type)
    if node.kind == "_" and param.qualifier == "out":
        return build.variable(kind, "#ignored")
    if "out" not in param.qualifier:
        return expressions.typed(build, scope, node, kind)
    value = expressions.evaluate(build, scope, node)
    check_writable(value)
    if value.type != kind:
        raise SourceError(f"expected {kind}, not {value.type}")
    return value


def entered(home: Scope, params: Sequence[syntax.Variable], arguments: Sequence[Value]) -> Scope:
    scope = Scope(home)
    for param, value in zip(params, arguments, strict=True):
        scope.declare(param.name, value)
    return scope


def inline(build: Builder, routine: scopes.Routine, binding: Binding) -> Value:
    declared = routine.syntax
    routine.used = True
    result: Value = NOTHING
    if (
        declared.result is not None
        and (kind := expressions.type_of(build, routine.scope, declared.result)) != types.VOID
    ):
        if isinstance(kind, types.Opaque):
            raise unsupported(f"a function that returns {kind}")
        result = build.variable(kind, f"{declared.name}#result")
    with build.aside(inside="action" if declared.result is None else "function", result=result) as body:
        statements.run(build, entered(routine.scope, declared.params, binding.values), declared.body)
    if result is not NOTHING and not jumps.must(body, Jump.RETURN):
        raise SourceError(f"function {declared.name} can end without returning a value", line=declared.line)
    finish(build, jumps.without(build, body, Jump.RETURN), binding)
    return values.read_only(result)


def finish(build: Builder, body: ir.Block, binding: Binding) -> None:
    """Emits an inlined body, and then copies out, which even an exit does not skip."""
    exits = bool(binding.copies) and jumps.may(build, body, Jump.EXIT)
    build.emit(*(jumps.without(build, body, Jump.EXIT, build.exited()) if exits else body))
    for argument, copy in binding.copies:
        build.assign(argument, copy)
    if exits:
        build.emit(jumps.exit_if_exited(build))


def stand_ins(build: Builder, home: Scope, params: Sequence[syntax.Variable]) -> list[Value]:
    """Arguments with which to check something that nothing calls."""
    found: list[Value] = []
    for param in params:
        with build.at(param):
            kind = expressions.type_of(build, home, param.type)
            if kind == types.INTEGER:
                found.append(values.Number(1))
            elif isinstance(kind, types.Opaque):
                found.append(values.Token(kind))
            else:
                value = build.variable(kind, f"#{param.name}")
                found.append(value if "out" in param.qualifier else values.read_only(value))
    return found
