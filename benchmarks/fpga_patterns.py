"""The SQL-injection core's rate and latency by kind of traffic, in cycles of its RTL, beside CoNFV's.

    python -m benchmarks.fpga_patterns [WIDTH]

Rates count whole frames, and assume a clock of 250 MHz. CoNFV's detector reads at most 64 characters of a request's
first line, at near 10 Gbit/s.
"""

import random
import sys
from itertools import cycle, islice

from benchmarks.fpga import HZ, table
from nfweave.lab.conformance.cases.common import SEGMENT
from nfweave.models.automata import SETS
from tests.fpga.bench import Bench, In

CONFV_BPS = 10e9
PACKETS, WARM = 700, 500  # those before WARM only fill the queues
HEADERS = (
    b"Host: shop.example\r\nConnection: keep-alive\r\n"
    b"User-Agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120.0 Safari/537.36\r\n"
    b"Accept: text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8\r\n"
    b"Referer: https://shop.example/search?q=shoes\r\nAccept-Encoding: gzip, deflate, br\r\n"
    b"Accept-Language: en-GB,en;q=0.9\r\nCookie: session=4f1c2a9be07d4c55a3b8e6d1f0927c3a; theme=dark\r\n\r\n"
)
BROWSER = b"GET /search?q=running+shoes&size=42&colour=dark%20blue&page=2 HTTP/1.1\r\n" + HEADERS
FORM = b"POST /save HTTP/1.1\r\nContent-Type: application/x-www-form-urlencoded\r\n\r\n"
DATA = random.Random(1).randbytes(1446)

TRAFFIC = {
    "Bare acknowledgements": [b""],
    "Short segments that are not HTTP": [DATA[:10]],
    "Full segments that are not HTTP": [DATA],
    "A browser's requests": [BROWSER],
    "Each with its answer and acknowledgements": [BROWSER, *[DATA, DATA, b""] * 3],
    "The shortest requests": [b"GET / HTTP/1.0\r\n\r\n"],
    "Full of URL": [b"GET /".ljust(1433, b"a") + b" HTTP/1.1\r\n\r\n"],
    "Full of form": [FORM.ljust(1446, b"a")],
    "Full of form that is scanned twice": [(FORM + b"%25").ljust(1446, b"a")],
    "Attacks": [b"GET /item?id=1+union+select+password HTTP/1.1\r\n" + HEADERS],
    "Full of seven-byte requests, each scanned twice": [b"get /%\n" + b"\nget /%\n" * 179],
}


def row(bench, title, payloads, slots):
    rng = random.Random(1)
    frames = [SEGMENT.but(payload=each).build() for each in payloads]
    outs = bench.send([In(frame, slot=rng.choice(slots)) for frame in islice(cycle(frames), PACKETS)])
    cycles = outs[-1].left - outs[WARM - 1].left
    bps = 8 * sum(len(each.frame) for each in outs[WARM:]) / cycles * HZ
    latency = max(bench.send([In(frames[0], slot=slot)])[0].latency for slot in islice(cycle(slots), 8))
    return (
        title,
        len(frames[0]),
        f"{cycles / (PACKETS - WARM):.1f}",
        f"{bps / 1e9:.1f}",
        f"{bps / CONFV_BPS:.2f}",
        latency,
    )


def rows(width):
    with Bench("sqli_detector", width=width) as bench:
        bench.configure(0)
        for slot in range(1, SETS):
            bench.configure(slot, {"patterns": {"own": f"^/private{slot}"}})
        yield from (row(bench, title, payloads, [0]) for title, payloads in TRAFFIC.items())
        yield row(bench, f"A browser's requests, of chains with {SETS} sets of patterns", [BROWSER], range(SETS))


if __name__ == "__main__":
    heading = "Traffic | Bytes | Cycles a packet | Gbit/s | Ratio to CoNFV's | Latency of one alone"
    table(heading, rows(int(sys.argv[1]) if sys.argv[1:] else 512))
