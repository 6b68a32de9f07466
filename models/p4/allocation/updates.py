"""What a plane holds on the switch, and the writes that take it from one version to the next."""

from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from nfweave.models.p4.allocation import linking
from nfweave.models.p4.allocation.placing import arrays_of, pages_of
from nfweave.models.p4.allocation.planes import Placement, Plane
from nfweave.models.p4.changes import Cells, Change, Entry, Fill, Meter, Rates
from nfweave.models.p4.pipeline import entrance, sizes

_Entries: TypeAlias = dict[tuple[object, ...], Entry]


class Held(NamedTuple):
    plane: Plane
    placement: Placement
    doors: _Entries
    """Those that bring it packets."""
    version: Cells
    """It names the first stage."""
    stages: _Entries
    meters: dict[int, Rates]

    def directories(self) -> list[Cells]:
        return [
            Cells("pages", array.directory, [page * sizes.PAGE for page in pages_of(array)])
            for array in arrays_of(self.placement)
        ]

    def changes(self) -> list[Change]:
        meters = (Meter("meters", *each) for each in self.meters.items())
        return [*self.directories(), *meters, *self.stages.values(), *self.doors.values(), self.version]


class Update(NamedTuple):
    """Write `zero`, `prepare`, `flip` and `tidy`, in that order, and then commit it to the allocator."""

    name: str
    zero: list[Fill]
    prepare: list[Change]
    """No packet that the plane is to keep meets these before the flip."""
    flip: Cells | Entry | None
    tidy: list[Change]
    undo: list[Change]
    """They take back `prepare`, or any part of it, if the flip is not to be written."""
    after: Held | None
    beside: tuple[Entry, ...] = ()
    """Written with the flip, between the same two packets. There are none unless the allocator was allowed them."""

    @property
    def placement(self) -> Placement | None:
        return self.after.placement if self.after else None


def _by_key(entries: Iterable[Entry]) -> _Entries:
    return {(entry.table, entry.key, entry.priority): entry for entry in entries}


def _removal(entry: Entry) -> Entry:
    return Entry(entry.table, entry.key, None, (), entry.priority)


def held(plane: Plane, placement: Placement) -> Held:
    start, stages = linking.link(plane, placement)
    number = placement.number
    doors = [Entry("ports", (real,), "plain", (number, port)) for port, real in plane.ports.items()]
    for at, visit in plane.visits.items():
        doors.append(Entry("paths", (entrance.inlet(*at), entrance.PLAIN_FORM), "visit", (number, visit.port)))
        doors.append(Entry("paths", (entrance.inlet(*at), entrance.PROBE_FORM), "probe"))
    meters = {}
    for lodging in placement.lodgings:
        for array in lodging.arrays:
            if array.kind == "meters":
                pages = list(pages_of(array))
                for index, rates in plane.guests[lodging.guest].contents.meters.get(array.name, {}).items():
                    cell = pages[index // sizes.PAGE] * sizes.PAGE + index % sizes.PAGE
                    meters[cell] = Rates(rates.committed, rates.committed_burst, rates.peak, rates.peak_burst)
    return Held(plane, placement, _by_key(doors), Cells("versions", number, [start]), _by_key(stages), meters)


def _missing(entries: _Entries, among: _Entries) -> list[Entry]:
    """Those that `among` lacks, or has with another action."""
    return [entry for key, entry in entries.items() if among.get(key) != entry]


def _stage(entry: Entry) -> object:
    return entry.key and entry.key[0]


def _single_write(old: Held, new: Held, together: int) -> list[Entry] | None:
    """If packets can tell the two apart by at most `together` entries: the write for those."""
    if old.version != new.version or old.placement != new.placement:
        return None
    both = set(map(_stage, old.stages.values())) & set(map(_stage, new.stages.values()))
    gone = (_removal(entry) for key, entry in old.stages.items() if key not in new.stages)
    writes = [entry for entry in (*_missing(new.stages, old.stages), *gone) if _stage(entry) in both]
    return writes if len(writes) <= together else None


def loading(name: str, old: Held | None, plane: Plane, placement: Placement, together: int) -> Update:
    """`placement` has the old version's number."""
    new = held(plane, placement)
    flip: Cells | Entry | None = new.version
    single = _single_write(old, new, together) if old else None
    flipped = {(entry.table, entry.key, entry.priority) for entry in single or ()}
    if single is not None:
        flip = single[0] if single else None
    elif old:
        versions = 1 << sizes.PLANE_SHIFT - sizes.VERSION_SHIFT
        new = held(plane, placement._replace(version=(placement.version + 1) % versions))
        flip = new.version
    doors, stages, meters = (old.doors, old.stages, old.meters) if old else ({}, {}, {})

    kept = set(arrays_of(old.placement if old else None))
    fresh = [array for array in arrays_of(placement) if array not in kept]
    counted = {lodging.tallies for lodging in old.placement.lodgings} if old else set()
    zero = [
        *(
            Fill("cells", first * sizes.PAGE, length * sizes.PAGE)
            for each in fresh
            if each.kind != "meters"
            for first, length in each.pages
        ),
        *(
            Fill("tallies", each.tallies, len(sizes.PROGRAM_TALLIES))
            for each in placement.lodgings
            if each.tallies not in counted
        ),
    ]
    unused = {page for array in fresh if array.kind == "meters" for page in pages_of(array)}
    rated = [
        Meter("meters", cell, new.meters.get(cell))
        for cell in meters | new.meters
        if meters.get(cell) != new.meters.get(cell)
    ]
    early = [meter for meter in rated if meter.position // sizes.PAGE in unused]
    late = [meter for meter in rated if meter.position // sizes.PAGE not in unused]

    # A new plane's doors lead nowhere until the flip. An old one's new doors must not lead to its old version.
    opened, closed = _missing(new.doors, doors), [door for key, door in doors.items() if key not in new.doors]
    added = [
        *(entry for entry in _missing(new.stages, stages) if (entry.table, entry.key, entry.priority) not in flipped),
        *(() if old else opened),
    ]
    stale = (_removal(entry) for key, entry in stages.items() if key not in new.stages and key not in flipped)
    directories = {array.directory for array in fresh}
    return Update(
        name,
        zero,
        [*(each for each in new.directories() if each.start in directories), *early, *added, *map(_removal, closed)],
        flip,
        [*(opened if old else ()), *late, *stale],
        [*closed, *map(_removal, added), *(meter._replace(rates=None) for meter in early)],
        new,
        tuple(single[1:] if single else ()),
    )


def removing(name: str, old: Held) -> Update:
    tidy: list[Change] = [*map(_removal, (*old.doors.values(), *old.stages.values()))]
    return Update(
        name,
        [],
        [],
        old.version._replace(values=[entrance.NO_VERSION]),
        tidy + [Meter("meters", cell, None) for cell in old.meters],
        [],
        None,
    )
