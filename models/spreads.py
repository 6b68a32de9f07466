"""Times on a timeline, curves over a day, and values that are drawn at random."""

from typing import Annotated, Any, Generic, Self, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    WithJsonSchema,
    model_validator,
)

from nfweave.models import units
from nfweave.models.chains import MAX_FUNCTIONS, Factor
from nfweave.models.errors import BadValueError
from nfweave.models.fields import AboveZero, Capacity, Duration, Strict

T = TypeVar("T")

MAX_POINTS = 100_000

_TEXT = WithJsonSchema({"type": ["string", "integer"], "examples": [units.SPAN.example]})
Moment = Annotated[int, PlainValidator(units.SPAN.parse), PlainSerializer(units.SPAN.write), _TEXT]
"""ns from the start of a timeline, or a length of time that may be zero."""
Span = Annotated[Moment, AboveZero]
Frequency = Annotated[
    float,
    PlainValidator(units.parse_frequency),
    PlainSerializer(units.write_frequency),
    WithJsonSchema({"type": "string", "examples": ["400/h"]}),
]
"""Times a second."""


def _no_time_twice(points: object) -> object:
    if isinstance(points, dict) and len(set(map(units.SPAN.parse, points))) < len(points):
        raise BadValueError("a time is given twice", "keep one of them")
    return points


def _evenly_spaced(points: object) -> object:
    if isinstance(points, list | tuple):
        return {units.SPAN.write(n * units.DAY // len(points)): factor for n, factor in enumerate(points)}
    return points


def _within_a_day(points: dict[int, float]) -> dict[int, float]:
    if max(points) >= units.DAY:
        raise BadValueError("a daily curve's times end before 24h", "leave 24h out: the curve returns to its start")
    return points


Points = Annotated[
    dict[Moment, Factor],
    Field(min_length=1, max_length=MAX_POINTS),
    BeforeValidator(_no_time_twice),
    AfterValidator(lambda points: dict(sorted(points.items()))),
]
Daily = Annotated[
    Points,
    BeforeValidator(_evenly_spaced),
    AfterValidator(_within_a_day),
    WithJsonSchema({"type": ["object", "array"]}),
]
"""Factors by time of day, joined by straight lines. A list is spread evenly over the day."""

_FORMS = "fixed", "uniform", "exponential", "lognormal", "pareto", "choice"


class Spread(Strict, Generic[T]):
    """A plain value, or one distribution."""

    fixed: T | None = None
    """The same as a plain value."""
    uniform: Annotated[tuple[T, ...], Field(min_length=2, max_length=2)] | None = None
    """The least and the most."""
    exponential: T | None = None
    """The mean, as for `lognormal` and `pareto`."""
    lognormal: T | None = None
    """The mean."""
    sigma: Annotated[float, Field(gt=0, le=10)] = 1
    """For `lognormal`."""
    pareto: T | None = None
    """The mean."""
    shape: Annotated[float, Field(gt=1, le=100)] = 1.5
    """For `pareto`."""
    choice: Annotated[tuple[T, ...], Field(min_length=1, max_length=MAX_POINTS)] | None = None
    """Values to draw from."""
    weights: tuple[Annotated[Factor, AboveZero], ...] | None = None
    """One for each of `choice`. Default: equal."""
    max: T | None = None
    """A larger draw is cut to this."""

    @model_validator(mode="before")
    @classmethod
    def _from_a_value(cls, data: Any) -> Any:
        if isinstance(data, list | tuple):
            raise BadValueError("a list could be a range or a choice", "write {uniform: [a, b]} or {choice: [a, b]}")
        return data if isinstance(data, dict | Spread) else {"fixed": data}

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if sum(getattr(self, form) is not None for form in _FORMS) != 1:
            raise BadValueError("exactly one distribution is needed", f"give one of {', '.join(_FORMS)}")
        for key, form in (("sigma", "lognormal"), ("shape", "pareto"), ("weights", "choice")):
            if key in self.model_fields_set and getattr(self, form) is None:
                raise BadValueError(f"{key} applies only to {form}", "remove it", key)
        if self.weights is not None and len(self.weights) != len(self.choice or ()):
            raise BadValueError("the weights do not match the choices", "give one for each", "weights")
        ends: Any = self.uniform
        if ends and ends[0] > ends[1]:
            raise BadValueError("the range runs backwards", "put the least first", "uniform")
        return self

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: Any) -> dict[str, Any]:
        return {"anyOf": [{"type": ["string", "integer"]}, handler(schema)]}


class RateSpread(Spread[Capacity]):
    pass


class SpanSpread(Spread[Span]):
    pass


class LatencySpread(Spread[Duration]):
    pass


class LengthSpread(Spread[Annotated[int, Field(ge=0, le=MAX_FUNCTIONS)]]):
    pass
