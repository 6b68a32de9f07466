"""Turns a table's entries, from the source or the control plane, into values, masks and priorities."""

from collections.abc import Sequence
from itertools import product
from math import prod
from typing import TypeAlias

from nfweave.models.errors import BadValueError
from nfweave.models.p4 import ir

Pattern: TypeAlias = tuple[int, int]
"""A value and its mask."""


def is_ordered(table: ir.Table) -> bool:
    """Whether its entries have priorities of their own. Otherwise the longest prefix wins."""
    return any(key.kind not in ("exact", "lpm") for key in table.keys)


def numbered(table: ir.Table, call: ir.Call, number: int) -> ir.Call:
    return ir.Call(call.action, (*call.args, number)) if table.numbered else call


class Rows:
    """A table's entries so far, beginning with those that it already has."""

    def __init__(self, table: ir.Table, most: int) -> None:
        self._table, self._most = table, most
        self._ordered = is_ordered(table)
        self._keys = [(key, (1 << key.width) - 1) for key in table.keys]
        self._seen = {(entry.values, entry.masks) for entry in table.entries}
        self.entries = list(table.entries)
        self.count = 1 + max((entry.call.args[-1] for entry in table.entries), default=-1) if table.numbered else 0
        """The number that the next entry gets."""

    def add(self, choices: Sequence[Sequence[Pattern]], priority: int, call: ir.Call) -> None:
        """`choices` has, for each key, the patterns of which one must fit. Raises BadValueError."""
        for (key, every), patterns in zip(self._keys, choices, strict=True):
            if key.kind == "exact" and patterns[0][1] != every:
                raise BadValueError(f"exact key {key.name} needs one value")
            if key.kind == "lpm" and (rest := every - patterns[0][1]) & rest + 1:
                raise BadValueError(f"the mask of lpm key {key.name} is not a prefix")
        if len(self.entries) + prod(map(len, choices)) > self._most:
            raise BadValueError(
                f"table {self._table.name} holds at most {self._most:,} entries",
                "a range takes an entry for each of its prefixes" if self._ordered else None,
            )
        if not self._ordered:
            prefixes = (
                patterns[0][1] for (key, _), patterns in zip(self._keys, choices, strict=True) if key.kind == "lpm"
            )
            priority = 1 + sum(mask.bit_count() for mask in prefixes)
        call = numbered(self._table, call, self.count)
        self.count += 1
        for patterns in product(*choices):
            values, masks = zip(*patterns, strict=True)
            if not self._ordered and (values, masks) in self._seen:
                raise BadValueError(f"table {self._table.name} has two entries with the same match")
            self._seen.add((values, masks))
            self.entries.append(ir.Entry(values, masks, priority, call))

    def steady(self) -> tuple[ir.Entry, ...]:
        """The highest priority first, and of equals the earlier.

        Priorities stay when an entry is appended, or comes or goes among its like, so a switch need not write the
        others again. Neighbours that cannot both fit a packet share a priority.
        """
        entries = sorted(self.entries, key=lambda entry: -entry.priority)
        if not self._ordered:
            return tuple(entries)
        made, priority, masks, seen = [], self._most + 1, None, set[tuple[int, ...]]()
        for entry in entries:
            if entry.masks != masks or entry.values in seen:
                priority, masks, seen = priority - 1, entry.masks, set()
            seen.add(entry.values)
            made.append(ir.Entry(entry.values, masks, priority, entry.call))
        return tuple(made)
