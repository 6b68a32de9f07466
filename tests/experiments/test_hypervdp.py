import os

import numpy as np
import pytest

from nfweave.lab.doctor import examine
from nfweave.lab.hypervisor import Hypervisor
from nfweave.models.p4.allocation import Plane
from nfweave.nodes.p4.switch import Frame
from nfweave.scenarios.experiments.experiment import defined
from nfweave.scenarios.experiments.hypervdp import PAPER, cycles, fat_tree, flows, resources, testbed, workload
from nfweave.scenarios.experiments.hypervdp.contest import OURS, host_alike
from nfweave.scenarios.experiments.hypervdp.crossing import crossings
from nfweave.scenarios.experiments.hypervdp.native import Native
from nfweave.scenarios.experiments.run import Run, RunError


@pytest.fixture(scope="module")
def switches():
    with Hypervisor() as hypervisor, Native() as native:
        yield hypervisor, native


def test_every_entry_is_defined():
    assert all(defined(PAPER, entry).claims for entry in PAPER.entries)


def test_longer_actions_fill_more_tables_and_declare_no_more():
    points = [p for p in resources.TABLES.findings(Run()) if p.panel == "primitives"]
    declared, filled = [p.y for p in points[::2]], [p.y for p in points[1::2]]
    assert len(set(declared)) == 1
    assert filled[0] <= filled[-1] < declared[0]


@pytest.mark.parametrize("policy", [2, 3, 7])
def test_the_native_pipelines_do_what_the_programs_do(switches, policy):
    frames = workload.traffic()[:50]
    host_alike(*switches, workload.plane(workload.POLICIES[policy]), frames)
    assert {left.port for (left,) in switches[1].run(map(Frame, frames))} == {1}


def test_pipelines_that_differ_are_not_compared(switches):
    unlike = Plane({"qos": workload.guest("qos")}, ports={1: 0, 0: 1})
    switches[1].host = lambda name, _: Native.host(switches[1], name, workload.plane(["router"]))
    try:
        with pytest.raises(RunError, match="differ on the frame"):
            host_alike(*switches, unlike, workload.traffic()[:1])
    finally:
        del switches[1].host


def test_each_timed_primitive_does_what_its_name_says(switches):
    frame, hypervisor = workload.traffic()[0], switches[0]
    hypervisor.clear()
    left = []
    for steps, tagged, _ in cycles.PRIMITIVES.values():
        hypervisor.host("plane", cycles.acting(steps, tagged=tagged, port=0))
        left.append(hypervisor.run([Frame(frame)])[0][0].data)
    hypervisor.clear()
    value = bytes.fromhex("0a0b0c0d0e0f")
    assert left == [
        frame[:6] + value + frame[12:],
        frame[:9] + bytes([value[3], frame[10], value[5]]) + frame[12:],
        frame[:14] + bytes(2) + value + frame[14:],
        frame[:14] + frame[22:],
    ]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="the sender needs a core too")
def test_every_packet_of_a_batch_is_timed():
    with crossings() as rigs:
        rig = rigs[OURS]
        rig.switch.host("policy", workload.plane(["l2_switch"]))
        rig.load([workload.traffic()[0], workload.traffic(1518)[0]], 100)
        before = rig.switch.call("counts")["received"]
        taken = rig.send(np.arange(100) * 1e4).taken
        assert rig.switch.call("counts")["received"] - before == len(taken) == 100
    assert (taken > 0).all()


def test_the_fat_tree_is_the_papers():
    tree = fat_tree.designs()
    tiers = {tier: [each for place, each in tree.items() if place.tier == tier] for tier, _ in tree}
    assert {tier: len(each) for tier, each in tiers.items()} == {"edge": 4, "aggregate": 4, "core": 2}
    assert all(len(each.planes) == 2 for each in tiers["edge"] + tiers["aggregate"])
    for place, design in tree.items():
        assert all((kind, place) in tree[to].ports for kind, to in design.ports if to.tier != "host")


@pytest.mark.slow
def test_tcp_crosses_the_fat_tree():
    if lacks := examine()["lab"]:
        pytest.skip(lacks[0].what)
    found = flows.across(testbed.Load(elephants=3, elephant_bytes=100_000, mouse_gap=0.01, seed=1, contestants=[OURS]))
    assert len(found[OURS].elephants) == 12
    assert found[OURS].mice
