"""What the built-in functions do with the edges that a chain gives them."""

from contextlib import closing

import numpy as np
import pytest

from nfweave.lab.bench.memif import Memif
from nfweave.lab.replay import nsh
from nfweave.lab.replay.server import ServerRig
from nfweave.lab.replay.targets import Trial
from nfweave.models.policies import Edges
from nfweave.models.templates import template
from nfweave.nodes.server.process import Node
from tests.nodes.bench import at
from tests.nodes.test_inspect import ATTACK, datagram, reply, segment
from tests.waiting import until

SMALL_ELEPHANTS = {"elephant_detector": {"elephant_bytes": 500}}
BULK = b"x" * 600


def suspects(to):
    return [{"from": "ids", "label": "suspect", "to": to}]


def read(chain, *packets):
    """For each packet, sent alone, whether it came to the IDS."""
    return [("ids", "inspect") in chain.send(each).seen for each in packets]


def test_an_ids_lets_a_long_clean_connection_go_and_meets_the_next_afresh(bench):
    chain = bench.chain(["ids"], {"ids": ATTACK["ids"] | {"skip_after": 500}}, skippable=["ids"])
    packets = segment(0, flags="S"), segment(1, BULK), segment(601, b"x"), segment(602, b"x"), reply(0, b"x")
    assert read(chain, *packets) == [True, True, True, False, False]
    assert read(chain, segment(9000, flags="S")) == [True]
    assert chain.send(segment(9001, b"attack")).alerts


def test_an_ids_keeps_a_suspect_however_long_it_is(bench):
    chain = bench.chain(["ids"], {"ids": ATTACK["ids"] | {"skip_after": 500}}, skippable=["ids"])
    assert all(
        read(chain, segment(0, flags="S"), segment(1, b"attack"), *(segment(7 + 600 * n, BULK) for n in range(3)))
    )


def test_an_ids_lets_go_of_the_elephants_that_it_is_told_of(bench):
    signals = [{"from": "elephant_detector", "label": "elephant", "to": "ids"}]
    chain = bench.chain(["elephant_detector", "ids"], SMALL_ELEPHANTS, skippable=["ids"], signals=signals)
    assert read(chain, datagram(BULK), datagram(BULK), datagram(b"x", port=2000)) == [True, False, True]


def test_an_ids_on_a_sticky_branch_asks_for_the_rest_of_a_connection(bench):
    branch = {"from": "syn_flood_detector", "label": "suspect", "to": "ids", "sticky": True}
    chain = bench.chain(["syn_flood_detector", "ids"], {"syn_flood_detector": {"half_open": 1}}, branches=[branch])
    openings = [segment(0, flags="S", port=port) for port in (1000, 1001)]
    assert read(chain, *openings, segment(1, b"x"), segment(1, b"x", port=1001)) == [False, True, False, True]


def test_a_detector_that_skips_an_elephant_leaves_it_on_its_branch(bench):
    branch = {"from": "elephant_detector", "label": "elephant", "to": "ids", "sticky": True}
    terms = {"branches": [branch], "skippable": ["elephant_detector"]}
    chain = bench.chain(["elephant_detector", "ids"], SMALL_ELEPHANTS, **terms)
    assert read(chain, datagram(b"x"), datagram(BULK)) == [False, True]
    seen = chain.send(datagram(b"x")).seen
    assert (("elephant_detector", "detect_elephants") in seen, ("ids", "inspect") in seen) == (False, True)


def test_a_suspect_stays_on_its_branch_when_the_ids_moves(bench):
    old, new = (bench.chain(["ids", "monitor"], ATTACK, branches=suspects("monitor")) for _ in range(2))
    old.send(segment(1, b"attack"), segment(1, b"harmless", port=1001))
    new.migrate(old.records())
    sent = [new.send(at(seconds, each)) for seconds, each in [(1, segment(7)), (200, segment(7, b"x"))]]
    assert [each.seen.get(("monitor", "count_flows")) for each in sent] == [1, 1]
    assert ("monitor", "count_flows") not in new.send(segment(9, b"x", port=1001)).seen


def test_a_firewall_drops_a_flow_that_a_later_ids_tells_it_of(bench):
    chain = bench.chain(["firewall", "ids"], ATTACK, signals=suspects("firewall"))
    assert chain.send(segment(0, flags="S"), reply(0, flags="SA"), segment(1, b"attack")).passed == [True] * 3
    sent = chain.send(segment(7, b"x"), reply(1, b"x"), segment(0, flags="S", port=1001))
    assert (sent.passed, sent.drops) == ([False, False, True], {"signalled": 2})


def test_a_rate_limiter_that_takes_signals_limits_only_those_flows(bench):
    config = ATTACK | {"rate_limiter": {"rate": "8kbps", "burst_bytes": 2000}}
    chain = bench.chain(["ids", "rate_limiter"], config, signals=suspects("rate_limiter"))
    assert all(chain.send([datagram(BULK, port=2000)] * 10).passed)
    assert chain.send([datagram(b"attack" + BULK)] * 10).passed == [True] * 3 + [False] * 7


@pytest.mark.parametrize("mice_first", [False, True])
def test_a_mouse_overtakes_elephants_only_if_the_chain_asks_and_each_flow_keeps_its_order(tmp_path, mice_first):
    functions = ["elephant_detector", "ids"]
    trial = Trial(
        functions, {name: template(name) for name in functions}, SMALL_ELEPHANTS, edges=Edges((), (), mice_first)
    )
    ports = [f"net_memif0,role=server,socket={tmp_path}/port,socket-abstract=no"]
    with Node(ports, memory_mb=512) as node, closing(Memif(tmp_path / "port")) as port:
        (rig := ServerRig(node, trial)).start()

        def play(*senders):
            """Gives the order in which they left."""
            for place, sender in enumerate(senders):
                frame = nsh.wrap(bytes(datagram(bytes([place]) * 100, sender)), rig.paths[0])
                port.frames[place, : len(frame)] = np.frombuffer(frame, np.uint8)
            port.stage(len(senders), len(frame))
            port.release()
            until(lambda: port.returned == len(senders))
            return port.received(len(frame))[:, -1].tolist()

        assert play(*[1000] * 200) == list(range(200))
        left = play(*[1000] * 200, 2000)
    assert (left.index(200) < 200, [each for each in left if each != 200]) == (mice_first, list(range(200)))
