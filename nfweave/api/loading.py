"""Scenarios from wherever a user keeps them."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

from nfweave.models.memory import collecting_seldom
from nfweave.models.readers.document import Document
from nfweave.models.readers.scenario import Resolver, scenario_document
from nfweave.models.scenario import Scenario
from nfweave.models.written import written
from nfweave.scenarios.examples import example_path

ScenarioLike = Scenario | str | PathLike[str] | Mapping[str, Any]


@collecting_seldom()
def load(scenario: ScenarioLike) -> Scenario:
    """Read and check a scenario: a YAML or JSON file, `example:NAME`, or a dict with a scenario file's keys.

    In a dict, `topology.source` may be a networkx graph. Raises `InputError` on bad input.
    """
    return scenario if isinstance(scenario, Scenario) else Resolver(document_of(scenario)).scenario()


def document_of(scenario: ScenarioLike) -> Document:
    if isinstance(scenario, Scenario):
        return Document(written(scenario))
    if isinstance(scenario, str) and scenario.startswith("example:"):
        scenario = example_path(scenario.removeprefix("example:"))
    return scenario_document(scenario)
