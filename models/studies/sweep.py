"""A sweep: its study as a file writes it, and its answer."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from nfweave.models.errors import BadValueError, shorten
from nfweave.models.fields import Name, OneOrMany, Strict, Time
from nfweave.models.plan import Part
from nfweave.models.ranges import stepped
from nfweave.models.scenario import Seed
from nfweave.models.spreads import Span
from nfweave.models.units import SECOND

MAX_RUNS = 100_000

Kind = Literal["plan", "timeline"]
Cell = bool | int | float | str | None
Row = dict[str, Cell]


def _switch(value: object) -> object:
    words = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
    if str(value).lower() not in words:
        raise BadValueError(f"expected true or false, not {shorten(value)}", "write true or false")
    return words[str(value).lower()]


def _values(given: Any) -> Any:
    if isinstance(given, dict):
        return stepped(given, MAX_RUNS)
    if isinstance(given, range):
        return given[: MAX_RUNS + 1]
    if hasattr(given, "tolist"):
        given = given.tolist()
    if not isinstance(given, list | tuple):
        return [given]
    return [each.tolist() if hasattr(each, "tolist") else each for each in given]


def _seeds(given: Any) -> Any:
    if not isinstance(given, str | int):
        return _values(given)
    if not (str(given).isdecimal() and len(str(given)) < 10 and 1 <= int(given) <= MAX_RUNS):
        fix = f"write a count from 1 to {MAX_RUNS:,}, or the seeds themselves, like [7, 8]"
        raise BadValueError(f"{shorten(given)} is not a number of seeds", fix)
    return range(1, int(given) + 1)


def _several(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else [given]


Switch = Annotated[bool, BeforeValidator(_switch)]
_SOME = Field(min_length=1, max_length=MAX_RUNS)


class Parameter(Strict):
    """Values to try. A plain list or range will do where the parameter's name is its path."""

    paths: OneOrMany[str] = Field((), alias="set")
    """Keys of the scenario, which all take the value. Default: the parameter's name."""
    values: Annotated[tuple[Any, ...], BeforeValidator(_values), _SOME]
    """A list, or a range like `{from: 100us, to: 500us, step: 100us}`, with both its ends. `null` takes the key out."""
    labels: OneOrMany[Name] = ()
    """What the results call each value. Default: the value itself."""

    @model_validator(mode="after")
    def _one_label_each(self) -> Self:
        if self.labels and len(self.labels) != len(self.values):
            raise BadValueError("the labels do not match the values", "give one for each", "labels")
        return self

    @classmethod
    def in_full(cls, given: Any) -> Any:
        return given if isinstance(given, dict) and given.keys() & cls.known_keys else {"values": _values(given)}


class SolverEntry(Strict):
    """A solver. Its plain name will do for one that needs nothing else."""

    use: Any
    """As `--solver` takes it. From Python, also a plug-in's class or instance."""
    name: Name | None = None
    """What the results call it."""
    options: dict[str, Any] = Field(default_factory=dict)
    """Keyword arguments for a plug-in's class."""
    files: OneOrMany[str] = ()
    """What a plug-in's file reads from beside it."""

    @classmethod
    def in_full(cls, given: Any) -> Any:
        return given if isinstance(given, dict) else {"use": given}


class Plot(Strict):
    x: Name | None = None
    """The parameter along the axis. Names give bars. Default: the first whose values are numbers."""
    figures: OneOrMany[Name] = ()
    """Columns of the results, to chart and summarise. Default: acceptance, cost, latency and time."""


class Settings(Strict):
    """How each run is done. Each of these may be a parameter too."""

    time_limit: Time = 10 * SECOND
    """For plans."""
    simulate: Switch | None = None
    """Default: true, or for a timeline what its scenario says."""


class SweepFile(Settings):
    """A grid of scenarios, parameters, solvers and seeds."""

    name: Name | None = None
    """Default: the file's name."""
    run: Kind = "plan"
    """What each run does."""
    scenarios: Annotated[tuple[Any, ...], BeforeValidator(_several), _SOME]
    """Files beside this one, `example:NAME`, or scenarios written in place."""
    parameters: Annotated[
        dict[Name, Annotated[Parameter, BeforeValidator(Parameter.in_full)]], Field(max_length=32)
    ] = Field(default_factory=dict)
    """By path, or by a name of your own."""
    solvers: Annotated[
        tuple[Annotated[SolverEntry, BeforeValidator(SolverEntry.in_full)], ...], BeforeValidator(_several), _SOME
    ] = ()
    """Whatever `--solver` takes. Default: joint, or online for timelines."""
    seeds: Annotated[tuple[Seed, ...], BeforeValidator(_seeds), _SOME] | None = None
    """A list, a range, or how many. Default: each scenario's own."""
    timeout: Span | None = None
    """A run that takes longer fails."""
    plot: Plot = Plot.model_construct()
    """What the charts show."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        runs = len(self.scenarios) * (len(self.solvers) or 1) * len(self.seeds or [0])
        for parameter in self.parameters.values():
            runs *= len(parameter.values)
        if runs > MAX_RUNS:
            raise BadValueError(f"the grid has {runs:,} runs", f"the limit is {MAX_RUNS:,}; split the study")
        if self.run == "timeline" and "time_limit" in self.model_fields_set | self.parameters.keys():
            raise BadValueError("a timeline has no time_limit", "remove it, or give a timeout", "time_limit")
        if self.seeds and len(set(self.seeds)) < len(self.seeds):
            raise BadValueError(
                "a seed is listed twice", "list each once, or the intervals come out too narrow", "seeds"
            )
        return self


class Sweep(Part):
    """Every run, and the means over seeds."""

    format: Literal[1] = 1
    name: str
    run: Kind
    scenarios: list[str]
    parameters: dict[str, list[Cell]]
    solvers: list[str]
    reused: int
    """Runs whose results an earlier sweep had left in the folder."""
    failed: int
    notes: list[str]
    runs: list[Row]
    """In the grid's order: scenario, each parameter, solver, seed."""
    summary: list[Row]
    """One for each scenario, parameters' values and solver: each figure's mean, and its `_low` and `_high` at 95%."""
