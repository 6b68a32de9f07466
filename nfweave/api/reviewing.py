"""Plans that were edited, or made elsewhere: comparing, verifying and simulating them."""

from dataclasses import replace
from functools import partial

from nfweave.api.running import reporting_compilation
from nfweave.api.starting import PlanLike, Subject, file_of, files_for, plan_of, scenario_of
from nfweave.api.study import Study
from nfweave.dashboards.studies.comparison import diff_page
from nfweave.dashboards.studies.review import simulate_page, verify_page
from nfweave.models.memory import collecting_seldom
from nfweave.models.progress import Progress, silent
from nfweave.models.readers.validation import validate
from nfweave.models.scenario import Simulation
from nfweave.models.studies.comparison import Comparison
from nfweave.models.studies.review import Review
from nfweave.orchestrator.studies.comparison import compare
from nfweave.orchestrator.studies.naming import in_the_names_of
from nfweave.orchestrator.studies.review import simulated, verified


@collecting_seldom()
def diff(before: PlanLike, after: PlanLike) -> Study[Comparison]:
    """What differs between two plans. Devices and instances that differ only in name count as the same."""
    old, new = plan_of(before), plan_of(after)
    answer = compare(old, in_the_names_of(old, new))
    return Study(answer, partial(diff_page, answer, old, new))


@collecting_seldom()
def review(scenario: Subject, plan: PlanLike, *, progress: Progress = silent) -> Study[Review]:
    """`verify` as a study. If the placement is sound, the answer has it with every figure worked out again."""
    loaded, given = scenario_of(scenario), plan_of(plan)
    with reporting_compilation(progress):
        answer = verified(loaded, given)
    return Study(answer, partial(verify_page, answer, loaded, given), files_for(answer.plan) if answer.plan else {})


@collecting_seldom()
def simulate(
    scenario: Subject, plan: PlanLike, *, duration: str | None = None, progress: Progress = silent
) -> Study[Review]:
    """Send packets through a plan as it stands, even an overloaded one. Nothing is replanned."""
    loaded, given = scenario_of(scenario), plan_of(plan)
    if duration is not None:
        loaded = replace(loaded, simulation=validate(Simulation, {"duration": duration}))
    with reporting_compilation(progress):
        answer = simulated(loaded, given, file_of(plan), progress)
    return Study(answer, partial(simulate_page, answer, loaded, given), files_for(answer.plan) if answer.plan else {})
