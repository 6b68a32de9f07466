import json

import pytest
from typer.testing import CliRunner

import nfweave
from nfweave.cli import app
from nfweave.models.errors import InputError
from nfweave.models.readers.wiring import read_wiring
from nfweave.models.wiring import Endpoint, Wiring
from tests.builders import chain, fpga, line, server
from tests.manual import example

SCENARIO = nfweave.load(line(chain(), devices=[server(sites=["b"], count=1)]))
WIRING = """\
keys: .
sites:
  a:
    switch: ssl:[2001:db8::1]:6653
    links: {a-b: 2}
    hosts: {port: 1, next_hop: 02-00-00-00-00-0A, gateway: 10.1.0.1}
  b:
    switch: unix:b.mgmt
    links: {a-b: eth1, b-c: eth2}
  c:
    switch: TCP:switch-c.example.org:6653
    links: {b-c: 2}
    hosts: {port: 1, next_hop: 0200.0000.000c}
devices:
  server-b-1: {port: 3, agent: "192.0.2.10:7600"}
"""


def test_addresses_ports_and_files_are_read_as_people_write_them(write, tmp_path):
    wiring = read_wiring(write("wiring.yaml", WIRING), SCENARIO, whole=True)
    assert [each for _, each in wiring.endpoints()] == [
        Endpoint("ssl", "2001:db8::1", 6653),
        Endpoint("unix", str(tmp_path / "b.mgmt")),
        Endpoint("tcp", "switch-c.example.org", 6653),
        Endpoint("ssl", "192.0.2.10", 7600),
    ]
    assert [wiring.sites[site].hosts.next_hop for site in "ac"] == ["02:00:00:00:00:0a", "02:00:00:00:00:0c"]
    assert (wiring.sites["a"].links, wiring.sites["b"].links["a-b"], wiring.keys) == ({"a-b": 2}, "eth1", tmp_path)
    assert Wiring.model_validate(wiring.model_dump(mode="json")) == wiring


@pytest.mark.parametrize(
    ("old", "new", "line", "said"),
    [
        ("keys: .\n", "", 3, "needs TLS"),
        ("keys: .", "keys: nowhere", 1, "there is no folder"),
        ("ssl:[2001:db8::1]:6653", "192.0.2.1", 4, "write ssl:HOST:PORT"),
        ("example.org:6653", "example.org:70000", 11, "not an address"),
        ("TCP:switch-c.example.org:6653", "unix:b.mgmt", 11, "'b' has this address too"),
        ("{a-b: 2}", "{a-b: 0}", 5, "use 1 to 65279"),
        ("{a-b: 2}", "{a-b: 1}", 6, "already leads to the link 'a-b'"),
        ("{a-b: 2}", "{b-a: 2}", 5, "no link 'b-a' ends here"),
        ("eth1", "a-name-that-is-too-long", 9, "1 to 15 characters"),
        ("02-00-00-00-00-0A", "01-00-5e-00-00-01", 6, "unicast"),
        ("10.1.0.1", "10.1.0.0/16", 6, "not an IPv4 address"),
        ("gateway:", "gatway:", 6, "did you mean 'gateway'?"),
        ("    hosts: {port: 1, next_hop: 0200.0000.000c}\n", "", 10, "the chain 'web' starts or ends here"),
        ("  c:", "  d:", 10, "the scenario has no site 'd'"),
        ("server-b-1", "sever-b-1", 15, "did you mean 'server-b-1'?"),
        ("port: 3", "port: eth2", 15, "already leads to the link 'b-c'"),
    ],
)
def test_a_fault_has_its_line_and_cause(write, old, new, line, said):
    path = write("wiring.yaml", WIRING.replace(old, new))
    with pytest.raises(InputError) as raised:
        read_wiring(path, SCENARIO, whole=True)
    first = raised.value.faults[0]
    assert (first.file, first.line) == (str(path), line)
    assert said in str(first)


def test_it_may_wire_more_than_the_scenario_has(write):
    more = WIRING + '  server-b-2: {port: 4, agent: "192.0.2.11:7600"}\n'
    assert len(read_wiring(write("wiring.yaml", more), SCENARIO, whole=True).devices) == 2


@pytest.mark.parametrize(
    ("devices", "said"),
    [
        ([server(sites=["b"], count=10**6)], "chains could be placed on 'server-b-2', which is not wired"),
        ([server(sites=["b"], count=1), fpga()], "chains could be placed on 'fpga-.*which is not wired"),
    ],
)
def test_the_service_does_not_start_with_devices_that_it_cannot_reach(write, tmp_path, devices, said):
    scenario, wiring = write("scenario.json", json.dumps(line(devices=devices))), write("wiring.yaml", WIRING)
    options = "--wiring", str(wiring), "--port", "0", "--db", f"sqlite:///{tmp_path}/state.db"
    with pytest.raises(InputError, match=said):
        CliRunner().invoke(app, ["serve", str(scenario), *options], catch_exceptions=False)
    assert not (tmp_path / "state.db").exists()


def test_the_guides_wiring_fits_its_scenario(write, tmp_path):
    scenario, wiring = example("internals/steering.md", "yaml"), example("reference/deploying.md", "yaml")
    (tmp_path / "keys").mkdir()
    read = read_wiring(write("wiring.yaml", wiring), nfweave.load(write("office.yaml", scenario)), whole=True)
    assert list(read.devices) == ["server-office-1"]
