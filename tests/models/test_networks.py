import json

import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nfweave
from nfweave.cli.facts import topology_facts
from nfweave.models.readers.networks import named_networks, read_network_file
from tests.builders import chain, solve

GML = """graph [
  node [ id 7 label "London" Longitude -0.13 Latitude 51.51 ]
  node [ id 3 label "London" Longitude -0.13 Latitude 51.51 ]
  node [ id 9 label "Zürich" Longitude 8.54 Latitude 47.37 ]
  node [ id 1 label "Nowhere" ]
  node [ id 2 label "Island" ]
  edge [ source 7 target 9 LinkSpeedRaw 10000000000.0 ]
  edge [ source 9 target 7 ]
  edge [ source 3 target 7 ]
  edge [ source 9 target 1 ]
  edge [ source 1 target 1 ]
]"""
NATIVE = """?SNDlib native format; type: network; version: 1.0
NODES (
  A ( 10.5 50.0 )  # a comment
  B (11.5 50.0)
)
LINKS (
  L1 ( A B ) 2500.00 0.00 0.00 0.00 ( 40.00 3290.00 )
  L2 ( B A ) 0.00 0.00 0.00 0.00 ( )
)
DEMANDS (
  D1 ( A B ) 1 34.00 UNLIMITED
)
"""
XML = """<network xmlns="http://sndlib.zib.de/network"><networkStructure><nodes coordinatesType="geographical">
<node id="A"><coordinates><x>10.5</x><y>50.0</y></coordinates></node>
<node id="B"><coordinates><x>11.5</x><y>50.0</y></coordinates></node></nodes><links>
<link id="L1"><source>A</source><target>B</target>
<preInstalledModule><capacity>2500.0</capacity></preInstalledModule></link>
<link id="L2"><source>B</source><target>A</target></link></links></networkStructure>
<demands><demand id="D1"><source>A</source><target>B</target><demandValue> 34.0 </demandValue></demand></demands>
</network>"""


def network(source, **keys):
    return nfweave.load({"topology": {"source": source, **keys}}).network


def test_repeated_labels_parallel_links_and_missing_coordinates_are_ordinary(write):
    scenario = nfweave.load({"topology": {"source": write("n.gml", GML), "link_capacity": "1Gbps"}})
    links = scenario.network.links
    assert list(scenario.network.sites) == ["London", "London-2", "Zürich", "Nowhere", "Island"]
    assert (links["London-Zürich"].capacity, links["London-Zürich-2"].capacity, len(links)) == (10**10, 10**9, 4)
    assert links["London-Zürich"].latency == pytest.approx(777 * 5000, rel=0.005)
    assert links["Zürich-Nowhere"].latency == links["London-Zürich"].latency
    assert "1 links give no latency" in scenario.notes[0]


def test_a_chain_to_a_disconnected_part_is_refused_and_the_others_are_planned(write):
    chains = [chain(to, **{"from": "London-2"}, to=to, functions=["nat"]) for to in ("Nowhere", "Island")]
    plan = solve({"topology": {"source": write("n.gml", GML)}, "chains": chains})
    assert [entry.accepted for entry in plan.chains] == [True, False]


@pytest.mark.parametrize(("name", "text"), [("n.txt", NATIVE), ("n.txt", NATIVE.replace("\n", "\r\n")), ("n.xml", XML)])
def test_sndlibs_formats_agree(write, name, text):
    topology = {"source": write(name, text), "link_capacity": "40Gbps"}
    scenario = nfweave.load({"topology": topology, "demands": {"unit": "Mbps", "functions": []}})
    assert {name: link.capacity for name, link in scenario.network.links.items()} == {
        "L1": 25 * 10**8,
        "L2": 4 * 10**10,
    }
    assert scenario.network.links["L1"].latency == pytest.approx(71.5 * 5000, rel=0.005)
    assert scenario.chains["A-B"].rate == 34 * 10**6
    assert network(**topology, source_capacities="ignore").links["L1"].capacity == 4 * 10**10


@given(st.integers(0, len(NATIVE)), st.integers(0, 12), st.sampled_from(["", "(", ")", "\n", " x ", "#"]))
def test_a_damaged_native_file_is_read_or_gives_a_clear_error(tmp_path_factory, start, length, insert):
    path = tmp_path_factory.getbasetemp() / "damaged.txt"
    path.write_text(NATIVE[:start] + insert + NATIVE[start + length :])
    try:
        sound = set(network(path).sites) >= {end for link in read_network_file(path).links for end in link.between}
    except nfweave.InputError as error:
        sound = all(fault.fix for fault in error.faults)
    assert sound


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("n.txt", NATIVE.replace("L2 ( B A )", "L2 ( B C )"), r"n\.txt:8: unknown node 'C'"),
        ("n.txt", NATIVE[:-3], r"n\.txt:10: DEMANDS is never closed"),
        ("n.xml", XML[:-12], r"n\.xml:7: not valid XML"),
        ("n.gml", GML[:-1], "not valid GML"),
        ("n.json", '{"nodes": [{"id": 1}], "links": [{"source": 1, "target": 2}]}', "'2', which is not a node"),
        ("n.json", "[]", "not a node-link graph"),
        ("n.dot", "", "not a known kind of network"),
        ("n.gml", GML.replace("LinkSpeedRaw", "capacity"), "has no unit\n  fix: add capacity_unit"),
    ],
    ids=range(8),
)
def test_a_bad_network_file_is_named_with_its_fault(write, name, text, words):
    with pytest.raises(nfweave.InputError, match=words):
        network(write(name, text))


def test_a_network_survives_networkx_graphml_and_node_link_json(tmp_path, write):
    first = network(write("n.gml", GML))
    graph = first.to_networkx()
    nx.write_graphml(graph, tmp_path / "n.graphml")
    write("n.json", json.dumps(nx.node_link_data(graph, edges="links")))
    assert first == network(graph) == network(tmp_path / "n.graphml") == network(tmp_path / "n.json")


def test_a_graphs_attributes_may_carry_units_or_be_given_them():
    graph = nx.Graph([(1, 2, {"bandwidth": "10 Gbit/s", "delay": 3}), (2, 3, {"capacity": 40, "length": 100})])
    links = network(graph, capacity_unit="Gbps", latency_unit="ms").links.values()
    assert [(link.capacity, link.latency) for link in links] == [(10**10, 3 * 10**6), (4 * 10**10, 500_000)]


def test_opposite_arcs_of_a_directed_graph_are_one_link():
    assert len(network(nx.cycle_graph(4).to_directed()).links) == 4


def test_generators_make_the_textbook_fabrics():
    tree, spine = network("fat-tree", k=4), network("leaf-spine", leaves=6, spines=3)
    assert (len(tree.sites), len(tree.links), len(spine.sites), len(spine.links)) == (20, 32, 9, 18)
    assert len(list(nx.all_shortest_paths(tree.to_networkx(), "edge-1-1", "edge-2-1"))) == 4


def test_every_named_network_is_read():
    networks = {name: network(name) for name in named_networks()}
    assert len(networks) > 200
    assert (len(networks["sndlib/germany50"].sites), len(networks["topozoo/Abilene"].links)) == (50, 14)
    # This one is a drawing in pixels, which must not be taken for degrees.
    assert {link.latency for link in networks["sndlib/atlanta"].links.values()} == {10**6}
    with pytest.raises(nfweave.InputError, match="did you mean 'sndlib/germany50'"):
        network("sndlib/germany5")


def test_public_topologies_give_their_known_counts(data):
    for name, known in json.loads((data / "topologies" / "expected.json").read_text()).items():
        facts = topology_facts(str(data / "topologies" / name))
        found = [facts[key] for key in ("sites", "links", "demands", "components", "sites_without_coordinates")]
        links = known["links"] - known["self_loops"]
        assert found == [
            known["nodes"],
            links,
            known["demands"],
            known["components"],
            known["nodes_without_coordinates"],
        ]
        assert len(network(data / "topologies" / name).links) == links


def test_a_measured_abilene_matrix_plans(data):
    (matrix,) = (data / "demands").glob("demandMatrix-abilene-*.xml")
    demands = {"file": str(matrix), "functions": ["firewall", "nat"], "max_latency": "50ms"}
    result = nfweave.plan(
        {"topology": {"source": data / "topologies/sndlib/abilene.xml"}, "demands": demands}, time_limit=1
    )
    assert (result.plan.complete, len(result.plan.chains)) == (True, 132)
    assert result.scenario.chains["ATLAM5-ATLAng"].rate == 764_248
