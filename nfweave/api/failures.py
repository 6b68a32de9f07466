"""What a change or a failure does to a plan."""

from collections.abc import Sequence
from functools import partial

from nfweave.api.running import reporting_compilation, seconds_in
from nfweave.api.starting import PlanLike, Question, Subject, asked, files_for, situation_of
from nfweave.api.study import Study
from nfweave.dashboards.studies.comparison import whatif_page
from nfweave.dashboards.studies.contingency import contingency_page
from nfweave.models.errors import BadValueError, bad_input, check_known
from nfweave.models.memory import collecting_seldom
from nfweave.models.progress import Progress, silent
from nfweave.models.studies.changes import Changes
from nfweave.models.studies.comparison import WhatIf
from nfweave.models.studies.contingency import Contingency
from nfweave.orchestrator.studies.contingency import KINDS, every_failure
from nfweave.orchestrator.studies.editing import Editor
from nfweave.orchestrator.studies.whatif import what_if

MAX_SAMPLES = 10**7


@collecting_seldom()
def whatif(
    scenario: Subject,
    *changes: Question,
    plan: PlanLike | None = None,
    buy: bool = False,
    time_limit: str | float = "300ms",
    simulate: bool = True,
    progress: Progress = silent,
) -> Study[WhatIf]:
    """What happens to the plan after some changes, each a dict or a file: `{"fail": "link:a-b", "scale": 1.3}`.

    Unless `buy`, only devices that are owned, planned or added are used.
    """
    seconds, questions = seconds_in(time_limit), [asked(Changes, each) for each in changes]
    with reporting_compilation(progress):
        present = situation_of(scenario, plan, progress, simulate=simulate)
        editor = Editor(present)
        for each, document in questions:
            editor.apply(each, each.scale, each.fail, document.fault)
        buy = buy or any(each.buy for each, _ in questions)
        after, answer = what_if(present.plan, editor, seconds, progress, buy=buy, simulate=simulate)
    page = partial(whatif_page, answer, present.scenario, present.plan, after)
    return Study(answer, page, files_for(answer.plan, after))


@collecting_seldom()
def n_minus_1(
    scenario: Subject,
    *,
    plan: PlanLike | None = None,
    kinds: Sequence[str] = KINDS,
    samples: int = 100_000,
    time_limit: str | float = "300ms",
    simulate: bool = False,
    progress: Progress = silent,
) -> Study[Contingency]:
    """Fail each device, link, site and failure domain in turn, and sample multiple failures.

    `time_limit` is for each failure, as in `whatif`. With no `samples`, availability is left out.
    """
    seconds, kinds = seconds_in(time_limit), [kinds] if isinstance(kinds, str) else kinds
    with bad_input():
        check_known("kind of failure", kinds, KINDS)
        if not 0 <= samples <= MAX_SAMPLES:
            raise BadValueError(f"{samples:,} samples are out of range", f"take 0 to {MAX_SAMPLES:,}")
    with reporting_compilation(progress):
        present = situation_of(scenario, plan, progress, simulate=simulate)
        answer = every_failure(present, kinds, samples, seconds, progress, simulate=simulate)
    return Study(answer, partial(contingency_page, answer, present.scenario, present.plan))
