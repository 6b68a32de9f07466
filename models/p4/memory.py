"""What the control plane can do with a running program's registers and counters, by their own names."""

from array import array
from collections.abc import Sequence
from typing import Protocol

from nfweave.models.p4.changes import Swap


class Memory(Protocol):
    def read(self, register: str, start: int = 0, count: int | None = None) -> "array[int]":
        """By default, to its end."""

    def read_together(self, registers: Sequence[str], start: int = 0, count: int | None = None) -> "list[array[int]]":
        """Cells with the same index are from one moment, so a record that spans the registers is never torn."""

    def rows(self, registers: Sequence[str], indices: Sequence[int]) -> list[tuple[int, ...]]:
        """What the registers have at each index, from one moment."""

    def stamped(self, register: str, since: int) -> Sequence[int]:
        """The indices of cells that are not zero, and whose low 32 bits are those of a time from `since` on.

        With 0, of any time. One from some 72 minutes earlier may seem to be too.
        """

    def counter(self, name: str) -> "tuple[array[int], array[int]]":
        """Its packets and its bytes."""

    def swap(self, groups: Sequence[Swap]) -> list[bool]:
        """Which of them were written. They are tried in order."""

    def now(self) -> int:
        """The timestamp that a packet would get, in µs."""
