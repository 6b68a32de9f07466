"""A block checks its own settings, as whatever speaks to the node may not have."""

import pytest

from nfweave.models.blocks import Block
from nfweave.models.errors import BadValueError
from nfweave.models.settings import block_settings
from nfweave.nodes.server.process import NodeRefusedError
from tests.nodes.shapes import V4

CONFIGS = {
    "mark_dscp": {"dscp": 5},
    "route": {"routes": [{"to": "10.0.0.0/8", "via": "02:00:00:00:00:09"}], "mac": "02:00:00:00:00:08"},
    "choose_backend": {"address": "10.0.0.2", "backends": "10.0.0.3"},
    "count_flows": {},
    "count_synapses": {},
    "detect_elephants": {},
    "detect_syn_flood": {},
    "police": {"rate": "1Gbps"},
}
JUNK = [-1, 2**63 - 1, 1.5, True, "", "10.0.0.1/33", "x" * 1000, [[]], {}]


def spoiled(settings):
    """Copies with one value wrong, in each place. Of a list, the first item stands for all."""
    yield from JUNK
    places = settings if isinstance(settings, dict) else [0] if isinstance(settings, list) else []
    for place in places:
        for value in spoiled(settings[place]):
            copy = settings.copy()
            copy[place] = value
            yield copy


@pytest.mark.parametrize("block", CONFIGS)
def test_a_wrong_value_anywhere_is_refused_and_the_old_settings_stay(bench, block):
    chain = bench.blocks(["parse", "flow_key", block], CONFIGS[block])
    before = chain.send(V4.udp()).frames
    for wrong in [None, *spoiled(block_settings(Block.model_validate(block), CONFIGS[block]))]:
        with pytest.raises(NodeRefusedError):
            chain.configure(CONFIGS[block], raw={block: wrong})
    assert chain.send(V4.udp()).frames == before != []


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"backends": ["2001:db8::1"]}, "IPv4 address"),
        ({"backends": ["10.0.0.0/24"]}, "IPv4 address"),
        ({"backends": ["10.0.0.3"] * 513}, "1 to 512 backends"),
        ({"buckets": [0, 1]}, "index"),
        ({"buckets": []}, "buckets"),
        ({}, "two IPv4 virtual addresses"),
    ],
)
def test_a_balancer_refuses_a_table_that_does_not_fit_together(bench, change, words):
    settings = block_settings(Block.model_validate("choose_backend"), CONFIGS["choose_backend"])
    settings["services"].insert(0, settings["services"][0] | change)
    with pytest.raises(NodeRefusedError, match=words):
        bench.blocks(["parse", "flow_key", "choose_backend"], raw={"choose_backend": settings})


@pytest.mark.parametrize(("function", "words"), [("load_balancer", "address"), ("router", "routes")])
def test_a_function_that_needs_settings_is_refused_without_them(bench, function, words):
    with pytest.raises(BadValueError, match=f"the key '{words}' is missing"):
        bench.chain([function])
