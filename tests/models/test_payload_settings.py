"""Settings of the payload blocks and the tunnel."""

import pytest

import nfweave
from nfweave.models.blocks import Block
from nfweave.models.errors import BadValueError, InputError
from nfweave.models.settings import block_settings
from nfweave.models.settings.payload import INTRUSIONS, MAX_PATTERNS
from nfweave.models.settings.tunnel import TunnelConfig

KEY = "c0ffee" * 10 + "0123"
OUT = {"spi": "0x1000", "encryption_key": "0x" + KEY.upper(), "integrity_key": KEY}
IN = {"spi": 4097, "encryption_key": KEY[:32], "integrity_key": KEY[::-1]}
TUNNEL = {"local": "203.0.113.1", "remote": "198.51.100.1", "outbound": OUT, "inbound": IN}


def given(block, settings):
    return block_settings(Block.model_validate(block), settings)


def scenario(tunnel):
    return {
        "topology": {"sites": ["a", "b"], "links": [{"between": ["a", "b"], "latency": "1us", "capacity": "10Gbps"}]},
        "devices": [{"name": "server", "site": "a", "kind": "server", "capacity": {"cores": 16}}],
        "chains": [
            {"name": "c", "from": "a", "to": "b", "functions": ["vpn"], "rate": "1Mbps", "config": {"vpn": tunnel}}
        ],
    }


def test_patterns_add_to_replace_and_leave_out_built_in_ones():
    patterns = dict(given("inspect", {"patterns": {"mine": "a", "scanner": "b"}, "ignore": "shellshock"})["patterns"])
    assert patterns.keys() == INTRUSIONS.keys() - {"shellshock"} | {"mine"}
    assert patterns["scanner"] == "b"
    assert given("inspect", {"built_in": False, "patterns": {"b": "2", "a": "1"}}) == {
        "patterns": [["a", "1"], ["b", "2"]],
        "skip_after": 10**6,
    }


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"built_in": False}, "no pattern to look for"),
        ({"ignore": ["shelshock"]}, "did you mean 'shellshock'"),
        ({"patterns": {"mine": ""}}, "mine: the pattern is empty or too long"),
        ({"patterns": {"mine": "é" * 513}}, "mine: the pattern is empty or too long"),
        ({"patterns": {"mine": "a\0b"}}, "mine: the pattern holds a character"),
        ({"patterns": {str(n): "a" for n in range(MAX_PATTERNS + 1)}}, "too many"),
    ],
)
def test_bad_patterns_are_refused(settings, message):
    with pytest.raises(BadValueError, match=message):
        given("inspect", settings)


def test_a_tunnel_with_no_keys_is_refused():
    with pytest.raises(BadValueError, match="the tunnel has no addresses or keys"):
        given("encapsulate", None)


def test_keys_reach_the_device_and_not_a_repr():
    assert given("decapsulate", TUNNEL)["outbound"] == {"spi": 4096, "encryption_key": KEY, "integrity_key": KEY}
    assert "c0ffee" not in repr(TunnelConfig.model_validate(TUNNEL))


@pytest.mark.parametrize(
    "tunnel",
    [
        TUNNEL | {"local": KEY},
        TUNNEL | {"remote": "2001:db8::1"},
        TUNNEL | {"outbound": KEY},
        TUNNEL | {"outbound": [OUT]},
        TUNNEL | {"outbound": OUT | {KEY: None}},
        TUNNEL | {"outbound": OUT | {"spi": KEY}},
        TUNNEL | {"outbound": OUT | {"spi": 255}},
        TUNNEL | {"outbound": OUT | {"encryption_key": KEY + "0"}},
        TUNNEL | {"outbound": OUT | {"integrity_key": [KEY]}},
        TUNNEL | {"inbound": OUT},
        TUNNEL | {"anti_replay": KEY},
        TUNNEL | {"local_networks": [KEY]},
        [{"outbound": {"integrity_key": KEY}}],
        KEY,
    ],
)
def test_no_error_quotes_a_key(tunnel):
    with pytest.raises(InputError) as refusal:
        nfweave.load(scenario(tunnel))
    assert "c0ffee" not in str(refusal.value).lower()


def test_no_key_is_in_a_plan_or_its_report(tmp_path):
    result = nfweave.plan(scenario(TUNNEL), simulate=False)
    assert result.plan.complete
    result.save(tmp_path)
    written = {path.name: path.read_bytes().lower() for path in tmp_path.iterdir()}
    assert {"plan.json", "report.html"} <= written.keys()
    assert not any(b"c0ffee" in content for content in written.values())
