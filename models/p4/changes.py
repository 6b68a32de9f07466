"""What can be written to a switch's pipeline, by name and in plain integers."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

Match: TypeAlias = int | tuple[int, int]
"""A value, for an exact field; (value, mask) for a ternary one; (value, prefix length) for an lpm one."""


class Entry(NamedTuple):
    """It replaces one with the same key and priority."""

    table: str
    key: tuple[Match, ...] | None
    """None for the default action."""
    action: str | None
    """None to remove it."""
    args: tuple[int, ...] = ()
    priority: int = 0
    """The highest wins. It counts only in a table with a ternary field, where P4Runtime wants it from 1."""


class Cells(NamedTuple):
    register: str
    start: int
    values: Sequence[int]


class Fill(NamedTuple):
    """It holds up no packet, so it is for cells that none is using."""

    register: str
    start: int
    length: int
    value: int = 0


class Pause(NamedTuple):
    """The packets of these NSH paths wait ahead of the pipeline, but for probes. With no paths, those that wait run."""

    owner: str
    paths: tuple[int, ...] = ()
    seconds: float = 0


class Rates(NamedTuple):
    """RFC 2698's committed and peak rates, a second, and bursts."""

    cir: int
    cbs: int
    pir: int
    pbs: int


class Meter(NamedTuple):
    """Setting one fills its buckets."""

    array: str
    position: int
    rates: Rates | None
    """With none, every packet is green."""


Change: TypeAlias = Entry | Cells | Meter

Swap: TypeAlias = Sequence[tuple[str, int, int | None, int]]
"""For some cells: the register, the index, the value that it must have (None for any) and the one that it gets. They
are written between the same two packets, or not at all."""

MOST_READ = 2048
"""The cells that can be read, or swapped, between the same two packets."""
