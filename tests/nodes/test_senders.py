"""Whether the sender of an injection holds its address. tests/fpga/test_sqli_detector.py compares the FPGA."""

import pytest

from nfweave.lab.attacks import INJECTION
from nfweave.lab.conformance.cases.common import SEGMENT, SEGMENT6
from nfweave.lab.conformance.frames import ACK, SYN
from tests.nodes.bench import back


@pytest.mark.parametrize("segment", [SEGMENT, SEGMENT6], ids=["IPv4", "IPv6"])
def test_a_number_that_one_host_was_sent_proves_none_of_its_neighbours(bench, segment):
    request = segment.but(payload=INJECTION, ack=78)
    greeting = back(request.answer(flags=SYN | ACK, seq=77, payload=b"").build())
    neighbour = request.but(src=request.src[:-1] + "9")
    requests = request, neighbour, request.but(ack=77), request
    sent = bench.chain(["sqli_detector"]).send([request.build(), greeting, *(each.build() for each in requests)])
    assert [each["proven"] for each in sent.alerts] == [False, True, False, False, True]
