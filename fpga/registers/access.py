"""Registers and fields by name, over anything that reads and writes 32-bit words."""

from typing import NamedTuple, Protocol

from nfweave.fpga.registers.maps import WORD_BITS, Block, Register, block

WORD_MASK = (1 << WORD_BITS) - 1


class Bus(Protocol):
    """Addresses count words."""

    def read(self, address: int) -> int: ...

    def write(self, address: int, value: int) -> None: ...


class Cell(NamedTuple):
    """A register, or one entry of a table.

    A wide value is fetched whole by a read of its first word, and takes effect with a write of its last. A block has
    one buffer for that, so two threads must not use a block at once.
    """

    bus: Bus
    register: Register
    address: int

    def read(self) -> int:
        self._check("r", "read")
        packed, read = 0, self.bus.read
        for word in range(self.register.words):
            packed |= read(self.address + word) << word * WORD_BITS
        return packed

    def fields(self) -> dict[str, int]:
        return self.register.layout.unpack(self.read())

    def write(self, packed: int = 0, /, **fields: int) -> None:
        """A number, or fields, of which those left out are zero."""
        self.rewrite(packed | self.register.layout.pack(**fields), None)

    def rewrite(self, packed: int, buffered: int | None) -> None:
        """It skips the words that the block's buffer has already.

        `buffered` is the last wide value that the block was given or gave. Narrow ones use only the first word.
        """
        self._check("w", "written")
        if not 0 <= packed < 1 << self.register.layout.bits:
            raise ValueError(f"{self.register.name} has {self.register.layout.bits} bits, which cannot hold {packed}")
        differing, last = -1 if buffered is None else packed ^ buffered | 1, self.register.words - 1
        for word in range(last):
            if differing >> word * WORD_BITS & WORD_MASK:
                self.bus.write(self.address + word, packed >> word * WORD_BITS & WORD_MASK)
        self.bus.write(self.address + last, packed >> last * WORD_BITS)

    def _check(self, access: str, done: str) -> None:
        if access not in self.register.access:
            raise ValueError(f"{self.register.name} cannot be {done}")


class Registers:
    """One block on a bus: `registers["status"].fields()`, `registers["rules", 3].write(allow=1)`."""

    def __init__(self, name: str, bus: Bus, base: int = 0) -> None:
        self.block: Block = block(name)
        self.bus = bus
        self.base = base

    def __getitem__(self, key: str | tuple[str, int]) -> Cell:
        name, index = (key, 0) if isinstance(key, str) else key
        register = self.block.registers[name]
        if not 0 <= index < register.entries:
            raise IndexError(f"{name} has {register.entries} entries, and so no entry {index}")
        return Cell(self.bus, register, self.base + register.address + index * register.stride)

    def part(self, name: str) -> "Registers":
        """A block inside this one."""
        cell = self[name]
        if cell.register.part is None:
            raise ValueError(f"{name} is not a block")
        return Registers(cell.register.part, self.bus, cell.address)
