"""The parameters that multiply something throughout a scenario."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from nfweave.models.errors import BadValueError
from nfweave.models.scenario import Scenario
from nfweave.models.spreads import Spread
from nfweave.models.units import RATE, SPAN, Dimension
from nfweave.models.workload import Arrivals, Listed
from nfweave.orchestrator.studies.editing import scaled

S = TypeVar("S", bound=Spread[Any])

_AMOUNTS = "fixed", "uniform", "exponential", "lognormal", "pareto", "choice", "max"


def _times(amount: Any, factor: float, dimension: Dimension) -> Any:
    if isinstance(amount, tuple):
        return tuple(_times(each, factor, dimension) for each in amount)
    return amount and dimension.checked(amount * factor, f"{dimension.write(amount)}, once scaled,")


def _stretched(spread: S, factor: float, dimension: Dimension) -> S:
    amounts = {key: amount for key in _AMOUNTS if (amount := getattr(spread, key))}
    return spread.model_copy(update={key: _times(amount, factor, dimension) for key, amount in amounts.items()})


def _more_demand(scenario: Scenario, factor: float) -> Scenario:
    def grown(entry: Arrivals | Listed) -> Arrivals | Listed:
        if isinstance(entry, Arrivals):
            return entry.model_copy(update={"rate": _stretched(entry.rate, factor, RATE)})
        chains = {str(number): request.chain for number, request in enumerate(entry.requests)}
        larger = scaled(replace(scenario, chains=chains), dict.fromkeys(chains, factor)).chains.values()
        pairs = zip(entry.requests, larger, strict=True)
        return entry.model_copy(update={"requests": tuple(r.model_copy(update={"chain": chain}) for r, chain in pairs)})

    fixed = {
        name: each.model_copy(update={"throughput": _times(each.throughput, factor, RATE)})
        for name, each in scenario.instances.items()
    }
    chains = scaled(scenario, dict.fromkeys(scenario.chains, factor)).chains
    return replace(scenario, chains=chains, instances=fixed, workload=tuple(map(grown, scenario.workload)))


def _more_arrivals(scenario: Scenario, factor: float) -> Scenario:
    def busier(entry: Arrivals | Listed) -> Arrivals | Listed:
        if isinstance(entry, Listed):
            return entry
        if entry.gap:
            return entry.model_copy(update={"gap": _stretched(entry.gap, 1 / factor, SPAN)})
        return entry.model_copy(update={"arrivals": (entry.arrivals or 0) * factor})

    if not any(isinstance(entry, Arrivals) for entry in scenario.workload):
        raise BadValueError("no chains arrive at random", "give the scenario such a workload, or vary demand")
    return replace(scenario, workload=tuple(map(busier, scenario.workload)))


FACTORS: dict[str, Callable[[Scenario, float], Scenario]] = {"demand": _more_demand, "arrivals": _more_arrivals}
