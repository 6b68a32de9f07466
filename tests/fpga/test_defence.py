"""What the service's defence needs of a board."""

from scapy.layers.inet import UDP
from scapy.layers.l2 import Ether

from nfweave.fpga.host.alerts import paced
from nfweave.models.drivers import Event
from nfweave.models.finding import leaving
from tests.fpga.test_device import SETTINGS, board  # noqa: F401
from tests.nodes.configs import FORWARD
from tests.nodes.servers import WEB, frame, install


def test_a_flow_is_found_by_its_header_on_either_side_of_a_nat_and_in_its_own_chain_only(board):  # noqa: F811
    install(board.device, "firewall", "nat", settings=SETTINGS)
    left, _ = board.send(FORWARD, frame(), frame(WEB._replace(src_port=4242)))
    (binding,) = board.device.find_flows("nat", "web", [WEB, WEB._replace(dst_port=1)])
    assert (binding.key, binding.state["port"]) == (WEB, Ether(left)[UDP].sport)
    assert board.device.find_flows("nat", "web", [leaving(binding)]) == [binding]
    (flow,) = board.device.find_flows("firewall", "web", [WEB, leaving(binding)])
    assert flow in board.device.get_state(flows_since=0).flows["firewall", "web"]
    assert not board.device.find_flows("nat", "other", [WEB])


def test_forged_alerts_use_up_neither_the_allowance_of_proven_ones_nor_another_chains(monkeypatch):
    monkeypatch.setattr("time.monotonic", lambda: 1.0)
    told = []
    emit = paced(told.append)
    kinds = [Event("alert", "web", {"proven": False}), Event("alert", "web", {"proven": True})]
    kinds += [Event("alert", "other", {"proven": False}), Event("overload", "web", {})]
    for event in kinds:
        for _ in range(300):
            emit(event)
    assert [round(told.count(event), -1) for event in kinds] == [100, 100, 100, 300]
