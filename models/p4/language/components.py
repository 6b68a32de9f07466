"""Instances of controls and parsers, and what is declared inside them."""

from nfweave.models.p4.language import calls, expressions, externs, jumps, scopes, statements, syntax, tables, types
from nfweave.models.p4.language.builder import Builder
from nfweave.models.p4.language.limits import SourceError, unsupported
from nfweave.models.p4.language.scopes import Blueprint, Instance, Scope
from nfweave.models.p4.language.values import Value


def check_params(build: Builder, scope: Scope, params: tuple[syntax.Variable, ...]) -> None:
    names = Scope()
    for param in params:
        with build.at(param):
            kind = expressions.type_of(build, scope, param.type)
            names.declare(param.name, kind)
            if kind == types.VOID or (param.qualifier and isinstance(kind, types.Opaque)):
                raise SourceError(f"parameter {param.name} cannot be {param.qualifier} {kind}".replace("  ", " "))
            if "optional" in param.annotations:
                raise unsupported("an @optional parameter")
            if param.value is not None:
                if "out" in param.qualifier:
                    raise SourceError(f"{param.qualifier} parameter {param.name} cannot have a default")
                expressions.constant(build, scope, param.value, kind)


def declare_routine(build: Builder, scope: Scope, node: syntax.Routine) -> None:
    check_params(build, scope, node.params)
    if node.result is None:
        directed = [bool(param.qualifier) for param in node.params]
        if directed != sorted(directed, reverse=True):
            raise SourceError(f"the parameters of {node.name} that have a direction must come first")
        for param in node.params:
            if isinstance(kind := expressions.type_of(build, scope, param.type), types.Opaque):
                raise SourceError(f"an action cannot have a parameter of type {kind}", line=param.line)
    routine = scopes.Routine(node, scope.so_far(), build.public_name(node))
    build.declared.append(routine)
    scope.declare(node.name, routine)


def create(build: Builder, scope: Scope, node: syntax.Instantiation) -> scopes.Entity:
    made = scope[node.type.name]
    if isinstance(made, scopes.Builtin):
        return externs.construct(build, scope, made.name, node)
    if not isinstance(made, Blueprint) or node.type.arguments:
        raise SourceError(f"{node.type.name} cannot be instantiated like this")
    if build.context.inside != ("parser" if made.syntax.body is None else "control"):
        raise SourceError(f"{node.type.name} can be instantiated only inside another of its kind, or in V1Switch(...)")
    return instantiate(build, scope, made, build.public_name(node), node.call)


def instantiate(build: Builder, scope: Scope, blueprint: Blueprint, name: str, call: syntax.Expression) -> Instance:
    params = blueprint.syntax.constructor
    given = calls.matched(call, params)
    arguments = []
    for param in params:
        node, home = (given[param.name], scope) if param.name in given else (param.value, blueprint.scope)
        assert node is not None
        arguments.append(
            expressions.constant(build, home, node, expressions.type_of(build, blueprint.scope, param.type))
        )
    return Instance(blueprint, name, calls.entered(blueprint.scope, params, arguments))


def enter(build: Builder, instance: Instance, arguments: list[Value]) -> Scope:
    """Declares the instance's parameters and locals, and emits their initializers."""
    declared = instance.blueprint.syntax
    instance.blueprint.used = True
    scope = calls.entered(instance.scope, declared.params, arguments)
    is_control = declared.body is not None
    for node in declared.locals:
        with build.at(node):
            match node:
                case syntax.Variable():
                    statements.declare(build, scope, node)
                case syntax.Instantiation():
                    if node.name not in instance.owned:
                        instance.owned[node.name] = create(build, scope, node)
                    scope.declare(node.name, instance.owned[node.name])
                case syntax.Routine(result=None) if is_control:
                    declare_routine(build, scope, node)
                case syntax.Table() if is_control and instance.applied:
                    raise unsupported("applying a control with tables to two different sets of arguments")
                case syntax.Table() if is_control:
                    scope.declare(node.name, tables.declare(build, scope, node))
                case _:
                    raise SourceError(f"{node.name} cannot be declared inside a {build.context.inside}")
    return scope


def bind(build: Builder, scope: Scope, instance: Instance, node: syntax.Expression) -> scopes.Binding:
    params = instance.blueprint.syntax.params
    given = calls.matched(node, params)
    for param in params:
        if not param.qualifier and param.name in given:
            expressions.constant(build, scope, given[param.name])
    return calls.bind(build, scope, instance.scope, params, given, set())


def apply_control(build: Builder, scope: Scope, instance: Instance, node: syntax.Expression) -> None:
    if instance.blueprint.syntax.body is None and build.context.inside == "parser":
        raise unsupported("applying a parser inside a block or an if", "give it a state of its own")
    if instance.blueprint.syntax.body is None or build.context.inside != "control":
        raise SourceError(f"{instance.name} cannot be applied in a {build.context.inside}")
    binding = bind(build, scope, instance, node)
    if instance.applied is None or instance.applied[0] != binding.values:
        run_control(build, instance, binding.values, once=False)
    assert instance.applied is not None
    calls.finish(build, jumps.repeated(build, instance.applied[1]), binding)


def run_control(build: Builder, instance: Instance, arguments: list[Value], *, once: bool) -> None:
    """Leaves the control's statements in `instance.applied`."""
    body = instance.blueprint.syntax.body
    assert body is not None
    with build.aside(inside="control", path=instance.name, result=None, once=once) as block:
        statements.run(build, enter(build, instance, arguments), body)
        instance.applied = (arguments, jumps.without(build, block, jumps.Jump.RETURN))
