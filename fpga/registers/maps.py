"""Reads the blocks' files, and gives each register its address and each field its bits. docs/internals/fpga.md has the
format."""

import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import yaml
from pydantic import BaseModel, ConfigDict

FOLDER = Path(__file__).parent
WORD_BITS = 32
WORD_BYTES = 4
ADDRESS_BITS = 16
EVENT_BITS = 256

Kind = Literal["setting", "status", "command", "table", "block", "constant"]


class Field(NamedTuple):
    name: str
    low: int
    bits: int
    about: str


@dataclass(frozen=True)
class Layout:
    """Fields, packed from bit 0."""

    fields: tuple[Field, ...]
    about: str = ""

    @cached_property
    def bits(self) -> int:
        return sum(field.bits for field in self.fields)

    @cached_property
    def _places(self) -> dict[str, tuple[int, int]]:
        """Each field's lowest bit, and its largest value."""
        return {name: (low, (1 << bits) - 1) for name, low, bits, _ in self.fields}

    def pack(self, **values: int) -> int:
        """Fields that are left out are zero."""
        packed, places = 0, self._places
        for name, value in values.items():
            if name not in places:
                raise ValueError(f"there is no field {name}")
            low, most = places[name]
            if not 0 <= value <= most:
                raise ValueError(f"{name} has {most.bit_length()} bits, which cannot hold {value}")
            packed |= value << low
        return packed

    def unpack(self, packed: int) -> dict[str, int]:
        return {name: packed >> low & most for name, (low, most) in self._places.items()}


class Register(NamedTuple):
    name: str
    kind: Kind
    about: str
    layout: Layout
    address: int
    entries: int
    stride: int
    """Words from one entry to the next. Of a block, its size."""
    access: str
    default: int
    part: str | None

    @property
    def words(self) -> int:
        return -(-self.layout.bits // WORD_BITS)

    @property
    def span(self) -> int:
        """A power of two, to which the address is aligned."""
        return self.stride * _power_of_two(self.entries)

    @property
    def plain(self) -> bool:
        """It is one number, with no named fields."""
        return [field.name for field in self.layout.fields] == ["value"]


class Block(NamedTuple):
    name: str
    about: str
    core: bool
    registers: Mapping[str, Register]
    layouts: Mapping[str, Layout]
    events: Mapping[str, Layout]
    """Their kinds count from 1, in this order."""
    enums: Mapping[str, tuple[str, ...]]
    constants: Mapping[str, int]

    @property
    def identity(self) -> int:
        """Changes with the map, so that a host never drives logic that was built from another."""
        shapes = [(r.name, r.address, r.entries, r.part and block(r.part).identity) for r in self.registers.values()]
        layouts = [*(r.layout for r in self.registers.values()), *self.layouts.values(), *self.events.values()]
        fields = [field[:3] for layout in layouts for field in layout.fields]
        return zlib.crc32(repr((self.name, shapes, fields, self.enums, self.constants)).encode())

    @property
    def size(self) -> int:
        return _power_of_two(max((r.address + r.span for r in self.registers.values()), default=2))

    def event(self, data: int) -> tuple[str, dict[str, int]]:
        """An event's name and fields, `slot` among them."""
        kind = _layout(_EVENT_HEAD).unpack(data)["kind"]
        if not 1 <= kind <= len(self.events):
            raise ValueError(f"{self.name} has no event of kind {kind}")
        name, layout = list(self.events.items())[kind - 1]
        return name, layout.unpack(data)


_Fields = dict[str, int | tuple[int, str]]
_EVENT_HEAD: _Fields = {"slot": (8, "The chain"), "kind": (8, "Which event this is")}


class _WrittenLayout(BaseModel):
    model_config = ConfigDict(extra="forbid")
    about: str = ""
    fields: _Fields = {}
    layout: str | None = None
    """One of `layouts`, or `block.layout`. Its fields come before `fields`."""


class _WrittenRegister(_WrittenLayout):
    kind: Kind
    bits: int = 1
    entries: int = 1
    access: Literal["r", "w", "rw"] = "rw"
    default: int | dict[str, int] = 0
    block: str | None = None


class _WrittenBlock(BaseModel):
    model_config = ConfigDict(extra="forbid")
    about: str
    core: bool = False
    registers: dict[str, _WrittenRegister] = {}
    layouts: dict[str, _WrittenLayout] = {}
    events: dict[str, _WrittenLayout] = {}
    enums: dict[str, tuple[str, ...]] = {}
    constants: dict[str, int] = {}


_IDENTITY = {"identity": _WrittenRegister(kind="constant", bits=32, about="A digest of this block's map")}
_GEOMETRY = {
    name: _WrittenRegister(kind="constant", bits=32, about=f"The {name.upper()} that it was built with")
    for name in ("width", "depth", "chains")
}
_ACCESS = {"setting": "rw", "status": "r", "constant": "r", "command": "w"}


def _power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()


def _layout(fields: Mapping[str, Any], about: str = "") -> Layout:
    placed: list[Field] = []
    for name, written in fields.items():
        bits, text = (written, "") if isinstance(written, int) else written
        placed.append(Field(name, sum(field.bits for field in placed), bits, text))
    return Layout(tuple(placed), about)


@cache
def _written(name: str) -> _WrittenBlock:
    return _WrittenBlock.model_validate(yaml.safe_load((FOLDER / f"{name}.yaml").read_text()))


def _fields(home: str, written: _WrittenLayout) -> _Fields:
    if written.layout is None:
        return written.fields
    owner, _, name = written.layout.rpartition(".")
    return _fields(owner or home, _written(owner or home).layouts[name]) | written.fields


def _placed(home: str, registers: Iterable[tuple[str, _WrittenRegister]]) -> Iterable[Register]:
    """Small ones first, so that alignment wastes little."""
    unplaced = []
    for name, written in registers:
        layout = _layout(_fields(home, written) or {"value": written.bits})
        stride = block(written.block).size if written.block else _power_of_two(-(-layout.bits // WORD_BITS))
        default = written.default if isinstance(written.default, int) else layout.pack(**written.default)
        access = _ACCESS.get(written.kind, written.access)
        unplaced.append(
            Register(
                name, written.kind, written.about, layout, 0, written.entries, stride, access, default, written.block
            )
        )
    address = 0
    for register in sorted(unplaced, key=lambda register: register.span):
        address += -address % register.span
        yield register._replace(address=address)
        address += register.span
    if address > (window := _written("shell").constants["window_words"]):
        raise ValueError(f"{home} takes {address} words, and a block has {window}")


@cache
def block(name: str) -> Block:
    written = _written(name)
    registers = _IDENTITY | (_GEOMETRY if written.core else {}) | written.registers if written.registers else {}
    events = {key: _layout(_EVENT_HEAD | _fields(name, event), event.about) for key, event in written.events.items()}
    for key, event in events.items():
        if event.bits > EVENT_BITS:
            raise ValueError(f"{name}'s event {key} takes {event.bits} bits, and an event has {EVENT_BITS}")
    return Block(
        name,
        written.about,
        written.core,
        {register.name: register for register in _placed(name, registers.items())},
        {key: _layout(_fields(name, layout), layout.about) for key, layout in written.layouts.items()},
        events,
        written.enums,
        written.constants,
    )


def blocks() -> list[Block]:
    return [block(path.stem) for path in sorted(FOLDER.glob("*.yaml"))]


def identify(identity: int) -> Block | None:
    """The block whose first word reads so."""
    return next((each for each in blocks() if each.identity == identity), None)


def drop_reasons() -> tuple[str, ...]:
    """By number. The first, `none`, is no drop."""
    return block("boundary").enums["drop"]
