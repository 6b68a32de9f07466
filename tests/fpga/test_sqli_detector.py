"""The SQL-injection detector's RTL, against Python's `re` and against the server."""

import random
from collections import Counter
from urllib.parse import quote_from_bytes

import pytest

from nfweave.fpga.cores.base import Lease
from nfweave.lab.conformance.cases.common import DATAGRAM, SEGMENT, SEGMENT6
from nfweave.lab.conformance.frames import ACK, MORE_FRAGMENTS, RST, SYN
from nfweave.models.automata import SETS, TILES, compile_patterns
from nfweave.models.drivers import RefusedError
from nfweave.models.holdings import Role
from nfweave.models.settings.payload import INJECTIONS
from tests.fpga.bench import Bench, In
from tests.fpga.damage import damaged, reshaped
from tests.fpga.requests import FORM, random_payload
from tests.fpga.twins import SEEDS, SMALL, shape, twins
from tests.nodes.conftest import node  # noqa: F401
from tests.patterns import matching, planted, random_set

ATTACK = b"/item?id=1+union+select+password"


def only(**patterns):
    return {"built_in": False, "patterns": patterns}


def carrying(payload, slot=0, port=1):
    return In(SEGMENT.but(payload=payload, src_port=port).build(), slot=slot)


def get(url, **given):
    return carrying(b"GET %s HTTP/1.1\r\nHost: shop.example\r\n\r\n" % url, **given)


def post(form, **given):
    return carrying(b"POST / HTTP/1.1\r\n%s\r\n\r\n%s" % (FORM, form), **given)


def drops(bench, *packets):
    return [out.drop for out in bench.send(packets)]


def staged(bench, slot, settings):
    return bench.core.stage(slot, Lease(Role("sqli_detector", settings)))


def named(bench):
    """The pattern that each alert since the last call names, by its packet's port."""
    alerts, bench.alerts = bench.alerts, []
    return {alert.key.src_port: alert.text.split()[0] for _, alert in alerts}


@pytest.fixture
def bench():
    with Bench("sqli_detector", **SMALL) as made:
        yield made


@pytest.mark.parametrize("seed", SEEDS)
def test_random_patterns_match_what_re_matches(seed):
    rng, outcomes = random.Random(seed), Counter()
    with Bench("sqli_detector", stalls=0.2, seed=seed, **shape(seed)) as bench:
        for count, depth in ((1, 3), (4, 2), (32, 1)):
            patterns = random_set(rng, count, depth)
            bench.configure(0, only(**{name: each.text for name, each in patterns.items()}))
            texts = [planted(rng, each) for each in patterns.values() for _ in range(160 // count)]
            found = drops(bench, *(post(quote_from_bytes(text).encode(), port=n) for n, text in enumerate(texts)))
            names = named(bench)
            for number, (text, drop) in enumerate(zip(texts, found, strict=True)):
                expected = matching(patterns, b"/") or matching(patterns, text)
                assert drop == ("sql_injection" if expected else None), (patterns, text)
                assert names.get(number) in (expected or {None}), (patterns, text)
            outcomes.update(found)
    assert min(outcomes[None], outcomes["sql_injection"]) > 40


@pytest.mark.parametrize("seed", SEEDS)
def test_random_traffic_is_judged_as_the_server_judges_it(node, seed):  # noqa: F811
    rng = random.Random(seed)
    # All but the first have one pattern, which turns on a text's exact ends or on how it is decoded.
    configs = {0: None, 1: only(ends=r"(?s)^(?:...)*[^x]$") | {"drop_cut_urls": True}, 2: only(space=r"^\s|\s\z|1\n$")}
    configs |= {40: only(decoded=r"[A%] |%[%u]|\n.|[\x00-\x08*]"), 63: only(form="^[^/]")}
    with twins(node, "sqli_detector", configs, seed=seed, **shape(seed)) as both:
        for stalls in (0, 0.5):
            both.bench.stall(stalls * rng.random(), stalls, seed)
            packets = []
            for slot in [*configs, *rng.choices(list(configs), k=100)]:
                for _ in range(100 if len(packets) < 500 else 1):  # long runs first, as a change of bank is slow
                    frame = reshaped(SEGMENT if rng.random() < 0.95 else DATAGRAM, rng)
                    frame = frame.but(payload=random_payload(rng), src_port=len(packets) + 1)
                    built = damaged(frame, rng) if rng.random() < 0.15 else frame.build()
                    packets.append(In(built, slot=slot, reverse=rng.random() < 0.2))
            both.send(packets)
            slots = {rig.chain: slot for slot, rig in both.rigs.items()}
            theirs = [(slots[each["chain"]], each) for each in node.call("alerts")["alerts"] if each["chain"] in slots]
            ours, both.bench.alerts = both.bench.alerts, []
            assert Counter(worded(slot, *each) for slot, each in ours) == Counter(
                worded(slot, each["kind"], each["key"], each["text"], each["direction"], each["proven"])
                for slot, each in theirs
            )
        assert both.reasons() >= {"sql_injection", "cut_url", "malformed"}


def worded(slot, kind, key, *rest):
    return slot, kind, tuple(map(str, key)), *rest


@pytest.mark.parametrize("reverse", [False, True])
def test_only_a_sender_that_acknowledges_what_it_was_last_sent_is_proven_as_on_the_server(node, reverse):  # noqa: F811
    request = SEGMENT.but(payload=get(ATTACK).frame[54:], src_port=4000, ack=0)
    greeting = request.answer(flags=SYN | ACK, seq=2**32 - 1, payload=b"")
    with twins(node, "sqli_detector", {0: None, 63: None}, **shape(reverse)) as both:

        def proven(*answers, slot=0, turned=False, **changes):
            both.send([In(each.build(), slot=0, reverse=not reverse) for each in answers])
            both.send([In(request.but(**changes).build(), slot=slot, reverse=reverse != turned)])
            (theirs,) = node.call("alerts")["alerts"]
            assert both.bench.alerts.pop()[1].proven == theirs["proven"]
            return theirs["proven"]

        assert (proven(), proven(greeting.but(flags=RST | ACK, payload=b"x"))) == (False, False)
        assert (proven(greeting), proven(greeting.but(flags=ACK, seq=77))) == (True, True)
        others = {"ack": 1}, {"ack": 2**31}, {"src_port": 4001}, {"src": "10.9.9.9"}, {"fragment": MORE_FRAGMENTS}
        assert not any(proven(greeting, **each) for each in (*others, {"slot": 63}, {"turned": True}))
        page = greeting.but(flags=ACK, seq=0, payload=b"hello", padding=b"\0")
        assert (proven(page), proven(page, ack=5)) == (False, True)


def test_every_tile_holds_patterns_beside_the_built_in_ones(bench):
    own = {f"own{n}": rf"(?i)\bkey{n}=\d+;x" for n in range(37)}
    assert compile_patterns(sorted((INJECTIONS | own).items())).tiles == TILES
    bench.configure(0, {"patterns": own})
    packets = [get(b"/?KEY%d=77;x" % n, port=n) for n in range(len(own) + 1)]
    assert drops(bench, *packets, get(ATTACK, port=99)) == ["sql_injection"] * len(own) + [None, "sql_injection"]
    assert named(bench) == dict(enumerate(own)) | {99: "union_select"}


def test_headers_and_words_are_passed_over_rightly_wherever_they_fall_in_a_beat(bench):
    rng, packets, expected = random.Random(1), [], []
    bench.configure(0, only(own="^body$|[^e]$"))
    for _ in range(1500):
        url = b" ".join(b"/" * rng.randrange(30) + b"e" for _ in range(rng.randint(1, 3)))
        fills = (rng.choice([b"x", b" "]) * rng.randrange(24) for _ in range(5))
        headers = [rng.choice([b"x", b"x", b"c"]) + fill + FORM * (rng.random() < 0.2) for fill in fills]
        expected.append(rng.choice([None, "sql_injection"]))
        headers.insert(rng.randrange(6), FORM if expected[-1] else b"x")
        packets.append(carrying(b"\n".join([b"LOCK %s HTTP/1.1" % url, *headers, b"", b"body"])))
    assert drops(bench, *packets) == expected


def test_the_longest_frames_are_read_to_their_ends(bench):
    bench.configure(0)
    form, request = b"x" * (9216 - len(post(ATTACK).frame)), b"get /\n\n"
    requests = request * ((9216 - len(get(ATTACK).frame)) // len(request))
    packets = post(form + ATTACK), post(form + ATTACK[:-12]), carrying(requests + get(ATTACK).frame[54:])
    assert drops(bench, *packets) == ["sql_injection", None, "sql_injection"]
    assert bench.alerts[-1][1].text == "union_select matched in the URL of a request for /item"


def test_a_first_fragment_is_read_and_ipv6_is_dropped(bench):
    bench.configure(0)
    payload = get(ATTACK).frame[54:]
    frames = SEGMENT.but(fragment=MORE_FRAGMENTS), SEGMENT.but(fragment=9), SEGMENT6
    packets = (In(each.but(payload=payload).build()) for each in frames)
    assert drops(bench, *packets) == ["sql_injection", None, "not_ipv4"]


def test_patterns_change_whole_under_traffic_and_touch_no_other_chain(bench):
    def version(n):
        # A mixture of two versions would drop both of a pair of URLs, or neither.
        return only(first=f"^/{'ab'[n % 2]}{{3}}$", last=f"x{'.' * (40 * (n % 3))}{n}y")

    bench.configure(1, only(steady="^/aaa$"))
    bench.configure(0, version(0))
    for n in range(1, 2 * SETS):
        bench.start([get(url, slot=slot) for _ in range(100) for slot in (0, 1) for url in (b"/aaa", b"/bbb")])
        bench.configure(0, version(n))
        dropped = [bool(out.drop) for out in bench.finish()]
        assert dropped[2::4] == [True] * 100
        assert dropped[3::4] == [False] * 100
        own = [drop == (at % 2 == n % 2) for at, drop in enumerate(dropped) if at % 4 < 2]
        assert own == sorted(own)
        assert (own[0], own[-1]) == (False, True)


def test_a_bank_is_not_rewritten_while_a_slow_packet_uses_it(bench):
    for slot in range(SETS):
        bench.configure(slot, only(own=f"attack{slot}"))
    commit = staged(bench, 0, only(own="other"))  # into the last free bank
    bench.start([carrying(b"get /\n\n" * 1200 + b"get /attack0\n")])
    bench.idle(2500)
    commit()
    bench.configure(0, only(own="an(other)+!"))
    assert [out.drop for out in bench.finish()] == ["sql_injection"]
    assert drops(bench, get(b"/anotherother!"), get(b"/another/attack0")) == ["sql_injection", None]


def test_what_does_not_fit_is_refused_and_changes_nothing(bench):
    for slot in range(SETS):
        bench.configure(slot, only(own=f"attack{slot}"))
    bench.configure(20, only(own="attack0"))
    with pytest.raises(RefusedError, match=f"holds {SETS} different sets"):
        bench.configure(20, only(own="attack9"))
    with pytest.raises(RefusedError, match=r"the pattern 'long' cannot be used on an FPGA: .* 1,152 positions"):
        bench.configure(1, {"patterns": {"long": "a{500}"}})
    staged(bench, 2, None)
    packets = [get(b"/attack%d" % n, slot=slot) for slot, n in ((20, 0), (1, 1), (2, 2), (1, 2))]
    assert drops(bench, *packets) == ["sql_injection"] * 3 + [None]
    bench.core.release(3)
    bench.configure(20, only(own="attack9"))
    assert drops(bench, get(b"/attack9", slot=20), get(b"/", slot=3)) == ["sql_injection", "unknown_path"]


def test_a_flood_of_attacks_stops_no_packet_and_leaves_other_chains_their_alerts(bench):
    bench.configure(0)
    bench.configure(1)
    bench.take_events(False)
    assert drops(bench, *[get(ATTACK)] * 50, get(ATTACK, slot=1), get(b"/")) == ["sql_injection"] * 51 + [None]
    bench.take_events(True)
    bench.idle(100)
    assert Counter(slot for slot, _ in bench.alerts) == {0: 8, 1: 1}
    assert (bench.core.missed_alerts(0), bench.core.missed_alerts(1)) == (42, 0)
    bench.send([get(ATTACK)] * 50)
    assert (len(bench.alerts), bench.core.missed_alerts(0)) == (59, 42)


def test_a_late_alert_names_the_pattern_of_its_time_and_never_reaches_the_slots_next_chain(bench):
    bench.take_events(False)
    for slot in (0, 1):
        bench.configure(slot, only(old="attack"))
        bench.send([get(b"/attack", slot=slot, port=slot)] * 10)
    bench.core.release(1)
    for slot in (0, 1):
        bench.configure(slot, only(new="attack"))
    bench.take_events(True)
    bench.idle(100)
    assert named(bench) == {0: "old"}
    bench.send([get(b"/attack", slot=1)])
    assert (named(bench), bench.core.missed_alerts(1)) == ({1: "new"}, 0)
