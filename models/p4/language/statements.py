"""Checks statements and emits them."""

from typing import Any

from nfweave.models.p4 import ir
from nfweave.models.p4.language import calls, expressions, limits, operators, scopes, syntax, values, words
from nfweave.models.p4.language.builder import Builder
from nfweave.models.p4.language.jumps import Jump
from nfweave.models.p4.language.limits import SourceError, unsupported
from nfweave.models.p4.language.scopes import Scope
from nfweave.models.p4.language.syntax import Expression
from nfweave.models.p4.language.types import BOOL


def run(build: Builder, scope: Scope, node: syntax.Node) -> None:
    with build.at(node):
        match node:
            case syntax.Block():
                inner = Scope(scope)
                for statement in node.statements:
                    run(build, inner, statement)
            case syntax.Variable():
                declare(build, scope, node)
            case syntax.Assignment():
                _assign(build, scope, node)
            case Expression():
                calls.call(build, scope, node)
            case syntax.Conditional():
                _conditional(build, scope, node)
            case syntax.Switch():
                _switch(build, scope, node)
            case syntax.Return():
                _return(build, scope, node)
            case syntax.Exit() if build.context.inside in ("control", "action"):
                build.emit(Jump.EXIT)
            case syntax.Exit():
                raise SourceError(f"a {build.context.inside} cannot exit")
            case _:
                raise SourceError("only variables and constants can be declared here")


def declare(build: Builder, scope: Scope, node: syntax.Variable) -> None:
    kind = expressions.type_of(build, scope, node.type)
    if node.qualifier == "const" and node.value is not None:
        scope.declare(node.name, expressions.constant(build, scope, node.value, kind))
        return
    variable = build.variable(kind, node.name)
    if node.value is not None:
        build.assign(variable, expressions.evaluate(build, scope, node.value))
    scope.declare(node.name, variable)


def _assign(build: Builder, scope: Scope, node: syntax.Assignment) -> None:
    target = expressions.evaluate(build, scope, node.target)
    before = build.saved(target) if node.operator and node.value.calls else target
    value = expressions.evaluate(build, scope, node.value)
    build.assign(target, operators.binary(build, node.operator, before, value) if node.operator else value)


def _branch(build: Builder, scope: Scope, node: syntax.Node | None) -> list[Any]:
    filled = dict(build.filled)
    with build.aside() as block:
        if node is not None:
            run(build, Scope(scope), node)
    if build.filled != filled:
        raise unsupported("changing a header stack under an if in a parser", "use a select and another state")
    return block


def _conditional(build: Builder, scope: Scope, node: syntax.Conditional) -> None:
    start = len(build.block)
    condition = expressions.condition(build, scope, node.condition)
    then, otherwise = _branch(build, scope, node.then), _branch(build, scope, node.otherwise)
    match build.block[start:][-1:]:
        # `if (table.apply().hit)` needs no variable: the branches become the table's own.
        case [ir.Apply(table, [ir.Assign(hit)], [_])] if condition in (hit, words.negated(hit)) and _is_hit(node):
            on_hit, on_miss = (then, otherwise) if condition == hit else (otherwise, then)
            build.block[-1] = ir.Apply(table, tuple(on_hit), tuple(on_miss))
        case _:
            build.branch(condition, then, otherwise, node.odds)


def _is_hit(node: syntax.Conditional) -> bool:
    test = node.condition.operands[0] if node.condition.kind == "unary" else node.condition
    return test.kind == "member" and test.text in ("hit", "miss")


def _return(build: Builder, scope: Scope, node: syntax.Return) -> None:
    result = build.context.result
    if build.context.inside == "parser":
        raise SourceError("a parser cannot return")
    if result is None or result is values.NOTHING:
        if node.value is not None:
            raise SourceError("there is no value to return here")
    elif node.value is None:
        raise SourceError(f"this return needs a value of type {result.type}")
    else:
        build.assign(result, expressions.evaluate(build, scope, node.value))
    build.emit(Jump.RETURN)


def _switch(build: Builder, scope: Scope, node: syntax.Switch) -> None:
    if build.context.inside == "parser":
        raise SourceError("a parser cannot have a switch", "use a select")
    labels = [label for group, _ in node.cases for label in group]
    if early := [label for label in labels[:-1] if label.kind == "_"]:
        raise SourceError("default must be a switch's last label", line=early[0].line)
    subject = node.subject
    on_action = subject.kind == "member" and subject.text == "action_run"
    if on_action and (table := calls.applied_table(build, scope, subject.operands[0])):
        return _switch_on_action(build, scope, node, table)
    return _switch_on_value(build, scope, node)


def _switch_on_action(build: Builder, scope: Scope, node: syntax.Switch, table: scopes.Table) -> None:
    left = list(table.every_action)
    cases = []
    for labels, block in node.cases:
        actions = []
        for label in labels:
            if label.kind == "_":
                actions += left
                continue
            routine = expressions.entity(build, scope, label)
            name = table.actions.get(routine) if isinstance(routine, scopes.Routine) else None
            if name is None:
                raise SourceError(f"this label is not an action of table {table.name}", line=label.line)
            if name not in left:
                raise SourceError(f"this switch has the label {label.text} twice", line=label.line)
            left.remove(name)
            actions.append(name)
        body = _branch(build, scope, block)
        if actions:
            cases.append((tuple(actions), body))
    calls.apply_table(build, table, cases=cases)


def _switch_on_value(build: Builder, scope: Scope, node: syntax.Switch) -> None:
    subject = expressions.evaluate(build, scope, node.subject)
    if not isinstance(subject, values.Scalar) or subject.type == BOOL:
        raise SourceError(f"a switch cannot be on {subject.type}")
    if len(node.cases) > limits.NESTING:
        raise SourceError(f"a switch has more than {limits.NESTING} cases", "use a table")
    subject = values.Scalar(subject.type, tuple(map(build.simple, subject.parts)))
    seen = set()
    cases = []
    for labels, block in node.cases:
        fits: ir.Expr = words.FALSE
        for label in labels:
            same: ir.Expr = words.TRUE
            if label.kind != "_":
                value = expressions.constant(build, scope, label, subject.type)
                if values.known(value) in seen:
                    raise SourceError("this switch has the same label twice", line=label.line)
                seen.add(values.known(value))
                same = values.scalar(operators.binary(build, "==", subject, value), BOOL).word
            fits = values.scalar(build.bounded(values.truth(words.binary("|", fits, same))), BOOL).word
        cases.append((fits, _branch(build, scope, block)))
    chain: list[Any] = []
    for fits, body in reversed(cases):
        with build.aside() as link:
            build.branch(fits, body, chain)
        chain = link
    build.emit(*chain)
