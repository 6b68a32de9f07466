"""Runs the host sides of a switch's programs: their packets and their digests."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from threading import Event as Flag
from threading import Lock, RLock, Thread

from finsy.proto import p4r

from nfweave.models.agents.messages import key_rows
from nfweave.models.drivers import Event, UnreachableError
from nfweave.models.p4.functions import Host
from nfweave.southbound.p4runtime.connection import Connection
from nfweave.southbound.p4runtime.memory import RemoteMemory
from nfweave.southbound.p4runtime.mirror import Mirror

log = logging.getLogger(__name__)

MOST_WAITING = 2048
"""Packets, and digests, of one chain."""
_TURN = 256
_ROUNDS = 4
"""In which a packet may go to a host, and come back."""
_REST_SECONDS = 0.001


class Inbox:
    """What the switch has sent. Any thread may call it."""

    def __init__(self) -> None:
        self.rung = Flag()
        self._lock = Lock()
        self._packets: dict[bytes, list[bytes]] = defaultdict(list)
        self._digests: dict[int, list[list[int]]] = defaultdict(list)

    def put(self, message: p4r.StreamMessageResponse) -> None:
        with self._lock:
            payload = message.packet.payload
            if payload and len(waiting := self._packets[payload[:2]]) < MOST_WAITING:
                waiting.append(payload)
            for data in message.digest.data:
                fields = [int.from_bytes(each.bitstring) for each in data.struct.members]
                if len(digests := self._digests[fields[0] & 0xFFFF]) < MOST_WAITING:
                    digests.append(fields)
        self.rung.set()

    def take_packets(self) -> list[bytes]:
        """A few of each chain's, so that a flood holds up no other chain for long."""
        with self._lock:
            waiting = self._packets
            self._packets = defaultdict(list, {owner: rest for owner, own in waiting.items() if (rest := own[_TURN:])})
            if self._packets:
                self.rung.set()
        return [each for own in waiting.values() for each in own[:_TURN]]

    def take_all(self, plane: int) -> list[bytes]:
        with self._lock:
            return self._packets.pop(plane.to_bytes(2), [])

    def take_digests(self) -> list[list[int]]:
        with self._lock:
            waiting, self._digests = self._digests, defaultdict(list)
        return [each for own in waiting.values() for each in own]


class Hosting:
    """Its thread serves the hosts while the driver is the primary controller. Others hold `lock` to use one."""

    def __init__(
        self, connection: Connection, inbox: Inbox, now: Callable[[], int], emit: Callable[[Event], None]
    ) -> None:
        self._connection, self._inbox, self._now, self._emit = connection, inbox, now, emit
        self.lock = RLock()
        self._mirror: Mirror | None = None
        self._term: object | None = None
        self._closing = False
        self._thread = Thread(target=self._run, name="hosting", daemon=True)

    def follow(self, mirror: Mirror) -> None:
        self._mirror = mirror

    def start(self, term: object) -> None:
        """The mirror is true in this term."""
        with self.lock:
            if self._term is None:
                self._thread.start()
            if self._term is not term:
                self._inbox.rung.set()
            self._term = term

    def close(self) -> None:
        self._closing = True
        self._inbox.rung.set()
        if self._term:
            self._thread.join()

    def memory(self, mirror: Mirror, chain: str, instance: str, now: int | None = None) -> tuple[Host, RemoteMemory]:
        """`now` spares it asking for the time."""
        host = mirror.chains[chain].hosted[instance].host
        locate = partial(mirror.allocator.cells, chain, instance)
        return host, RemoteMemory(self._connection, host.program, locate, self._now if now is None else lambda: now)

    def flush(self, mirror: Mirror, chain: str) -> bool:
        """Serve the chain's packets that are on their way to a host or back. False if they keep coming."""
        with self.lock:
            for _ in range(_ROUNDS):
                self._connection.catch_up()
                self.pass_on_digests()
                if not (packets := self._inbox.take_all(mirror.allocator.placement(chain).number)):
                    return True
                self._serve(packets)
        return False

    def pass_on_digests(self) -> None:
        with self.lock:
            for event in self.hear(self._inbox.take_digests()) if self._ours() else ():
                self._emit(event)

    def hear(self, digests: Iterable[Sequence[int]]) -> list[Event]:
        """Give each of the pipeline's digests to its host."""
        events = []
        with self.lock:
            if not (mirror := self._ours()):
                return []
            for chain, instance, name, values in filter(None, map(mirror.allocator.digest, digests)):
                with _apart(chain):
                    host, memory = self.memory(mirror, chain, instance)
                    if alert := host.heard(memory, name, values):
                        key = alert["key"] and list(key_rows([alert["key"]])[0])
                        detail = {"instance": instance, "block": host.block, **alert, "key": key}
                        events.append(Event("alert", chain, detail))
        return events

    def admit(self, payloads: Sequence[bytes]) -> list[bytes]:
        """Of packets that programs have sent to their hosts, those that are to go in again."""
        handed: dict[tuple[str, str], list[tuple[bytes, tuple[bytes, bool]]]] = defaultdict(list)
        admitted: list[bytes] = []
        with self.lock:
            if not (mirror := self._ours()):
                return []
            for payload in payloads:
                if found := mirror.allocator.handed(payload):
                    handed[found[:2]].append((payload, found[2:]))
            for (chain, instance), packets in handed.items():
                with _apart(chain):
                    host, memory = self.memory(mirror, chain, instance)
                    reasons = host.admit(memory, [inner for _, inner in packets])
                    admitted += (payload for (payload, _), why in zip(packets, reasons, strict=True) if why is None)
        return admitted

    def _ours(self) -> Mirror | None:
        return self._mirror if self._term and self._term is self._connection.term else None

    def _run(self) -> None:
        while not self._closing:
            time.sleep(_REST_SECONDS)  # or it could keep the lock from the driver's calls
            if self._connection.backlog <= _TURN:
                self._inbox.rung.wait()
                self._inbox.rung.clear()
                with self.lock:  # so that no packet is in this thread's hands during a flush
                    self._serve(self._inbox.take_packets() if self._ours() else [])
                self.pass_on_digests()

    def _serve(self, packets: Sequence[bytes]) -> None:
        for payload in self.admit(packets):
            self._connection.send_packet(payload)


@contextmanager
def _apart(chain: str) -> Iterator[None]:
    """Whatever goes wrong for one chain, the others are served."""
    try:
        yield
    except UnreachableError:
        pass
    except Exception:
        log.exception("Could not serve the chain '%s' on a P4 switch", chain)
