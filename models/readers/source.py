"""What a network file holds, before a scenario's defaults fill its gaps."""

from dataclasses import dataclass, field
from typing import Any, NoReturn

from nfweave.models.errors import BadValueError, Fault, InputError, shorten
from nfweave.models.network import Position
from nfweave.models.topology import MAX_LINKS, MAX_SITES


@dataclass(frozen=True, slots=True)
class Quantity:
    """A number from a file. Without `unit`, the scenario must say what it counts."""

    value: Any
    unit: str | None = None


@dataclass(frozen=True, slots=True)
class SourceLink:
    """A plain integer is already in bit/s, ns or metres."""

    between: tuple[str, str]
    name: str | None = None
    capacity: Quantity | int | None = None
    latency: Quantity | int | None = None
    length: Quantity | int | None = None
    availability: Any = None
    monthly_cost: Any = None
    buffer: int | None = None
    line: int | None = None


@dataclass(frozen=True, slots=True)
class Demand:
    source: str
    target: str
    rate: Quantity
    line: int | None = None
    terms: dict[str, Any] = field(default_factory=dict)
    """Chain keys from further columns."""


@dataclass
class Source:
    origin: str
    """The file or name that messages cite."""
    sites: dict[str, Position | None] = field(default_factory=dict)
    links: list[SourceLink] = field(default_factory=list)
    demands: list[Demand] = field(default_factory=list)
    geographic: bool = True
    self_loops: int = 0
    measured: str | None = None
    """When its demands were measured, if it says."""

    def fail(self, cause: str, fix: str | None, line: int | None = None) -> NoReturn:
        raise InputError(Fault(cause, fix, self.origin, line)) from None

    def add_link(self, link: SourceLink) -> None:
        if len(self.links) >= MAX_LINKS or len(self.sites) > MAX_SITES:
            self.fail("the network is too large", f"the limit is {MAX_SITES:,} sites and {MAX_LINKS:,} links")
        if link.name and not link.name.isprintable():
            self.fail(f"the link name {shorten(link.name)} holds a control character", "use printable text", link.line)
        if link.between[0] == link.between[1]:
            self.self_loops += 1
        else:
            self.links.append(link)

    def settle_coordinates(self) -> None:
        """Coordinates off the globe, or all whole numbers, are places in a drawing."""
        places = [place for place in self.sites.values() if place]
        on_globe = all(abs(x) <= 180 and abs(y) <= 90 for x, y in places)
        whole = all(x.is_integer() and y.is_integer() for x, y in places)
        self.geographic = on_globe and not (places and whole)


def coordinates(x: Any, y: Any) -> Position:
    try:
        place = float(x), float(y)
    except (TypeError, ValueError):
        place = float("nan"), 0.0
    if not abs(place[0]) + abs(place[1]) < 1e12:
        raise BadValueError(f"({x}, {y}) are not coordinates", "write two numbers with decimal points")
    return place
