"""v1model's externs, and the methods that headers and stacks have."""

from collections.abc import Iterator

from nfweave.models.p4 import ir
from nfweave.models.p4.language import calls, expressions, jumps, limits, packets, scopes, syntax, types, values, words
from nfweave.models.p4.language.builder import Builder, check_writable
from nfweave.models.p4.language.limits import SourceError, unsupported
from nfweave.models.p4.language.scopes import Extern, Scope
from nfweave.models.p4.language.syntax import Expression
from nfweave.models.p4.language.types import BOOL, Bits, Named
from nfweave.models.p4.language.values import NOTHING, Number, Record, Scalar, Value

CHECKSUM_ERROR = ir.Field("standard_metadata.checksum_error", 1)

_CONSTRUCTORS = {
    # Its parameters, and whether its first type argument is that of its values.
    "register": (("size",), True),
    "counter": (("size", "type"), False),
    "meter": (("size", "type"), False),
    "direct_counter": (("type",), False),
    "direct_meter": (("type",), True),
}
_METHODS = {
    ("register", "read"): ("result", "index"),
    ("register", "write"): ("index", "value"),
    ("counter", "count"): ("index",),
    ("meter", "execute_meter"): ("index", "result"),
    ("direct_counter", "count"): (),
    ("direct_meter", "read"): ("result",),
}
_ALGORITHMS: dict[str, ir.Algorithm] = {
    "crc16": "crc16",
    "crc32": "crc32",
    "crc32_custom": "crc32c",
    "csum16": "csum16",
    "xor16": "xor16",
    "identity": "identity",
}


def arguments(build: Builder, scope: Scope, node: Expression, *names: str) -> list[Value]:
    """In the order of `names`. An extern reads all that it is given before it writes, so only `result` is not saved."""
    given = calls.by_name(node, names)
    outputs = {name: given.pop(name) for name in ("result", "checksum") if name in given}
    found = dict(zip(given, expressions.in_order(build, scope, list(given.values())), strict=True))
    found |= {name: expressions.evaluate(build, scope, output) for name, output in outputs.items()}
    return [found[name] for name in names]


def _member_name(scope: Scope, value: Value, enum: str) -> str:
    kind = scope[f".{enum}"]
    assert isinstance(kind, Named)
    assert kind.members is not None
    if (number := values.known(values.converted(value, kind))) is None:
        raise SourceError(f"the {enum} must be known when the program is compiled")
    return list(kind.members)[number]


def construct(build: Builder, scope: Scope, kind: str, node: syntax.Instantiation) -> Extern:
    if kind not in _CONSTRUCTORS:
        raise unsupported(f"an instance of {kind}")
    names, has_element = _CONSTRUCTORS[kind]
    stated = [expressions.type_of(build, scope, argument) for argument in node.type.arguments]
    scalars = [found for found in stated if isinstance(found, Bits | Named) and found.width <= ir.WORD]
    if len(scalars) < len(stated):
        raise unsupported(f"a {kind} of anything but bits, at most {ir.WORD} of them,", "use several")
    if not has_element <= len(scalars) <= has_element + ("size" in names):
        raise SourceError(f"{kind} cannot have {len(scalars)} type arguments")
    element = scalars.pop(0) if has_element else None
    extern = Extern(kind, build.claim(node), scalars[0] if scalars else Bits(32), element)
    given = calls.by_name(node.call, names)
    if "type" in given:
        enum = "CounterType" if "counter" in kind else "MeterType"
        extern.by_bytes = _member_name(scope, expressions.constant(build, scope, given["type"]), enum) == "bytes"
    if "size" in given:
        expressions.constant(build, scope, given["size"], Bits(32))
        if not 0 < (size := expressions.integer(build, scope, given["size"])) <= limits.CELLS:
            raise SourceError(f"a {kind} must have from 1 to {limits.CELLS:,} cells")
        if element:
            build.registers[extern.name] = ir.Register(extern.name, element.width, size)
        elif kind == "counter":
            build.counters[extern.name] = ir.Counter(extern.name, size)
        else:
            build.meters[extern.name] = ir.Meter(extern.name, size, "bytes" if extern.by_bytes else "packets")
    return extern


def method(build: Builder, scope: Scope, owner: scopes.Entity, node: Expression) -> Value:
    name = node.operands[0].text
    if isinstance(owner, Extern) and (owner.kind, name) in _METHODS:
        _stateful(build, scope, owner, node)
        return NOTHING
    if owner in (values.Token(types.PACKET_IN), values.Token(types.PACKET_OUT)):
        assert isinstance(owner, values.Token)
        return packets.method(build, scope, owner.type, node)
    kind = owner.type if isinstance(owner, Value) else owner
    if isinstance(kind, types.Composite | Bits) and name in (
        "minSizeInBits",
        "minSizeInBytes",
        "maxSizeInBits",
        "maxSizeInBytes",
    ):
        arguments(build, scope, node)
        build.spend(types.weight(kind))
        bits = types.fixed_width(kind) + (types.varying_width(kind) if name.startswith("max") else 0)
        return Number(bits if name.endswith("Bits") else -(-bits // 8))
    if isinstance(owner, Record) and owner.valid is not None and name in ("isValid", "setValid", "setInvalid"):
        arguments(build, scope, node)
        if name == "isValid":
            return values.truth(owner.valid)
        check_writable(owner)
        build.emit(ir.SetValid(values.header_name(owner), name == "setValid"))
        return NOTHING
    if isinstance(owner, Record) and owner.type.kind == "stack" and name in ("push_front", "pop_front"):
        count = expressions.integer(build, scope, calls.by_name(node, ("count",))["count"])
        if count <= 0:
            raise SourceError(f"{name} needs a count above 0")
        _move(build, owner, count if name == "push_front" else -count)
        return NOTHING
    raise SourceError(
        f"{owner.type if isinstance(owner, Value) else node.operands[0].operands[0].text} has no method {name}"
    )


def _move(build: Builder, stack: Record, distance: int) -> None:
    check_writable(stack)
    items = list(stack.members.values())
    for index in sorted(range(len(items)), reverse=distance > 0):
        if 0 <= index - distance < len(items):
            build.assign(items[index], items[index - distance])
        else:
            build.invalidate(items[index])
    if build.context.stage == "parser":
        name = expressions.stack_name(stack)
        build.filled[name] = max(0, min(build.filled.get(name, 0) + distance, len(items)))


def _in_pipeline(build: Builder, what: str) -> None:
    if build.context.stage not in ("ingress", "egress", "unused"):
        raise unsupported(f"{what} outside ingress and egress")


def _result(value: Value) -> ir.Ref:
    check_writable(value)
    if not isinstance(value, Scalar):
        raise SourceError(f"the result cannot have type {value.type}")
    target = value.word
    if not isinstance(target, ir.Ref):
        raise unsupported(f"a result that straddles two {ir.WORD}-bit words of a field")
    return target


def _stateful(build: Builder, scope: Scope, extern: Extern, node: Expression) -> None:
    _in_pipeline(build, f"a {extern.kind}")
    names = _METHODS[extern.kind, node.operands[0].text]
    given = dict(zip(names, arguments(build, scope, node, *names), strict=True))
    index = values.scalar(given["index"], extern.index).word if "index" in given else build.context.entry_number
    if "index" not in given and build.context.stage != "unused" and extern.table != build.context.table:
        raise SourceError(f"{extern.name} can be used only in the actions of the table that it belongs to")
    if index is None:
        if build.context.stage != "unused":
            raise SourceError(f"{extern.name} belongs to no table")
        return
    if "result" in given and extern.element and given["result"].type != extern.element:
        raise SourceError(f"expected {extern.element}, not {given['result'].type}")
    if "value" in given and extern.element:
        build.emit(ir.Write(extern.name, index, values.scalar(given["value"], extern.element).word))
    elif extern.kind == "register":
        build.emit(ir.Read(_result(given["result"]), extern.name, index))
    elif extern.kind == "counter":
        build.emit(ir.Count(extern.name, index))
    elif "meter" in extern.kind:
        if (colour := _result(given["result"])).width < 2:
            raise SourceError("a meter's result needs at least 2 bits")
        build.emit(ir.Mark(colour, extern.name, index))


def function(build: Builder, scope: Scope, name: str, node: Expression) -> Value:
    if node.types and name != "digest":
        raise unsupported(f"giving type arguments to {name}", "leave them out")
    if name == "mark_to_drop":
        _mark_to_drop(build, scope, node)
    elif name == "hash":
        _hash(build, scope, node)
    elif name == "digest":
        _digest(build, scope, node)
    elif name.startswith(("verify_checksum", "update_checksum")):
        _checksum(build, scope, name, node)
    elif name == "verify":
        if build.context.inside != "parser":
            raise SourceError("verify can be used only in a parser")
        check, signal = arguments(build, scope, node, "check", "toSignal")
        if (error := values.known(values.converted(signal, types.ERROR))) is None:
            raise unsupported("verify with an error that is not a constant")
        build.branch(values.scalar(check, BOOL).word, [], [jumps.Reject(error)])
    elif name == "static_assert":
        if not values.known(
            expressions.constant(build, scope, calls.by_name(node, ("check", "message"), ["message"])["check"], BOOL)
        ):
            raise SourceError("this static_assert fails")
        return values.truth(words.TRUE)
    elif name == "log_msg":
        message, *_ = arguments(build, scope, node, *("msg", "data")[: max(1, len(node.operands) - 1)])
        values.converted(message, types.STRING)
    else:
        raise unsupported(f"calling {name}")
    return NOTHING


def _mark_to_drop(build: Builder, scope: Scope, node: Expression) -> None:
    if len(node.operands) == 1:
        raise unsupported("mark_to_drop with no argument", "write mark_to_drop(standard_metadata)")
    (standard,) = arguments(build, scope, node, "standard_metadata")
    if not isinstance(standard, Record) or standard.type.name != "standard_metadata_t":
        raise SourceError(f"expected standard_metadata_t, not {standard.type}")
    build.assign(values.member(standard, "egress_spec"), Number(ir.DROP_PORT))
    build.assign(values.member(standard, "mcast_grp"), Number(0))


def _flattened(value: Value, name: str = "") -> Iterator[tuple[str, Scalar | values.Varying]]:
    if isinstance(value, Scalar | values.Varying):
        yield name.lstrip(".") or "value", value
    elif isinstance(value, Record):
        for key in value.members:
            yield from _flattened(values.member(value, key), f"{name}.{key}")
    elif isinstance(value, values.Listed):
        for index, item in enumerate(value.items):
            yield from _flattened(item, f"{name}.{value.labels[index] if value.labels else index}")
    else:
        raise SourceError(f"data cannot have type {value.type}", "give each number a width, as in 8w1")


def _hashed(
    build: Builder, scope: Scope, algorithm: Value, data: Value, *, payload: bool = False
) -> tuple[ir.Algorithm, tuple[ir.Expr | ir.Rest, ...]]:
    name = _member_name(scope, algorithm, "HashAlgorithm")
    if name not in _ALGORITHMS:
        raise unsupported(f"HashAlgorithm.{name}")
    inputs: list[ir.Expr | ir.Rest] = []
    for _, item in _flattened(data):
        inputs += item.parts if isinstance(item, Scalar) else [ir.Rest(item.header)]
    inputs += [ir.Rest(None)] * payload
    build.spend(len(inputs))
    bits = 0
    for part in inputs:
        if not isinstance(part, ir.Rest):
            bits += part.width
        elif name != "csum16" or bits % 8:
            raise unsupported("hashing a varbit or the payload, other than by csum16 from a whole byte,")
    return _ALGORITHMS[name], tuple(inputs)


def _unsigned(value: Value, what: str) -> ir.Expr:
    value = values.plain(value)
    if isinstance(value, Number) and 0 <= value.value < 1 << ir.WORD:
        return ir.Const(value.value, ir.WORD)
    if not isinstance(value, Scalar) or not isinstance(value.type, Bits) or value.type.signed:
        raise SourceError(f"{what} must be unsigned bits, not {value.type}")
    return value.word


def _hash(build: Builder, scope: Scope, node: Expression) -> None:
    _in_pipeline(build, "hash")
    result, algorithm, start, data, most = arguments(build, scope, node, "result", "algo", "base", "data", "max")
    _unsigned(result, "a hash's result")
    target, modulus = _result(result), _unsigned(most, "a hash's max")
    base = words.resized(_unsigned(start, "a hash's base"), target.width)
    hashed = _hashed(build, scope, algorithm, data)
    width = target.width
    is_mask = isinstance(modulus, ir.Const) and modulus.value > 1 and modulus.value.bit_count() == 1
    if is_mask and isinstance(modulus, ir.Const):
        width = min(width, modulus.value.bit_length() - 1)
    raw = target if width == target.width and base == ir.Const(0, width) else build.temporary(width)
    build.emit(ir.Hash(raw, *hashed, None if is_mask else modulus))
    if raw is not target:
        build.emit(ir.Assign(target, words.binary("+", words.resized(raw, target.width), base)))


def _checksum(build: Builder, scope: Scope, name: str, node: Expression) -> None:
    stage = name.removesuffix("_with_payload")
    if build.context.stage not in (stage, "unused"):
        raise SourceError(f"{name} can be used only in V1Switch's {'second' if stage[0] == 'v' else 'fifth'} argument")
    condition, data, checksum, algorithm = arguments(build, scope, node, "condition", "data", "checksum", "algo")
    hashed = _hashed(build, scope, algorithm, data, payload=name != stage)
    stated = _unsigned(checksum, "a checksum")
    if stage == "update_checksum":
        then: list[ir.Statement] = [ir.Hash(_result(checksum), *hashed)]
    else:
        computed = build.temporary(stated.width)
        noting = ir.Assign(words.whole(CHECKSUM_ERROR), words.TRUE)
        wrong = ir.If(words.binary("!=", computed, stated), (noting,), odds=1 / syntax.LIKELY)
        then = [ir.Hash(computed, *hashed), wrong]
    build.branch(values.scalar(condition, BOOL).word, then, [])


def _digest(build: Builder, scope: Scope, node: Expression) -> None:
    if build.context.stage not in ("ingress", "unused"):
        raise SourceError("digest can be used only in ingress")
    receiver, data = arguments(build, scope, node, "receiver", "data")
    values.converted(receiver, Bits(32))
    for stated in node.types:
        data = values.converted(data, expressions.type_of(build, scope, stated))
    fields = [(name, item) for name, item in _flattened(data) if isinstance(item, Scalar)]
    if not fields or types.varying_width(data.type):
        raise unsupported("a digest with no fields, or with a varbit,")
    build.spend(len(fields))
    name = (
        data.type.name
        if isinstance(data, Record) and data.type.kind in ("struct", "header")
        else build.unique("digest")
    )
    build.digests[name] = ir.Digest(name, tuple(ir.Param(key, item.type.width) for key, item in fields))
    build.emit(ir.Send(name, tuple(part for _, item in fields for part in words.words(item.parts))))
