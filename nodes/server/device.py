"""A server as a device: the five calls, load and events, over a node in a process of its own."""

import logging
import math
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from threading import Event as Flag
from threading import RLock, Thread
from typing import Any

from nfweave.models.agents.messages import key_rows
from nfweave.models.bookkeeping import DeviceBooks, Pulses
from nfweave.models.catalogue import catalogue
from nfweave.models.closing import Closing
from nfweave.models.deployment import InstanceLoad
from nfweave.models.devices import Function
from nfweave.models.drivers import DeviceState, DriverError, Event, Pulse, RefusedError, UnreachableError
from nfweave.models.errors import Fault, InputError
from nfweave.models.flow_pages import Changes, Reading, Records
from nfweave.models.flows import BRANCH_MEMORY, FlowKey, FlowRecord
from nfweave.models.holdings import ChainConfig, InstanceSpec
from nfweave.models.holds import Passage
from nfweave.nodes.server.balancer import Balancer
from nfweave.nodes.server.counters import Counters
from nfweave.nodes.server.floods import flood_readings
from nfweave.nodes.server.holds import Holds
from nfweave.nodes.server.inspection import alerts_of, inspect
from nfweave.nodes.server.installed import Installed
from nfweave.nodes.server.leases import Leases
from nfweave.nodes.server.load import Meter
from nfweave.nodes.server.options import ServerOptions
from nfweave.nodes.server.process import Node
from nfweave.nodes.server.processes import Link, Processes
from nfweave.nodes.server.records import ServerRecords, pages_in
from nfweave.nodes.server.slowing import slow_down
from nfweave.nodes.server.supervisor import Supervisor
from nfweave.state.floods import FloodFeed
from nfweave.state.proxy import StateProxy
from nfweave.state.reporting import report

log = logging.getLogger(__name__)

_TICK = 0.1
_SAMPLE_SECONDS = 1.0


class ServerDevice(Closing):
    """Any thread may call it, and a heartbeat waits for no other call.

    `functions` is for instances that come with no declaration. Default: the catalogue's.
    """

    def __init__(
        self,
        options: ServerOptions | None = None,
        functions: Mapping[str, Function] | None = None,
        state: StateProxy | None = None,
    ) -> None:
        self._options = options = options or ServerOptions()
        self._functions = functions
        self._pulses, self.state = Pulses(), state
        report(state, self._pulses)
        self._books = DeviceBooks(lambda resource: options.capacity.get(resource, math.inf))
        self._processes = processes = Processes(options)
        self._installed = Installed(processes, options)
        self._counters, self._balancer = Counters(processes), Balancer(processes)
        self._meter = Meter(self._balancer.workers)
        self._supervisor = Supervisor(processes, self._lost, self._restore)
        self._lock, self._closing = RLock(), Flag()
        self._records, self._holds = ServerRecords(processes), Holds(processes, self._lock)
        self._watcher = Thread(target=self._watch, name="watch", daemon=True)
        try:
            for link in processes.links:
                with processes.starting(link):
                    pass
            self._looked = self._sampled = self._counters.read()
        except BaseException as error:
            processes.close()
            if isinstance(error, DriverError):
                raise InputError(Fault(f"the node cannot start: {error}")) from error
            raise
        self._leases = Leases(state, processes, self._installed, self._books, self._pulses.emit)
        self._watcher.start()

    def heartbeat(self, token: int, cursor: str | None = None) -> Pulse:
        self._pulses.fence(token)
        self._processes.require(None)
        return self._pulses.pulse(token, cursor)

    def deploy(self, token: int, instance: InstanceSpec) -> None:
        functions = catalogue().functions if self._functions is None else self._functions
        self.deploy_declared(token, instance, functions.get(instance.function or ""))

    def deploy_declared(self, token: int, instance: InstanceSpec, function: Function | None) -> None:
        with self._writing(token):
            if instance.name == BRANCH_MEMORY:
                raise RefusedError(f"the name '{BRANCH_MEMORY}' is the node's own")
            profile = function.server if function else None
            if new := self._books.check_instance(instance, profile):
                if function and instance.function is not None:
                    self._installed.deploy(instance.name, instance.function, function, profile)
                self._books.instances[instance.name] = new

    def destruct(self, token: int, instance: str) -> None:
        with self._writing(token):
            self._books.check_unused(instance)
            if instance in self._books.instances:
                self._remove(instance)

    def configure(self, token: int, chain: str, config: ChainConfig | None) -> None:
        with self._writing(token):
            if config != self._books.chains.get(chain):
                if config:
                    self._books.check_chain(chain, config)
                with self._leases.following(chain):
                    self._hold(chain, config)
        if self._leases.leaser:
            self._leases.leaser.wait(chain)

    def migrate(
        self, token: int, instance: str, chain: str, arriving: Sequence[FlowRecord], leaving: Collection[FlowKey] = ()
    ) -> None:
        with self._writing(token):
            if not self._has_role(instance, chain):
                self._books.check_role(instance, chain)
            self._records.migrate(self._installed.instances[instance].link, instance, chain, arriving, leaving)

    def get_state(
        self, chains: Collection[str] | None = None, *, flows_since: int | None = None, load: bool = False
    ) -> DeviceState:
        with self._lock:
            self._processes.require(None)
            instances, configs = self._books.select(chains)
            mark, loads = self._records.mark(), self._load(instances) if load else {}
            flows = {}
            for name, chain in ((name, chain) for chain, config in configs.items() for name in config.roles):
                link = self._installed.instances[name].link
                if flows_since is not None and (pages := list(self._records.since(link, name, chain, flows_since))):
                    flows[name, chain] = Records(*pages)
        return DeviceState(instances, configs, flows, mark, loads)

    def read_flows(self, instance: str, chain: str, cursor: str | None = None) -> Reading:
        with self._lock:
            self._processes.require(None)
            if not self._has_role(instance, chain):
                return Reading((), "", more=False)
            return self._records.read(self._installed.instances[instance].link, instance, chain, cursor)

    def changed_flows(self, cursor: str | None = None) -> Changes:
        with self._lock:
            self._processes.require(None)
            return self._records.changed(cursor)

    def passage(self, chain: str) -> Passage:
        with self._lock:
            self._processes.require(None)
            return self._holds.passage(chain)

    def find_flows(self, instance: str, chain: str, keys: Collection[FlowKey]) -> Sequence[FlowRecord]:
        with self._lock:
            self._books.check_role(instance, chain)
            link, asked = self._installed.instances[instance].link, {"instance": instance, "chain": chain}
            return Records(*pages_in(self._processes.call(link, "find", **asked, keys=key_rows(keys))))

    def inspect(self, chains: Collection[str] | None = None, *, reports: bool = False) -> dict[str, Any]:
        """Each process's counters, and each block's, with its drops by reason and its workers."""
        with self._lock:
            self._processes.require(None)
            found = inspect(self._processes, self._balancer, list(self._books.select(chains)[1]), reports=reports)
        if self._leases.leaser:
            self._leases.leaser.describe(found["chains"])
        return found

    def balance(self) -> None:
        """Read the counters, report overload and map blocks to workers. It also happens by itself, every second."""
        with self._lock:
            instances, earlier = self._installed.instances, self._sampled
            self._sampled = self._counters.read()
            window = self._sampled.since(earlier)
            for event in self._meter.overloads(window, instances, self._processes.links):
                self._pulses.emit(event)
            if len(self._processes.hellos[None]["workers"]) > 1 and not self._options.run_to_completion:
                reserved = {name: each.bps for name, each in self._books.instances.items()}
                for event in self._balancer.balance(instances, reserved, self._installed.forks, window):
                    self._pulses.emit(event)

    def slow(self, factor: float) -> None:
        """A fault, for trying overload: the present instances take so many times their profiles' time. 0 ends it."""
        with self._lock:
            slow_down(self._processes, self._installed.instances, factor)

    @contextmanager
    def node(self) -> Iterator[Node]:
        """The node, for the caller alone: to classify plain packets, or to replay a capture."""
        with self._lock:
            self._processes.require(None)
            yield self._processes.nodes[None]

    def close(self) -> None:
        self._closing.set()
        self._watcher.join()
        if self._leases.leaser:
            self._leases.leaser.close()
        with self._lock:
            self._holds.close()
            self._processes.close()

    @contextmanager
    def _writing(self, token: int) -> Iterator[None]:
        with self._lock:
            self._pulses.fence(token)
            self._processes.require(None)
            yield

    def _has_role(self, instance: str, chain: str) -> bool:
        if instance == BRANCH_MEMORY:
            return chain in self._installed.remembering
        return chain in self._books.chains and instance in self._books.chains[chain].roles

    def _hold(self, chain: str, config: ChainConfig | None) -> None:
        remembered = BRANCH_MEMORY in self._installed.instances
        try:
            with self._holds.changing(chain, old := self._books.chains.get(chain), config):
                if not (old and config and old._replace(hold=config.hold) == config):
                    self._installed.configure(chain, config)
        finally:
            if remembered and BRANCH_MEMORY not in self._installed.instances:
                self._forget(BRANCH_MEMORY)
        self._books.hold(chain, config)

    def _remove(self, instance: str) -> None:
        self._installed.destruct(instance)
        self._forget(instance)
        del self._books.instances[instance]

    def _forget(self, instance: str) -> None:
        self._balancer.forget(instance)
        self._counters.forget(instance)

    def _load(self, names: Collection[str]) -> dict[str, InstanceLoad]:
        instances, earlier, hz = self._installed.instances, self._looked, self._processes.hellos[None]["hz"]
        self._looked = self._counters.read()
        window = self._looked.since(earlier)
        return {name: each for name, each in self._meter.loads(window, instances, hz).items() if name in names}

    def _watch(self) -> None:
        due, floods = time.monotonic() + _SAMPLE_SECONDS, FloodFeed(self.state, self._pulses.emit)
        while not self._closing.wait(_TICK):
            try:
                with self._lock, suppress(UnreachableError):
                    self._supervisor.look()
                    for event in alerts_of(self._processes):
                        self._pulses.emit(event)
                    floods.look(flood_readings(self._processes, self._installed, self._books))
                    if time.monotonic() >= due and self._processes.up(None):
                        due = time.monotonic() + _SAMPLE_SECONDS
                        self._processes.ping(None)
                        self.balance()
            except Exception:  # it must go on supervising
                log.exception("Could not look after the node")

    def _lost(self, link: Link) -> None:
        names = sorted(
            name for name, each in self._installed.instances.items() if each.link == link and name != BRANCH_MEMORY
        )
        reason = f"{self._processes.describe(link)} stopped, and its flows were lost"
        log.warning("%s", f"Lost contact: {reason}\n{self._processes.last_words(link)}".strip())
        self._pulses.emit(Event("lost_contact", None, {"reason": reason, "instances": names}))
        if link is None:
            self._pulses.new_boot()

    def _restore(self, link: Link) -> None:
        """What it will not take again is given up, so that the rest runs and the mediator sees what is missing."""
        with self._leases.following(*self._books.chains):
            for name, hosted in list(self._installed.instances.items()):
                if hosted.link == link and name in self._installed.instances:
                    with self._giving_up(instance=name):
                        self._processes.call(link, "deploy", **hosted.deploy)
            for message in self._installed.messages(link):
                with self._giving_up(chain=message["chain"]):
                    self._processes.call(link, "configure", **message)
        if link is None:
            self._balancer.restore()

    @contextmanager
    def _giving_up(self, *, instance: str | None = None, chain: str | None = None) -> Iterator[None]:
        try:
            yield
        except DriverError as error:
            log.warning("Could not restore '%s': %s", chain or instance, error)
            running = self._books.instances.get(instance or "")
            for each in [chain] if chain else list(running.chains) if running else ():
                self._hold(each, None)
            if running:
                self._remove(running.spec.name)
            self._pulses.new_boot()
            if not isinstance(error, RefusedError):
                raise
