"""A block's register file: a module with the bus on one side, and named signals on the other.

An access takes a cycle to find its register and one to find its word, and is answered a cycle after its data is in
`buffer`. Every value passes through that buffer, which is what makes a wide one change, or be read, at one instant.
"""

from collections.abc import Iterator

from nfweave.fpga.registers.macros import banner
from nfweave.fpga.registers.maps import ADDRESS_BITS, WORD_BITS, Block, Register

_BUS = (("addr", ADDRESS_BITS), ("wdata", WORD_BITS), ("write", 1), ("read", 1))
_ANSWER = (("rdata", WORD_BITS), ("done", 1))


def _log2(power: int) -> int:
    return (power - 1).bit_length()


def _port(direction: str, name: str, bits: int) -> str:
    return f"{direction} {f'[{bits - 1}:0] ' if bits > 1 else ''}{name}"


def _signals(register: Register) -> list[tuple[str, int]]:
    return [(register.name + ("" if register.plain else f"_{f.name}"), f.bits) for f in register.layout.fields]


def _joined(register: Register) -> str:
    names = [name for name, _ in reversed(_signals(register))]
    return names[0] if len(names) == 1 else f"{{{', '.join(names)}}}"


def _ports(register: Register) -> Iterator[str]:
    name, bits = register.name, register.layout.bits
    match register.kind:
        case "setting":
            yield from (_port("output reg ", *signal) for signal in _signals(register))
        case "status":
            yield from (_port("input  wire", *signal) for signal in _signals(register))
        case "command":
            yield from (_port("output wire", *signal) for signal in _signals(register))
            yield from (f"output reg  {name}_start", f"input  wire {name}_done")
        case "table":
            if register.entries > 1:
                yield _port("output wire", f"{name}_index", _log2(register.entries))
            if "w" in register.access:
                yield from (f"output reg  {name}_write", _port("output wire", f"{name}_wdata", bits))
            if "r" in register.access:
                yield from (f"output reg  {name}_read", _port("input  wire", f"{name}_rdata", bits))
            yield f"input  wire {name}_done"
        case "block":
            yield from (_port("output wire", f"{name}_{signal}", bits) for signal, bits in _BUS[:2])
            yield from (_port("output reg ", f"{name}_{signal}", bits) for signal, bits in _BUS[2:])
            yield from (_port("input  wire", f"{name}_{signal}", bits) for signal, bits in _ANSWER)


def _wires(register: Register) -> Iterator[str]:
    name, value = register.name, f"buffer[{register.layout.bits - 1}:0]"
    if register.kind == "command":
        yield f"assign {_joined(register)} = {value};"
    if register.kind == "table" and register.entries > 1:
        yield f"assign {name}_index = address[{_log2(register.span) - 1}:{_log2(register.stride)}];"
    if register.kind == "table" and "w" in register.access:
        yield f"assign {name}_wdata = {value};"
    if register.kind == "block":
        yield f"assign {name}_addr = address & {ADDRESS_BITS}'d{register.span - 1};"
        yield f"assign {name}_wdata = data;"


def _strobes(register: Register) -> list[str]:
    if register.kind == "command":
        return [f"{register.name}_start"]
    if register.kind in ("table", "block"):
        return [f"{register.name}_{verb}" for verb in ("write", "read") if verb[0] in register.access]
    return []


def _decoded(register: Register) -> str:
    """Whether reg_addr is in it."""
    low = _log2(register.span)
    return f"reg_addr[{ADDRESS_BITS - 1}:{low}] == {ADDRESS_BITS - low}'d{register.address >> low}"


def _loaded(value: str, bits: int) -> str:
    words = -(-bits // WORD_BITS)
    padding = words * WORD_BITS - bits
    padded = f"{{{padding}'d0, {value}}}" if padding else value
    return f"buffer[{words * WORD_BITS - 1}:0] <= {padded};"


def _behaviour(block: Block, register: Register) -> Iterator[str]:
    name, bits = register.name, register.layout.bits
    first, last = f"reading && at_{name}", f"writing && at_{name}"
    if register.words > 1:
        first, last = f"{first} && word == 0", f"{last} && word == {register.words - 1}"
    match register.kind:
        case "constant":
            value = f"32'h{block.identity:08x}" if name == "identity" else name.upper()
            yield f"if ({first}) {_loaded(value, bits)}"
        case "setting" | "status":
            yield f"if ({first}) {_loaded(_joined(register), bits)}"
            if register.kind == "setting":
                yield f"{name}_commit <= {last};"
                yield f"if ({name}_commit) {_joined(register)} <= buffer[{bits - 1}:0];"
        case _:
            for strobe in _strobes(register):
                yield f"{strobe} <= 1'b0;"
                yield f"if ({first if strobe.endswith('_read') else last}) {{{strobe}, waiting, answering}} <= 3'b110;"
            yield f"if (waiting && at_{name} && {name}_done) {{waiting, answering}} <= 2'b01;"
            if "r" in register.access:
                value = _loaded(f"{name}_rdata", WORD_BITS if register.kind == "block" else bits)
                yield f"if (waiting && at_{name} && is_read) {value}"


def module(block: Block) -> str:
    registers = list(block.registers.values())
    settings = [register for register in registers if register.kind == "setting"]
    words = max(register.words for register in registers)
    word_bits = max(1, _log2(words))
    parameters = [f"parameter {r.name.upper()} = 0" for r in registers if r.kind == "constant" and r.name != "identity"]
    ports = [
        "input  wire clk",
        "input  wire rst",
        *(_port("input  wire", f"reg_{name}", bits) for name, bits in _BUS),
        *(_port("output reg ", f"reg_{name}", bits) for name, bits in _ANSWER),
        *(port for register in registers for port in _ports(register)),
    ]
    masks = [f"({{{word_bits}{{at_{r.name}}}}} & {word_bits}'d{r.stride - 1})" for r in registers if r.words > 1]
    mask = " | ".join(masks) or "1'b0"
    readable = " || ".join(f"at_{r.name}" for r in registers if "r" in r.access)
    strobes = [strobe for register in registers for strobe in _strobes(register)]
    controls = [
        "asked",
        "writing",
        "reading",
        "waiting",
        "answering",
        "reg_done",
        *(f"{r.name}_commit" for r in settings),
    ]
    declarations = [
        f"reg [{ADDRESS_BITS - 1}:0] address;",
        f"reg [{WORD_BITS - 1}:0] data;",
        f"reg [{words * WORD_BITS - 1}:0] buffer = 0;",
        f"reg [{word_bits - 1}:0] word;",
        "reg asked, writing, reading, is_read, readable, waiting, answering;",
        *(f"reg at_{r.name}{f', {r.name}_commit' if r.kind == 'setting' else ''};" for r in registers),
        "",
        "wire unused = &{address, waiting, is_read};",
        *(wire for register in registers for wire in _wires(register)),
    ]
    statements = [
        "asked <= reg_write || reg_read;",
        "if (reg_write || reg_read) begin",
        "    {address, data, is_read} <= {reg_addr, reg_wdata, reg_read};",
        *(f"    at_{register.name} <= {_decoded(register)};" for register in registers),
        "end",
        "{writing, reading} <= {asked && !is_read, asked && is_read};",
        f"word <= address[{word_bits - 1}:0] & ({mask});",
        f"readable <= {readable};",
        "answering <= writing || reading;",
        "reg_done <= answering;",
        f"if (answering) reg_rdata <= readable{f' && word < {words}' if words < 1 << word_bits and words > 1 else ''}"
        + (" ? buffer[word * 32 +: 32] : 32'd0;" if words > 1 else " ? buffer : 32'd0;"),
        *(f"if (writing && word == {word}) buffer[{word * 32 + 31}:{word * 32}] <= data;" for word in range(words)),
        *(line for register in registers for line in ("", *_behaviour(block, register))),
        "",
        "if (rst) begin",
        *(f"    {name} <= 1'b0;" for name in controls + strobes),
        "    reg_rdata <= 32'd0;",
        *(f"    {_joined(r)} <= {r.layout.bits}'d{r.default};" for r in settings),
        "end",
    ]
    lines = [
        banner(block),
        "`default_nettype none",
        "",
        f"module nf_{block.name}_registers " + (f"#({', '.join(parameters)}) (" if parameters else "("),
        ",\n".join(f"    {port}" for port in ports),
        ");",
        *(f"    {line}".rstrip() for line in declarations),
        "",
        "    always @(posedge clk) begin",
        *(f"        {line}".rstrip() for line in statements),
        "    end",
        "endmodule",
        "",
        "`default_nettype wire",
    ]
    return "\n".join(lines) + "\n"
