"""Real flows move between the kinds of device, in one lab."""

import pytest

import nfweave
from nfweave.lab.session import Lab
from nfweave.lab.traffic import Stream, until
from tests.lab.campus import devices_of, far_address
from tests.lab.touring import DEVICES, PUBLIC, SCENARIO, Download, move


@pytest.fixture(scope="module")
def lab():
    with Lab.up(nfweave.load(SCENARIO)) as running:
        yield running


def test_a_download_and_numbered_packets_survive_server_to_fpga_to_p4_to_server(lab):
    (chain,) = lab.status()["chains"]
    dst, told = far_address(chain), []
    with lab.client() as api:
        move(api, chain, DEVICES["server"])
        with Download(lab, dst) as download, Stream(lab, "office", "cloud", dst, pps=200) as stream:
            # While the hosts find each other and the flow opens, its first packets may be overtaken.
            assert until(lambda: len(stream.returned) > 100)
            first = stream.sent
            for device in (DEVICES[kind] for kind in ("fpga", "p4", "server")):
                assert stream.flows()
                assert download.flows()
                told.append(move(api, chain, device))
                assert devices_of(lab.status()["chains"][0]["routes"][0]) == [device, device]
            last = stream.sent
            assert download.flows()
            assert stream.flows()
    assert (download.intact, download.caller) == (True, PUBLIC)
    for numbers in (stream.arrived, stream.returned):
        assert [each for each in numbers if first <= each <= last] == list(range(first, last + 1))
    assert [address for address, _ in stream.senders] == [PUBLIC]
    assert [(each["flows"], each["in_order"], each["packets_dropped"]) for each in told] == [(2, True, 0)] * 3
    assert all(each["packets_held"] for each in told)
