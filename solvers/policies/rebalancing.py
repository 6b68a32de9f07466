"""Give an FPGA to a function that software cannot keep up with, if whatever must make way fits in software.

After Zhang et al., "Scalable Network Function Virtualization for Heterogeneous Middleboxes", IV-D and VI.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from nfweave.models.control import Rebalancing
from nfweave.solvers.policies.overload import Reading

Resources = Mapping[str, float]

_GAIN = 0.9
"""A swap is worth making only if the FPGA would be less busy than software by this factor."""


class Resident(NamedTuple):
    reading: Reading
    needs: Resources


class Board(NamedTuple):
    device: str
    free: Resources
    residents: Sequence[Resident] = ()
    stoppable: bool = True
    """It runs nothing but its residents."""


class Swap(NamedTuple):
    device: str
    displaced: tuple[str, ...]
    """These move to software first."""
    reconfiguration: int


def swaps(
    settings: Rebalancing, ceiling: float, busy: Reading, needs: Resources, boards: Iterable[Board]
) -> list[Swap]:
    """To be tried in order: those that displace least, and among them in the order of `boards`.

    `needs` is what the overloaded function takes on an FPGA.
    """
    if not (settings.enabled and busy.kind == "server" and busy.loads.get("fpga", busy.load) < _GAIN * busy.load):
        return []
    found = [
        Swap(board.device, displaced, settings.reconfiguration_time)
        for board in boards
        if (displaced := _making_way(settings, ceiling, needs, board)) is not None
    ]
    return sorted(found, key=lambda swap: len(swap.displaced))


def _making_way(settings: Rebalancing, ceiling: float, needs: Resources, board: Board) -> tuple[str, ...] | None:
    whole = settings.reconfiguration == "full"
    movable = [each for each in board.residents if _fits_in_software(each.reading, ceiling)]
    if whole and not (board.stoppable and len(movable) == len(board.residents)):
        return None
    short: Counter[str] = Counter(needs) - Counter(board.free)
    displaced = []
    for resident in sorted(movable, key=lambda each: each.reading.loads["server"]):
        if whole or any(resident.needs.get(resource) for resource in short):
            displaced.append(resident.reading.instance)
            short -= Counter(resident.needs)
    return None if short else tuple(displaced)


def _fits_in_software(reading: Reading, ceiling: float) -> bool:
    return not reading.changing and "server" in reading.loads and reading.loads["server"] <= ceiling
