"""An experiment, and doing one."""

import logging
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module

from nfweave.dashboards.reproduction import Mark, Panel, Point, Reproduction
from nfweave.lab.doctor import examine
from nfweave.lab.machine import describe_machine
from nfweave.orchestrator.sweeps.identity import versions
from nfweave.scenarios.experiments.claims import Claim
from nfweave.scenarios.experiments.listing import Entry, Paper
from nfweave.scenarios.experiments.run import Run

Finding = Point | Mark | str
"""Text is a note on this run."""

_log = logging.getLogger(__name__)
_examined = cache(examine)


@dataclass(frozen=True)
class Experiment:
    method: str
    """What is run, with its parameters, and how that differs from the paper's set-up."""
    panels: Sequence[Panel]
    findings: Callable[[Run], Iterable[Finding]]
    claims: Sequence[Claim] = ()


def defined(paper: Paper, entry: Entry) -> Experiment:
    module, _, attribute = entry.home.partition(":")
    experiment: Experiment = getattr(import_module(f"{__package__}.{paper.name.lower()}.{module}"), attribute)
    return experiment


def reproduce(paper: Paper, entry: Entry, run: Run) -> Reproduction:
    """One that this machine cannot carry, or that fails, has an `error`, so that the others still run."""
    experiment, started = defined(paper, entry), time.monotonic()
    lacks = {f"{lack.what} ({lack.fix})": None for need in entry.needs for lack in _examined()[need]}
    error = "; ".join(lacks) or None
    findings: list[Finding] = []
    if not error:
        try:
            findings = list(experiment.findings(run))
            points = [each for each in findings if isinstance(each, Point)]
            verdicts = [claim.judged(points) for claim in experiment.claims]
        except Exception as cause:
            _log.debug("%s failed", entry.name, exc_info=True)
            findings, error = [], f"{type(cause).__name__}: {cause}"
    if error:
        points, verdicts = [], [claim.untested("The experiment did not run.") for claim in experiment.claims]
    return Reproduction(
        name=entry.name,
        paper=paper.name,
        figure=entry.figure,
        title=entry.title,
        method=experiment.method,
        quick=run.quick,
        seed=run.seed,
        versions=versions(),
        machine=describe_machine(),
        seconds=time.monotonic() - started,
        error=error,
        notes=[each for each in findings if isinstance(each, str)],
        verdicts=verdicts,
        panels=list(experiment.panels),
        marks=[each for each in findings if isinstance(each, Mark)],
        points=points,
    )
