import subprocess
import sys
from pathlib import Path

import pytest
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether
from scapy.utils import rdpcap, wrpcap

from nfweave.lab.namespaces import isolated
from nfweave.lab.programs import located
from nfweave.nodes.server.build import INCLUDE
from nfweave.nodes.server.process import Node, NodeGoneError, NodeRefusedError
from tests.manual import example


def test_the_manuals_block_builds_outside_the_tree_and_runs(tmp_path):
    text = {language: example("reference/extending.md", language) for language in ("c", "yaml", "sh")}
    (tmp_path / "quota.c").write_text(text["c"])
    (tmp_path / "quota.yaml").write_text(text["yaml"])
    ends = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02") / IP(src="10.1.0.1", dst="198.51.100.1")
    wrpcap(str(tmp_path / "in.pcap"), [ends / UDP(sport=port, dport=9) for port in [5000] * 5 + [5001]])
    script = f'PATH="{Path(sys.executable).parent}:$PATH"\n{text["sh"]}'
    done = subprocess.run(["sh", "-ec", script], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert [each.sport for each in rdpcap(str(tmp_path / "out.pcap"))] == [5000, 5000, 5000, 5001]
    assert "over_quota" in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("int nothing;", "declares no block"),
        ("NF_BLOCK(fresh, .process = idle); NF_BLOCK(parse, .process = idle);", "'parse', and there is such a block"),
        ("NF_BLOCK(fresh, .reasons = {0});", "has no `process`"),
        ("#undef NF_API_VERSION\n#define NF_API_VERSION 99\nNF_BLOCK(fresh, .process = idle);", "for version 99"),
        ("void absent(void); void use(void) { absent(); }", "undefined symbol: absent"),
    ],
)
def test_a_wrong_library_is_refused_whole(node, tmp_path, source, cause):
    start = "#include <nfweave/block.h>\nvoid idle(struct nf_burst *b, const struct nf_context *c) {}\n"
    command = ["cc", "-shared", "-fPIC", f"-I{INCLUDE}", "-xc", "-", "-o", tmp_path / "wrong.so"]
    subprocess.run(command, input=start + source, text=True, check=True)
    with pytest.raises(NodeRefusedError, match=cause):
        node.call("load", path=str(tmp_path / "wrong.so"))
    assert "fresh" not in node.call("hello")["blocks"]


@pytest.mark.parametrize("port", ["net_pcap0,rx_pcap=/no/such/file", "net_nothing0"])
def test_a_port_that_cannot_be_opened_is_named(port):
    with pytest.raises(NodeGoneError, match=port.partition(",")[0]):
        Node([port])


@pytest.mark.parametrize(("port", "mtu"), [("net_tap0", 1504), ("net_af_packet0,iface=narrow", 1500)])
def test_a_port_that_would_drop_full_size_packets_is_refused(port, mtu):
    cable = f"{located('ip')} link add narrow up type veth"
    start = f'from nfweave.nodes.server.process import Node; Node(["{port}"])'
    command = isolated("sh", "-c", f"{cable} && {sys.executable} -c '{start}'")
    done = subprocess.run(command, capture_output=True, text=True)
    assert f"the port {port.partition(',')[0]} has an MTU of {mtu}, and 1600 was asked for" in done.stderr
