"""Studies: the scenarios that they make, and their mistakes."""

import json

import networkx as nx
import numpy as np
import pytest

import nfweave
from nfweave import InputError
from nfweave.models.progress import silent
from nfweave.models.ranges import cells, places
from nfweave.models.readers.sweep import SweepReader
from nfweave.orchestrator.sweeps.grid import Grid
from nfweave.orchestrator.sweeps.messages import Outcome
from nfweave.scenarios.examples import example_path
from tests.builders import chain, fpga, line, server

GBPS = 10**9


def made(scenario, run="plan", **parameters):
    reader = SweepReader({"run": run, "scenarios": scenario, "parameters": parameters}, example_path)
    return [run.scenario.unpack() for run in Grid(reader, silent).runs]


def test_the_grid_is_every_combination_in_order(write):
    study = """
    scenarios: [example:starter, example:hybrid-chain]
    parameters:
      demand: {from: 0.1, to: 0.3, step: 0.1}
      time_limit: [1s, 2s]
    seeds: 3
    simulate: no
    """
    reader = SweepReader(write("s.yaml", study), example_path)
    variants = list(reader.variants())
    assert (reader.name, reader.study.seeds, len(variants)) == ("s", (1, 2, 3), 12)
    assert (variants[5].label, variants[5].values) == ("starter", {"demand": 0.3, "time_limit": "2s"})
    assert (variants[5].settings.time_limit, variants[5].settings.simulate) == (2 * 10**9, False)
    web = Grid(reader, silent).runs[15].scenario.unpack().chains["web"]
    assert (web.rate, web.rate_back) == (0.6 * GBPS, 0.06 * GBPS)


def test_paths_reach_entries_by_name_by_number_and_all_at_once():
    shared = {"packet_size": 100}
    base = line(chain("v1.2", traffic=shared), chain("other", traffic=shared, max_latency="1ms"))
    before = json.dumps(base)
    parameters = {
        "chains.*.rate": "3Gbps",
        "chains[1].rate": "4Gbps",
        "chains[v1.2].traffic.packet_size": 64,
        "chains.other.max_latency": [None],
        "topology.links.a-b.capacity": "7Gbps",
        "simulation.duration": "1ms",
        "price": {"set": ["devices.server.cost", "devices.fpga.cost"], "values": [9]},
        "functions.nat.server.latency": "3us",
        "functions.*.fpga.cost": 2,
    }
    (scenario,) = made(base, **parameters)
    first, other = scenario.chains.values()
    assert (first.rate, other.rate, other.max_latency) == (3 * GBPS, 4 * GBPS, None)
    assert (first.traffic.mean_bits, other.traffic.mean_bits) == (512, 800)
    assert [link.capacity for link in scenario.network.links.values()] == [7 * GBPS, 100 * GBPS]
    assert ([each.cost for each in scenario.devices.values()], scenario.simulation.duration) == ([9, 9], 10**6)
    nat, stock = scenario.functions["nat"], nfweave.load(base).functions["nat"]
    assert (nat.server.latency, nat.server.throughput, nat.blocks) == (3000, stock.server.throughput, stock.blocks)
    assert (nat.fpga.cost, scenario.functions["f"].fpga.cost, scenario.functions["g"].fpga) == (2, 2, None)
    assert json.dumps(base) == before


def test_paths_reach_demands_and_the_catalogues_devices():
    base = {"topology": {"source": "sndlib/abilene"}, "demands": {"unit": "kbps", "functions": ["nat"]}}
    (scenario,) = made(base, **{"demands.*.max_latency": "9ms", "demands.flows": 5, "devices.fpga.cost": 77})
    assert {(each.max_latency, each.flows) for each in scenario.chains.values()} == {(9 * 10**6, 5)}
    assert (list(scenario.devices), scenario.devices["fpga"].cost) == (["server", "fpga", "p4"], 77)


def test_whole_sections_may_be_values_and_go_by_their_labels():
    hardware = {"set": "devices", "values": [[server()], [server(), fpga()]], "labels": ["software", "hybrid"]}
    reader = SweepReader({"scenarios": line(), "parameters": {"hardware": hardware}}, example_path)
    assert [(each.values["hardware"], len(each.scenario.devices)) for each in reader.variants()] == [
        ("software", 1),
        ("hybrid", 2),
    ]


def test_the_factors_reach_every_kind_of_workload():
    drawn = {"functions": ["f"], "rate": {"uniform": ["1Gbps", "2Gbps"]}}
    workload = [
        drawn | {"name": "poisson", "arrivals": "1/s"},
        drawn | {"name": "spaced", "gap": "8s"},
        {"requests": [{"at": "1s", "chain": chain()}]},
    ]
    base = line(workload=workload, timeline={"load": {"daily": [1, 2]}})
    keys = {"workload.spaced.count": 5, "timeline.load.*.chains": "poisson"}
    (scenario,) = made(base, "timeline", demand=3, arrivals=4, **keys)
    poisson, spaced, listed = scenario.workload
    assert (poisson.arrivals, spaced.gap.fixed, spaced.count) == (4, 2 * 10**9, 5)
    assert (poisson.rate.uniform, listed.requests[0].chain.rate) == ((3 * GBPS, 6 * GBPS), 3 * GBPS)
    assert scenario.timeline.load[0].chains == ("poisson",)


def test_a_file_is_beside_the_document_that_names_it(write, tmp_path):
    (tmp_path / "inner").mkdir()
    write("inner/net.json", json.dumps(line(demands={"file": "m.csv", "unit": "Gbps", "functions": ["f"]})))
    write("inner/m.csv", "source,destination,rate\na,c,1\n")
    write("m.csv", "source,destination,rate\na,c,2\n")
    for text, rate, table in (("", 1, "inner/m.csv"), ("parameters: {demands.file: m.csv}", 2, "m.csv")):
        reader = SweepReader(write("s.yaml", f"scenarios: inner/net.json\n{text}"), example_path)
        assert next(reader.variants()).scenario.chains["a-c"].rate == rate * GBPS
        assert reader.inputs == {tmp_path / name for name in ("s.yaml", "inner/net.json", table)}


def test_a_name_that_starts_with_a_tilde_need_not_be_a_home(write):
    scenario = write("net.json", json.dumps(line(demands={"file": "~$m.csv", "unit": "Gbps", "functions": ["f"]})))
    with pytest.raises(InputError, match="no such file"):
        nfweave.load(scenario)
    write("~$m.csv", "source,destination,rate\na,c,1\n")
    assert nfweave.load(scenario).chains["a-c"].rate == GBPS


def test_python_may_give_arrays_graphs_and_loaded_scenarios():
    ring = line(chain(), topology={"source": nx.cycle_graph("abc"), "link_latency": "1us"})
    scenarios = made([ring, nfweave.load(line(chain()))], demand=np.array([1, 2]), horizon=range(1, 2))
    assert [(len(each.network.links), each.chains["web"].rate / GBPS) for each in scenarios] == [
        *((3, 1), (3, 2)),
        *((2, 1), (2, 2)),
    ]


def test_values_keep_one_type_and_find_their_places():
    assert json.dumps([cells(["1", "2"]), cells(["1", "2.5", None]), cells(["1", "010"]), cells([["a", "b"]])]) == (
        '[[1, 2], [1.0, 2.5, null], ["1", "010"], ["[a, b]"]]'
    )
    assert places(["500us", "1 ms"]) == ("seconds", [0.0005, 0.001])
    assert places(["30/h", "2/min"]) == ("number", [30, 120])
    assert places(["0", "2Gbps"]) == ("bps", [0, 2 * GBPS])
    assert places(["50%", "0.7"]) == ("share", [0.5, 0.7])
    assert (places(["1Gbps", "1ms"]), places(["imix", "64"])) == (None, None)


def test_a_parameter_that_changes_nothing_is_pointed_out():
    parameters = {"topology.link_capacity": ["1Gbps", "2Gbps"], "demand": [1, 2]}
    grid = Grid(SweepReader({"scenarios": "example:starter", "parameters": parameters}, example_path), silent)
    answer = grid.answer([Outcome(error="not run")] * 4)
    assert answer.notes == ["The parameter topology.link_capacity changes nothing in starter."]


@pytest.mark.parametrize(
    ("text", "line_number", "words"),
    [
        ("sedes: 3", 2, "did you mean 'seeds'"),
        ("seeds: 0", 2, "not a number of seeds"),
        ("seeds: [1, 1]", 2, "listed twice"),
        ("seeds: 1000\nparameters: {demand: {from: 1, to: 101}}", 1, "101,000 runs"),
        ("simulate: maybe", 2, "true or false"),
        ("timeout: 5", 2, "has no unit"),
        ("parameters:\n  demand: []", 3, "too few"),
        ("parameters:\n  demand: [1, 1.0]", 3, "listed twice"),
        ("parameters:\n  demand:\n  - 1\n  - 2Gbps", 5, "not a factor"),
        ("parameters:\n  demand: 1e9", 3, "too large"),
        ("parameters:\n  demand: {from: 1, to: 1e30}", 3, "too many values"),
        ("parameters:\n  demand: {from: 1, too: 3}", 3, "did you mean 'to'"),
        ("parameters:\n  chains.web.rate: {from: 1Mbps, to: 1Gbps, step: 1Mbps}", 3, "mixes units"),
        ("parameters:\n  seed: [1, 2]", 3, "under seeds"),
        ("parameters:\n  max_utilisation: 0.5", 3, "did you mean 'max_utilization'"),
        ("parameters:\n  devices.fgpa.cost: 1", 3, "did you mean 'fpga'"),
        ("parameters:\n  devices.fpga.cots:\n  - 1", 3, "did you mean 'cost'"),
        ("parameters:\n  topology.linx.a: 1", 3, "did you mean 'links'"),
        ("parameters:\n  functions.nta.server.cost: 1", 3, "did you mean 'nat'"),
        ("parameters:\n  chains.web.rate.x: 1", 3, "is one value"),
        ("parameters:\n  chains..rate: 1", 3, "not a path"),
        ("parameters:\n  instances.*.needs: 1", 3, "lists no instances"),
        ("parameters:\n  chains.*.rate:\n  - 1Gbps\n  - 2", 5, "has no unit"),
        ("parameters:\n  chains.web.to: mars", 3, "unknown site 'mars'"),
        ("parameters:\n  chains.web.rate: 1Gbps\n  chains.*.rate: 2Gbps", 4, "would overwrite"),
        ("parameters:\n  cost: {set: devices.fpga.cost, values: [1]}", 3, "a column of this name"),
        ("parameters:\n  time_limit: [1s, 2]", 3, "has no unit"),
        ("solvers:\n- joint\n- hpyer", 4, "did you mean 'hyper'"),
        ("solvers: [joint, joint]", 2, "two solvers"),
        ("solvers: exact:NONE", 2, "PuLP has no solver"),
        ("solvers: {use: joint, options: {a: 1}}", 2, "only with a plug-in"),
        ("solvers: absent.py:Mine", 2, "no such file"),
        ("solvers: mine.py:Mien", 2, "did you mean 'Mine'"),
        ("solvers: {use: mine.py:Mine, options: {a: 1}}", 2, "do not fit Mine"),
        ("solvers: {use: mine.py:Mine, files: ../x}", 2, "not beside the plug-in"),
        ("plot: {x: demand}", 2, "no parameter 'demand'"),
        ("plot: {figures: [costs]}", 2, "did you mean 'cost'"),
        ("run: timeline\nsolvers: exact", 3, "only whole scenarios"),
        ("run: timeline\nsolvers: mine.py:Mine", 3, "only whole scenarios"),
        ("run: timeline\ntime_limit: 1s", 3, "no time_limit"),
        ("run: timeline\nparameters: {arrivals: 2}", 3, "no chains arrive at random"),
        ("chains: []", 1, "not a study"),
    ],
)
def test_a_mistake_is_found_before_any_run_with_its_line(write, text, line_number, words):
    write("mine.py", "from nfweave.solvers.plugins import Plugin\nclass Mine(Plugin): pass\n")
    path = write("s.yaml", f"scenarios: example:starter\n{text}\n")
    with pytest.raises(InputError) as raised:
        Grid(SweepReader(path, example_path), silent)
    (fault,) = raised.value.faults
    assert (fault.file, fault.line) == (str(path), line_number)
    assert words in str(fault)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("scenarios:\n- example:starter\n- nte.yaml", r"s\.yaml:3: .*no such file\n.*net\.yaml"),
        ("scenarios:\n- name: inline\n  sede: 1", r"s\.yaml:3: scenarios\[0\]\.sede: unknown key"),
        ("scenarios: net.yaml\nparameters: {devices.x.count: [2, 1]}", r"net\.yaml:3: .*\(with devices.x.count = 1\)"),
    ],
)
def test_a_scenarios_mistake_is_placed_in_the_file_that_holds_it(write, text, words):
    write("net.yaml", "devices:\n- name: x\n  owned: 2\n")
    with pytest.raises(InputError, match=words):
        list(SweepReader(write("s.yaml", text), example_path).variants())
