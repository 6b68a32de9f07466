"""The map as a page of the manual."""

from collections.abc import Iterable, Iterator

from nfweave.fpga.registers.maps import WORD_BYTES, Block, Layout

_OPENING = """# FPGA registers

Generated from `fpga/registers/*.yaml` by `make reference`. Offsets are in bytes from the start of a block. A value
of several words is read from its first word up, and written likewise: the first word fetches all of it, and the last
makes all of it take effect. [The shell](../internals/fpga.md#registers) says where each block is on the bus."""


def _table(heading: str, rows: Iterable[Iterable[object]]) -> str:
    lines = (f"| {' | '.join(map(str, row))} |" for row in rows)
    return "\n".join([f"| {heading} |", "|---" * (heading.count("|") + 1) + "|", *lines])


def _fields(title: str, layout: Layout) -> Iterator[str]:
    yield f"{title}{f': {layout.about}' if layout.about else ''}"
    rows = ((f"{f.low + f.bits - 1}:{f.low}" if f.bits > 1 else f.low, f"`{f.name}`", f.about) for f in layout.fields)
    yield _table("Bits | Field | Meaning", rows)


def _section(block: Block) -> Iterator[str]:
    yield f"## {block.name}"
    yield block.about.strip()
    rows = []
    for r in block.registers.values():
        size = f"[{r.part}](#{r.part})" if r.part else f"{r.layout.bits}"
        size += f" × {r.entries}, {r.stride * WORD_BYTES} bytes apart" if r.entries > 1 else ""
        about = r.about.strip() + (f" (0x{r.default:x} after reset)" if r.default else "")
        rows.append((f"0x{r.address * WORD_BYTES:05x}", f"`{r.name}`", r.kind, r.access, size, about))
    if rows:
        yield _table("Offset | Register | Kind | Access | Bits | Meaning", rows)
    for register in block.registers.values():
        if not register.plain:
            yield from _fields(f"Register `{register.name}`", register.layout)
    for name, layout in block.layouts.items():
        yield from _fields(f"Layout `{name}`", layout)
    for kind, (name, layout) in enumerate(block.events.items(), 1):
        yield from _fields(f"Event {kind}, `{name}`", layout)
    for name, members in block.enums.items():
        yield f"Values of `{name}`: {', '.join(f'{value} `{member}`' for value, member in enumerate(members))}."
    if block.constants:
        yield f"Constants: {', '.join(f'`{name}` = {value}' for name, value in block.constants.items())}."


def page(blocks: Iterable[Block]) -> str:
    return "\n\n".join([_OPENING, *(part for block in blocks for part in _section(block))]) + "\n"
