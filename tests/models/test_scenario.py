import json
import re

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import nfweave
from nfweave.models.catalogue import catalogue
from nfweave.models.readers.document import read_document
from nfweave.models.schema import json_schema
from nfweave.scenarios.examples import example_names, example_path
from tests.builders import random_scenario, solve

METRO = """\
name: metro
topology:
  sites: [a, b, NO, 010]
  links:
    - {between: [a, b], latency: 50us, capacity: 100Gbps}
    - {between: [b, NO], latency: 80us, capacity: 100Gbps, availability: 0.99999}
  prefixes: {a: 10.1.0.0/16}
devices:
  - name: server
    site: a
    kind: server
    count: 4
    capacity: {cores: 16}
    availability: 0.999
functions:
  scrubber:
    server: {latency: 20us, throughput: 10Gbps, needs: {cores: 2}}
chains:
  - name: web
    from: a
    to: NO
    functions: [firewall, nat, scrubber]
    rate: 2Gbps
    max_latency: 500us
    min_availability: 99.8%
    traffic: {arrivals: poisson, packet_size: 1000}
    match: {src: 10.1.0.0/16}
    config:
      firewall:
        rules:
          - {action: allow, proto: tcp, dst: 198.51.100.0/24, dst_port: 443}
      nat: {public: 203.0.113.1}
"""


def test_a_scenario_is_read_with_its_defaults(write):
    scenario = nfweave.load(write("metro.yaml", METRO))
    web = scenario.chains["web"]
    assert list(scenario.network.sites) == ["a", "b", "NO", "010"]
    assert len({site.prefix for site in scenario.network.sites.values()}) == 4
    assert (web.rate_back, web.max_latency, web.min_availability) == (2 * 10**9, 500_000, 0.998)
    assert (web.config.firewall.default, web.config.firewall.rules[0].dst_port) == ("deny", (443, 443))
    assert (scenario.max_utilization, scenario.horizon, scenario.devices["server"].cost) == (0.8, 36, 0)
    assert solve(scenario).complete


MISTAKES = [
    ("max_latency: 500us", "max_latncy: 500us", 24, "unknown key 'max_latncy'", "did you mean 'max_latency'"),
    ("rate: 2Gbps", "rate: 2", 23, "has no unit", "2Gbps"),
    ("rate: 2Gbps", "rate: 0", 23, "zero is not allowed", "above zero"),
    ("    rate: 2Gbps\n", "", 19, "'rate' is missing", "add rate"),
    ("max_latency: 500us", "rate: 3Gbps", 24, "'rate' repeats line 23", "keep one"),
    ("max_latency: 500us", "max_latency:", 24, "has no value", "remove the key"),
    ("to: NO", "to: N0", 21, "unknown site 'N0'", "a, b, NO, 010"),
    ("site: a", "site: A", 10, "unknown site 'A'", "did you mean 'a'"),
    ("[a, b], latency", "[a, bb], latency", 5, "unknown site 'bb'", "did you mean 'b'"),
    ("latency: 50us, ", "", 5, "has no latency", "link_latency"),
    ("nat, scrubber]", "nat, scruber]", 22, "unknown function 'scruber'", "did you mean 'scrubber'"),
    ("kind: server", "kind: fgpa", 11, "'fgpa' is not allowed", "did you mean 'fpga'"),
    ("count: 4", "count: four", 12, "expected a whole number", "digits"),
    ("count: 4", "count: -1", 12, "not allowed", "greater than or equal to 0"),
    ("count: 4", "owned: 2", 12, "2 are owned", "set count to 2"),
    ("needs: {cores: 2}", "needs: {core: 2}", 17, "no device has 'core'", "did you mean 'cores'"),
    ("    availability: 0.999\n", "", 9, "must state its own", "add availability"),
    ("99.8%", "99.8", 25, "not between 0 and 1", "99.8%"),
    ("arrivals: poisson", "arrivals: bursty", 26, "need a burst size", "burst: 32"),
    ("packet_size: 1000", "packet_size: 0", 26, "not a packet size", "imix"),
    ("{src: 10.1.0.0/16}", "{src: 10.1.2.3/16}", 27, "host bits", "10.1.0.0/16"),
    ("dst_port: 443", "dst_prt: 443", 31, "unknown key", "did you mean 'dst_port'"),
    ("      nat: {pub", "      nta: {pub", 32, "'nta' is configured", "did you mean 'nat'"),
    ("NO, 010]", "NO, a]", 3, "listed twice", "keep one"),
    ("    from: a", "\tfrom: a", 20, "not valid YAML", "spaces, not tabs"),
    ("name: metro", "name: *metro", 1, "not defined", "&metro"),
    ("functions:\n  scrubber", "---\nfunctions:\n  scrubber", 16, "second document", "remove the ---"),
    ("name: web", 'name: "w\\eb"', 19, "control character", "printable"),
]


@pytest.mark.parametrize(("old", "new", "line", "cause", "fix"), MISTAKES, ids=[each[3] for each in MISTAKES])
def test_a_mistake_gives_file_line_cause_and_fix(write, old, new, line, cause, fix):
    path = write("metro.yaml", METRO.replace(old, new))
    with pytest.raises(nfweave.InputError) as caught:
        nfweave.load(path)
    (fault,) = caught.value.faults
    assert (fault.file, fault.line) == (str(path), line)
    assert cause in fault.cause
    assert fix in fault.fix


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ('{\n\t"name": "x",\n\t"sede": 1\n}', 3, "unknown key 'sede'"),
        ('{\n "seed": 1,\n "seed": 2\n}', 3, "repeats line 2"),
        ('{\n "seed": 1,\n}', 3, "not valid JSON"),
    ],
)
def test_json_mistakes_have_lines_too(write, text, line, words):
    with pytest.raises(nfweave.InputError, match=rf"s\.json:{line}: .*{words}"):
        nfweave.load(write("s.json", text))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "not a scenario"),
        ("- a", "not a scenario"),
        ("name: café".encode("cp1252"), "not UTF-8"),
        ("a: " + "[" * 100_000, "nesting"),
        ("".join(f"{' ' * n}a:\n" for n in range(40)), "too deep"),
        ("a: &a0 [x, x]\n" + "".join(f"b{n}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40)), "too many values"),
        ("a: \x00", "control character"),
    ],
    ids=range(7),
)
def test_a_file_that_is_no_scenario_is_refused_quickly(write, content, words):
    with pytest.raises(nfweave.InputError, match=words):
        nfweave.load(write("s.yaml", content))


def test_a_file_saved_on_windows_reads_the_same(write):
    saved = write("windows.yaml", "\ufeff" + METRO.replace("\n", "\r\n"))
    assert nfweave.load(saved).chains == nfweave.load(write("metro.yaml", METRO)).chains


@pytest.mark.parametrize("seed", range(5))
def test_yaml_json_and_python_give_one_scenario(write, seed):
    data = random_scenario(seed)
    loaded = [
        nfweave.load(each) for each in (data, write("s.json", json.dumps(data)), write("s.yaml", yaml.dump(data)))
    ]
    assert all(
        (each.chains, each.devices, each.network) == (loaded[0].chains, loaded[0].devices, loaded[0].network)
        for each in loaded
    )


TEXT = st.text(max_size=8)
DATA = st.recursive(
    TEXT,
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(TEXT.filter(lambda key: key != "<<"), inner, max_size=4)
    ),
)


@given(DATA, st.booleans())
def test_our_yaml_builder_reads_what_pyyaml_writes(tmp_path_factory, data, flow):
    path = tmp_path_factory.getbasetemp() / "round-trip.yaml"
    path.write_text(yaml.safe_dump({"first": data, "alias": data}, default_flow_style=flow))
    assert read_document(path).data == {"first": data, "alias": data}


JUNK = ["", "x", "[]", "{}", "[[1]]", "{a: b}", "-1", "1e400", ".nan", "null", "true", "9" * 5000, "all", "0"]


@given(
    st.sampled_from(list(re.finditer(r"(?<=: )[^\s,{}\[\]]+|\{[^{}]*\}|\[[^\[\]]*\]", METRO))), st.sampled_from(JUNK)
)
def test_any_value_anywhere_is_planned_or_gives_an_error_with_a_line(tmp_path_factory, place, junk):
    path = tmp_path_factory.getbasetemp() / "junk.yaml"
    path.write_text(METRO[: place.start()] + junk + METRO[place.end() :])
    try:
        outcome = solve(path, time_limit=0).status
    except nfweave.InputError as error:
        outcome = all(fault.line and fault.fix for fault in error.faults)
    assert outcome


def test_ten_lines_are_enough(write):
    text = """\
topology: {source: topozoo/Abilene}
chains:
  - name: web
    from: Seattle
    to: New York
    functions: [firewall, nat, load_balancer, monitor, elephant_detector, ids,
                sqli_detector, syn_flood_detector, rate_limiter, vpn]
    rate: 1Gbps
    max_latency: 30ms
"""
    plan = solve(write("short.yaml", text))
    assert (plan.complete, plan.cost, len(plan.notes)) == (True, 1, 2)


def test_every_catalogue_figure_names_its_source():
    known = catalogue()
    assert {figure.source for figure in known.figures} == set(known.sources)
    stated = {
        (name, kind, key)
        for name, each in known.functions.items()
        for kind, profile in each.profiles.items()
        for key in profile.model_fields_set
    }
    assert stated <= {(figure.subject, figure.kind, figure.key) for figure in known.figures}
    assert all(
        text.startswith(("From a paper", "Derived", "Assumed", "Measured", "RTL")) for text in known.sources.values()
    )


def test_the_schema_takes_the_examples_and_finds_a_misspelt_key():
    validator = jsonschema.Draft202012Validator(json.loads(json_schema("scenario")))
    for text in [METRO, *(example_path(name).read_text() for name in example_names())]:
        validator.validate(yaml.safe_load(text))
    for old, new in (("max_latency", "max_latncy"), ("rate: 2Gbps", "rate: 2"), ("kind: server", "kind: gpu")):
        assert not validator.is_valid(yaml.safe_load(METRO.replace(old, new)))
