import pytest

from nfweave.models.blocks import Behaviour
from nfweave.models.catalogue import catalogue
from nfweave.models.errors import BadValueError
from nfweave.models.flows import BRANCH_MEMORY
from nfweave.nodes.server import programs
from nfweave.nodes.server.layouts import lay_out
from nfweave.nodes.server.programs import Isolation, configure_message, deploy_message
from tests.nodes.configs import branch, config_of

NAT = {"nat": {"public": "203.0.113.1"}}


def noting(kind):
    return Behaviour.model_validate(
        {"blocks": [{"type": kind, "configured": False}, {"type": "act", "uses": kind, "drops": True, "state": "s"}]}
    )


BEHAVIOURS = {
    **catalogue().functions,
    BRANCH_MEMORY: programs.branch_memory(),
    "scrubber": Behaviour(),
    "marker": Behaviour.model_validate({"actions": {"writes": "dscp"}}),
    "reader": Behaviour.model_validate({"actions": {"reads": "dscp"}}),
    "sorter": Behaviour(labels=("red", "green", "blue")),
    "red": noting("find_red"),
    "also_red": noting("find_red"),
    "blue": noting("find_blue"),
}


def shown(steps):
    """Each step as its block's type and `?needs`, and each fork as a list of lanes."""

    def one(step):
        if "lanes" in step:
            return [shown(lane["steps"]) for lane in step["lanes"]]
        name = step.get("instance")
        kind = programs.blocks_of(name, BEHAVIOURS[name])[step["block"]].type if name else f"->{step['link']}"
        return f"{kind}?{step['needs']}" if "needs" in step else kind

    return [one(step) for step in steps]


def compiled(config, **style):
    return configure_message("web", config, BEHAVIOURS, **style)["programs"]


def test_repeats_are_merged_until_a_write():
    forward, back = compiled(config_of("firewall", "nat", "monitor", settings=NAT))
    checks = ["check_header", "flow_key"]
    assert shown(forward["steps"]) == ["parse", *checks, "track_and_filter", "translate_source", *checks, "count_flows"]
    beside = [["count_flows"], ["restore_destination"]]
    assert shown(back["steps"]) == ["parse", *checks, beside, *checks, "track_and_filter"]


def test_benchmarks_can_switch_merging_and_lanes_off():
    config, opening = config_of("monitor", "ids"), ["parse", "check_header", "flow_key"]
    steps = {
        (merge, parallel): shown(compiled(config, merge=merge, parallel=parallel)[0]["steps"])
        for merge in (True, False)
        for parallel in (True, False)
    }
    assert steps == {
        (True, True): [*opening, [["count_flows"], ["inspect"]]],
        (True, False): [*opening, "count_flows", "inspect"],
        (False, True): [[[*opening, "count_flows"], [*opening, "inspect"]]],
        (False, False): [*opening, "count_flows", *opening, "inspect"],
    }


def test_a_writer_beside_a_reader_gets_a_copy():
    config = config_of("reader", "marker")
    behaviours = BEHAVIOURS | {
        "reader": Behaviour.model_validate({"actions": {"reads": "dscp", "direction": "forward"}})
    }
    ((fork,), back) = (each["steps"] for each in configure_message("web", config, behaviours)["programs"])
    assert [lane["copy"] for lane in fork["lanes"]] == [False, True]
    assert shown(back) == ["marker"]


def test_a_function_without_blocks_is_one_plug_in():
    assert deploy_message("s-1", "scrubber", Behaviour())["blocks"] == ["scrubber"]
    message = configure_message("web", config_of("scrubber", settings={"scrubber": {"depth": "3"}}), BEHAVIOURS)
    assert message["roles"]["scrubber"]["settings"] == [{"depth": 3}]
    with pytest.raises(BadValueError, match="built-in block's name"):
        deploy_message("r-1", "route", Behaviour())


def test_labels_set_the_bits_that_branches_need():
    branches = branch("sorter", "blue", "scrubber"), branch("sorter", "red", "marker")
    forward, back = compiled(config_of("sorter", "scrubber", "marker", branches=branches))
    assert forward["steps"][0]["labels"] == [2, 0, 1]
    assert shown(forward["steps"]) == ["sorter", "scrubber?1", "marker?2", "parse", "flow_key", "remember_branch"]
    assert shown(back["steps"]) == ["parse", "flow_key", "recall_branch", "marker?2", "scrubber?1", "sorter"]
    assert not any("labels" in step for step in back["steps"])
    assert not forward["carries_branches"]


def test_labels_travel_to_a_later_device():
    branches = [branch("ids", "suspect", "scrubber")]
    first = configure_message("web", config_of("ids", branches=branches), BEHAVIOURS)
    second = configure_message("web", config_of("scrubber", branches=branches, first=1), BEHAVIOURS)
    assert [[each["carries_branches"] for each in m["programs"]] for m in (first, second)] == [[1, 0], [0, 0]]
    assert [BRANCH_MEMORY in each["roles"] for each in (first, second)] == [False, True]
    assert shown(second["programs"][0]["steps"])[0] == "scrubber?1"


def test_work_on_a_branch_is_not_reused_off_it():
    forward, _ = compiled(config_of("sorter", "monitor", "firewall", branches=[branch("sorter", "red", "monitor")]))
    assert [step for step in shown(forward["steps"]) if "parse" in step] == ["parse?1", "parse"]


def test_branches_in_a_circle_are_refused():
    with pytest.raises(BadValueError, match="circle"):
        compiled(config_of("ids", branches=[branch("ids", "suspect", "sorter"), branch("sorter", "red", "ids")]))


def test_a_plug_ins_result_is_reused_unless_another_overwrites_it():
    assert shown(compiled(config_of("red", "also_red"), parallel=False)[0]["steps"]).count("find_red") == 1
    assert shown(compiled(config_of("red", "blue", "also_red"), parallel=False)[0]["steps"]).count("find_red") == 2


def test_no_result_crosses_a_link():
    trips = {}
    isolation = Isolation({"monitor": "far"}, lambda key: trips.setdefault(key, 10 + len(trips)))
    messages = programs.configure_messages("web", config_of("ids", "monitor", "firewall"), BEHAVIOURS, isolation)
    opening, near, far = ["parse", "check_header", "flow_key"], messages[None], messages["far"]
    assert shown(near["programs"][0]["steps"]) == [*opening, "inspect", "->far", *opening, "track_and_filter"]
    assert (set(near["roles"]), set(far["roles"])) == ({"ids", "firewall"}, {"monitor"})
    assert [(each["path"], each["reverse"], shown(each["steps"])) for each in far["programs"]] == [
        (10, False, [*opening, "count_flows"]),
        (11, True, [*opening, "count_flows"]),
    ]


def test_alike_chains_are_laid_out_once():
    lay_out.cache_clear()
    for number in range(50):
        compiled(config_of("firewall", "nat", settings={"nat": {"public": f"203.0.113.{number}"}}))
    assert lay_out.cache_info().misses == 2
