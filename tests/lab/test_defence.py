"""Attacks on chains that cross kinds of device, in one lab. benchmarks/defence.py has the times."""

import pytest

from nfweave.lab.attacks import Listener, SynFlood, connect, forge_injections, own
from nfweave.lab.session import Lab
from nfweave.lab.traffic import Stream, until
from tests.lab.campus import delete_all, devices_of, finish
from tests.lab.defended import CLIENTS, FORGED, SERVER, SILENT, defences, guarded, hosts, scenario, shop, split

BOARD, SWITCH, SERVER_DEVICE = "board-edge-1", "switch-branch-1", "server-cloud-1"


@pytest.fixture(scope="module")
def lab():
    with Lab.up(scenario()) as running:
        own(running, "branch", CLIENTS)
        yield running


@pytest.fixture
def api(lab):
    with lab.client() as client:
        yield client
        delete_all(client)


def told(api, text):
    return text in api.get("events", params={"follow": False}).text


def reaches(lab, source, patience=60):
    return connect(lab, "branch", [source], SERVER, 80, rate=1000, patience=patience) != [None]


@pytest.mark.slow
def test_an_injection_at_a_server_blocks_its_real_sender_at_a_p4_switch_across_an_fpgas_nat(lab, api):
    chain = lab.book(guarded("branch", "edge", "cloud"))
    assert devices_of(chain["routes"][0]) == [SWITCH, BOARD, SERVER_DEVICE], lab.log()
    mallory, (alice,) = chain["addresses"][0]["src"], hosts(1)

    with Stream(lab, "branch", "cloud", SERVER, pps=50) as stream, shop(lab, "branch", "cloud", chain) as inject:
        assert stream.flows()
        forge_injections(lab, "branch", [SILENT], SERVER, 80)
        assert until(lambda: told(api, "may be forged")), lab.log()
        inject()
        assert until(lambda: defences(api, chain)), lab.log()
        (block,) = defences(api, chain)
        assert block["address"] == mallory
        blocked_from = stream.sent + 1
        assert until(lambda: stream.sent > blocked_from + 10)
        assert reaches(lab, alice)
        assert max(stream.arrived) < blocked_from
        finish(api, api.patch(f"chains/{chain['id']}", json={"defence": {"block_for": "1s"}}))
        assert api.delete(f"defences/{block['id']}").is_success
        assert stream.flows()
        inject()
        assert until(lambda: defences(api, chain, "expired")), lab.log()
        assert stream.flows()


def test_a_crowd_passes_and_a_flood_too_thin_for_a_server_or_an_fpga_is_limited_at_both(lab, api):
    # With so long a window, what is counted does not depend on how fast the machine is.
    chain = lab.book(split({"half_open": 100, "window": "1h"}))
    assert {devices_of(route)[0] for route in chain["routes"]} == {BOARD, SERVER_DEVICE}, lab.log()
    (regular,) = hosts(1)

    def flood(most):
        return SynFlood(lab, "branch", "cloud", FORGED, SERVER, 80, pps=300, most=most)

    with Listener(lab, "cloud", SERVER, 80):
        for crowd in (hosts(50, first=10), hosts(50, first=60)):
            assert None not in connect(lab, "branch", crowd, SERVER, 80, rate=1000, patience=60)
        # It meets both detectors, and so has a proof at each.
        assert all(reaches(lab, regular) for _ in range(24))
        assert (told(api, 'syn_flood"'), defences(api, chain)) == (False, [])
        with flood(170) as thin:
            assert until(lambda: defences(api, chain) and len(thin.sent) == 170), lab.log()
            # Packets stay in order, so none of the flood is left on either route after these.
            assert all(reaches(lab, regular) for _ in range(24))
        (limit,) = defences(api, chain)
        assert len(thin.arrived) > 100
        with flood(200) as limited:
            assert until(lambda: len(limited.sent) == 200)
            assert all(reaches(lab, regular) for _ in range(24))
        assert limited.arrived == []
        assert api.delete(f"defences/{limit['id']}").is_success
        with flood(10_000) as lifted:
            assert until(lambda: lifted.arrived)
