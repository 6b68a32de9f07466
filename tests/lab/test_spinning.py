import pytest

from nfweave.lab.conformance.frames import Frame
from nfweave.lab.replay.server import ServerRig, running_node
from nfweave.lab.replay.targets import Packet, Trial
from nfweave.lab.spinning import SPIN, build_plugin
from nfweave.nodes.server.process import NodeRefusedError


def test_a_spinner_spends_at_least_its_cycles_and_changes_no_packet(tmp_path):
    frames = [Frame("10.0.0.1", "10.0.0.2", src_port=port).build() for port in range(1, 101)]
    with running_node([build_plugin("spin", tmp_path)]) as node:
        rig = ServerRig(node, Trial(["spin"], {"spin": SPIN}, {"spin": {"cycles": 500_000}}))
        rig.start()
        before = node.call("stats", chains=[])["workers"][0]["cycles"]
        assert rig.send([Packet(frame) for frame in frames]) == frames
        assert node.call("stats", chains=[])["workers"][0]["cycles"] - before >= 100 * 500_000
        for wrong in -1, 1_000_001:
            with pytest.raises(NodeRefusedError, match="from 0 to 1000000"):
                rig.configure({"spin": {"cycles": wrong}})
