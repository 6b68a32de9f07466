"""A P4 switch as a device: the five calls, load and events."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from threading import RLock
from typing import Any, TypeVar

from nfweave.models.agents import channel
from nfweave.models.bookkeeping import DeviceBooks, Marks, Pulses
from nfweave.models.catalogue import catalogue
from nfweave.models.closing import Closing
from nfweave.models.devices import Function, Profile
from nfweave.models.drivers import DeviceState, Event, Pulse, RefusedError, UnreachableError
from nfweave.models.errors import BadValueError
from nfweave.models.flow_cursors import NO_FLOWS, reading_since
from nfweave.models.flow_pages import Reading
from nfweave.models.flows import FlowKey, FlowRecord
from nfweave.models.holdings import ChainConfig, InstanceSpec
from nfweave.models.holds import Passage
from nfweave.models.p4 import ir
from nfweave.models.p4.functions import Host
from nfweave.models.p4.profiles import TIME_SHARE
from nfweave.models.p4.runtime.p4info import schema
from nfweave.models.tls import Tls
from nfweave.models.wiring import Endpoint
from nfweave.southbound.p4runtime import counters, planes, room
from nfweave.southbound.p4runtime.connection import Connection
from nfweave.southbound.p4runtime.hosting import Hosting, Inbox
from nfweave.southbound.p4runtime.leases import Leases
from nfweave.southbound.p4runtime.memory import RemoteMemory, status
from nfweave.southbound.p4runtime.mirror import Held, Mirror
from nfweave.southbound.p4runtime.planes import Recipe
from nfweave.state.proxy import StateProxy

T = TypeVar("T")


class P4Device(Closing):
    """It connects when it is first called. `name` is the one in the switch's certificate.

    `timeout` is for each message, and `heartbeat_timeout` for dialling too. `clock` stands for the switch's, in µs,
    where packets bring their own times.
    """

    def __init__(
        self,
        name: str,
        address: str | Endpoint,
        tls: Tls | None = None,
        functions: Mapping[str, Function] | None = None,
        *,
        timeout: float = 30,
        heartbeat_timeout: float = 3,
        clock: Callable[[], int] | None = None,
        state: StateProxy | None = None,
    ) -> None:
        self.name, self.state = name, state
        self.functions = catalogue().functions if functions is None else functions
        self.capacity: Mapping[str, float] = catalogue().devices["p4"].capacity or {}
        """What instances may need, all together."""
        self.skip_unknown = False
        """For a lab: packets pass unchanged through a function that has no program and lists no blocks."""
        inbox, self._clock = Inbox(), clock
        self._connection = Connection(
            name, channel.endpoint(address), tls, schema().p4info, inbox.put, timeout, heartbeat_timeout
        )
        self._pulses, self._marks, self._loads = Pulses(), Marks(), counters.Loads()
        self._hosting = Hosting(self._connection, inbox, self._now, self._pulses.emit)
        self._leases = Leases(state, self._hosting, self._pulses.emit)
        self._lock = RLock()
        self._mirror: Mirror | None = None
        self._boot, self._unsettled = "", 0

    def heartbeat(self, token: int, cursor: str | None = None) -> Pulse:
        if reason := self._connection.redialler.lost:
            raise UnreachableError(reason)
        if self._lock.acquire(blocking=not self._boot):
            try:
                with self._as_primary(token):
                    self._hosting.pass_on_digests()
            finally:
                self._lock.release()
        else:  # the call that has the lock looks at the switch, and may take long
            self._connection.elect(token)
        store = self.state.status.reached if self.state else None
        return self._pulses.pulse(0, cursor)._replace(boot=self._boot, store=store)

    def deploy(self, token: int, instance: InstanceSpec) -> None:
        with self._as_primary(token) as mirror:
            if new := mirror.books.check_instance(instance, self._profile(instance)):
                if instance.function is not None:
                    self._recipe(instance.function, None)
                mirror.deploy(new)

    def destruct(self, token: int, instance: str) -> None:
        with self._as_primary(token) as mirror:
            mirror.books.check_unused(instance)
            if instance in mirror.books.instances:
                mirror.destruct(instance)

    def configure(self, token: int, chain: str, config: ChainConfig | None) -> None:
        with self._as_primary(token) as mirror, room.following(self._connection, mirror, chain, config):
            old, new = mirror.chains.get(chain), None
            if config:
                mirror.books.check_chain(chain, config := config._replace(damaged=False))
                recipes = self._recipes(config, old)
                hosted = planes.hosted_for(config, recipes, old.hosted if old else {})
                new = Held(config, recipes, hosted, planes.plane_of(config, hosted))
            mirror.repair(chain)
            if old and new and _differ_in_hold_alone(old, new):
                mirror.renote(chain, new.config)
                return
            if (new and new[:2]) != (old and old[:2]):
                with self._leases.following(mirror, chain, new):
                    mirror.change(chain, new, self._flipping(mirror, chain, new))
            # Even if nothing has changed, as the last call may have been cut short here.
            for name in new.hosted if new and not new.config.tentative else ():
                with self._hosting.lock:
                    host, memory = self._hosting.memory(mirror, chain, name)
                    host.settle(memory)
        if self._leases.leaser:
            self._leases.leaser.wait(chain)

    def migrate(
        self, token: int, instance: str, chain: str, arriving: Sequence[FlowRecord], leaving: Collection[FlowKey] = ()
    ) -> None:
        with self._as_primary(token) as mirror, self._hosting.lock:
            mirror.books.check_role(instance, chain)
            if instance in mirror.chains[chain].hosted:
                host, memory = self._hosting.memory(mirror, chain, instance)
                host.migrate(memory, arriving, leaving, tentative=mirror.chains[chain].config.tentative)
            elif arriving:
                raise RefusedError(f"the instance '{instance}' keeps no flow records")

    def get_state(
        self, chains: Collection[str] | None = None, *, flows_since: int | None = None, load: bool = False
    ) -> DeviceState:
        with self._lock:
            mirror, found = self._look()
            instances, configs = mirror.books.select(chains)
            now = self._now(found)
            mark, flows, loads = self._marks.mark({mirror.boot: now}), {}, {}
            for chain, config in configs.items():
                if chain in mirror.damaged or self._outdated(mirror.chains[chain]):
                    configs[chain] = config._replace(damaged=True)
                for name in () if flows_since is None else mirror.chains[chain].hosted:
                    with self._hosting.lock:
                        host, memory = self._hosting.memory(mirror, chain, name, now)
                        if records := host.records(memory, self._marks.own(flows_since or 0, mirror.boot)):
                            flows[name, chain] = records
            if load:
                loads = self._loads.look(mirror, found, counters.tallies(self._connection, mirror, mirror.chains))
                for event in self._loads.overloads(loads):
                    self._pulses.emit(event)
        return DeviceState(instances, configs, flows, mark, {n: each for n, each in loads.items() if n in instances})

    def read_flows(self, instance: str, chain: str, cursor: str | None = None) -> Reading:
        def read(boot: str, host: Host, memory: RemoteMemory) -> Reading:
            return reading_since(cursor, boot, memory.now(), partial(host.records, memory))

        return self._ask_host(instance, chain, read) or NO_FLOWS

    def find_flows(self, instance: str, chain: str, keys: Collection[FlowKey]) -> Sequence[FlowRecord]:
        wanted = [key for key in keys if key.src.version == 4]
        return self._ask_host(instance, chain, lambda _, host, memory: host.find(memory, wanted)) or ()

    def passage(self, chain: str) -> Passage:
        """A probe overtakes packets that are with a host. So they are served first, or else the count rises."""
        with self._lock:
            mirror, found = self._look()
            if chain not in mirror.chains:
                return Passage({})
            packets = sum(each.packets for each in counters.tallies(self._connection, mirror, [chain]).values())
            self._unsettled += not self._hosting.flush(mirror, chain)
            passed = dict.fromkeys(mirror.chains[chain].config.paths, packets + self._unsettled)
            return Passage(passed, *room.waited(found, chain), room.BYTES)

    def inspect(self, chains: Collection[str] | None = None, *, reports: bool = False) -> dict[str, Any]:
        """The switch's counts, and each program's, with its drops by reason. It needs no token, and changes nothing."""
        with self._lock, self._hosting.lock:
            mirror, found = self._look()
            described: dict[str, dict[str, Any]] = {chain: {} for chain in mirror.books.select(chains)[1]}
            for (chain, name), tally in counters.tallies(self._connection, mirror, described).items():
                host, memory = self._hosting.memory(mirror, chain, name)
                drops = host.drops(memory) if mirror.chains[chain].recipes[name].host else {"dropped": tally.drops}
                described[chain][name] = tally._asdict() | {"drops": {why: n for why, n in drops.items() if n}}
                if reports and (report := host.report(memory)) is not None:
                    described[chain][name]["reports"] = {host.block: report}
            drops = found["lost"] | counters.own_drops(self._connection)
            drops["missed_by_port"] = sum(port["missed"] for port in found["ports"])
        if self._leases.leaser:
            self._leases.leaser.describe(described)
        return {"switch": {"received": found["received"], "sent": found["sent"], "drops": drops}, "chains": described}

    def admit(self, payloads: Sequence[bytes]) -> list[bytes]:
        """For a caller that runs the packets itself: which of those that left for the controller go in again."""
        return self._hosting.admit(payloads)

    def hear(self, digests: Sequence[Sequence[int]]) -> list[Event]:
        """Likewise: the alerts that the pipeline's digests give rise to. No heartbeat brings them."""
        return self._hosting.hear(digests)

    def connect(self) -> None:
        """Dial now, as after starting the switch, so that the next heartbeat finds it."""
        self._connection.connect()

    def close(self) -> None:
        """The switch goes on forwarding, but has nobody to hand packets to."""
        self._connection.close()
        self._hosting.close()
        if self._leases.leaser:
            self._leases.leaser.close()

    @contextmanager
    def _as_primary(self, token: int) -> Iterator[Mirror]:
        with self._lock:
            term = self._connection.elect(token)
            mirror, _ = self._look()
            mirror.tidy()
            self._boot = mirror.boot
            self._hosting.start(term)
            try:
                yield mirror
            except BadValueError as error:
                where = ".".join(map(str, error.at))
                raise RefusedError(f"{where}: {error}" if where else str(error)) from None

    def _ask_host(self, instance: str, chain: str, ask: Callable[[str, Host, RemoteMemory], T]) -> T | None:
        """It is given the switch's boot id too. None if the instance has no host for the chain."""
        with self._lock:
            mirror, found = self._look()
            if chain not in mirror.chains or instance not in mirror.chains[chain].hosted:
                return None
            with self._hosting.lock:
                return ask(mirror.boot, *self._hosting.memory(mirror, chain, instance, self._now(found)))

    def _look(self) -> tuple[Mirror, dict[str, Any]]:
        """The switch is read in full only if someone else has written to it, or a write has failed."""
        found, mirror = status(self._connection), self._mirror
        if mirror is None or mirror.revision != found["revision"]:
            # Only the planner shares out the worker's time.
            books = DeviceBooks(lambda resource: math.inf if resource == TIME_SHARE else self.capacity.get(resource, 0))
            with self._hosting.lock:
                mirror = Mirror(
                    self._connection, found["revision"], books, self._profile, mirror.chains if mirror else {}
                )
                self._leases.recall(mirror)
                self._mirror = mirror
                self._hosting.follow(mirror)
        return mirror, found

    def _now(self, found: Mapping[str, Any] | None = None) -> int:
        time: int = self._clock() if self._clock else (found or status(self._connection))["time"]
        return time % (1 << ir.TIMESTAMP.width)

    def _profile(self, instance: InstanceSpec) -> Profile | None:
        function = self.functions.get(instance.function or "")
        return function.p4 if function else None

    def _recipe(self, name: str, earlier: Recipe | None) -> Recipe:
        if function := self.functions.get(name):
            return planes.recipe_of(name, function, skip_unknown=self.skip_unknown)
        if earlier is None:
            raise BadValueError(f"it cannot run '{name}'")
        return earlier

    def _recipes(self, config: ChainConfig, old: Held | None) -> dict[str, Recipe]:
        earlier = old.recipes if old else {}
        return {
            name: planes.sized(self._recipe(role.function, earlier.get(name)), role, earlier.get(name))
            for name, role in config.roles.items()
        }

    def _outdated(self, held: Held) -> bool:
        """A function has been given another program since the chain was loaded."""
        declared = ((name, self.functions.get(role.function)) for name, role in held.config.roles.items())
        return any(function and function.source != held.recipes[name].source for name, function in declared)

    @contextmanager
    def _flipping(self, mirror: Mirror, chain: str, new: Held | None) -> Iterator[None]:
        """No host runs meanwhile. A table of flows that grows is a new one, which is given the records of the old."""
        old = mirror.chains.get(chain)
        with self._hosting.lock:
            records = {}
            for name, recipe in new.recipes.items() if new and old else ():
                if (
                    (before := old and old.recipes.get(name))
                    and before.host == recipe.host
                    and before.flows < recipe.flows
                ):
                    host, memory = self._hosting.memory(mirror, chain, name)
                    records[name] = host.records(memory)
            yield
            for name, arriving in records.items():
                host, memory = self._hosting.memory(mirror, chain, name)
                host.migrate(memory, arriving, tentative=True)  # `settle` ends those that are denied


def _differ_in_hold_alone(old: Held, new: Held) -> bool:
    same = old.recipes == new.recipes and old.config._replace(hold=new.config.hold) == new.config
    return same and old.config.hold != new.config.hold
