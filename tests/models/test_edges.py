"""What admission makes of a chain's edges."""

import pytest

import nfweave
from nfweave.models.errors import InputError
from nfweave.models.fit import fit
from tests.builders import chain, line, profile

SUSPECTS = {"from": "ids", "label": "suspect", "to": "monitor", "share": "5%"}
WARNING = {"from": "ids", "label": "suspect", "to": "rate_limiter"}


def load(*functions, **keys):
    own = {"plugin": {"server": profile()}}
    return nfweave.load(line(functions=own, chains=[chain(functions=list(functions), **keys)]))


@pytest.mark.parametrize(
    ("functions", "keys", "words"),
    [
        ("ids", {"skippable": "monitor"}, "not among the chain's functions"),
        ("nat", {"skippable": "nat"}, "cannot be skipped"),
        ("ids rate_limiter", {"signals": [WARNING | {"label": "suspcet"}]}, "gives no label"),
        ("ids rate_limiter", {"signals": [WARNING, WARNING]}, "given twice"),
        ("ids monitor", {"signals": [WARNING]}, "not among the chain's functions"),
        ("rate_limiter ids", {"signals": [WARNING], "reverse_rate": 0}, "the chain is one way"),
        ("ids nat", {"signals": [WARNING | {"to": "nat"}]}, "cannot send or take a signal"),
        ("ids nat", {"branches": [SUSPECTS | {"to": "nat", "sticky": True}]}, "cannot begin a sticky branch"),
        ("ids nat", {"branches": [SUSPECTS | {"to": "nat", "on_demand": True}]}, "cannot be inserted on demand"),
        ("ids monitor", {"branches": [SUSPECTS | {"meanwhile": "pass"}]}, "only for a branch on demand"),
        ("ids monitor", {"branches": [SUSPECTS | {"on_demand": True, "idle_timeout": "1s"}]}, "too short"),
        ("firewall", {"skippable": "firewall"}, "never lets a flow pass it by"),
        ("ids monitor", {"signals": [WARNING | {"to": "monitor"}]}, "takes no notice of signals"),
        (
            "syn_flood_detector rate_limiter",
            {"signals": [WARNING | {"from": "syn_flood_detector"}]},
            "sends no signals",
        ),
        ("ids monitor", {"mice_first": True}, "tells elephants from mice"),
    ],
)
def test_an_edge_that_could_not_work_is_refused(functions, keys, words):
    with pytest.raises(InputError, match=words):
        load(*functions.split(), **keys)


def test_a_plugin_may_find_elephants_and_a_one_way_chain_may_signal_forward():
    assert load("plugin", "ids", mice_first=True).chains["web"].mice_first
    assert load("ids", "rate_limiter", signals=[WARNING], reverse_rate=0).chains["web"].signals


@pytest.mark.parametrize(
    ("keys", "kept_off"),
    [
        ({}, set()),
        ({"mice_first": True}, {"elephant_detector"}),
        ({"skippable": "elephant_detector"}, {"elephant_detector"}),
        ({"signals": [WARNING | {"to": "firewall"}]}, {"firewall"}),
        ({"branches": [SUSPECTS | {"on_demand": True}]}, {"monitor"}),
    ],
)
def test_only_the_functions_at_the_ends_of_an_edge_are_kept_off_hardware(keys, kept_off):
    scenario = load("firewall", "elephant_detector", "ids", "monitor", reverse_rate="1Gbps", **keys)
    web = scenario.chains["web"]
    hardware = [
        (name, each)
        for name in web.functions
        for kind, each in scenario.functions[name].profiles.items()
        if kind != "server"
    ]
    assert {name for name, each in hardware if fit(web, name, each, scenario).obstacle} == kept_off
