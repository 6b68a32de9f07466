"""Every compiled graph gives the packets, counters and alerts of its sequential chain."""

from collections import Counter
from dataclasses import replace
from random import Random

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from nfweave.solvers.graph import compile_graph, compiler, hazards, merging, nodes, stages
from tests.solvers.graph.cases import random_case

QUICK = settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))


@settings(QUICK, max_examples=500)
@given(st.randoms(use_true_random=True), st.lists(st.integers(0, 99), min_size=8, max_size=8))
@pytest.mark.slow
def test_a_graph_behaves_like_its_chain_before_and_after_placement(random, flows):
    case = random_case(random)
    assert case.agrees(compile_graph(*case.arguments), flows)
    assert case.agrees(case.placed(), flows)
    assert case.agrees(case.placed(["server"] * len(case.functions)), flows)


@settings(QUICK, max_examples=200)
@given(st.randoms(use_true_random=True))
def test_the_graph_delivers_what_the_outline_promises(random):
    case = random_case(random)
    promised, graph = case.outline(), case.placed(["server"] * len(case.functions))
    for pipeline, saved in ((graph.forward, promised.saved), (graph.reverse, promised.saved_back)):
        stage_of = {i: at for at, stage in enumerate(pipeline.stages) for lane in stage.lanes for i in lane.nodes}
        last_stage = {}
        for position, share in enumerate(saved):
            costs = {i: node.block.cost for i, node in enumerate(pipeline.nodes) if node.position == position}
            run = [index for index in costs if index in stage_of]
            assert sum(map(costs.get, run)) == pytest.approx((1 - share) * sum(costs.values()))
            # A function that ends in a block with an effect keeps that block in its own lane.
            if run and not hazards.repeatable(pipeline.nodes[run[-1]].block):
                last_stage[position] = stage_of[run[-1]]
        for position, stage in last_stage.items():
            if promised.joins[position]:
                assert last_stage.get(position - 1, stage) == stage


def test_the_random_chains_exercise_every_feature():
    seen = Counter()
    for seed in range(200):
        case = random_case(Random(seed))
        pipeline = case.placed().forward
        lanes = [lane for stage in pipeline.stages for lane in stage.lanes]
        merged = [node for index, node in enumerate(pipeline.nodes) if pipeline.runs_as[index] != index]
        features = {
            "parallel functions": any(case.outline().joins),
            "a copy for a function": any(case.outline().copies),
            "a joined field": any(lane.takes for lane in lanes),
            "a joined checksum": any(lane.adds for lane in lanes),
            "a merged block that drops": any(node.block.drops for node in merged),
            "a merged block on a branch": any(node.labels for node in merged),
            "a nested branch": any(len(node.labels) > 1 for node in pipeline.nodes),
        }
        seen.update(features)
    assert min(seen.values()) >= 5, seen


def blind_to(**blank):
    """A compiler whose hazard rules overlook one part of every footprint."""

    def hazard(earlier, later):
        return hazards.hazard(replace(earlier, **blank), replace(later, **blank))

    return [(module, "hazard", hazard) for module in (compiler, stages)]


def lanes_without(**blank):
    real = stages._lanes
    return [(stages, "_lanes", lambda *given: tuple(replace(lane, **blank) for lane in real(*given)))]


def merging_without(change):
    real = merging.merge_repeats
    return [(compiler, "merge_repeats", lambda every, groups: real([change(node) for node in every], groups))]


def blocks_merged_without(**blank):
    return merging_without(lambda node: replace(node, block=node.block.model_copy(update=blank)))


def one_host():
    real = compiler._groups
    return [(compiler, "_groups", lambda every, joins, visits: real(every, joins, [0] * len(visits)))]


def replies_in_forward_order():
    return [(compiler, "list_nodes", lambda *given, reverse: nodes.list_nodes(*given, reverse=False))]


PLANTED = {
    "a reader beside a writer": blind_to(reads=frozenset()),
    "two writers of one field": blind_to(writes=frozenset()),
    "a counter beside a block that drops": blind_to(drops_within=0),
    "any opening check excuses a drop": blind_to(opening=(None,) * 32),
    "lanes that share state": blind_to(state=frozenset()),
    "checksums overlooked": [(hazards, "CHECKSUMS", {})],
    "no header copy": lanes_without(copy=False, takes=(), adds=()),
    "a join that loses fields": lanes_without(takes=()),
    "a join that loses checksums": lanes_without(adds=()),
    "a merged counter": blocks_merged_without(state=()),
    "a merged alert": blocks_merged_without(alerts=False),
    "a merge across a write": [(merging, "changed_by", lambda block: ())],
    "a merge across new headers": [(merging, "reshapes", lambda block: False)],
    "a merge of unequal chain settings": merging_without(lambda node: replace(node, config=None)),
    "a merge of unequal inputs": merging_without(lambda node: replace(node, uses=())),
    "a merge into a branch": merging_without(lambda node: replace(node, labels=())),
    "work shared between hosts": one_host(),
    "replies in forward order": replies_in_forward_order(),
}


@pytest.mark.parametrize("fault", PLANTED)
def test_a_planted_fault_in_the_compiler_is_caught(fault, monkeypatch):
    for module, name, wrong in PLANTED[fault]:
        monkeypatch.setattr(module, name, wrong)
    cases = (random_case(Random(seed)) for seed in range(500))
    assert not all(case.agrees(case.placed()) for case in cases)
