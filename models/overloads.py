"""When a real device reports that it is not keeping up."""

from collections.abc import Callable, Iterator

from nfweave.models.deployment import RECOVERED, SATURATED
from nfweave.models.drivers import Event


class Overloads:
    """An instance is named once, and not again until the load has eased."""

    def __init__(self) -> None:
        self._blamed: set[str | None] = set()

    def look(self, busy: float, lost: int, bottleneck: Callable[[], str | None]) -> Iterator[Event]:
        """`busy` is a share of the time since the last look, and `lost` the packets that found no room in it."""
        if busy < RECOVERED and not lost:
            self._blamed.clear()
        elif (busy >= SATURATED or lost) and (name := bottleneck()) not in self._blamed:
            self._blamed.add(name)
            yield Event("overload", None, {"instance": name, "busy": min(busy, 1), "lost": lost})
