"""How far a backup lags behind a large flow table, through its first copy and a renewal.

    python -m benchmarks.replication [--flows N] [--rate N] [--pairs server:server,...]

The devices are those of benchmarks.migration. New flows are written to the working device's firewall and NAT, at
`--rate` a second, and the lag is what the mediator reports. At the end, the backup's records are counted. The
virtual board is too slow for this: `benchmarks.failover --hardware` gives its lag.
"""

import argparse
import tempfile
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from statistics import median
from threading import Event

from nfweave.lab.bench.agents import started
from nfweave.lab.bench.moving import FUNCTIONS, SCENARIO, RealDevices, held_pages, most_flows, pages
from nfweave.lab.traffic import until
from nfweave.models.flow_pages import Records
from nfweave.models.keys import make_keys
from nfweave.nodes.server.build import build
from nfweave.orchestrator.service.mediator import Mediator, replication
from tests.southbound.deployments import deployed, route, walk

_TICKS, _SECONDS = 10, 10


def batches(function, count, size):
    for page in pages(function, count):
        step = size * page.width
        yield from (replace(page, rows=page.rows[at : at + step]) for at in range(0, len(page.rows), step))


def measure(source, target, flows, rate):
    names = f"{source}-a-1", f"{target}-b-1"
    working, backup = ([f"{each}@{name}" for each in FUNCTIONS] for name in names)
    config = {"firewall": {"rules": [{"action": "allow", "dst_port": 443}]}, "nat": {"public": "100.64.0.0/24"}}
    chain = deployed(route("abc", *working, backup=walk("abc", *backup)), config=config, flows=flows, rate="10Mbps")
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        make_keys(folder, names)
        real = {name: stack.enter_context(started(name.split("-")[0], name, Path(folder), flows)) for name in names}
        mediator = stack.enter_context(closing(Mediator(SCENARIO, RealDevices(real), Event())))
        mediator.take_over(1, {}, [])
        mediator.apply("chain", chain)
        coming = list(zip(*(batches(each, flows, rate // _TICKS) for each in FUNCTIONS), strict=True))
        later = min(_TICKS * _SECONDS, len(coming) // 2)

        def open_flows(some):
            for instance, batch in zip(working, zip(*some, strict=True), strict=True):
                real[names[0]].migrate(1, instance, "chain", Records(*batch))

        def caught_up():
            time.sleep(0.2)
            return mediator.replicated().lag_seconds < 0.5

        began = time.monotonic()
        for at in range(0, len(coming) - later, 32):
            open_flows(coming[:-later][at : at + 32])
        assert until(caught_up, 300)
        filled, lags = time.monotonic() - began, []
        began, used = time.monotonic(), time.process_time()
        replication.RENEWAL_SECONDS = 1  # back to back
        for each in coming[-later:]:
            open_flows([each])
            time.sleep(1 / _TICKS)
            lags.append(mediator.replicated().lag_seconds)
        cores = (time.process_time() - used) / (time.monotonic() - began)
        replication.RENEWAL_SECONDS = 3600
        whole = until(lambda: all(sum(map(len, held_pages(real[names[1]], each))) == flows for each in backup))
        if not whole or (failed := [each for each in mediator.news().notices if each.kind == "replication_failed"]):
            raise SystemExit(f"from {source} to {target}: {failed if whole else 'some flows did not arrive'}")
    lag = f"{1000 * median(lags):,.0f} | {1000 * max(lags):,.0f}"
    print(
        f"| {source} | {target} | {flows:,} | {filled:.1f} | {rate:,} | {lag} | {cores:.2f} |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--flows", type=int, default=1_000_000)
    parser.add_argument("--rate", type=int, default=10_000)
    parser.add_argument("--pairs", default="server:server,p4:server")
    options = parser.parse_args()
    build()
    print("| From | To | Flows | Filled in, s | New a second | Lag, ms | At worst | Mediator's cores |")
    print("|" + "---|" * 8)
    for source, target in (each.split(":") for each in options.pairs.split(",")):
        flows = min(options.flows, most_flows(source, target))
        replication.RENEWAL_SECONDS = 3600
        measure(source, target, flows, max(min(options.rate, flows // 2 // _SECONDS), _TICKS))


if __name__ == "__main__":
    main()
