"""The state proxy's rate beside pipelined redis-benchmark, on the same commands and the same server.

    python -m benchmarks.state [--states N] [--rounds N] [--server PROGRAM]

Each case calls what devices call, and redis-benchmark is given the command that this sends. The two take turns, and
each one's best round counts. redis-benchmark's rounds try different numbers of connections and depths of pipeline.
It needs two idle cores, or the proxy and the server wait for each other.
"""

import argparse
import subprocess
from contextlib import closing
from itertools import cycle, islice
from typing import cast

from hiredis import Reader

from nfweave.lab.bench.storing import Case, cases, proxied
from nfweave.state.proxy import StateProxy
from tests.stores import PROGRAM, RedisServer

PIPELINES = (4, 1000), (50, 100), (1, 1000)
"""Connections, and commands that each has under way."""
_RANDOM = b"__rand_int__"
"""redis-benchmark writes 12 digits in its place."""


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


def measure(server: RedisServer, case: Case, rounds: int) -> tuple[float, float]:
    """Commands a second, of the proxy and of redis-benchmark. The proxy goes last, and so leaves the store filled."""
    ours, theirs, client = 0.0, 0.0, server.client()
    for pipeline in islice(cycle(PIPELINES), rounds):
        if case.empty:
            client.flushall()
        theirs = max(theirs, reference(server, case, *pipeline))
        if case.empty:
            client.flushall()
        ours = max(ours, proxied(server.store, case))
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
        for name, case in cases(options.states, max(options.states // 20, 1)).items():
            ours, theirs = measure(server, case, options.rounds)
            shares.append(ours / theirs)
            print(f"{name:22}{server.client().dbsize():10,}{ours:10,.0f}{theirs:17,.0f}{shares[-1]:7.0%}", flush=True)
        print(f"With {options.states:,} states, the proxy reaches at least {min(shares):.0%} of redis-benchmark.")


if __name__ == "__main__":
    main()
