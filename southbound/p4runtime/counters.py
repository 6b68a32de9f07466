"""What a switch's programs have counted, and the load that follows from it."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from nfweave.models.agents.messages import in_pages
from nfweave.models.deployment import InstanceLoad
from nfweave.models.drivers import Event
from nfweave.models.overloads import Overloads
from nfweave.models.p4.changes import MOST_READ
from nfweave.models.p4.pipeline import sizes
from nfweave.southbound.p4runtime.connection import Connection
from nfweave.southbound.p4runtime.memory import snapshots
from nfweave.southbound.p4runtime.mirror import Mirror

_TALLIES = "tallies"


class Tally(NamedTuple):
    packets: int = 0
    octets: int = 0
    drops: int = 0


def tallies(connection: Connection, mirror: Mirror, chains: Collection[str]) -> dict[tuple[str, str], Tally]:
    """By chain and instance."""
    guests, size = [(chain, name) for chain in chains for name in mirror.chains[chain].hosted], len(Tally._fields)
    runs = [(_TALLIES, mirror.allocator.tallies(*each), size) for each in guests]
    cells = [cell for page in snapshots(connection, list(in_pages(runs, MOST_READ // size))) for cell in page]
    return dict(zip(guests, map(Tally._make, in_pages(cells, size)), strict=True))


def own_drops(connection: Connection) -> dict[str, int]:
    (cells,) = snapshots(connection, [[(_TALLIES, 0, len(sizes.SWITCH_DROPS))]])
    return dict(zip(sizes.SWITCH_DROPS, cells, strict=True))


class Loads:
    """The switch has one worker, whose time is shared out by packets."""

    def __init__(self) -> None:
        self._before: tuple[Mapping[str, Any], Mapping[tuple[str, str], Tally]] | None = None
        self._overloads = Overloads()
        self._busy = 0.0

    def look(
        self, mirror: Mirror, status: Mapping[str, Any], counted: Mapping[tuple[str, str], Tally]
    ) -> dict[str, InstanceLoad]:
        """Since the last look. The first finds none."""
        (then, before), self._before = self._before or (status, counted), (status, counted)
        seconds = max(status["time"] - then["time"], 1) / 1e6
        self._busy = min(max(status["busy"] - then["busy"], 0) / seconds, 1)
        totals = {name: Tally() for name, each in mirror.books.instances.items() if each.spec.function}
        for (chain, name), now in counted.items():
            # A tally that has gone down is a new one.
            was = was if (was := before.get((chain, name), Tally())) <= now else Tally()
            totals[name] = Tally(*(total + new - old for total, new, old in zip(totals[name], now, was, strict=True)))
        everyone = sum(each.packets for each in totals.values()) or 1
        return {
            name: InstanceLoad(
                mirror.books.instances[name].spec.function or "",
                "p4",
                8 * octets / seconds,
                packets / seconds,
                self._busy * packets / everyone,
                None,
            )
            for name, (packets, octets, _) in totals.items()
        }

    def overloads(self, loads: Mapping[str, InstanceLoad]) -> Iterator[Event]:
        """For the busiest instance at the last look, unless it has been named since the load last eased."""
        return self._overloads.look(self._busy if loads else 0, 0, lambda: max(loads, key=lambda n: loads[n].busy))
