"""Chains that arrive and leave: drawn at random, read from a trace, or listed."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    SerializeAsAny,
    WithJsonSchema,
    model_validator,
)

from nfweave.models import units
from nfweave.models.chains import Chain, DemandClass, Demands, Factor, Functions, Terms
from nfweave.models.errors import BadValueError
from nfweave.models.fields import AboveZero, Name, OneOrMany, Strict
from nfweave.models.spreads import Daily, Frequency, LatencySpread, LengthSpread, Moment, RateSpread, Span, SpanSpread

MAX_REQUESTS = 1_000_000


def _time_unit(unit: str) -> str:
    units.SPAN.factor(unit)
    return unit


def _equal_weights(sites: object) -> object:
    listed = sites if isinstance(sites, list | tuple) else [sites]
    return sites if isinstance(sites, dict) else dict.fromkeys(map(str, listed), 1)


TimeUnit = Annotated[str, AfterValidator(_time_unit)]
Weights = Annotated[
    dict[Name, Annotated[Factor, AboveZero]],
    Field(min_length=1),
    BeforeValidator(_equal_weights),
    WithJsonSchema({"type": ["string", "number", "array", "object"]}),
]


class Arrivals(DemandClass):
    """A class of chains that arrive at random. Its requests are called NAME-1, NAME-2 and so on."""

    name: Name = "request"
    """Its requests are numbered after it."""
    arrivals: Frequency | None = None
    """The rate of a Poisson process."""
    gap: SpanSpread | None = None
    """In place of `arrivals`: the time from each request to the next."""
    daily: Daily | None = None
    """Factors on how often they arrive, by time of day."""
    count: Annotated[int, Field(ge=1, le=MAX_REQUESTS)] | None = None
    """No more arrive after so many."""
    lifetime: SpanSpread | None = None
    """Default: they never leave."""
    sources: Weights | None = None
    """The sites that each one's `from` is drawn from: a list, or weights by site. Default: all."""
    destinations: Weights | None = None
    """Likewise for `to`, which differs from `from` wherever it can."""
    exits: Annotated[OneOrMany[Name], Field(min_length=1)] | None = None
    """In place of `destinations`: every request may end at any of these."""
    functions: Functions
    """What each request draws from."""
    length: LengthSpread | None = None
    """Each request takes so many of `functions`, picked at random and kept in order. Default: all."""
    rate: RateSpread
    """Of each request: a value, or a distribution."""
    max_latency: LatencySpread | None = None  # type: ignore[assignment]
    """A bound on the 99th percentile, or a distribution of bounds."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.arrivals is None) == (self.gap is None):
            raise BadValueError("exactly one of arrivals and gap is needed", "write, say, arrivals: 400/h")
        if self.exits and self.destinations:
            raise BadValueError("both exits and destinations are given", "keep one of them", "exits")
        if self.daily and not any(self.daily.values()):
            raise BadValueError("nothing would ever arrive", "give a factor above zero", "daily")
        apart = self.anti_affinity and self.anti_affinity.functions
        edges = self.branches or self.skippable or self.signals or self.mice_first
        if self.length and (self.config or self.pin or self.policies or edges or apart):
            raise BadValueError("length may leave out a function that a rule names", "use a class for each", "length")
        return self

    def chain(self, source: str, exits: Iterable[str]) -> Chain:
        """With the terms that all its requests share, and no rate yet."""
        terms = {key: getattr(self, key) for key in (self.model_fields_set & Terms.known_keys) - {"max_latency"}}
        return Chain.model_construct(name=self.name, source=source, exits=tuple(exits), rate=1, **terms)


class Trace(Demands):
    """Requests from a table of demands that also has the columns `time`, and `lifetime` or `end`."""

    file: str
    """CSV or xlsx, beside the scenario."""
    time_unit: TimeUnit | None = None
    """The unit of times that the file gives as plain numbers."""


class Request(Strict):
    at: Moment
    """When it arrives."""
    lifetime: Span | None = None
    """Default: it never leaves."""
    chain: Chain
    """What it asks for."""


class Listed(Strict):
    """Requests, one by one."""

    name: Name = "trace"
    """As `load` calls these chains."""
    requests: Annotated[tuple[Request, ...], Field(max_length=MAX_REQUESTS)]
    """Each with its own chain."""


def _read_entry(data: Any) -> Arrivals | Trace | Listed:
    # A plain union would report each fault once for each form.
    if isinstance(data, Arrivals | Trace | Listed):
        return data
    keys = data if isinstance(data, dict) else ()
    return (Trace if "file" in keys else Listed if "requests" in keys else Arrivals).model_validate(data)


WorkloadEntry = Annotated[
    SerializeAsAny[Arrivals | Trace | Listed],
    PlainValidator(_read_entry, json_schema_input_type=Arrivals | Trace | Listed),
]


def terms_in(workload: Iterable[Arrivals | Listed]) -> Iterator[Terms]:
    for entry in workload:
        yield from (request.chain for request in entry.requests) if isinstance(entry, Listed) else [entry]
