import pytest

import nfweave
from tests.builders import chain, kinds_used, line, solve


@pytest.fixture(scope="module")
def result():
    return nfweave.plan(line(chain(rate="2Gbps", max_latency="1ms"), chain("late", max_latency="1us")))


def test_results_come_as_data_frames(result):
    assert result.chains["accepted"].to_dict() == {"web": True, "late": False}
    assert 120 < result.chains.loc["web", "simulated_p99_us"] < result.chains.loc["web", "latency_us"] < 1000
    assert result.routes.loc[0, "sites"] == ["a", "b", "c"]
    assert result.devices["cost"].sum() == result.plan.cost
    assert result.instances.loc["f-1", "utilization"] == 0.2
    assert result.links.loc["a-b", "forward_bps"] == 2e9
    assert sorted(result.queues["utilization"]) == pytest.approx([0.02, 0.02, 0.2], rel=0.02)


def test_empty_results_keep_their_columns():
    empty = nfweave.plan(line())
    assert (list(empty.chains.columns)[:2], len(empty.queues), "kind" in empty.devices) == (
        ["accepted", "source"],
        0,
        True,
    )


def test_the_graph_carries_the_load(result):
    graph = result.to_networkx()
    assert graph.edges["a", "b", "a-b"]["utilization"] == 0.02
    assert sum(count for _, count in graph.nodes(data="devices")) == 1


def test_a_saved_plan_is_read_back_whole(result, tmp_path):
    result.save(tmp_path)
    assert nfweave.Plan.model_validate_json((tmp_path / "plan.json").read_text()) == result.plan


def test_the_starter_does_what_its_comments_say():
    plan = solve("example:starter")
    assert (kinds_used(plan, "web"), kinds_used(plan, "trading")) == (["server"] * 3, ["fpga"] * 2)


def test_the_hybrid_chain_moves_to_hardware_as_its_bound_tightens():
    plan = solve("example:hybrid-chain")
    assert [kinds_used(plan, name).count("fpga") for name in ("software", "mixed", "hybrid")] == [0, 1, 3]


@pytest.mark.parametrize("example", ["abilene", pytest.param("germany50", marks=pytest.mark.slow)])
def test_the_backbones_carry_all_their_demands(example):
    plan = nfweave.plan(f"example:{example}", time_limit=1).plan
    assert (plan.complete, len(plan.chains)) == (True, {"abilene": 264, "germany50": 662}[example])
    assert all(entry.simulated.p99_us <= entry.latency_us for entry in plan.chains)
    assert not any(entry.latency_parts.correction_us for entry in plan.chains)
