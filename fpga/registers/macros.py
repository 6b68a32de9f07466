"""A block's header: the bits of its fields, its events, enumerations and constants, as Verilog macros."""

from collections.abc import Iterator

from nfweave.fpga.registers.maps import EVENT_BITS, Block, Layout


def banner(block: Block) -> str:
    return f"// Generated from fpga/registers/{block.name}.yaml by `make reference`."


def _fields(name: str, layout: Layout) -> Iterator[tuple[str, object]]:
    yield f"{name}_BITS", layout.bits
    for field in layout.fields:
        yield f"{name}_{field.name.upper()}", f"{field.low + field.bits - 1}:{field.low}"
        yield f"{name}_{field.name.upper()}_LOW", field.low
        yield f"{name}_{field.name.upper()}_BITS", field.bits


def _packer(name: str, layout: Layout, fixed: dict[str, str], padding: int = 0) -> tuple[str, str]:
    """A macro that takes the fields in the map's order, each at its exact width."""
    arguments = [f"{field.name}_" for field in layout.fields if field.name not in fixed]
    parts = [fixed.get(field.name, f"{field.name}_") for field in layout.fields] + [f"{padding}'d0"] * bool(padding)
    return f"{name}_PACK({', '.join(arguments)})", f"{{{', '.join(reversed(parts))}}}"


def _groups(block: Block) -> Iterator[list[tuple[str, object]]]:
    yield [(name.upper(), value) for name, value in block.constants.items()]
    for name, members in block.enums.items():
        bits = max(1, (len(members) - 1).bit_length())
        values = [(f"{name}_{member}".upper(), f"{bits}'d{value}") for value, member in enumerate(members)]
        yield [(f"{name.upper()}_BITS", bits), *values]
    tables = {name: register for name, register in block.registers.items() if register.kind == "table"}
    yield [(f"{name.upper()}_ENTRIES", register.entries) for name, register in tables.items()]
    for name, layout in ({name: register.layout for name, register in tables.items()} | dict(block.layouts)).items():
        yield [*_fields(name.upper(), layout), _packer(name.upper(), layout, {})]
    for kind, (event, layout) in enumerate(block.events.items(), 1):
        name = f"EVENT_{event.upper()}"
        packer = _packer(name, layout, {"kind": f"8'd{kind}"}, EVENT_BITS - layout.bits)
        yield [(name, f"8'd{kind}"), *_fields(name, layout), packer]


def header(block: Block, prefix: str) -> str:
    groups = [group for group in _groups(block) if group]
    names = [name for group in groups for name, _ in group]
    if clashes := {name for name in names if names.count(name) > 1}:
        raise ValueError(f"{block.name} would define {', '.join(sorted(clashes))} twice")
    body = "\n\n".join("\n".join(f"`define {prefix}_{name} {value}" for name, value in group) for group in groups)
    return f"{banner(block)}\n`ifndef {prefix}_VH\n`define {prefix}_VH\n\n{body}\n\n`endif\n"
