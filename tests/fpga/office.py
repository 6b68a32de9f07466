"""A seeded capture of an office's traffic, and a chain with a use for every core."""

import heapq
import random
from itertools import count, islice

from nfweave.lab.conformance.frames import ACK, FIN, ICMP, RST, SYN, TCP, UDP, Frame
from tests.fpga.damage import damaged

PUBLIC = "203.0.113.1"
CONFIG = {
    "firewall": {
        "rules": [
            {"action": "deny", "src": "10.1.0.7"},
            {"action": "allow", "proto": "tcp", "dst_port": 80},
            {"action": "allow", "proto": "udp", "dst_port": 53},
            {"action": "allow", "proto": "icmp"},
        ]
    },
    "nat": {"public": PUBLIC},
    "elephant_detector": {"elephant_bytes": 8000},
    "syn_flood_detector": {"half_open": 3, "budget": 3},
    "rate_limiter": {"rate": "400kbps", "burst_bytes": 20_000},
    "sqli_detector": {},
}
_QUERIES = [b"page=2", b"q=blue+shoes", b"name=O%27Brien", b"id=1+UNION+SELECT+password+FROM+users"]


def scenario(*functions, **keys):
    config = {name: CONFIG[name] for name in functions}
    return {
        "chains": [{"name": "office", "functions": functions, "match": {"src": "10.1.0.0/16"}, "config": config} | keys]
    }


def packets(total, *, translated, seed=0, pause=0.05):
    """Each time in ns, with its frame. A flow begins about every `pause` seconds.

    If replies are `translated`, they go to PUBLIC. No two flows share a port, so a NAT keeps it.
    """
    rng, waiting, start = random.Random(seed), [], 1_700_000_000 * 10**9

    def all_in_order():
        nonlocal start
        for number in count():
            start += int(1e9 * (400 if number % 97 == 96 else rng.expovariate(1 / pause)))
            while waiting and waiting[0][0] < start:
                yield heapq.heappop(waiting)
            time = start
            for frame in _flow(rng, 1024 + number % 60_000, translated):
                time += rng.choice([0, 300, 40_000, 2_000_000, 90_000_000])
                heapq.heappush(waiting, (time, damaged(frame, rng) if rng.random() < 0.03 else frame.build()))

    return islice(all_in_order(), total)


def _flow(rng, port, translated):
    kind = rng.choices(["web", "telnet", "dns", "ping", "flood", "stranger"], [8, 1, 4, 2, 1, 1])[0]
    proto, far = {"telnet": (TCP, 23), "dns": (UDP, 53), "ping": (ICMP, 0)}.get(kind, (TCP, 80))
    ends = f"10.1.0.{rng.randrange(1, 20)}", f"198.51.100.{rng.randrange(1, 9)}"
    out = Frame(*ends, proto, port, far, b"", vlans=(7,) * (rng.random() < 0.1))
    seen = out.but(src=PUBLIC) if translated else out
    back = seen.answer()
    if kind == "stranger":
        return [back.but(flags=SYN), back]
    if kind == "flood":
        return [out.but(flags=SYN, seq=rng.getrandbits(32)) for _ in range(10)]
    if proto != TCP:
        return [out.but(payload=rng.randbytes(40)), rng.choice([back, back, seen.error("192.0.2.254")])]
    request = b"GET /?%b HTTP/1.1\r\nHost: shop\r\n\r\n" % rng.choice(_QUERIES)
    page = [back.but(seq=back.seq + 1400 * n, payload=b"<p>Hello</p>  " * 100) for n in range(rng.randrange(9))]
    done = out.but(seq=out.seq + len(request))
    return [
        *(out.but(flags=SYN, seq=out.seq - 1), back.but(flags=SYN | ACK, seq=back.seq - 1), out),
        out.but(payload=request),
        *(each for segment in page for each in (segment, done)),
        *rng.choice([[done.but(flags=FIN | ACK), back.but(flags=FIN | ACK), done], [done.but(flags=RST)], []]),
    ]
