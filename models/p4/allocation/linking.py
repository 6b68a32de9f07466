"""The entries of one version of a virtual data plane: its programs' stages, joined to each other and to its ports."""

import zlib
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from typing import NamedTuple, TypeAlias

from nfweave.models.p4 import ir
from nfweave.models.p4.allocation.planes import Placement, Plane
from nfweave.models.p4.changes import Entry
from nfweave.models.p4.compiler import terms
from nfweave.models.p4.compiler.mapping import next_position
from nfweave.models.p4.compiler.sequencing import GROUPS
from nfweave.models.p4.compiler.stages import ENTRIES, Act, Column, Leave, Link, Match, Operand
from nfweave.models.p4.ir import ones
from nfweave.models.p4.pipeline import entrance, sizes
from nfweave.models.p4.pipeline.primitives import name_of

_PACKETS, _BYTES, _DROPS = range(len(sizes.PROGRAM_TALLIES))
_PRIORITIES = 2 * sizes.ENTRIES
"""More than a tenant's table can have."""
_INLET, _TAG = Column(sizes.column("inlet"), 32), Column(sizes.column("inlet") + 32, 32)


class _Outcome(NamedTuple):
    """An action, but for whether its `stage` waits for the next pass."""

    ending: str
    stage: int | None = None
    last: tuple[int, ...] = ()
    run: tuple[str, ...] = ()
    args: tuple[int, ...] = ()


_Row: TypeAlias = tuple[Sequence[Column], Sequence[int], Sequence[int], _Outcome]
_FINISH = _Outcome("finish")


def _otherwise(outcome: _Outcome) -> _Row:
    return (), (), (), outcome


def _when(column: Column, value: int, outcome: _Outcome) -> _Row:
    return (column,), (value,), (ones(64),), outcome


def label(plane: int, tag: int, digest: int) -> int:
    """In a digest, its first two bytes are the plane's number, as they are in a packet for the host."""
    return tag << 32 | digest << 16 | int.from_bytes(plane.to_bytes(2), "little")


def no_version() -> Entry:
    """Drops the packets of a plane that is not live."""
    anything, tally = ((0, 0),) * len(sizes.COLUMNS), sizes.SWITCH_DROPS.index("unclaimed")
    return Entry(sizes.table_name(0), (entrance.NO_VERSION, *anything), "drop", (tally,), 1)


def link(plane: Plane, placement: Placement) -> tuple[int, list[Entry]]:
    """Its first stage, and the entries of all."""
    linker = _Linker(plane, placement)
    start = linker.start()
    while linker.waiting:
        linker.waiting.pop()()
    return start, linker.entries


class _Linker:
    def __init__(self, plane: Plane, placement: Placement) -> None:
        self.plane, self.placement = plane, placement
        self.entries: list[Entry] = []
        self.waiting: list[Callable[[], None]] = []
        self._stages: dict[Hashable, int] = {}
        self._numbers: set[int] = set()
        self.guests: dict[str, _Guest] = {}
        slot = int(not plane.ports)
        for name in plane.guests:
            self.guests[name] = _Guest(self, name, slot)
            slot += plane.guests[name].compiled.slots + (not plane.ports)

    def stage(self, name: Hashable, position: int, write: Callable[[int], None]) -> int:
        """Its number comes from its name, so that it stays when other stages come and go."""
        if name not in self._stages:
            number = zlib.crc32(repr(name).encode())
            while number in self._numbers:
                number = number + 1 & ones(sizes.VERSION_SHIFT)
            self._numbers.add(number)
            number |= self.placement.version << sizes.VERSION_SHIFT | self.placement.number << sizes.PLANE_SHIFT
            self._stages[name] = number | position % sizes.TABLES << sizes.TABLE_SHIFT
            self.waiting.append(partial(write, self._stages[name]))
        return self._stages[name]

    def add(self, stage: int, outcome: _Outcome, key: tuple[tuple[int, int], ...] = (), priority: int = 0) -> None:
        position, onward = stage >> sizes.TABLE_SHIFT, []
        if outcome.stage is not None:
            onward.append(outcome.stage + sizes.NEXT_PASS * (outcome.stage >> sizes.TABLE_SHIFT <= position))
        action, args = name_of(outcome.run, outcome.ending), (*outcome.args, *onward, *outcome.last)
        self.entries.append(Entry(sizes.table_name(position), (stage, *key), action, args, priority))

    def add_row(self, stage: int, row: _Row, priority: int, args: tuple[int, ...] = ()) -> None:
        if key := _key(*row[:3], args):
            self.add(stage, row[3], key, priority)

    def add_rows(self, rows: Iterable[_Row], stage: int, args: tuple[int, ...] = ()) -> None:
        for priority, row in enumerate(reversed(list(rows)), 1):
            self.add_row(stage, row, priority, args)

    def start(self) -> int:
        if self.plane.ports and self.guests:
            return next(iter(self.guests.values())).start()
        if self.plane.ports:
            return self.stage(
                "start", 1, partial(self.add, outcome=_Outcome("send", last=(self.plane.ports.get(0, ir.DROP_PORT),)))
            )
        rows = [
            *(
                _when(_TAG, each.lodging.tag, _Outcome("go", each.start()))
                for each in self.guests.values()
                if each.hosted
            ),
            *(
                _when(_INLET._replace(width=64), entrance.inlet(*at), self.entering(visit.guests))
                for at, visit in self.plane.visits.items()
            ),
            _otherwise(_Outcome("drop", last=(sizes.SWITCH_DROPS.index("unclaimed"),))),
        ]
        return self.stage("start", 0, partial(self.add_rows, rows))

    def entering(self, guests: Sequence[str]) -> _Outcome:
        """The first of these, which a visit has yet to meet."""
        if not guests:
            return _FINISH
        guest = self.guests[guests[0]]
        tallies = guest.lodging.tallies
        return _Outcome("go", guest.start(), run=("tally",), args=(tallies + _PACKETS, tallies + _BYTES))


_FIELDS = [(sizes.column(name), ones(width)) for name, width in sizes.COLUMNS.items()][1:]
_WINDOW = ones(sizes.COLUMNS["window"])


@lru_cache(maxsize=256)
def _fields(value: int, mask: int) -> tuple[tuple[int, int], ...]:
    return tuple((value >> low & every, mask >> low & every) for low, every in _FIELDS)


def _key(
    columns: Sequence[Column], values: Sequence[int], masks: Sequence[int], args: tuple[int, ...]
) -> tuple[tuple[int, int], ...] | None:
    """None if no packet can fit."""
    value = mask = 0
    for (low, width, flip), wanted, cared in zip(columns, values, masks, strict=True):
        seen = wanted ^ terms.value_of(flip, args) & cared if flip else wanted
        visible = (cared & ones(width)) << low
        if seen >> width or (seen << low ^ value) & mask & visible:
            return None
        value, mask = value | seen << low, mask | visible
    return (value & _WINDOW, mask & _WINDOW), *_fields(value & ~_WINDOW, mask & ~_WINDOW)


class _Guest:
    def __init__(self, linker: _Linker, name: str, slot: int) -> None:
        self._linker, self._plane, self._name = linker, linker.plane, name
        guest = self._plane.guests[name]
        self._compiled, self._contents, self.hosted = guest.compiled, guest.contents, guest.hosted
        self._first = slot * sizes.SLOT_TABLES
        self._after = self._first + guest.compiled.slots * sizes.SLOT_TABLES
        self.lodging = next(each for each in linker.placement.lodgings if each.guest == name)
        self._links = {Link(array.kind, array.name): array.directory for array in self.lodging.arrays} | {
            Link("digest", digest): label(linker.placement.number, self.lodging.tag, number)
            for number, digest in enumerate(guest.compiled.program.digests)
        }
        self._drop = _Outcome("drop", last=(self.lodging.tallies + _DROPS,))

    def start(self) -> int:
        return self._stage(self._compiled.start, ())

    def _stage(self, stage: Act | Match, args: tuple[int, ...]) -> int:
        name = self._name, stage.number, *(terms.value_of(each, args) for each in stage.arguments)
        return self._linker.stage(name, self._first + stage.position, partial(self._write, stage, args))

    def _write(self, stage: Act | Match, args: tuple[int, ...], number: int) -> None:
        if isinstance(stage, Act):
            self._linker.add(number, self._outcome(stage, args))
        elif stage.kind == "branch":
            outcomes = [self._outcome(target, args) for target in stage.targets]
            rows = ((stage.columns, values, masks, outcomes[target]) for values, masks, target in stage.rows)
            self._linker.add_rows(rows, number, args)
        elif stage.kind == "leave":
            self._linker.add_rows(self._exits(stage, args), number, args)
        elif stage.table == GROUPS:
            self._linker.add_rows(self._members(stage), number)
        else:
            self._table(stage, number)

    def _table(self, stage: Match, number: int) -> None:
        table, filling = self._compiled.program.tables[stage.table], self._contents.tables[stage.table]
        actions = {action.name: place for place, action in enumerate(table.actions)}
        parts = [
            (place, sum(each.width for each in key.parts[n + 1 :]), ones(part.width))
            for place, key in enumerate(table.keys)
            for n, part in enumerate(key.parts)
        ]
        outcomes: dict[ir.Call, _Outcome] = {}
        missed = self._outcome(stage.targets[len(actions) + actions[filling.default.action]], filling.default.args)
        for band, (first_values, first_masks, target) in enumerate(reversed(stage.rows)):
            lowest = 1 + band * _PRIORITIES
            outcome = missed if target == ENTRIES else self._outcome(stage.targets[target], ())
            self._linker.add_row(
                number, (stage.columns[: len(first_values)], first_values, first_masks, outcome), lowest
            )
            for entry in filling.entries if target == ENTRIES else ():
                if entry.call not in outcomes:
                    outcomes[entry.call] = self._outcome(stage.targets[actions[entry.call.action]], entry.call.args)
                values = [*first_values, *(entry.values[place] >> low & every for place, low, every in parts)]
                masks = [*first_masks, *(entry.masks[place] >> low & every for place, low, every in parts)]
                self._linker.add_row(
                    number, (stage.columns, values, masks, outcomes[entry.call]), lowest + entry.priority
                )

    def _members(self, stage: Match) -> Iterator[_Row]:
        """In a chain, only one copy can go on."""
        exactly = ones(16), ones(8)
        for group, ports in self._contents.groups.items():
            if not self._plane.ports:
                columns = *stage.columns, Column(sizes.column("port"), 9)
                for port in {1, 2}.intersection(ports):
                    yield columns, (group, 0, 3 - port), (*exactly, ones(9)), self._outcome(stage.targets[0], (port,))
            elif ports:
                for copies, port in enumerate(ports):
                    yield stage.columns, (group, copies), exactly, self._outcome(stage.targets[0], (port,))
                yield stage.columns, (group, len(ports)), exactly, _Outcome("send", last=(ir.DROP_PORT,))
        yield _otherwise(self._drop)

    def _exits(self, stage: Match, args: tuple[int, ...]) -> Iterator[_Row]:
        (column,), ports = stage.columns, self._plane.ports
        if stage.targets and ports:
            again = _Outcome("go", self._stage(stage.targets[0], args))
            for port, real in ports.items():
                yield _when(column, port, again._replace(run=("clone",), args=(real,)))
            yield _otherwise(again)
            return
        for port in dict.fromkeys((0, *ports) if ports else (1, 2, ir.HOST_PORT, ir.DROP_PORT)):
            yield _when(column, port, self._leaving(port))
        yield _otherwise(self._drop if ports else self._leaving(0))

    def _value(self, operand: Operand, args: tuple[int, ...]) -> int:
        return self._links[operand] if isinstance(operand, Link) else terms.value_of(operand, args)

    def _outcome(self, act: Act, args: tuple[int, ...]) -> _Outcome:
        if isinstance(act.then, Leave):
            ending = self._leaving(terms.value_of(act.then.port, args))
        else:
            ending = self._drop if act.then == "drop" else _Outcome("go", self._stage(act.then, args))
        if ending.ending == "drop" or not act.run:  # what comes before such an ending changes only the packet
            return ending
        if ending.ending == "host":
            position = next_position(self._after, matching=False)
            ending = _Outcome(
                "go", self._linker.stage((self._name, "host"), position, partial(self._linker.add, outcome=ending))
            )
        given = tuple(self._value(operand, args) for each in act.run for operand in each.args)
        return ending._replace(run=tuple(each.name for each in act.run), args=given)

    def _leaving(self, port: int) -> _Outcome:
        ports, names = self._plane.ports, list(self._plane.guests)
        if port == ir.DROP_PORT or (ports and port and port not in ports):
            return self._drop
        if not ports:
            return self._leaving_chain(port)
        # Port 0 keeps an earlier program's choice.
        chosen = (ports.get(port, ir.DROP_PORT),) if port or self._name == names[0] else ()
        if self._name == names[-1]:
            return _Outcome("send", last=chosen) if chosen else _FINISH
        start = self._linker.guests[names[names.index(self._name) + 1]].start()
        return _Outcome("via" if chosen else "go", start, chosen)

    def _leaving_chain(self, port: int) -> _Outcome:
        if port == ir.HOST_PORT:
            return (
                _Outcome("host", last=(self._linker.placement.number, self.lodging.tag)) if self.hosted else self._drop
            )
        onward = {
            entrance.inlet(*at): self._drop
            if visit.port == port
            else self._linker.entering(visit.guests[visit.guests.index(self._name) + 1 :])
            for at, visit in self._plane.visits.items()
            if self._name in visit.guests
        }
        if set(onward.values()) == {_FINISH}:
            return _FINISH
        rows = [*(_when(_INLET, inlet, outcome) for inlet, outcome in onward.items()), _otherwise(self._drop)]
        name = self._name, "onward", port if port in (1, 2) else 0
        return _Outcome("go", self._linker.stage(name, self._after, partial(self._linker.add_rows, rows)))
