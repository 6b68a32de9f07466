"""Scenarios from wherever a user keeps them."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

from nfweave.models.readers.scenario import read_scenario
from nfweave.models.scenario import Scenario
from nfweave.scenarios.examples import example_path

ScenarioLike = Scenario | str | PathLike[str] | Mapping[str, Any]


def load(scenario: ScenarioLike) -> Scenario:
    """Read and check a scenario: a YAML or JSON file, `example:NAME`, or a dict with a scenario file's keys.

    In a dict, `topology.source` may be a networkx graph. Raises `InputError` on bad input.
    """
    if isinstance(scenario, Scenario):
        return scenario
    if isinstance(scenario, str) and scenario.startswith("example:"):
        scenario = example_path(scenario.removeprefix("example:"))
    return read_scenario(scenario)
