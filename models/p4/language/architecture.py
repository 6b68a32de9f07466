"""v1model: joins the six arguments of `V1Switch(...) main` into one program."""

from nfweave.models.p4 import ir
from nfweave.models.p4.language import (
    calls,
    components,
    expressions,
    externs,
    jumps,
    parsers,
    scopes,
    syntax,
    types,
    values,
    words,
)
from nfweave.models.p4.language.builder import Builder, Stage
from nfweave.models.p4.language.limits import SourceError, unsupported
from nfweave.models.p4.language.scopes import Instance, Scope
from nfweave.models.p4.language.values import Record, Scalar, Value

_BLOCKS: dict[str, tuple[Stage, tuple[str, ...]]] = {
    "p": ("parser", ("packet_in", "out H", "inout M", "inout standard_metadata_t")),
    "vr": ("verify_checksum", ("inout H", "inout M")),
    "ig": ("ingress", ("inout H", "inout M", "inout standard_metadata_t")),
    "eg": ("egress", ("inout H", "inout M", "inout standard_metadata_t")),
    "ck": ("update_checksum", ("inout H", "inout M")),
    "dep": ("deparser", ("packet_out", "in H")),
}
_WRITABLE = (ir.EGRESS_SPEC, ir.MCAST_GRP, externs.CHECKSUM_ERROR)


def assemble(build: Builder, scope: Scope, node: syntax.Instantiation, name: str) -> ir.Program:
    given = calls.by_name(node.call, list(_BLOCKS))
    instances = {label: _instance(build, scope, given[label], label) for label in _BLOCKS}
    shared = _shared(build, scope, instances["p"])
    stated = [expressions.type_of(build, scope, argument) for argument in node.type.arguments]
    if stated not in ([], [shared["H"].type, shared["M"].type]):
        raise SourceError("V1Switch's type arguments must be the parser's headers and metadata")
    states: dict[str, ir.State] = {}
    blocks: dict[Stage, ir.Block] = {}
    for label, (stage, signature) in _BLOCKS.items():
        instance = instances[label]
        with build.at(instance.blueprint.syntax), build.aside(stage=stage, once=True):
            arguments = _arguments(build, instance, signature, shared)
            if stage == "parser":
                states = parsers.unroll(build, instance, arguments)
                continue
            components.run_control(build, instance, arguments, once=True)
            assert instance.applied is not None
            blocks[stage] = jumps.without(build, instance.applied[1], jumps.Jump.EXIT)
            _check_block(stage, blocks[stage])
    emits: tuple[object, ...] = blocks["deparser"]
    return ir.Program(
        name,
        dict(build.headers),
        (),
        states,
        blocks["verify_checksum"] + blocks["ingress"],
        blocks["egress"] + blocks["update_checksum"],
        tuple(item.header for item in emits if isinstance(item, jumps.Emit)),
        dict(build.tables),
        dict(build.registers),
        dict(build.counters),
        dict(build.meters),
        dict(build.digests),
        tuple(build.errors),
    )


def _instance(build: Builder, scope: Scope, node: syntax.Expression, label: str) -> Instance:
    with build.at(node):
        made = expressions.entity(build, scope, node.operands[0]) if node.kind == "call" else None
        if not isinstance(made, scopes.Blueprint) or (made.syntax.body is None) != (label == "p"):
            wanted = "a parser, as in MyParser()" if label == "p" else "a control, as in MyIngress()"
            raise SourceError(f"this argument of V1Switch must make {wanted}")
        if len(made.syntax.params) != len(signature := _BLOCKS[label][1]):
            raise SourceError(f"{made.syntax.name} must take ({', '.join(signature)})", line=made.syntax.line)
        return components.instantiate(build, scope, made, build.public_name(made.syntax), node)


def _shared(build: Builder, scope: Scope, parser: Instance) -> dict[str, Value]:
    """What the blocks pass to each other, by the name of its type in their signatures."""
    found: dict[str, Value] = {
        "packet_in": values.Token(types.PACKET_IN),
        "packet_out": values.Token(types.PACKET_OUT),
        "standard_metadata_t": _standard(scope[".standard_metadata_t"]),
    }
    for letter, param in zip("HM", parser.blueprint.syntax.params[1:3], strict=True):
        with build.at(param), build.aside(once=True):
            kind = expressions.type_of(build, parser.scope, param.type)
            if not isinstance(kind, types.Composite) or kind.kind != "struct":
                raise SourceError(f"the {'headers' if letter == 'H' else 'metadata'} must be a struct, not {kind}")
            found[letter] = build.variable(kind, param.name)
    return found


def _standard(kind: scopes.Entity) -> Record:
    if not isinstance(kind, types.Composite):
        raise SourceError("standard_metadata_t must be the one in <v1model.p4>")
    fields = {field.name.partition(".")[2]: field for field in (*ir.STANDARD, externs.CHECKSUM_ERROR)}
    fields["egress_global_timestamp"] = ir.TIMESTAMP
    members: dict[str, Value] = {}
    for name, member in kind.fields.items():
        assert isinstance(member, types.Bits | types.Named)
        if name in fields:
            members[name] = Scalar(member, (words.whole(fields[name]),), fields[name] in _WRITABLE)
        elif name == "egress_rid":
            members[name] = values.constant(member, 0)
        else:
            members[name] = values.Absent(member, f"standard_metadata.{name}")
    return Record(kind, members, writable=True)


def _arguments(build: Builder, instance: Instance, signature: tuple[str, ...], shared: dict[str, Value]) -> list[Value]:
    arguments = []
    for param, wanted in zip(instance.blueprint.syntax.params, signature, strict=True):
        direction, _, key = wanted.rpartition(" ")
        if (param.qualifier, expressions.type_of(build, instance.scope, param.type)) != (direction, shared[key].type):
            expected = f"{direction} {shared[key].type}".strip()
            raise SourceError(f"parameter {param.name} of {instance.name} must be {expected}", line=param.line)
        arguments.append(values.read_only(shared[key]) if direction == "in" else shared[key])
    return arguments


def _check_block(stage: Stage, block: tuple[object, ...]) -> None:
    for item in block:
        if stage == "deparser" and not isinstance(item, jumps.Emit):
            raise unsupported("anything but emit in a deparser", "emit skips invalid headers by itself")
        if stage.endswith("checksum") and not isinstance(item, ir.If | ir.Hash | ir.Assign):
            raise unsupported(f"anything but {stage} in a checksum control")
        if stage.endswith("checksum"):
            for inner in jumps.branches(item):
                _check_block(stage, inner)
