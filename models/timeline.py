"""A scenario's `timeline` section: how load changes, what fails, and how the network answers."""

from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from nfweave.models.chains import Factor, RateUnit
from nfweave.models.control import Failover, Migration, Overload, Rebalancing, Scaling
from nfweave.models.errors import BadValueError
from nfweave.models.fields import Duration, Name, OneOrMany, Strict
from nfweave.models.spreads import MAX_POINTS, Daily, Moment, Points, Span
from nfweave.models.workload import TimeUnit

_LOAD_FORMS = "daily", "steps", "matrices", "times"
_FOR_MATRICES = "every", "unit", "time_unit", "scale", "sheet", "decimal"


class Load(Strict):
    """What chains send, as a factor on the rate that they reserved. The factors of several entries multiply."""

    chains: OneOrMany[Name] = ("*",)
    """Whom it applies to. `*` stands for any text."""
    daily: Daily | None = None
    """Factors by time of day, joined by straight lines. A list is spread evenly over the day."""
    steps: Points | None = None
    """Each factor holds from its time until the next. Before the first it is 1."""
    matrices: Annotated[OneOrMany[str], Field(min_length=1)] | None = None
    """Files of measured demands, in which `*` stands for any text; or one table with a `time` column."""
    every: Span | None = None
    """From one file to the next, in the order of their names. Default: by the times that SNDlib files state."""
    unit: RateUnit | None = None
    """Of rates that matrices give as plain numbers."""
    time_unit: TimeUnit | None = None
    """Of times that they give as plain numbers."""
    scale: Annotated[Factor, Field(gt=0)] = 1
    """Multiplies their rates."""
    sheet: Name | None = None
    """Which sheet of a workbook."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, if their numbers could be read either way."""
    times: Annotated[tuple[Moment, ...], Field(min_length=1, max_length=MAX_POINTS)] | None = None
    """With `factors`: steps that differ from chain to chain."""
    factors: dict[Name, tuple[Factor, ...]] | None = None
    """By chain, one for each of `times`."""

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if sum(getattr(self, form) is not None for form in _LOAD_FORMS) != 1:
            raise BadValueError("exactly one form of load is needed", f"give one of {', '.join(_LOAD_FORMS)}")
        for key in _FOR_MATRICES if self.matrices is None else ():
            if key in self.model_fields_set:
                raise BadValueError(f"{key} applies only to matrices", "remove it", key)
        if (self.times is None) != (self.factors is None):
            raise BadValueError("times and factors go together", "give both")
        if any(later <= earlier for earlier, later in pairwise(self.times or ())):
            raise BadValueError("the times do not rise", "put them in order, each once", "times")
        for name, factors in (self.factors or {}).items():
            if len(factors) != len(self.times or ()):
                raise BadValueError("the factors do not match the times", "give one for each", "factors", name)
        return self


class Event(Strict):
    """Parts are written `device:NAME`, `link:NAME`, `site:NAME` or `domain:NAME`, where `*` stands for any text."""

    at: Moment
    """When it happens."""
    fail: OneOrMany[Name] = ()
    """These stop working."""
    drain: OneOrMany[Name] = ()
    """These keep working, but take nothing new, and chains are moved off them."""
    repair: OneOrMany[Name] = ()
    """Ends an earlier event's failure or drain."""
    lasts: Span | None = Field(None, alias="for")
    """Default: until a `repair`."""

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if sum(map(bool, (self.fail, self.drain, self.repair))) != 1:
            raise BadValueError("an event does exactly one thing", "give one of fail, drain, repair")
        if self.repair and self.lasts:
            raise BadValueError("a repair does not end", "remove it", "for")
        return self


class RandomFailures(Strict):
    """Each part fails and is repaired by itself, after exponential times."""

    of: Annotated[OneOrMany[Name], Field(min_length=1)]
    """Parts, as in `events`."""
    mttr: Span
    """The mean time to repair."""
    mtbf: Span | None = None
    """The mean time from a repair to the next failure. Default: what gives each part its stated availability."""


class TimelineSettings(Strict):
    """What `nfweave timeline` runs. Planning ignores it."""

    duration: Span | None = None
    """Default: until the last of the traces and matrices ends, or else a day."""
    interval: Span | None = None
    """Of the results. Default: about a hundredth of the duration."""
    warm_up: Moment = 0
    """Requests before this are left out of acceptance and decision times."""
    load: Annotated[OneOrMany[Load], Field(max_length=200)] = ()
    """What chains send over time."""
    events: Annotated[OneOrMany[Event], Field(max_length=10_000)] = ()
    """Failures, drains and repairs at given times."""
    failures: Annotated[OneOrMany[RandomFailures], Field(max_length=200)] = ()
    """Failures at random times."""
    overload: Overload = Overload.model_construct()
    """When scaling and rebalancing act."""
    scaling: Scaling = Scaling.model_construct()
    """On unless set `off`."""
    rebalancing: Rebalancing = Rebalancing.model_construct()
    """On unless set `off`."""
    migration: Migration = Migration.model_construct()
    """On unless set `off`."""
    failover: Failover = Failover.model_construct()
    """On unless set `off`."""
    queueing: bool = True
    """With false, a route's latency is its propagation and processing alone, as in most papers."""
    simulate: bool = True
    """Whether a window of packets is simulated in each interval."""
    window: Duration | None = None
    """Its length. Default: fitted to the load."""
    snapshots: Annotated[OneOrMany[Moment], Field(max_length=1000)] = ()
    """Times at which the plan of the moment is verified and kept."""
