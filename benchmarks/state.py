"""The state proxy's rate beside pipelined redis-benchmark, on the same commands and the same server.

    python -m benchmarks.state [--states N] [--rounds N] [--server PROGRAM]

Each case calls what devices call, and redis-benchmark is given the command that this sends. The two take turns, and
each one's best round counts. redis-benchmark's rounds try different numbers of connections and depths of pipeline.
It needs two idle cores, or the proxy and the server wait for each other.
"""

import argparse
import subprocess
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import closing
from itertools import cycle, islice
from typing import Any, NamedTuple, cast

from hiredis import Reader

from nfweave.models.stocks import Pool
from nfweave.state.nat.claims import Claims
from nfweave.state.nat.times import Times
from nfweave.state.proxy import StateProxy
from nfweave.state.tables import Table
from nfweave.state.triggers import add_counts
from tests.stores import PROGRAM, RedisServer

BATCH, VALUE = 1000, b"203.0.113.1:1024"
PORTS = (1 << 8192) - 1 << 1024
"""A lease of 8,192."""
PIPELINES = (4, 1000), (50, 100), (1, 1000)
"""Connections, and commands that each has under way."""
_RANDOM = b"__rand_int__"
"""redis-benchmark writes 12 digits in its place."""

Calls = Callable[[StateProxy], Iterator[Future[Any]]]


class Case(NamedTuple):
    calls: Calls
    commands: int
    waiting: int
    """Calls that the proxy has under way."""
    keyspace: int = 0
    empty: bool = False
    """Each round starts on an empty store. Otherwise the store holds all the states."""


def cases(states: int) -> dict[str, Case]:
    keys = [b"%012d" % number for number in range(states)]
    batches = [dict.fromkeys(keys[at : at + BATCH], VALUE) for at in range(0, states, BATCH)]
    scripts = max(states // 20, 1)

    def claims(proxy: StateProxy) -> Iterator[Future[Any]]:
        table = Table(proxy, "chain", "states")
        return (table.claim(each, 3600) for each in batches)

    def renewals(proxy: StateProxy) -> Iterator[Future[Any]]:
        holder = Claims(proxy, Pool(0xCB007101, 6), "holder", Times())
        return (holder.write(PORTS, 3, "epoch") for _ in range(scripts))

    def counts(proxy: StateProxy) -> Iterator[Future[Any]]:
        table = Table(proxy, "chain", "syns")
        return (add_counts(table, {b"all": (9, 8, 7)}, 200, 3) for _ in range(scripts))

    return {
        "store new states": Case(claims, states, 8, 2**31 - 1, empty=True),
        "retrieve states": Case(claims, states, 8, states),
        "renew a NAT lease": Case(renewals, scripts, 1000),
        "merge trigger counts": Case(counts, scripts, 1000),
    }


class _Recorder:
    """Stands in for a proxy, to find the first command of a call."""

    def send(self, _: int, commands: bytes, *__: object) -> None:
        reader = Reader()
        reader.feed(commands)
        self.first: list[bytes] = reader.gets()


def reference(server: RedisServer, case: Case, connections: int, depth: int) -> float:
    next(case.calls(cast(StateProxy, recorder := _Recorder())))
    # An argument cannot hold a zero byte. Only a lease's packed ports have any, and the script does not read those.
    words = [each.replace(b"0" * 12, _RANDOM).replace(b"\0", b"\1") for each in recorder.first]
    options = ["-s", server.socket, "-n", case.commands, "-c", connections, "-P", depth, "-r", case.keyspace or 1]
    command = ["redis-benchmark", *map(str, options), "--csv", *words]
    output = subprocess.run(command, capture_output=True, check=True).stdout.decode(errors="replace")
    return float(output.rsplit('","', 7)[1])  # the command, which is not escaped, and then the rate and six latencies


def proxied(server: RedisServer, case: Case) -> float:
    with StateProxy(server.store) as proxy:
        proxy.reached().result()
        started = time.perf_counter()
        _drain(case.calls(proxy), case.waiting)
        return case.commands / (time.perf_counter() - started)


def _drain(calls: Iterable[Future[Any]], most: int) -> None:
    waiting: deque[Future[Any]] = deque()
    for call in calls:
        waiting.append(call)
        if len(waiting) == most:
            waiting.popleft().result()
    for call in waiting:
        call.result()


def measure(server: RedisServer, case: Case, rounds: int) -> tuple[float, float]:
    """Commands a second, of the proxy and of redis-benchmark. The proxy goes last, and so leaves the store filled."""
    ours, theirs, client = 0.0, 0.0, server.client()
    for pipeline in islice(cycle(PIPELINES), rounds):
        if case.empty:
            client.flushall()
        theirs = max(theirs, reference(server, case, *pipeline))
        if case.empty:
            client.flushall()
        ours = max(ours, proxied(server, case))
    return ours, theirs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--states", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--server", default=PROGRAM)
    options = parser.parse_args()
    with closing(RedisServer(program=options.server)) as server:
        print("Measured, in commands a second, over a Unix socket.")
        print(f"{'':22}{'keys held':>10}{'proxy':>10}{'redis-benchmark':>17}{'share':>7}")
        shares = []
        for name, case in cases(options.states).items():
            ours, theirs = measure(server, case, options.rounds)
            shares.append(ours / theirs)
            print(f"{name:22}{server.client().dbsize():10,}{ours:10,.0f}{theirs:17,.0f}{shares[-1]:7.0%}", flush=True)
        print(f"With {options.states:,} states, the proxy reaches at least {min(shares):.0%} of redis-benchmark.")


if __name__ == "__main__":
    main()
