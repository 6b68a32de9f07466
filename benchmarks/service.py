"""Admission over REST with many chains live on germany50, against a bare FastAPI endpoint that commits one row.

    python -m benchmarks.service [--database sqlite|postgresql] [--chains 10000] [--rounds 3] [--clients 32]

The two take turns, with the same client and requests. Only 202s count. The reconciler simulates and applies the new
chains meanwhile, and each of the yardstick's turns waits until it is done.
"""

import argparse
import asyncio
import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from ipaddress import IPv4Address
from itertools import islice
from pathlib import Path
from statistics import median, quantiles
from typing import Any

import yaml

import nfweave
from nfweave.scenarios.examples import example_path
from tests.databases import PostgreSQL
from tests.service.replicas import Replica, free_port, wait_for_port


def requests(sites: list[str], mix: list[dict[str, Any]], seed: int) -> Iterator[bytes]:
    rng = random.Random(seed)
    for number in range(1 << 20):
        ends = dict(zip(("from", "to"), rng.sample(sites, 2), strict=True))
        match = {
            "src": f"100.{64 + (number >> 14)}.{number >> 6 & 255}.{(number & 63) * 4}/30",
            "dst": "198.51.100.0/24",
        }
        rates = {"rate": f"{rng.randint(5, 100)}Mbps", "reverse_rate": f"{rng.randint(1, 20)}Mbps"}
        terms = rng.choice(mix)
        settings = {
            "nat": {"public": str(IPv4Address("10.0.0.0") + number)},
            "load_balancer": {"address": "198.51.100.1", "backends": ["192.0.2.1"]},
        }
        terms = terms | {"config": {name: each for name, each in settings.items() if name in terms["functions"]}}
        yield json.dumps({"name": f"chain-{number}", **ends, **rates, **terms, "match": match}).encode()


async def load(port: int, token: str, bodies: list[bytes], clients: int) -> tuple[float, float, int]:
    """202s a second, the p99 in ms, and how many were refused. A client of our own leaves the cores to the server."""
    head = f"POST /v1/chains HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\nContent-Type: application/json"
    waiting, times, accepted = iter(bodies), [], 0

    async def client() -> None:
        nonlocal accepted
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for body in waiting:
            sent = time.perf_counter()
            writer.write(f"{head}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body)
            reply = (await reader.readuntil(b"\r\n\r\n")).lower()
            await reader.readexactly(int(reply.partition(b"content-length:")[2].split()[0]))
            times.append(time.perf_counter() - sent)
            accepted += reply.split()[1] == b"202"
        writer.close()

    started = time.perf_counter()
    await asyncio.gather(*(client() for _ in range(clients)))
    return accepted / (time.perf_counter() - started), 1000 * quantiles(times, n=100)[-1], len(bodies) - accepted


def until_applied(replica: Replica) -> None:
    while replica.http.get("/v1/chains", params={"state": "pending", "limit": 1}).json()["items"]:
        time.sleep(0.25)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--database", choices=["sqlite", "postgresql"], default="postgresql")
    for name, default in (("chains", 10_000), ("rounds", 3), ("requests", 2000), ("clients", 32), ("seed", 1)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    document = yaml.safe_load(example_path("germany50").read_text())
    mix = document.pop("demands")["mix"]
    bodies = requests(list(nfweave.load(document).network.sites), mix, options.seed)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        urls = [f"sqlite:///{folder / name}" for name in ("service.db", "bare.db")]
        if options.database == "postgresql":
            stack.callback((server := PostgreSQL()).close)
            urls = [server.new_database() for _ in urls]
        bare = subprocess.Popen([sys.executable, "-m", "benchmarks.bare", urls[1], str(port := free_port())])
        stack.callback(bare.wait)
        stack.callback(bare.terminate)
        replica = stack.enter_context(Replica(folder, document, urls[0], "--rate-limit", "100000"))
        wait_for_port(port)

        def turn(port: int, count: int) -> tuple[float, float, int]:
            return asyncio.run(load(port, replica.token, list(islice(bodies, count)), options.clients))

        def admit(label: str, count: int) -> float:
            started = time.perf_counter()
            rate, p99, refused = turn(replica.port, count)
            until_applied(replica)
            active = (count - refused) / (time.perf_counter() - started)
            print(
                f"{label:<8}{rate:7.0f} a second, p99 {p99:4.0f} ms, {refused} refused; {active:.0f} a second active",
                flush=True,
            )
            return rate

        admit("filling", options.chains)
        ratios = []
        for _ in range(options.rounds):
            yardstick, p99, _ = turn(port, options.requests)
            print(f"{'bare':<8}{yardstick:7.0f} a second, p99 {p99:4.0f} ms")
            ratios.append(admit("nfweave", options.requests) / yardstick)
        states = replica.http.get("/v1/network").json()["states"]
        print(
            f"Median ratio {median(ratios):.2f}. Chains: {states}. Audit: {replica.http.get('/v1/ledger/audit').json()}"
        )


if __name__ == "__main__":
    main()
