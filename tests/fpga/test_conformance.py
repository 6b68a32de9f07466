"""The conformance suite on the whole board: the shell, with each case's cores in its regions."""

import pytest

from nfweave.fpga.cores import CORES
from nfweave.lab.conformance.cases import CASES
from nfweave.lab.conformance.runner import run_cases
from nfweave.lab.replay.fpga import VirtualTarget
from nfweave.models.abilities import ABLE

APPLICABLE = [
    case
    for case in CASES
    if case.config.keys() <= CORES.keys() and case.needs <= ABLE["fpga"] and case.without not in ABLE["fpga"]
]


# Patterns take long to load, so their cases run only once.
RUNS = [(case, stalls) for case in APPLICABLE for stalls in (0, 0.4) if stalls or "sqli_detector" not in case.config]


@pytest.mark.parametrize(("case", "stalls"), RUNS, ids=lambda each: getattr(each, "title", None))
def test_the_board_conforms(case, stalls):
    assert list(run_cases(VirtualTarget(stalls=stalls), [case])) == [(case.title, "passed", None)]


def test_every_core_has_cases():
    assert {name for case in APPLICABLE for name in case.config} == set(CORES)
