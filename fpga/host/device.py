"""An FPGA as a device: the five calls, load and events, through its registers alone."""

import logging
import math
import secrets
import time
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Event as Flag
from threading import RLock, Thread
from typing import Any, Literal

from nfweave.fpga.cores import core_for
from nfweave.fpga.host.alerts import paced
from nfweave.fpga.host.card import Card
from nfweave.fpga.host.floods import flood_readings
from nfweave.fpga.host.leases import Leases
from nfweave.fpga.host.load import Meter, describe
from nfweave.fpga.host.logic import Logic
from nfweave.models.bookkeeping import DeviceBooks, Marks, Pulses
from nfweave.models.catalogue import catalogue
from nfweave.models.closing import Closing
from nfweave.models.devices import Function
from nfweave.models.drivers import DeviceState, DriverError, Event, Pulse, RefusedError, UnreachableError
from nfweave.models.flow_cursors import NO_FLOWS
from nfweave.models.flow_pages import Reading
from nfweave.models.flows import FlowKey, FlowRecord
from nfweave.models.holdings import ChainConfig, InstanceSpec
from nfweave.models.holds import Passage
from nfweave.state.floods import FloodFeed
from nfweave.state.proxy import StateProxy
from nfweave.state.reporting import report

log = logging.getLogger(__name__)

_TICK, _RETRY, _UPKEEP_SECONDS = 0.1, 0.002, 1.0


@dataclass(frozen=True)
class FpgaOptions:
    """What a board's operator decides."""

    capacity: Mapping[str, float] = field(default_factory=dict)
    """A resource that is not here is not checked."""
    holds: Sequence[str | None] = ()
    """The function in each region of the bitstream that the board starts with."""
    reconfiguration: Literal["partial", "full"] = "partial"
    skip_unknown: bool = False
    """For a lab: packets pass unchanged through a function that lists no blocks."""


class FpgaDevice(Closing):
    """Any thread may call it. A heartbeat waits for no other call, and a read for no reconfiguration. Only
    another load waits for a partial one.

    `functions` is for instances that come with no declaration. Default: the catalogue's. It does not close the card.
    """

    def __init__(
        self,
        card: Card,
        options: FpgaOptions | None = None,
        functions: Mapping[str, Function] | None = None,
        state: StateProxy | None = None,
    ) -> None:
        self._card, self._options, self._functions = card, options or FpgaOptions(), functions
        self._pulses, self._marks, self._asked, self._sampled = Pulses(), Marks(), Meter(), Meter()
        # They are taken in this order: by a load, by a write, by the watcher, and by whoever uses the books.
        self._loading, self._writing, self._watching, self._reading = RLock(), RLock(), RLock(), RLock()
        self.state, self._floods = state, FloodFeed(state, self._pulses.emit)
        report(state, self._pulses)
        self._leases = Leases(state, self._pulses.emit)
        self._fault: str | None = None
        self._start_afresh(self._options.holds)
        self._closing, self._watcher = Flag(), Thread(target=self._watch, name="watch", daemon=True)
        self._watcher.start()

    def heartbeat(self, token: int, cursor: str | None = None) -> Pulse:
        self._pulses.fence(token)
        self._require_board()
        return self._pulses.pulse(token, cursor)

    def deploy(self, token: int, instance: InstanceSpec) -> None:
        functions = catalogue().functions if self._functions is None else self._functions
        self.deploy_declared(token, instance, functions.get(instance.function or ""))

    def deploy_declared(self, token: int, instance: InstanceSpec, function: Function | None) -> None:
        if self._deploy(token, instance, function):
            with self._loading:
                while core := self._deploy(token, instance, function):
                    self._load(token, core)

    def destruct(self, token: int, instance: str) -> None:
        with self._write(token), self._reading:
            self._books.check_unused(instance)
            if instance in self._logic.instances:
                with self._trusting_the_board():
                    self._logic.stop(instance)
            self._books.instances.pop(instance, None)

    def configure(self, token: int, chain: str, config: ChainConfig | None) -> None:
        with self._write(token), self._reading:
            if config != self._books.chains.get(chain):
                if config:
                    self._books.check_chain(chain, config)
                commit = self._logic.stage(chain, config)
                with self._trusting_the_board(), self._leases.following(self._logic, chain, config):
                    commit()
                self._books.hold(chain, config)
        if self._leases.leaser:
            self._leases.leaser.wait(chain)

    def migrate(
        self, token: int, instance: str, chain: str, arriving: Sequence[FlowRecord], leaving: Collection[FlowKey] = ()
    ) -> None:
        with self._write(token):
            self._books.check_role(instance, chain)
            if running := self._logic.instances.get(instance):
                running.migrate(chain, arriving, leaving)
            elif arriving:
                raise RefusedError(f"the instance '{instance}' keeps no flow records")

    def get_state(
        self, chains: Collection[str] | None = None, *, flows_since: int | None = None, load: bool = False
    ) -> DeviceState:
        with self._reading:
            self._require_board()
            (instances, configs), logic = self._books.select(chains), self._logic
            reading: dict[Hashable, int] = {}
            for each in logic.instances.values():
                with each.lock:
                    reading[each.start] = each.core.mark()
            mark, running = (
                self._marks.mark(reading),
                [each for each in logic.instances.values() if each.name in instances],
            )
            flows = {}
            for each in () if flows_since is None else running:
                since = self._marks.own(flows_since or 0, each.start)
                for chain in configs.keys() & each.slots.keys():
                    with each.lock:
                        if records := list(each.core.changed(each.slots[chain], since)):
                            flows[each.name, chain] = records
            loads = self._asked.loads(logic, running) if load else {}
        named = {name: each._replace(function=instances[name].function or "") for name, each in loads.items()}
        return DeviceState(instances, configs, flows, mark, named)

    def read_flows(self, instance: str, chain: str, cursor: str | None = None) -> Reading:
        self._require_board()
        running = self._logic.instances.get(instance)
        return running.read_flows(chain, cursor) if running else NO_FLOWS

    def find_flows(self, instance: str, chain: str, keys: Collection[FlowKey]) -> Sequence[FlowRecord]:
        self._require_board()
        running = self._logic.instances.get(instance)
        return running.find_flows(chain, keys) if running else ()

    def passage(self, chain: str) -> Passage:
        with self._reading:
            self._require_board()
            config = self._books.chains.get(chain)
            return self._logic.passage(chain, config) if config else Passage({})

    def inspect(self, chains: Collection[str] | None = None, *, reports: bool = False) -> dict[str, Any]:
        """The shell's counters, what each region holds, and each chain's packets, alerts and drops in each core."""
        with self._reading:
            self._require_board()
            found = describe(self._logic, self._books.select(chains)[1], reports=reports)
            found["shell"]["missed"] = self._card.missed()
            if self._leases.leaser:
                self._leases.leaser.describe(found["chains"])
            return found

    def close(self) -> None:
        """The board goes on forwarding."""
        self._closing.set()
        self._watcher.join()
        if self._leases.leaser:
            self._leases.leaser.close()

    def _require_board(self) -> None:
        if self._fault:
            raise UnreachableError(self._fault)

    @contextmanager
    def _write(self, token: int) -> Iterator[None]:
        with self._writing:
            self._pulses.fence(token)
            self._require_board()
            yield

    @contextmanager
    def _trusting_the_board(self) -> Iterator[None]:
        """After a failure halfway, nobody knows what it holds. The watcher then empties it."""
        try:
            yield
        except RefusedError:
            raise
        except Exception as error:
            self._fault = f"the board failed: {error}"
            raise

    def _core(self, name: str, function: Function) -> str | None:
        if function.does_nothing or (self._options.skip_unknown and function.blocks is None):
            return None
        if (core := core_for(function)) is None:
            raise RefusedError(f"it cannot run '{name}', as there is no core with its blocks")
        return core

    def _deploy(self, token: int, instance: InstanceSpec, function: Function | None) -> str | None:
        """Gives the core that must be loaded first, if no free region holds it."""
        with self._write(token):
            if new := self._books.check_instance(instance, function.fpga if function else None):
                if function and instance.function is not None and (core := self._core(instance.function, function)):
                    if self._logic.holds[region := self._logic.region_for(core)] != core:
                        return core
                    self._logic.start(instance.name, core, region)
                with self._reading:
                    self._books.instances[instance.name] = new
        return None

    def _load(self, token: int, core: str) -> None:
        with self._write(token):
            region, began = self._logic.region_for(core), time.monotonic()
            before, load = self._logic.holds[region], None
            if self._options.reconfiguration == "full":
                self._reconfigure([core if each == region else held for each, held in enumerate(self._logic.holds)])
            else:
                load = self._logic.loader(core, region)
        if load:
            load()
        log.info("Region %d went from %s to %s in %.1f s", region, before or "empty", core, time.monotonic() - began)

    def _reconfigure(self, holds: Sequence[str | None]) -> None:
        if self._books.chains:
            raise RefusedError("it must be reconfigured as a whole for this, and still serves a chain")
        with self._watching, self._trusting_the_board():
            with self._reading:  # with no instance, a read needs no register
                running, self._logic.instances = self._logic.instances, {}
            try:
                self._card.load_all(holds)
            except RefusedError:  # the cores still run
                self._logic.instances = running
                raise
            with self._reading:
                try:
                    self._take_over(holds)
                except RefusedError as error:
                    raise DriverError(str(error)) from None
                for each in running.values():
                    self._logic.start(each.name, each.core.function, each.region)

    def _take_over(self, holds: Sequence[str | None]) -> None:
        self._logic, self._nonce = Logic(self._card, paced(self._pulses.emit), holds), 1 + secrets.randbits(31)
        self._logic.shell.scratch = self._nonce

    def _start_afresh(self, holds: Sequence[str | None]) -> None:
        if self._leases.leaser:
            self._leases.leaser.forget_all()
        self._take_over(holds)
        self._books = DeviceBooks(lambda resource: self._options.capacity.get(resource, math.inf))

    def _watch(self) -> None:
        due, waiting = time.monotonic(), False
        while not self._closing.is_set():
            self._card.wait(_RETRY if waiting else _TICK)
            if keeping := time.monotonic() >= due:
                due = time.monotonic() + _UPKEEP_SECONDS
            try:
                with self._watching:
                    waiting = not self._fault and self._look(keeping)
                if self._fault and keeping:
                    self._recover()
            except DriverError as error:
                self._fault = str(error)
            except Exception:  # other cores' events must still be answered
                log.exception("Could not look after the board")

    def _look(self, keeping: bool) -> bool:
        if self._logic.shell.scratch != self._nonce:
            raise UnreachableError("the board was reset or reconfigured, or has left the bus")
        self._logic.paths.expire()
        if keeping:
            self._logic.upkeep()
            for event in self._sampled.overloads(self._logic, self._card.missed()):
                self._pulses.emit(event)
        self._floods.look(flood_readings(self._logic))
        return self._logic.serve()

    def _recover(self) -> None:
        """It comes back empty, with a new boot id, so the mediator configures it again."""
        with self._writing, self._watching, self._reading:
            kept, names = self._logic.shell.scratch == self._nonce, sorted(self._books.instances)
            self._start_afresh(self._logic.holds if kept else self._options.holds)
            log.warning("Lost contact: %s", self._fault)
            self._pulses.new_boot()
            self._pulses.emit(Event("lost_contact", None, {"reason": self._fault, "instances": names}))
            self._fault = None
