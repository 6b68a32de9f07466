"""A site's OpenFlow 1.3 switch."""

import time
from collections.abc import Callable, Collection, Mapping
from functools import wraps
from itertools import islice
from threading import RLock, get_ident
from typing import Concatenate, NamedTuple, ParamSpec, TypeVar
from uuid import uuid4

from nfweave.models.bookkeeping import Pulses
from nfweave.models.deployment import Counters, Probes
from nfweave.models.drivers import Event, Pulse, RefusedError, StaleTokenError, SwitchState, UnreachableError
from nfweave.models.holdings import Steering
from nfweave.models.tls import Tls, identity
from nfweave.models.wiring import Endpoint
from nfweave.southbound.openflow import messages, queries
from nfweave.southbound.openflow.base import base_program
from nfweave.southbound.openflow.connection import Connection, Session
from nfweave.southbound.openflow.encoding import Flows, encode_flows
from nfweave.southbound.openflow.mirror import Mirror
from nfweave.southbound.openflow.neighbours import Neighbours
from nfweave.southbound.openflow.notes import BASE, BASE_NOTE, BaseNote, chain_cookie
from nfweave.southbound.openflow.pipeline import LLDP
from nfweave.southbound.openflow.ports import Cabling, PortTable
from nfweave.southbound.openflow.probes import Flight, Prober
from nfweave.southbound.openflow.update import Update

_HEARTBEAT_SECONDS = 3.0
_ANNOUNCE_SECONDS = 5.0
_PROBES_AT_ONCE = 32
"""Open vSwitch queues only 100 packets for a controller."""


class Holder(NamedTuple):
    token: int | None
    """The highest that the switch has seen since it started."""
    name: str | None
    """What last wrote to it."""


P = ParamSpec("P")
R = TypeVar("R")


def _alone(method: Callable[Concatenate["OpenFlowSwitch", P], R]) -> Callable[Concatenate["OpenFlowSwitch", P], R]:
    """The connection carries one exchange at a time."""

    @wraps(method)
    def call(self: "OpenFlowSwitch", /, *args: P.args, **kwargs: P.kwargs) -> R:
        with self._lock:
            return method(self, *args, **kwargs)

    return call


class OpenFlowSwitch:
    """Any thread may call it. Calls that take no token write nothing, but for the packets of `probe`."""

    def __init__(
        self,
        site: str,
        endpoint: Endpoint,
        cabling: Cabling,
        prober: Prober,
        tls: Tls | None = None,
        holder: str = "service",
    ) -> None:
        self._cabling, self._prober, self._holder = cabling, prober, holder
        secure = (tls.client(), identity("switch", site)) if tls and endpoint.scheme == "ssl" else None
        self.connection = Connection(endpoint, secure, self._packet_in)
        self._ports, self._neighbours, self._pulses = PortTable(), Neighbours(site), Pulses()
        self._room = queries.Room()
        self._mirror: Mirror | None = None
        self._base: Flows = {}
        self._written: Flows | None = None
        """The base as it was at the last write. It is no drift that a port has been wired since."""
        self._fenced: tuple[Session, int | None] | None = None
        self._note: BaseNote | None = None
        self._faults: dict[str, str] = {}
        """Those that have been reported."""
        self._announce_at = 0.0
        self._flights: dict[int, tuple[tuple[frozenset[str], int], Flight]] = {}
        """By thread."""
        self._lock = RLock()

    def rewire(self, cabling: Cabling) -> None:
        """The next write changes only the flows that this affects."""
        if cabling != self._cabling:
            with self._lock:
                self._cabling, self._mirror = cabling, None

    @_alone
    def heartbeat(self, token: int, cursor: str | None = None) -> Pulse:
        self._look_at_ports(self._fence(token, again=True))
        self._write(token, lambda _: None)
        if time.monotonic() >= self._announce_at:
            self.announce()
        faults = self.wiring_faults()
        for part in faults | self._faults:
            if (reason := faults.get(part)) != self._faults.get(part):
                self._pulses.emit(Event("miswired" if reason else "rewired", None, {"part": part, "reason": reason}))
        self._faults = faults
        down = self.links_down()
        assert self._note
        return self._pulses.pulse(token, cursor, down)._replace(boot=self._note.boot)

    def steer(self, token: int, chain: str, steering: Steering | None) -> None:
        self.steer_many(token, {chain: steering})

    @_alone
    def steer_many(self, token: int, steerings: Mapping[str, Steering | None]) -> None:
        self._write(token, lambda update: update.steer(steerings))

    @_alone
    def tidy(self, token: int) -> None:
        # A stray meter shows itself only once the stray flows that use it are gone.
        for _ in range(2):
            self._write(token, lambda update: update.remove(self._current().strays()))

    @_alone
    def get_state(self, chains: Collection[str] | None = None) -> SwitchState:
        mirror, intact = self._mirror, True
        if chains is None:
            if mirror is self._current():
                mirror.read_all()
            mirror = self._current()
            self._room.measure(mirror.session)
            intact = mirror.flows.get(BASE, {}) in (self._base, self._written) and not any(mirror.strays())
            cookies = list(mirror.chains)
        else:
            mirror = self._current()
            mirror.read([chain_cookie(chain) for chain in chains])
            cookies = list(self._cookies(mirror, chains).values())
        held = {mirror.chains[cookie].note.chain: mirror.steering(cookie) for cookie in cookies}
        return SwitchState(held, self._room.free(mirror.session), intact)

    @_alone
    def counters(self, chains: Collection[str]) -> Mapping[str, Counters]:
        mirror = self._current()
        return queries.counters(mirror, self._cookies(mirror, chains).values())

    def send_probes(self, chains: Collection[str], count: int) -> None:
        with self._lock:
            mirror, flight = self._current(), Flight()
            cookies = self._cookies(mirror, chains).items()
            paths = [(chain, path) for chain, each in cookies for path in mirror.chains[each].note.steering.working]
        if earlier := self._flights.get(get_ident()):
            self._prober.end(earlier[1])
        self._flights[get_ident()] = (frozenset(chains), count), flight
        self._launch(flight, paths * count)

    def probe(self, chains: Collection[str], count: int) -> Mapping[str, Probes]:
        if not ((sent := self._flights.get(get_ident())) and sent[0] == (frozenset(chains), count)):
            self.send_probes(chains, count)
        _, flight = self._flights.pop(get_ident())
        self._prober.wait(flight)
        return dict.fromkeys(chains, Probes(count, ())) | self._prober.end(flight)

    def probe_paths(self, paths: Collection[int], seconds: float) -> set[int]:
        flight = Flight()
        try:
            self._launch(flight, [(str(path), path) for path in paths])
            flight.last_news = time.monotonic()
            self._prober.wait(flight, seconds)
        finally:
            found = self._prober.end(flight)
        return {int(path) for path, probes in found.items() if probes.latencies_us}

    @_alone
    def holder(self) -> Holder:
        mirror = self._current()
        note = BASE_NOTE.read(mirror.flows.get(BASE, {}))
        return Holder(queries.generation(mirror.session), note and note.holder)

    @_alone
    def announce(self) -> None:
        """Send LLDP down each link. Heartbeats do, every few seconds."""
        self._announce_at = time.monotonic() + _ANNOUNCE_SECONDS
        messages.ask(self._current().session, self._neighbours.announce(self._live_links()))

    @_alone
    def wiring_faults(self) -> dict[str, str]:
        """By link:NAME, device:NAME or `hosts`."""
        links, far = self._live_links(), self._cabling.links
        heard = {f"link:{link}": self._neighbours.fault(link, port, far[link][1]) for link, port in links.items()}
        return {part: reason for part, reason in heard.items() if reason} | self._ports.faults(self._cabling)

    @_alone
    def links_down(self) -> frozenset[str]:
        """Those with no carrier, and those that lead to another site than the scenario says."""
        far = self._cabling.links
        astray = (link for link, port in self._live_links().items() if self._neighbours.astray(port, far[link][1]))
        return frozenset(self._ports.without_carrier(self._cabling).union(astray))

    @_alone
    def links_unheard(self) -> set[str]:
        return {link for link, port in self._live_links().items() if not self._neighbours.heard(port)}

    def close(self) -> None:
        self.connection.close()

    def _launch(self, flight: Flight, paths: list[tuple[str, int]]) -> None:
        """Other calls get their turn between batches."""
        packets = (self._prober.launch(flight, name, path) for name, path in paths)
        while batch := list(islice(packets, _PROBES_AT_ONCE)):
            with self._lock:
                messages.ask(self.connection.session(), batch)

    def _live_links(self) -> dict[str, int]:
        links, down = self._current().ports.links, self._ports.without_carrier(self._cabling)
        return {link: port for link, port in links.items() if link not in down}

    def _current(self) -> Mirror:
        session = self.connection.session()
        if not (self._mirror and self._mirror.session is session):
            self._mirror = None
            self._look_at_ports(session)
            mirror = Mirror(session, self._ports.resolve(self._cabling))
            mirror.read_all()
            self._mirror = mirror
            self._compile_base(mirror)
        return self._mirror

    def _compile_base(self, mirror: Mirror) -> None:
        note = self._note or BASE_NOTE.read(mirror.flows.get(BASE, {}))
        self._base = encode_flows(base_program(mirror.ports).flows) | (BASE_NOTE.flows(BASE, note) if note else {})

    def _look_at_ports(self, session: Session) -> None:
        self._ports.take(queries.ports(session, _HEARTBEAT_SECONDS))
        if self._mirror and self._mirror.ports != self._ports.resolve(self._cabling):
            self._mirror = None

    def _fence(self, token: int, *, again: bool = False) -> Session:
        """Become its master. A later holder makes this connection a slave, whose writes the switch refuses."""
        session = self.connection.session()
        if self._fenced == (session, token):
            if again:
                queries.become_master(session, token, _HEARTBEAT_SECONDS)
            return session
        restarted = queries.generation(session, _HEARTBEAT_SECONDS) is None
        queries.become_master(session, token, _HEARTBEAT_SECONDS)
        self._mirror = None  # an earlier holder may have written until now
        mirror = self._current()
        found = BASE_NOTE.read(mirror.flows.get(BASE, {}))
        if not (self._fenced and self._fenced[0] is session):
            queries.listen(session)
            self._note = BaseNote(found.boot if found and not restarted else uuid4().hex, self._holder)
            self._compile_base(mirror)
            self._announce_at = 0
        if not found:
            queries.check_nothing_in_the_way(session, self._base)
        self._fenced = session, token
        return session

    def _write(self, token: int, fill: Callable[[Update], None]) -> None:
        """Every write restores the base flows too, if they are known to differ."""
        session = self._fence(token)
        try:
            self._send(session, fill)
        except messages.SurpriseError:
            self._send(session, fill)

    def _send(self, session: Session, fill: Callable[[Update], None]) -> None:
        mirror = self._current()
        if mirror.session is not session:
            raise UnreachableError("the connection was lost")
        update = Update(mirror)
        if mirror.flows.get(BASE) != self._base:
            update.hold(BASE, self._base)
        fill(update)
        try:
            self._room.used += update.send()
        except BaseException as error:
            self._room.forget()
            if type(error) is not RefusedError:
                self._mirror = None
            if isinstance(error, StaleTokenError):
                self._fenced = session, None
            raise
        self._written = self._base

    @staticmethod
    def _cookies(mirror: Mirror, chains: Collection[str]) -> dict[str, int]:
        """Of those that it holds."""
        found = ((chain, chain_cookie(chain)) for chain in chains)
        return {
            chain: each for chain, each in found if each in mirror.chains and mirror.chains[each].note.chain == chain
        }

    def _packet_in(self, message: bytes, now: int) -> None:
        port, frame = messages.packet_in(message)
        if int.from_bytes(frame[12:14]) != LLDP:
            self._prober.hear(frame, now)
        elif port:
            self._neighbours.hear(port, frame)
