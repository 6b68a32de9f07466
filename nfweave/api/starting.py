"""What a study starts from: a scenario with its plan, and the files or dicts that ask the question."""

import json
from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from nfweave.api import planning
from nfweave.api.loading import ScenarioLike, load
from nfweave.api.result import Result
from nfweave.models.plan import Plan
from nfweave.models.progress import Progress
from nfweave.models.readers.document import Document, document_from
from nfweave.models.readers.plans import read_plan
from nfweave.models.readers.validation import validate
from nfweave.models.scenario import Scenario
from nfweave.models.written import written
from nfweave.orchestrator.studies.review import starting_point
from nfweave.orchestrator.studies.situation import Situation

M = TypeVar("M", bound=BaseModel)

Subject = ScenarioLike | Result
"""A `Result` brings its plan with it."""
PlanLike = Plan | Result | str | PathLike[str]
Question = Mapping[str, Any] | str | PathLike[str]


def scenario_of(subject: Subject) -> Scenario:
    return subject.scenario if isinstance(subject, Result) else load(subject)


def plan_of(given: PlanLike) -> Plan:
    if isinstance(given, Result):
        return given.plan
    return given if isinstance(given, Plan) else read_plan(Path(given))


def file_of(given: PlanLike) -> str | None:
    return None if isinstance(given, Plan | Result) else str(given)


def situation_of(subject: Subject, plan: PlanLike | None, progress: Progress, *, simulate: bool) -> Situation:
    """With no plan, the one that `plan` makes by default."""
    scenario = scenario_of(subject)
    if plan is not None:
        return Situation.of(scenario, starting_point(scenario, plan_of(plan), file_of(plan)))
    result = subject if isinstance(subject, Result) else planning.plan(scenario, simulate=simulate, progress=progress)
    return Situation.of(scenario, result.plan)


def asked(model: type[M], question: Question) -> tuple[M, Document]:
    document = document_from(question)
    return validate(model, document.data, document.fault), document


def files_for(plan: Plan, scenario: Scenario | None = None) -> dict[str, Callable[[], str]]:
    """A study's plan and the scenario that it is for, from which any command can go on."""
    files = {"plan.json": lambda: plan.model_dump_json(indent=1) + "\n"}
    return files | ({"scenario.json": lambda: json.dumps(_for_planning(scenario), indent=1) + "\n"} if scenario else {})


def _for_planning(scenario: Scenario) -> dict[str, Any]:
    """Its timeline may name what the study has taken away."""
    return {key: value for key, value in written(scenario).items() if key != "timeline"}
