"""What devices ask of the store, as fast as one proxy can send it."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import Any, NamedTuple

from nfweave.models.stocks import Pool
from nfweave.models.wiring import Store
from nfweave.state.nat.claims import Claims
from nfweave.state.nat.times import Times
from nfweave.state.proxy import StateProxy
from nfweave.state.tables import Table
from nfweave.state.triggers import add_counts

STORE, RETRIEVE, LEASES, COUNTS = "store new states", "retrieve states", "renew a NAT lease", "merge trigger counts"
BATCH, VALUE = 1000, b"203.0.113.1:1024"
PORTS = (1 << 8192) - 1 << 1024
"""A lease of 8,192."""

Calls = Callable[[StateProxy], Iterator[Future[Any]]]


class Case(NamedTuple):
    calls: Calls
    commands: int
    waiting: int
    """Calls that the proxy has under way."""
    keyspace: int = 0
    """The keys that a peer should draw from, to do the same."""
    empty: bool = False
    """Each round starts on an empty store. Otherwise the store holds all the states."""


def cases(states: int, scripts: int) -> dict[str, Case]:
    """The first fills an empty store for the others."""
    keys = [b"%012d" % number for number in range(states)]
    batches = [dict.fromkeys(keys[at : at + BATCH], VALUE) for at in range(0, states, BATCH)]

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
        STORE: Case(claims, states, 8, 2**31 - 1, empty=True),
        RETRIEVE: Case(claims, states, 8, states),
        LEASES: Case(renewals, scripts, 1000),
        COUNTS: Case(counts, scripts, 1000),
    }


def proxied(store: Store, case: Case) -> float:
    """Commands a second."""
    with StateProxy(store) as proxy:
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
