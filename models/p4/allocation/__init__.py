"""Loads, changes and removes virtual data planes, as lists of changes. It writes to no switch itself."""

import struct
from collections.abc import Collection, Iterator, Sequence
from itertools import count
from typing import NamedTuple

from nfweave.models.p4 import ir
from nfweave.models.p4.allocation import checking, linking, placing, updates
from nfweave.models.p4.allocation.checking import check_contents
from nfweave.models.p4.allocation.planes import Guest, Lodging, Placement, Plane, Visit
from nfweave.models.p4.allocation.updates import Held, Update
from nfweave.models.p4.changes import Change, Entry
from nfweave.models.p4.pipeline import sizes
from nfweave.models.p4.pipeline.primitives import HOST_HEADER

__all__ = ["Allocator", "Guest", "Placement", "Plane", "Update", "Visit", "check_contents", "entries"]

_HOST_HEADER = struct.Struct(">4H2I")


class Heard(NamedTuple):
    plane: str
    guest: str
    digest: str
    values: tuple[int, ...]


class Handed(NamedTuple):
    plane: str
    guest: str
    frame: bytes
    reverse: bool


def entries(plane: Plane, placement: Placement) -> list[Change]:
    """All that it holds on the switch, but for what its packets wrote."""
    return updates.held(plane, placement).changes()


class Allocator:
    """One update must be committed, or given up, before the next is asked for."""

    def __init__(self, trunks: Collection[int] = (0,), together: int = 1) -> None:
        """`trunks` are the ports that NSH may come by. `together` is how many entries one atomic write may have."""
        self._together = together
        self._trunks = tuple(trunks)
        self._held: dict[str, Held] = {}
        self._tags: dict[int, tuple[str, Lodging]] = {}
        self._last_tag = 0

    @property
    def placements(self) -> dict[str, Placement]:
        return {name: each.placement for name, each in self._held.items()}

    def base(self) -> list[Entry]:
        """What the switch holds with no plane."""
        trunks = (Entry("ports", (port,), "trunk") for port in self._trunks)
        return [*trunks, Entry("ports", (ir.HOST_PORT,), "resume"), linking.no_version()]

    def load(self, name: str, plane: Plane) -> Update:
        """In place of any of that name, whose guests hand on their state by name. Raises BadValueError."""
        checking.check(plane, [each.plane for other, each in self._held.items() if other != name], self._trunks)
        old = self._held.get(name)
        placement = placing.placed(plane, old.placement if old else None, self.placements.values(), self._new_tags())
        return updates.loading(name, old, plane, placement, self._together)

    def remove(self, name: str) -> Update:
        return updates.removing(name, self._held[name])

    def commit(self, update: Update) -> None:
        self._hold(update.name, update.after)

    def adopt(self, name: str, plane: Plane, placement: Placement) -> None:
        """Take over one that an earlier allocator loaded."""
        self._hold(name, updates.held(plane, placement))

    def _new_tags(self) -> Iterator[int]:
        """They go round, so that a late digest is never taken for a later program's."""
        return (tag for number in count(self._last_tag + 1) if (tag := number % (1 << 32)) and tag not in self._tags)

    def _hold(self, name: str, held: Held | None) -> None:
        if old := self._held.pop(name, None):
            for lodging in old.placement.lodgings:
                del self._tags[lodging.tag]
        if held:
            self._held[name] = held
            self._tags |= {lodging.tag: (name, lodging) for lodging in held.placement.lodgings}
            self._last_tag = max(self._last_tag, *self._tags, 0)

    def placement(self, plane: str) -> Placement:
        return self._held[plane].placement

    def _lodging(self, plane: str, guest: str) -> Lodging:
        return {each.guest: each for each in self.placement(plane).lodgings}[guest]

    def cells(
        self, plane: str, guest: str, name: str, start: int = 0, count: int | None = None
    ) -> list[tuple[int, int]]:
        """Where cells of a register or counter lie in the pipeline's `cells`, as starts and counts.

        A counter has two for each index: packets and bytes. Raises KeyError or IndexError.
        """
        array = {each.name: each for each in self._lodging(plane, guest).arrays if each.kind != "meters"}[name]
        end = array.size if count is None else start + count
        if not 0 <= start <= end <= array.size:
            raise IndexError(f"{name} has {array.size} cells")
        runs, first = [], 0
        for page, length in array.pages:
            low, high = max(start, first), min(end, first + length * sizes.PAGE)
            if low < high:
                runs.append((page * sizes.PAGE + low - first, high - low))
            first += length * sizes.PAGE
        return runs

    def tallies(self, plane: str, guest: str) -> int:
        """The first of its cells in `tallies`, as in sizes.PROGRAM_TALLIES. Only visits count packets and bytes."""
        return self._lodging(plane, guest).tallies

    def digest(self, fields: Sequence[int]) -> Heard | None:
        """From the pipeline's own. None if its program has gone."""
        label, *words = fields
        if label >> 32 not in self._tags:
            return None
        name, lodging = self._tags[label >> 32]
        held, number = self._held[name], label >> 16 & 0xFFFF
        digests = list(held.plane.guests[lodging.guest].compiled.program.digests.values())
        if label != linking.label(held.placement.number, lodging.tag, number) or number >= len(digests):
            return None
        bits, values = sum(word << ir.WORD * place for place, word in enumerate(words)), []
        for field in reversed(digests[number].fields):
            bits, value = divmod(bits, 1 << field.width)
            values.append(value)
        return Heard(name, lodging.guest, digests[number].name, tuple(reversed(values)))

    def handed(self, packet: bytes) -> Handed | None:
        """From one that left by ir.HOST_PORT. Sent in again by that port, it meets the same guest again."""
        if len(packet) < HOST_HEADER:
            return None
        number, _, port, outer, tag, _ = _HOST_HEADER.unpack_from(packet)
        if tag not in self._tags or self._held[self._tags[tag][0]].placement.number != number:
            return None
        return Handed(self._tags[tag][0], self._tags[tag][1].guest, packet[HOST_HEADER + outer :], port == 2)
