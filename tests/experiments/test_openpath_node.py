from contextlib import ExitStack

import pytest

from nfweave.lab.replay.captures import read_frames
from nfweave.scenarios.experiments.openpath.node import outside, synapses
from nfweave.scenarios.experiments.openpath.node.functions import FORWARDER, IDS, NAT, write_flows
from nfweave.scenarios.experiments.openpath.node.layouts import Case, Layout
from nfweave.scenarios.experiments.openpath.node.more_cores import Costs, calibration
from nfweave.scenarios.experiments.openpath.node.open_vswitch import steering
from nfweave.scenarios.experiments.openpath.node.server import Server
from nfweave.scenarios.experiments.run import point


def test_accuracies_repeat_for_a_seed():
    (first,), (again,) = (synapses.accuracies(synapses.BOTS, [4], 100, 1) for _ in range(2))
    chosen, _, _, guessing = first
    assert first == again
    assert chosen > guessing


@pytest.mark.parametrize(("losses", "kept"), [({4: 0.3, 8: 0.02, 20: -0.01}, 8), ({4: 0.3, 8: 0.021}, 6372)])
def test_scaling_counts_only_a_budget_that_keeps_the_accuracy(losses, kept):
    assert synapses.scaling(losses) == 6372 / kept


@pytest.fixture(scope="module")
def server():
    with ExitStack() as stack:
        made = Server(stack, [None, None])
        made.launch("outside")
        yield made


@pytest.mark.parametrize("layout", Layout)
def test_each_layout_is_as_named_and_every_function_sees_every_packet(server, layout, tmp_path, monkeypatch):
    capture, output = write_flows(tmp_path / "in.pcap", 64, 100), tmp_path / "out.pcap"
    calls, call = {}, server.node.call

    def noting(name, **said):
        calls.setdefault(name, said)
        return call(name, **said)

    monkeypatch.setattr(server.node, "call", noting)
    home = server.nodes["outside" if layout is Layout.PROCESSES else None]

    def seen():
        return [each["blocks"][-1]["packets"] for each in home.call("stats", chains=[])["instances"].values()]

    with server.running(Case((FORWARDER,) * 3, layout, widths=(1, 2))):
        server.carry(capture)
        before = seen()
        call("replay", input=str(capture), output=str(output))
        assert [now - then for now, then in zip(seen(), before, strict=True)] == [100] * 3
    assert list(read_frames(output)) == list(read_frames(capture))
    (program,) = calls["configure"]["programs"]
    copies = [lane["copy"] for step in program["steps"] for lane in step.get("lanes", ())]
    assert copies == {Layout.PARALLEL: [False, False], Layout.COPYING: [False, True]}.get(layout, [])
    assert ("place" in calls) == (layout not in (Layout.CALLS, Layout.PROCESSES))


def test_functions_that_rewrite_are_not_forced_into_parallel(server):
    assert Case((NAT,) * 2, Layout.RINGS).safe
    with pytest.raises(ValueError, match="in parallel"), server.running(Case((NAT,) * 2, Layout.PARALLEL)):
        pass


@pytest.mark.parametrize(
    ("figure", "five"),
    [("latency", {Layout.RINGS: 56, Layout.PARALLEL: 18}), ("rate", {Layout.RINGS: 13, Layout.PARALLEL: 16})],
)
def test_the_simulation_gives_back_its_calibration_and_extends_it(figure, five):
    """The ports take 1 µs, a function 10, a ring 2 and a lane 1, or 3 with copies."""

    def value(us):
        return us if figure == "latency" else 32 * 512e6 / us

    times = (11, 21, 23, 15, 19) if figure == "latency" else (11, 21, 13, 13, 17)
    results = {case: [value(us)] for case, us in zip(calibration(IDS), times, strict=True)}
    costs = Costs.of(figure, IDS, results)
    for case, (measured,) in results.items():
        assert costs.simulate(case, 1 if case.layout is Layout.CALLS else 2) == pytest.approx(measured, 1e-4)
    for layout, us in five.items():
        assert costs.simulate(Case((IDS,) * 5, layout)) == pytest.approx(value(us), 1e-4)


def test_open_vswitch_sends_a_packet_to_each_function_once():
    assert steering(2, 6) == [f"in_port={here},actions=output:{there}" for here, there in ((7, 1), (1, 2), (2, 8))]


def test_a_claim_against_a_missing_peer_says_how_to_get_it():
    verdict = outside.RATE.claims[0].judged([point("rate", "In the node", "measured", 6, 1e9)])
    assert verdict.outcome == "cannot be tested here"
    assert "install openvswitch-switch-dpdk" in verdict.why
