"""A table's times: offsets with a unit, times on a clock, dates, or Unix times."""

import re
from datetime import UTC, datetime
from decimal import Decimal

from nfweave.models import units
from nfweave.models.errors import BadValueError, shorten

_UNIX_TIMES = 10**9 * units.SECOND, 10**10 * units.SECOND
_DATE = re.compile(r"\d{8}[-T]\d{4}|\d+[-/.]\d+[-/.]\d+")
_PLAIN = re.compile(r"(\d{1,20}(?:\.\d*)?(?:[eE][+-]?\d{1,2})?)\s*([^\d:]*)", re.ASCII)


class Moments:
    """Dates count from the earliest, so read them all before asking for `origin`."""

    def __init__(self, unit: str | None) -> None:
        self._unit = unit
        self._dated: bool | None = None
        self._earliest: int | None = None

    @property
    def origin(self) -> int:
        return self._earliest or 0

    def read(self, text: str) -> int:
        """ns, from `origin`."""
        date = self._date(text)
        if self._dated not in (None, date is not None):
            raise BadValueError(
                f"{shorten(text)} is not written like the times before it", "use dates throughout, or none"
            )
        self._dated = date is not None
        if date is None:
            return self.span(text)
        self._earliest = min(date, self._earliest or date)
        return date

    def span(self, text: str) -> int:
        plain = _PLAIN.fullmatch(text)
        if plain and not plain[2] and not self._unit and Decimal(plain[1]):
            raise BadValueError(f"the time {text} has no unit", "add time_unit: s, say, beside the file's name")
        return units.SPAN.parse(f"{text} {self._unit or ''}" if plain and not plain[2] else text)

    def _date(self, text: str) -> int | None:
        if _DATE.match(text):
            try:
                moment = datetime.fromisoformat(re.sub(r"^(\d{4})/(\d\d)/", r"\1-\2-", text).replace(" UTC", "Z"))
            except ValueError:
                raise BadValueError(
                    f"{shorten(text)} is not an ISO date", "write it like 2024-03-01 18:30:00"
                ) from None
            since = moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.fromtimestamp(0, UTC)
            return since.days * units.DAY + since.seconds * units.SECOND + since.microseconds * units.MICROSECOND
        if (plain := _PLAIN.fullmatch(text)) and (unit := plain[2] or self._unit):
            amount = round(Decimal(plain[1]) * units.SPAN.factor(unit))
            return amount if _UNIX_TIMES[0] <= amount < _UNIX_TIMES[1] else None
        return None
