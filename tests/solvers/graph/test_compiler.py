"""The compiler finds the parallelism and the merges that there are, and no others."""

from collections import Counter

import pytest

from nfweave.models.errors import BadValueError
from nfweave.solvers.graph import Edge, Label, Outline, compile_graph, merge
from tests.solvers.graph.cases import CATALOGUE, chain

SANDBOX = {"from": "ids", "label": "suspect", "to": "sandbox", "share": "5%"}
URL_MONITOR = {"blocks": ["parse", "check_header", "classify_http", "count_urls"]}


def layout(pipeline):
    """Each stage as text: a space between the blocks of a lane, and a bar between lanes."""
    return [
        " | ".join(" ".join(pipeline.nodes[index].block.type for index in lane.nodes) for lane in stage.lanes)
        for stage in pipeline.stages
    ]


def runs(pipeline):
    return Counter(" ".join(layout(pipeline)).replace("|", "").split())


def acts(**actions):
    return {"actions": {"stateful": False} | actions}


def test_the_micronf_chain_runs_each_repeated_block_once():
    case = chain("firewall", "urls", "sqli_detector", urls=URL_MONITOR)
    before, after = compile_graph(*case.arguments), case.placed()
    assert (runs(before.forward)["check_header"], runs(before.forward)["classify_http"]) == (3, 2)
    assert layout(after.forward) == [
        "parse",
        "check_header | flow_key",
        "track_and_filter | classify_http",
        "count_urls | validate_url",
    ]
    assert set(runs(after.reverse).values()) == {1}
    assert case.outline().saved == pytest.approx((0, 50 / 2080, 1680 / 3000))
    assert case.agrees(after)


def test_readers_fork_after_the_blocks_that_they_all_open_with():
    case = chain("monitor", "ids", "elephant_detector")
    assert case.outline().joins == (False, True, True)
    assert layout(case.placed().forward)[-1] == "count_flows | inspect | detect_elephants"
    assert layout(case.placed().reverse)[-1] == "detect_elephants | inspect | count_flows"
    assert runs(case.placed().forward)["parse"] == 1


def test_openpaths_gateway_runs_only_its_two_readers_in_parallel():
    case = chain("vpn", "firewall", "ids", "monitor", "nat", "load_balancer")
    assert case.outline().joins == (False, False, False, True, False, False)
    assert case.agrees(case.placed())


@pytest.mark.parametrize(
    ("first", "second", "joins", "copies"),
    [
        (acts(reads="src"), acts(reads="src"), True, False),
        (acts(reads="src"), acts(writes="ttl"), True, False),
        (acts(writes="eth_dst"), acts(writes="ttl"), True, False),
        (acts(writes="dscp"), acts(writes="ttl"), True, True),
        (acts(reads="dscp"), acts(writes="dscp", direction="forward"), True, True),
        (acts(writes="dscp", direction="reverse"), acts(reads="dscp"), True, True),
        (acts(drops=True), acts(drops=True), True, False),
        (acts(reads="dscp"), acts(writes="dscp"), False, False),
        (acts(writes="dscp"), acts(writes="dscp"), False, False),
        (acts(writes="ttl"), acts(reads="ip_checksum"), False, False),
        (acts(reads="payload"), acts(writes="payload", direction="forward"), False, False),
        (acts(drops=True), acts(stateful=True), False, False),
        (acts(alerts=True), acts(drops=True), False, False),
        (acts(reads="src"), acts(reshapes=True), False, False),
        (acts(), {}, False, False),
    ],
)
def test_a_pair_is_decided_field_by_field_in_both_directions(first, second, joins, copies):
    case = chain("a", "b", a=first, b=second)
    assert case.outline() == Outline((False, joins), (False, copies), (0, 0), (0, 0))
    assert case.agrees(case.placed())


def test_a_function_joins_a_stage_only_if_it_suits_every_member():
    case = chain("a", "b", "c", a=acts(writes="ttl"), b=acts(reads="src"), c=acts(reads="ttl"))
    assert case.outline().joins == (False, True, False)


def test_the_join_takes_fields_from_a_copy_and_adds_its_checksum_difference():
    (stage,) = chain("a", "b", a=acts(writes="dscp"), b=acts(writes="ttl")).placed().forward.stages
    assert [(lane.copy, lane.takes, lane.adds) for lane in stage.lanes] == [
        (False, (), ()),
        (True, ("ttl",), ("ip_checksum",)),
    ]


def test_a_write_spoils_only_the_blocks_that_read_it():
    counts = runs(chain("firewall", "nat", "monitor").placed().forward)
    assert (counts["parse"], counts["check_header"], counts["flow_key"]) == (1, 2, 2)


def test_only_equal_configuration_is_merged():
    acl = {"blocks": ["parse", "flow_key", "filter"]}
    for rules, filters in ((["deny"], 1), (["allow"], 2)):
        case = chain("a", "b", a=acl, b=acl, configs={"a": ["deny"], "b": rules})
        assert runs(case.placed().forward) == {"parse": 1, "flow_key": 1, "filter": filters}


@pytest.mark.parametrize(
    ("hosts", "parses", "widest"),
    [("aaa", 1, 3), ("aab", 2, 2), ("aba", 3, 1), ([None] * 3, 3, 1)],
)
def test_nothing_is_shared_beyond_one_visit_to_a_server(hosts, parses, widest):
    pipeline = chain("monitor", "ids", "elephant_detector").placed(hosts).forward
    positions = [{pipeline.nodes[lane.nodes[0]].position for lane in stage.lanes} for stage in pipeline.stages]
    assert (runs(pipeline)["parse"], max(map(len, positions))) == (parses, widest)


def test_suspect_packets_detour_to_the_sandbox_and_the_rest_take_the_default_edge():
    case = chain("ids", "sandbox", "rate_limiter", sandbox={}, branches=[SANDBOX])
    graph, suspect = case.placed(), Label(0, "suspect")
    assert layout(graph.forward)[2:] == ["inspect", "whole_function", "parse", "police"]
    assert graph.forward.stages[2].edges == (Edge(3, suspect), Edge(4))
    assert graph.forward.stages[3].edges == (Edge(4),)
    assert graph.reverse.stages[1].edges == (Edge(2, suspect), Edge(3))
    assert case.agrees(graph)


def test_a_branch_reuses_the_default_edges_work_but_not_the_other_way_round():
    case = chain("ids", "sandbox", "sqli_detector", sandbox=URL_MONITOR, branches=[SANDBOX])
    assert case.outline().saved == pytest.approx((0, 50 / 2080, 50 / 3000))
    assert case.outline().saved_back[1] == pytest.approx(1680 / 2080)


def test_a_branch_needs_a_label_that_its_function_gives():
    case = chain("ids", "sandbox", sandbox={}, branches=[SANDBOX | {"label": "suspcet"}])
    with pytest.raises(BadValueError, match="did you mean 'suspect'") as caught:
        case.outline()
    assert caught.value.at == ("branches", 0, "label")


def test_the_whole_catalogue_in_one_chain_and_the_empty_chain():
    case = chain(*CATALOGUE)
    assert case.agrees(case.placed(), range(60))
    assert chain().placed().forward.entry == (Edge(None),)


def test_placing_again_forgets_the_first_placement():
    case = chain("monitor", "ids")
    assert merge(case.placed("aa"), "ab") == case.placed("ab")
    with pytest.raises(ValueError, match="3 hosts were given for 2 functions"):
        case.placed("aaa")
