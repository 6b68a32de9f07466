"""An admitted chain: its routes and backups as the ledger's bookings."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from nfweave.models.capacity.ledger import Booking
from nfweave.models.chains import Chain
from nfweave.models.compiled import Ints


class Choice(NamedTuple):
    """A route as the ledger's queue numbers."""

    share: Fraction
    path: Ints
    backup: Ints | None = None
    shared: bool = False


class Remains(NamedTuple):
    """A route, with None for what a failure has cut."""

    share: Fraction
    path: Ints | None
    backup: Ints | None
    shared: bool

    @property
    def working(self) -> Choice | None:
        path = self.backup if self.path is None else self.path
        return None if path is None else Choice(self.share, path)


class Leg(NamedTuple):
    share: Fraction
    primary: Booking
    backup: Booking | None = None

    @property
    def bookings(self) -> list[Booking]:
        return [self.primary, self.backup] if self.backup else [self.primary]

    @property
    def choice(self) -> Choice:
        backup = self.backup
        return Choice(self.share, self.primary.path, backup.path if backup else None, bool(backup and backup.causes))


@dataclass(frozen=True, eq=False)
class Admitted:
    chain: Chain
    legs: tuple[Leg, ...]

    @property
    def bookings(self) -> Iterator[Booking]:
        return (booking for leg in self.legs for booking in leg.bookings)


def share_units(chain: Chain) -> int:
    """Shares are whole numbers of these: one for each bit/s, unless that is too coarse."""
    return chain.rate if chain.rate >= 10**6 else chain.rate * 10**6
