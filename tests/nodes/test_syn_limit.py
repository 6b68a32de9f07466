"""The SYN-flood detector under a limit."""

from tests.nodes.bench import at
from tests.nodes.test_syn_flood import SERVER, quick

LIMITED = {"half_open": 1000, "budget": 2, "limit": 5}
"""Three handshakes in each window of 618 ms."""


def detector(bench, config):
    return bench.blocks(["parse", "detect_syn_flood"], config)


def verdicts(sent):
    return "".join("dp"[each] for each in sent.passed)


def syns(time, clients, seq=7):
    return [at(time, quick(client, SERVER, "S", seq)) for client in clients]


def test_only_syns_that_come_again_after_a_while_have_the_budget(bench):
    chain = detector(bench, LIMITED)
    assert verdicts(chain.send(syns(1, range(100, 108)))) == "pppddddd"
    assert verdicts(chain.send(syns(1.1, [103]))) == "d"
    flood, other_number = syns(2, range(200, 204)), syns(2, [103], seq=8)
    assert verdicts(chain.send(flood + other_number + syns(2, [103, 104, 105]))) == "pppd" + "d" + "ppd"
    finished = at(2, quick(103, SERVER, "A", 8))
    assert verdicts(chain.send([finished, *syns(2, [105])])) == "pp"
    assert verdicts(chain.send(syns(20, [300, 301, 302, 106]))) == "pppd"


def test_a_limit_comes_and_goes_under_traffic(bench):
    chain = detector(bench, {"half_open": 1000})
    assert verdicts(chain.send(syns(1, range(100, 105)))) == "ppppp"
    chain.configure(LIMITED)
    assert verdicts(chain.send(syns(1, [105]))) == "d"
    chain.configure({"half_open": 1000})
    assert verdicts(chain.send(syns(1, [106]))) == "p"


def test_most_new_clients_get_in_at_their_second_syn_amid_20_000_a_second(bench):
    flood = [at(1 + n / 20_000, quick(1000 + n, SERVER, "S", n)) for n in range(50_000)]
    clients = [(2.3 + n / 1000, 100 + n) for n in range(200)]
    tries = [each for wait in (0, 1.02) for time, client in clients for each in syns(time + wait, [client])]
    packets = sorted(flood + tries, key=lambda each: each.time)
    sent = detector(bench, {"limit": 1000}).send(packets)
    passed = [int.from_bytes(frame[26:30]) for _, frame in sent.left]
    assert len({each for each in passed if each < 1000}) > 170
    assert sum(each >= 1000 for each in passed) <= 5 * 618
