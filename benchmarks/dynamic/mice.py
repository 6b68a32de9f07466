"""Mice beside elephants on one worker of the node, which gets packets at set times whether or not it keeps up."""

import os
import time
from contextlib import closing, contextmanager
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from nfweave.lab.bench.memif import Memif
from nfweave.lab.bench.traffic import NSH
from nfweave.lab.conformance.frames import Frame
from nfweave.lab.replay import nsh
from nfweave.lab.replay.server import ServerRig
from nfweave.lab.replay.targets import Trial
from nfweave.models.policies import Edges
from nfweave.models.templates import template
from nfweave.nodes.server.process import Node

_FUNCTIONS = ["elephant_detector", "ids"]
_ELEPHANTS, _MICE = 4, 4096
_TRAIN = 128
"""The packets that an elephant sends at once."""
_MICE_PER_TRAIN = 16
_LOADS = 0.5, 0.8, 1.5
_NUMBER = slice(NSH + 42, NSH + 46)
_NSH_WORDS, _MARKS = 15, 8
"""Where NSH gives its length, and the bytes that an elephant's mark adds."""
_PAGE = b'<p class="offer">Select a product for delivery, or search the list of garden and kitchen items.</p>\n'
_QUIET_NS, _PATIENCE_NS = 10**7, 10**10
_TRAINS = 28
_TRIES = 5
_DISTURBED_NS = 100_000


class Batch:
    """Trains of elephants and single mice, each a Poisson stream. A packet holds its own number."""

    def __init__(self, rng, path):
        flows = [
            rng.integers(_ELEPHANTS, size=_TRAINS),
            _ELEPHANTS + rng.integers(_MICE, size=_TRAINS * _MICE_PER_TRAIN),
        ]
        self._senders = rng.permutation(np.concatenate(flows))
        self._sizes = np.where(self._senders < _ELEPHANTS, _TRAIN, 1)
        self._moments = np.sort(rng.random(len(self._senders)))
        self.flows = np.repeat(self._senders, self._sizes)
        self._path = path

    def write(self, port):
        lengths = np.zeros(len(self.flows), int)
        for flow in np.unique(self.flows).tolist():
            payload = (_PAGE * 15)[: 1458 if flow < _ELEPHANTS else 158]
            packet = Frame("10.0.0.1", "198.18.0.1", src_port=1024 + flow, dst_port=443, payload=payload)
            frame = np.frombuffer(nsh.wrap(packet.but(no_checksum=True).build(), self._path), np.uint8)
            own = np.flatnonzero(self.flows == flow)
            port.frames[own, : len(frame)], lengths[own] = frame, len(frame)
        port.frames[: len(self.flows), _NUMBER] = np.arange(len(self.flows), dtype="u4").view(np.uint8).reshape(-1, 4)
        port.stage(len(self.flows), lengths)

    def play(self, port, span, dropped):
        """Over `span` ns. Gives each packet's ns from when it was sent until it was seen again, or NaN."""
        clock, release, count = time.perf_counter_ns, port.release, len(self.flows)
        due = list(zip((self._moments * span).astype(int).tolist(), self._sizes.tolist(), strict=True))[::-1]
        sent, seen, back, earlier = [], [], 0, dropped()
        start = latest = clock()
        while back < count:
            if (now := clock()) > latest + _QUIET_NS and not due:
                assert now < start + _PATIENCE_NS, "packets neither came back nor were dropped"
                if back + dropped() - earlier == count:
                    break
                latest = now
            if due and due[-1][0] <= now - start:
                release(due.pop()[1])
                sent.append(now)
            if (returned := port.returned) > back:
                back, latest = returned, clock()
                seen.append((back, latest))
        counts, times = np.array(seen).T
        numbers = _numbers(port.received(_NUMBER.stop + _MARKS))
        assert _in_order(numbers, self.flows[numbers]), "a packet overtook another of its flow"
        taken = np.full(count, np.nan)
        taken[numbers] = np.repeat(times, np.diff(counts, prepend=0)) - np.repeat(sent, self._sizes)[numbers]
        return taken


def _numbers(frames):
    marked = frames[:, _NSH_WORDS, None] % 64 > 2
    return np.where(marked, frames[:, -4:], frames[:, _NUMBER]).view("u4")[:, 0]


def _in_order(numbers, flows):
    order = np.argsort(flows, kind="stable")
    return ((np.diff(flows[order]) > 0) | (np.diff(numbers[order].astype(int)) > 0)).all()


@contextmanager
def _chain(*, mice_first):
    """Gives a function that plays batches. The worker takes the last core, and this thread keeps off it."""
    cores, rng = os.sched_getaffinity(0), np.random.default_rng(1)
    behaviours = {name: template(name) for name in _FUNCTIONS}
    configs = {"elephant_detector": {"elephant_bytes": 100_000}}
    with TemporaryDirectory() as folder:
        path = Path(folder, "port")
        ports = [f"net_memif0,role=server,socket={path},socket-abstract=no"]
        with Node(ports, cores=[max(cores)], mtu=1800, longest_sleep_us=20) as node, closing(Memif(path)) as port:
            rig = ServerRig(node, Trial(_FUNCTIONS, behaviours, configs, edges=Edges(mice_first=mice_first)))
            rig.start()
            worker = node.call("stats", chains=[])["workers"][0]["tid"]
            accounts = Path(f"/proc/{node.pid}/task/{worker}/schedstat"), Path("/proc/thread-self/schedstat")

            def kept_off():
                return sum(int(each.read_text().split()[1]) for each in accounts)

            def dropped():
                return sum(node.call("stats", chains=[])["drops"].values())

            def play(span, count):
                """The batches that other processes disturbed least, and the most that they took from one, in ns."""
                played = []
                while len(played) < _TRIES * count and sum(each[0] < _DISTURBED_NS for each in played) < count:
                    (batch := Batch(rng, rig.paths[0])).write(port)
                    before, taken = kept_off(), batch.play(port, span, dropped)
                    played.append((kept_off() - before, taken, batch.flows < _ELEPHANTS))
                lost, taken, elephant = zip(*sorted(played, key=itemgetter(0))[:count], strict=True)
                return np.array(taken), np.array(elephant), max(lost)

            os.sched_setaffinity(0, cores - {max(cores)})
            try:
                play(10**7, 1)  # so that the elephants are known
                yield play
            finally:
                os.sched_setaffinity(0, cores)


def mice(options):
    with _chain(mice_first=False) as play:
        taken, _, _ = play(0, 10)
    full, packets = np.median(taken.max(axis=1)), taken.shape[1]
    print(f"\nElephant detector and IDS on one worker, which carries {1000 * packets / full:.2f} Mpps of this mix.")
    print(f"Each load lasts for {packets:,} packets. Times are in us.")
    tails = f"{'p99':>8}{'lost':>8}"
    print(f"{'load':>6}{'mice_first':>12}{'mice: p50':>16}{tails}{'elephants: p50':>18}{tails}")
    for load in _LOADS:
        for mice_first in (False, True):
            with _chain(mice_first=mice_first) as play:
                taken, elephant, lost = play(full / load, 10 * options.rounds)
            noise = f"  other processes took up to {lost / 1000:,.0f}" if lost >= _DISTURBED_NS else ""
            print(f"{load:6.0%}{mice_first!s:>12}{_cells(taken[~elephant], 16)}{_cells(taken[elephant], 18)}{noise}")


def _cells(taken, width):
    median, tail = np.nanpercentile(taken, [50, 99]) / 1000
    return f"{median:{width},.0f}{tail:8,.0f}{np.isnan(taken).mean():8.1%}"
