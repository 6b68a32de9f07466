"""Changes to a scenario, as a what-if or a forecast writes them."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from nfweave.models.chains import Chain
from nfweave.models.devices import DeviceType
from nfweave.models.errors import BadValueError, shorten
from nfweave.models.fields import Months, Name, OneOrMany, Strict
from nfweave.models.topology import LinkEntry

MAX_CHANGES = 20_000
MAX_PERIODS = 60
MAX_FACTOR = 1e6


def _number(value: object, example: str) -> tuple[float, bool]:
    """And whether it is a percentage."""
    text = str(value).strip().lower().removeprefix("×").removeprefix("x").removesuffix("x").replace("−", "-")
    try:
        return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1), text.endswith("%")
    except ValueError:
        raise BadValueError(f"{shorten(value)} is not a number", f"write it like {example}") from None


def _in_range(factor: float, value: object) -> float:
    if not 1 / MAX_FACTOR <= factor <= MAX_FACTOR:
        raise BadValueError(f"{shorten(value)} is out of range", "demand may shrink or grow up to a millionfold")
    return factor


def parse_factor(value: object) -> float:
    number, percent = _number(value, "1.3, +30% or -10%")
    if percent and not str(value).strip().startswith(("+", "-", "−")):
        text = str(value).strip()
        raise BadValueError(f"{text} could be a growth or a share", f"write +{text}, or the factor {number:g}")
    return _in_range(1 + number if percent else number, value)


def parse_growth(value: object) -> float:
    """As a factor."""
    number, percent = _number(value, "30%")
    if number and not percent:
        raise BadValueError(f"the growth {shorten(value)} has no percent sign", "write it like 30%")
    return _in_range(1 + number, value)


def _by_chains(value: object) -> object:
    return value if isinstance(value, dict) else {"*": value}


def _some_months(months: int) -> int:
    if months < 1:
        raise BadValueError("a period takes no time", "give it a month or more")
    return months


Factors = Annotated[dict[Name, Annotated[float, BeforeValidator(parse_factor)]], BeforeValidator(_by_chains)]
Growths = Annotated[dict[Name, Annotated[float, BeforeValidator(parse_growth)]], BeforeValidator(_by_chains)]
Targets = Annotated[OneOrMany[str], Field(max_length=MAX_CHANGES)]
Length = Annotated[Months, AfterValidator(_some_months)]


class Additions(Strict):
    devices: Annotated[OneOrMany[DeviceType], Field(max_length=MAX_CHANGES)] = ()
    """A new entry; or the name of an old one with its sites and count, for more of it."""
    links: Annotated[OneOrMany[LinkEntry], Field(max_length=MAX_CHANGES)] = ()
    """As a scenario writes them."""
    chains: Annotated[OneOrMany[Chain], Field(max_length=MAX_CHANGES)] = ()
    """As a scenario writes them."""


class Edits(Strict):
    """A target is KIND:NAME, and the name may hold * and ?."""

    add: Additions = Additions.model_construct()
    """Devices, links and chains."""
    settings: Annotated[dict[str, dict[str, Any]], Field(max_length=MAX_CHANGES)] = Field({}, alias="set")
    """New values for the keys of chains, device entries, links and functions."""
    remove: Targets = ()
    """Chains, devices and links."""


class Changes(Edits):
    """A what-if."""

    scale: Factors = Field(default_factory=dict)
    """On the rates of all chains, or of those named."""
    fail: Targets = ()
    """Devices, links, sites and failure domains. They fail after the other changes."""
    buy: bool = False
    """Whether devices may be used that are neither owned nor planned."""


class Period(Edits):
    """What changes from the period before."""

    name: Name | None = None
    """Shown in the report."""
    growth: Growths = Field(default_factory=dict)
    """Of all chains, or of those named."""
    length: Length | None = None
    """Default: the forecast's."""


class Forecast(Strict):
    """The periods that follow today's."""

    length: Length = 12
    """Of today's period, and of each that gives none."""
    periods: Annotated[tuple[Period, ...], Field(min_length=1, max_length=MAX_PERIODS)]
    """In order."""
