"""The packaged programs, on the interpreter."""

import pytest

from nfweave.models.p4 import programs
from nfweave.models.p4.entries import resolve
from nfweave.models.p4.interpreter import Interpreter
from nfweave.scenarios.experiments.hypervdp.workload import POLICIES
from tests.p4.samples import PACKETS, traffic


def running(name):
    program, config = programs.example(name)
    return Interpreter(program, resolve(program, config))


@pytest.mark.parametrize("name", programs.NAMES)
def test_each_program_does_what_its_samples_say(name):
    switch = running(name)
    for sample in PACKETS[name]:
        assert switch.process(sample.frame, sample.port) == (sample.leaves, list(sample.digests))


@pytest.mark.parametrize("policy", POLICIES)
def test_the_benchmarks_traffic_hits_every_table_of_a_policy(policy):
    (frame,) = traffic(1)
    for switch in map(running, POLICIES[policy]):
        [(_, frame)], digests = switch.process(frame, 1)
        assert not digests
        assert switch.lookups == {table: {"hit": 1} for table in switch.program.tables}
