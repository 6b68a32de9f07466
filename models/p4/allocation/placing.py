"""Finds room for a plane beside all that the switch holds, its own old version too."""

from collections.abc import Collection, Iterable, Iterator
from itertools import count, groupby, islice

from nfweave.models.p4.allocation.planes import Array, Lodging, Placement, Plane
from nfweave.models.p4.compiler import arrays
from nfweave.models.p4.pipeline import sizes


def pages_of(array: Array) -> Iterator[int]:
    for first, length in array.pages:
        yield from range(first, first + length)


def arrays_of(placement: Placement | None) -> list[Array]:
    return [array for lodging in placement.lodgings for array in lodging.arrays] if placement else []


def _free(used: Collection[int], first: int, step: int = 1) -> Iterator[int]:
    return (number for number in count(first, step) if number not in used)


def _runs(pages: Iterable[int]) -> tuple[tuple[int, int], ...]:
    runs = (list(run) for _, run in groupby(enumerate(pages), lambda each: each[1] - each[0]))
    return tuple((run[0][1], len(run)) for run in runs)


def placed(plane: Plane, old: Placement | None, held: Collection[Placement], tags: Iterator[int]) -> Placement:
    """A guest keeps its tallies, and each array whose name and shape stay. `held` has `old` in it."""
    taken = [array for placement in held for array in arrays_of(placement)]
    directories = {array.directory for array in taken}
    free_pages = {
        metering: _free(
            {page for array in taken if (array.kind == "meters") == metering for page in pages_of(array)}, 1
        )
        for metering in {
            kind == "meters" for guest in plane.guests.values() for kind, *_ in arrays(guest.compiled.program)
        }
    }
    counting = {lodging.tallies for placement in held for lodging in placement.lodgings}
    free_tallies = _free(counting, len(sizes.SWITCH_DROPS), len(sizes.PROGRAM_TALLIES))

    def fresh(shape: tuple[str, str, int, int]) -> Array:
        """Directories of one size lie together, and there is room for all the pages in each size."""
        length = -(-shape[3] // sizes.PAGE)
        size = (length - 1).bit_length()
        directories.add(directory := next(_free(directories, size * sizes.DIRECTORY_ROOM, 1 << size)))
        return Array(*shape, directory, _runs(islice(free_pages[shape[0] == "meters"], length)))

    before = {lodging.guest: lodging for lodging in old.lodgings} if old else {}
    lodgings = []
    for name, guest in plane.guests.items():
        was, program = before.get(name), guest.compiled.fingerprint
        kept = {array[:4]: array for array in was.arrays} if was else {}
        lodgings.append(
            Lodging(
                name,
                was.tag if was and was.program == program else next(tags),
                was.tallies if was else next(free_tallies),
                tuple(kept.get(shape) or fresh(shape) for shape in arrays(guest.compiled.program)),
                program,
            )
        )
    if old:
        return Placement(old.number, old.version, tuple(lodgings))
    return Placement(next(_free({placement.number for placement in held}, 1)), 0, tuple(lodgings))
