import pytest

from nfweave.lab.bench import captures
from nfweave.lab.bench.meter import UnmeasurableError
from nfweave.lab.bench.staging import burst_us, staged
from nfweave.lab.replay.captures import read_frames
from nfweave.lab.replay.server import running_node
from nfweave.lab.spinning import build_plugin
from nfweave.scenarios.experiments import micronf
from nfweave.scenarios.experiments.experiment import defined, reproduce
from nfweave.scenarios.experiments.micronf import measuring, pipelines
from nfweave.scenarios.experiments.micronf.scheduling import longest_at_line_rate
from nfweave.scenarios.experiments.run import Run

ENTRIES = {entry.name: entry for entry in micronf.PAPER.entries}


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with running_node([build_plugin("swap_ahead", tmp_path_factory.mktemp("plugins"))], workers=2) as running:
        yield running


@pytest.fixture
def capture(tmp_path):
    return captures.write_flows(tmp_path / "in.pcap", 100)


def test_every_entry_names_an_experiment_with_claims():
    assert all(defined(micronf.PAPER, entry).claims for entry in ENTRIES.values())


def test_the_tables_share_one_measurement_and_judge_every_claim():
    run = Run(quick=True)
    tables = [reproduce(micronf.PAPER, ENTRIES[name], run) for name in ("micronf-table1", "micronf-table2")]
    assert [each.error for each in tables] == [None, None]
    assert all(verdict.ours is not None for each in tables for verdict in each.verdicts)
    first, second = ({p.x: p.y for p in each.points if p.series == "Three functions"} for each in tables)
    assert first.pop("Rx and Tx") > 0
    assert first == second


def test_a_chain_is_at_line_rate_only_if_all_shorter_ones_are():
    assert longest_at_line_rate({8: 15, 1: 30, 2: 14.88, 4: 14}) == 2
    assert longest_at_line_rate({1: 14}) == 0


def test_a_pipeline_queues_as_one_core_does_and_a_parallel_stage_saves_a_function():
    costs = pipelines.Costs(function=10, ring=1, fork=2)
    sequence, parallel = (pipelines.latencies(costs, widths, 1, load=0.5) for widths in ((1, 1, 1, 1), (1, 2, 1)))
    assert sequence.min() == pytest.approx(4 * (10 + 1))
    assert sequence.mean() == pytest.approx(44 + 5, abs=0.3)  # the wait in an M/D/1 queue
    assert sequence - parallel == pytest.approx(10 + 1 - 2)


@pytest.mark.parametrize("ahead", [0, 8, 64])
def test_the_prefetching_swap_gives_what_the_built_in_one_does(node, capture, tmp_path, ahead):
    def left(trial):
        with staged(node, trial, [1]):
            node.call("replay", input=str(capture), output=str(tmp_path / "out.pcap"))
        return list(read_frames(tmp_path / "out.pcap"))

    swapped = left(measuring.repeated(1, {"type": "swap_ahead"}, settings={"ahead": ahead}))
    assert swapped == left(measuring.repeated(1, "swap_macs")) != list(read_frames(capture))


def test_staged_blocks_run_on_their_workers_and_once_each_in_a_fork(node, capture):
    def busy():
        return node.call("stats", chains=[])["workers"][1]["busy_cycles"]

    for workers, fork in ([0, 0, 0], ()), ([0, 0, 1], (1, 2)):
        with staged(node, measuring.repeated(3, "parse"), workers, fork) as rig:
            node.ping(10)
            before = busy()
            node.call("replay", input=str(capture))
            node.ping(10)
            assert (busy() > before) == bool(fork)
            assert [each["blocks"][0]["packets"] for each in rig.stats().values()] == [100] * 3


def test_a_chain_that_drops_is_not_timed(node, capture):
    with staged(node, measuring.repeated(64, "parse", "decrement_ttl")), pytest.raises(UnmeasurableError):
        burst_us(node, capture, 64)
