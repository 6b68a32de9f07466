"""A server's hold, with packets on a real port."""

import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import pytest

from nfweave.lab.bench.memif import SLOTS, Memif
from nfweave.models.drivers import RefusedError
from nfweave.models.holds import Hold
from nfweave.southbound.contract import HOLD_CHECKS
from tests.nodes.configs import FORWARD, config_of
from tests.nodes.servers import TOKEN, WEB, frame, install, server, wrap
from tests.waiting import until


class Bench(Memif):
    """Its rings never wrap."""

    def __init__(self, device, path):
        super().__init__(path)
        self.part, self._seen = device, 0
        self._in.slots["length"] = self.frames.shape[1]
        self._in.head[0] = SLOTS

    def put(self, frames):
        first = self._out.head[0]
        for slot, each in enumerate(frames, first):
            self.frames[slot, : len(each)] = np.frombuffer(each, np.uint8)
            self._out.slots["length"][slot] = len(each)
        self._out.head[0] = first + len(frames)

    def offer(self, chain, path, packet, numbers):
        blank = wrap(frame(packet, text=" " * 8), path)[:-8]
        self.put([blank + b"%8d" % number for number in numbers])
        until(lambda: self._out.tail[0] == self._out.head[0])

    def emerged(self):
        with self.part.node() as node:
            node.ping(60)
            until(lambda: not node.call("passage", chain="web")["releasing"])
            node.call("passage", chain="web")  # it waits for those that have passed to another worker
        slots, self._seen = range(self._seen, self._in.tail[0]), self._in.tail[0]
        return [int(self._in.frames[slot, : self._in.slots["length"][slot]].tobytes()[-8:]) for slot in slots]


@pytest.fixture
def bench(request):
    with ExitStack() as stack:
        path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "s")
        port = f"net_memif0,role=server,socket={path},socket-abstract=no"
        device = stack.enter_context(server(ports=[port], workers=getattr(request, "param", 1)))
        yield stack.enter_context(closing(Bench(device, path)))


@pytest.mark.parametrize("check", HOLD_CHECKS)
def test_a_server_keeps_the_contract(check, bench):
    check(bench)


@pytest.mark.parametrize("bench", [2], indirect=True)
def test_more_packets_wait_than_the_port_has_buffers_and_a_change_meanwhile_keeps_their_order(bench):
    config = install(bench.part, "monitor")
    bench.part.configure(TOKEN, "web", config._replace(hold=Hold((FORWARD,), 600)))
    bench.offer("web", FORWARD, WEB, range(12_000))
    assert bench.emerged() == []
    bench.part.configure(TOKEN, "web", config)
    bench.offer("web", FORWARD, WEB, range(12_000, 14_000))
    bench.part.configure(TOKEN, "web", config_of("monitor", bps=5))
    bench.offer("web", FORWARD, WEB, range(14_000, 16_000))
    assert bench.emerged() == list(range(16_000))
    assert bench.part.passage("web") == ({1: 16_000, 2: 0}, 12_000, 0, 256 << 20)


def test_a_second_chains_hold_is_refused_and_changes_nothing(bench):
    config = install(bench.part, "monitor")
    other = install(bench.part, "monitor", chain="other", paths=(3, 4))
    bench.part.configure(TOKEN, "web", config._replace(hold=Hold((FORWARD,), 600)))
    with pytest.raises(RefusedError, match="holding other packets"):
        bench.part.configure(TOKEN, "other", other._replace(hold=Hold((3,))))
    bench.part.configure(TOKEN, "other", None)
    bench.offer("web", FORWARD, WEB, range(3))
    assert (bench.emerged(), bench.part.passage("web").held) == ([], 3)
