"""The host's side of a core's flow table."""

import secrets
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from ipaddress import IPv4Address
from itertools import count
from typing import NamedTuple

from nfweave.fpga.registers import Registers
from nfweave.models.drivers import DriverError, RefusedError
from nfweave.models.flows import HASHES, FlowKey
from nfweave.models.units import MICROSECOND, SECOND

_ROUND = 16 * SECOND // MICROSECOND
"""In which upkeep visits every entry."""

_Outcome = Mapping[str, int]


class Entry(NamedTuple):
    slot: int
    key: int
    value: int
    version: int = 1
    note: int = 0
    barred: bool = False
    expires: int = 0
    """By the core's clock, in microseconds."""


def promised(depth: int) -> int:
    """How many entries a table shares out.

    A flow within its chain's share finds no place only if all eight of its ways hold entries that it may not take.
    At three eighths that is at worst one flow in 2,500, whatever the other chains do. At half it is one in 256.
    """
    return depth * 3 // 8


def depth_for(flows: int) -> int:
    """The least depth that promises so many."""
    return next(1 << bits for bits in count() if promised(1 << bits) >= flows)


def microseconds(nanoseconds: int) -> int:
    """Rounded up, which is exact for a timeout between packets that are stamped in microseconds."""
    return -(-nanoseconds // MICROSECOND)


def pack_key(key: FlowKey) -> int:
    """As nf_parser gives it."""
    return int(key.src) << 72 | int(key.dst) << 40 | key.src_port << 24 | key.dst_port << 8 | key.proto


def unpack_key(key: int) -> FlowKey:
    src, dst = IPv4Address(key >> 72), IPv4Address(key >> 40 & 0xFFFFFFFF)
    return FlowKey(src, dst, key & 0xFF, key >> 24 & 0xFFFF, key >> 8 & 0xFFFF)


def note_of(flow_hash: int) -> int:
    """A record keeps the hash that it arrived with, which its key need not give."""
    return HASHES | flow_hash


def hash_of(note: int, key: FlowKey) -> int:
    return note % HASHES if note else key.flow_hash()


class FlowTable:
    """Make one while the table is empty, as it draws the secret of the hash."""

    def __init__(self, registers: Registers, depth: int, clock: Callable[[], int]) -> None:
        self.registers, self.depth, self.clock = registers, depth, clock
        self._order, self._walker, self._outcome, self._found = (
            registers[name] for name in ("order", "walk", "outcome", "met")
        )
        self._buffered: int | None = None
        self._shares: dict[int, int] = {}
        self._mark = self._tended = 0
        self._kept = clock()
        self._marks = 1 << registers.block.constants["mark_bits"]
        registers["seed"].write(secrets.randbits(registers["seed"].register.layout.bits))

    def check(self, function: str, reserved: Mapping[int, int]) -> None:
        if (total := sum(reserved.values())) > promised(self.depth):
            raise RefusedError(f"'{function}' would keep {total:,} flows, and can promise {promised(self.depth):,}")

    def share(self, reserved: Mapping[int, int]) -> None:
        """Give each of these slots what it has reserved and an equal part of the rest, and any other slot nothing."""
        spare = (promised(self.depth) - sum(reserved.values())) // max(len(reserved), 1)
        before, self._shares = self._shares, {slot: flows + spare for slot, flows in reserved.items()}
        for slot in before.keys() | self._shares.keys():
            if before.get(slot) != self._shares.get(slot):
                self.registers["share"].write(slot=slot, entries=self._shares.get(slot, 0))
        if any(entries != before.get(slot, entries) for slot, entries in self._shares.items()):
            self.tend()

    def upkeep(self) -> None:
        """Tend a part, by the time that has passed.

        The sweeper has only idle cycles, and until it comes, a slot's expired flows count against its share.
        """
        now = self.clock()
        due = min((now - self._kept) * self.depth // _ROUND, self.depth)
        if len(self._shares) > 1 and due > 0:
            self._kept, end = now, self._tended + due
            while self._tended < end:
                first = self._tended % self.depth
                self._tended += self._stint("tend", 0, first)["next"] - first

    def get(self, slot: int, key: int) -> Entry | None:
        return self._met(self._send("get", slot=slot, key=key))

    def delete(self, slot: int, key: int) -> Entry | None:
        """Gives what it deleted."""
        return self._met(self._send("delete", slot=slot, key=key))

    def bar(self, slot: int, key: int, barred: bool) -> None:
        self._send("bar", slot=slot, key=key, barred=barred)

    def exchange(
        self,
        slot: int,
        leaving: Collection[int],
        arriving: Sequence[tuple[Entry, int]],
        yields: Callable[[Entry], bool] = lambda _: False,
    ) -> None:
        """Delete some keys, then put entries with their lifetimes. With no room for one, undo it all and refuse.

        An entry whose version is as high stays, unless it `yields`. A key that is in both is gone only for a moment.
        """
        replaced = {entry.key for entry, _ in arriving}.intersection(leaving)
        undo = {key: entry for key in leaving if key not in replaced and (entry := self.delete(slot, key))}
        added: set[int] = set()
        for entry, lifetime in arriving:
            if entry.key in replaced:
                replaced.remove(entry.key)
                undo |= {entry.key: old} if (old := self.delete(slot, entry.key)) else {}
            own = self._met(outcome := self._put(entry, lifetime))
            while own and own.version >= entry.version and yields(own):
                undo.setdefault(entry.key, own)
                self._send("delete", slot=slot, key=entry.key)
                own = self._met(outcome := self._put(entry, lifetime))
            if outcome["full"]:
                for key in added:
                    self._send("delete", slot=slot, key=key)
                for each in undo.values():
                    self._put(each, max(each.expires - self.clock(), 0))
                raise RefusedError(f"the flow table has no room for {len(arriving):,} more flows")
            if own is None or own.version < entry.version:
                if own and entry.key not in added:
                    undo.setdefault(entry.key, own)
                added.add(entry.key)

    def mark(self) -> int:
        """Given to `entries` as `since`, it selects those that are opened or changed from now on."""
        self._mark += 1
        self.registers["mark"].write(self._mark % self._marks)
        return self._mark

    def entries(self, slot: int, since: int = 0) -> list[Entry]:
        """The slot's live entries. Marks wrap, so one that last changed 65,536 marks earlier is given again."""
        narrow = since > 0 and 0 <= self._mark - since < self._marks // 2
        self.registers["since"].write(mark=since % self._marks, enabled=narrow)
        return [entry for outcome in self._walk("find", slot) if (entry := self._met(outcome))]

    def count(self, slot: int) -> int:
        return sum(self.registers["tally"].read() for _ in self._walk("count", slot))

    def clear(self, slot: int) -> None:
        list(self._walk("clear", slot))

    def tend(self) -> None:
        """Do at once what the sweeper does in time: free what has expired, and apply the shares."""
        list(self._walk("tend", 0))

    def _put(self, entry: Entry, lifetime: int) -> _Outcome:
        """For `lifetime` microseconds, unless a version as high is there."""
        slot, key, value, version, note, barred, _ = entry
        fields = {"slot": slot, "key": key, "value": value, "version": version, "note": note, "barred": barred}
        if (outcome := self._send("put", lifetime=lifetime, **fields))["full"]:
            self.tend()  # the slot's expired entries may still count against it
            return self._send("put", lifetime=lifetime, **fields)
        return outcome

    def _send(self, action: str, **fields: int) -> _Outcome:
        order = self._order.register.layout.pack(action=self.registers.block.enums["action"].index(action), **fields)
        buffered, self._buffered = self._buffered, None  # in case a write fails halfway
        self._order.rewrite(order, buffered)
        self._buffered = order
        return self._outcome.fields()

    def _met(self, outcome: _Outcome) -> Entry | None:
        if not outcome["found"]:
            return None
        self._buffered = None
        self._buffered = packed = self._found.read()
        key, slot, value, version, note, barred, expires = self._found.register.layout.unpack(packed).values()
        return Entry(slot, key, value, version, note, bool(barred), expires)

    def _walk(self, errand: str, slot: int) -> Iterator[_Outcome]:
        """The outcome of each stint."""
        first = 0
        while first < self.depth:
            yield (outcome := self._stint(errand, slot, first))
            first = outcome["next"]

    def _stint(self, errand: str, slot: int, first: int) -> _Outcome:
        self._walker.write(errand=self.registers.block.enums["errand"].index(errand), slot=slot, first=first)
        outcome = self._outcome.fields()
        if outcome["next"] <= first:
            raise DriverError("the flow table does not answer")
        return outcome
