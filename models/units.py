"""Quantities with units. Inside nfweave they are integers: bit/s, packets/s, ns, metres, months."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal

from nfweave.models.errors import BadValueError, shorten

GBPS = 10**9
MICROSECOND = 10**3
MILLISECOND = 10**6
SECOND = 10**9
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,3})?"
_QUANTITY = re.compile(rf"({_NUMBER})\s*(\D*)", re.ASCII)
_PREFIXES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}


@dataclass(frozen=True)
class Dimension:
    """A kind of quantity: how it may be written, and how we write it."""

    name: str
    example: str
    most: int
    printed: Mapping[str, int]
    spellings: Mapping[str, int] = field(default_factory=dict)

    def factor(self, unit: str) -> int:
        """How many base units one `unit` is."""
        if self is RATE and re.fullmatch(r"[kKMGT]?i?(B(ps|/s)|[bB]ytes?/s)", unit):
            raise BadValueError(f"'{unit}' counts bytes, and rates are in bits", "multiply by 8, as in 2Gbps")
        # casefold() also makes the micro sign and the Greek mu one letter.
        key = "".join(unit.split()).casefold()
        if key not in self.spellings:
            raise BadValueError(
                f"{shorten(unit)} is not a unit of {self.name}", f"use one of {', '.join(self.printed)}"
            )
        return self.spellings[key]

    def parse(self, value: object) -> int:
        text = " ".join(str(value).split())
        match = _QUANTITY.fullmatch(text)
        if not match:
            fix = "write the number with a decimal point and no commas" if "," in text else None
            raise BadValueError(f"{shorten(value)} is not a {self.name}", fix or f"write it like {self.example}")
        number, unit = Decimal(match[1]), match[2]
        if not unit and number != 0:
            sample = self.example.lstrip("0123456789")
            raise BadValueError(f"the {self.name} {text} has no unit", f"add one, as in {text}{sample}")
        return self.checked(number * (self.factor(unit) if unit else 1), text)

    def checked(self, amount: Decimal | float, text: str) -> int:
        """`amount` in whole base units, if it is in range."""
        if amount < 0:
            raise BadValueError(f"the {self.name} {text} is negative", "use zero or more")
        if not amount <= self.most:
            raise BadValueError(f"the {self.name} {text} is too large", f"the limit is {self.show(self.most)}")
        return max(round(amount), 1) if amount else 0

    def write(self, amount: int) -> str:
        """The exact value, in a form that `parse` reads."""
        unit, factor = self._unit_for(amount)
        return f"{(Decimal(amount) / factor).normalize():f}{unit}"

    def show(self, amount: float) -> str:
        """Four digits, for people."""
        unit, factor = self._unit_for(amount)
        return f"{Decimal(f'{amount / factor:.4g}'):f} {unit}"

    def _unit_for(self, amount: float) -> tuple[str, int]:
        units = list(self.printed.items())
        return next((unit for unit in reversed(units) if unit[1] <= amount), units[0])


class _Span(Dimension):
    """It may also be written as on a clock, or in several units."""

    def parse(self, value: object) -> int:
        text = str(value).strip()
        if clock := re.fullmatch(r"(?:(\d{1,4}) days?, )?(\d{1,5}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?", text, re.ASCII):
            parts = zip(clock.groups("0"), (DAY, HOUR, MINUTE, SECOND), strict=True)
            return self.checked(sum(Decimal(part) * unit for part, unit in parts), text)
        if re.fullmatch(r"(\d{1,9} ?[a-df-z][a-z]* ?){2,4}", text, re.ASCII):
            return self.checked(sum(map(super().parse, re.findall(r"\d+\D+", text))), text)
        return super().parse(value)

    def write(self, amount: int) -> str:
        unit, factor = next(each for each in reversed(list(self.printed.items())) if amount % each[1] == 0)
        return f"{amount // factor}{unit if amount else 's'}"


def _prefixed(*units: str) -> dict[str, int]:
    return {prefix + unit: factor for prefix, factor in _PREFIXES.items() for unit in units}


def _named(factors: Mapping[str, int]) -> dict[str, int]:
    return {name: factor for names, factor in factors.items() for name in names.split()}


RATE = Dimension(
    "rate",
    "2Gbps",
    10**15,
    {"bps": 1, "kbps": 10**3, "Mbps": 10**6, "Gbps": 10**9, "Tbps": 10**12},
    _prefixed("bps", "bit/s", "bits/s", "b/s", "bit", "bit/sec", "bits/sec", "bitps", "bitpersec"),
)
PACKET_RATE = Dimension(
    "packet rate",
    "5Mpps",
    10**12,
    {"pps": 1, "kpps": 10**3, "Mpps": 10**6, "Gpps": 10**9},
    _prefixed("pps", "p/s", "pkt/s", "pkts/s", "packet/s", "packets/s"),
)
TIME = Dimension(
    "time",
    "500us",
    3600 * SECOND,
    {"ns": 1, "us": MICROSECOND, "ms": MILLISECOND, "s": SECOND},
    _named(
        {
            "ns nsec nanosecond nanoseconds": 1,
            "us usec μs μsec microsecond microseconds": MICROSECOND,
            "ms msec millisecond milliseconds": MILLISECOND,
            "s sec secs second seconds": SECOND,
            "min mins minute minutes": 60 * SECOND,
            "h hour hours": 3600 * SECOND,
        }
    ),
)
SPAN = _Span(
    "time",
    "30min",
    3650 * DAY,
    {**TIME.printed, "min": MINUTE, "h": HOUR, "d": DAY},
    {
        **TIME.spellings,
        **_named({"hr hrs": HOUR, "d day days": DAY, "w week weeks": 7 * DAY, "y year years": 365 * DAY}),
    },
)
"""A time on a timeline."""
LENGTH = Dimension("length", "80km", 10**9, {"m": 1, "km": 1000}, {"m": 1, "km": 1000})
MONTHS = Dimension("period", "36 months", 1200, {" months": 1}, _named({"mo month months": 1, "y yr year years": 12}))


def parse_fraction(value: object) -> float:
    """A number from 0 to 1, which may be written as a percentage."""
    text = str(value).strip()
    match = re.fullmatch(rf"({_NUMBER})\s*(%?)", text, re.ASCII)
    if not match:
        raise BadValueError(f"{shorten(value)} is not a fraction", "write it like 0.999 or 99.9%")
    number = Decimal(match[1]) / (100 if match[2] else 1)
    if not 0 <= number <= 1:
        percent = not match[2] and 1 < number <= 100
        raise BadValueError(
            f"{text} is not between 0 and 1", f"did you mean {text}%?" if percent else "write it like 0.999"
        )
    return float(number)


def parse_frequency(value: object) -> float:
    """Times a second."""
    match = re.fullmatch(rf"({_NUMBER})\s*(?:/|per |an? )\s*(\D+)", str(value).strip(), re.ASCII)
    if not match:
        raise BadValueError(f"{shorten(value)} is not a frequency", "write it like 400/h or 9000/s")
    frequency = float(Decimal(match[1]) * SECOND / SPAN.factor(match[2]))
    if not 1e-9 <= frequency <= 1e12:
        raise BadValueError(f"the frequency {shorten(value)} is out of range", "use a value above zero, up to 1e12/s")
    return frequency


def write_frequency(frequency: float) -> str:
    """The shortest form that reads back exactly."""
    forms = [f"{frequency * SPAN.printed[unit] / SECOND:.12g}/{unit}" for unit in ("s", "min", "h", "d")]
    return min((form for form in (*forms, f"{frequency!r}/s") if parse_frequency(form) == frequency), key=len)


def round_digits(amount: float, digits: int, *, up: bool) -> int:
    """A positive `amount` cut to `digits` significant digits, in the stated direction."""
    step: int = 10 ** max(len(str(int(amount))) - digits, 0)
    return (math.ceil(amount / step) if up else math.floor(amount / step)) * step


def rounded_down(rate: float) -> int:
    return round_digits(rate, 3, up=False)
