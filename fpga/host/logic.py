"""What the FPGA is loaded with: a core in each region, and the chains' paths through them."""

from collections.abc import Callable, Sequence
from functools import partial
from threading import Lock

from nfweave.fpga.cores.base import Commit, Signal
from nfweave.fpga.host.card import Card
from nfweave.fpga.host.chains import Routes, check_no_branches, lease_of, routes_of
from nfweave.fpga.host.instances import Instance
from nfweave.fpga.host.paths import Paths
from nfweave.fpga.host.shell import Counted, Shell
from nfweave.models.drivers import DriverError, Event, RefusedError
from nfweave.models.holdings import ChainConfig
from nfweave.models.holds import Hold, Passage

_ROOM_BYTES = 1 << 20
"""The shell's default, which no register gives."""
_DRAIN_SECONDS, _PASSAGE_SECONDS = 10, 0.2


class Logic:
    """One thread at a time may change it, while others call `serve` and read. It starts with no instance and no path.

    `holds` is the function whose bitstream each region has already. Starting that there takes only a reset.
    """

    def __init__(self, card: Card, alert: Callable[[Event], None], holds: Sequence[str | None] = ()) -> None:
        self._card, self._alert = card, alert
        self.shell = Shell(card)
        self.shell.set_lossless(card.lossless)
        if len(holds) > self.shell.regions:
            raise RefusedError(f"it has {self.shell.regions} regions, and {len(holds)} are named")
        self.holds: list[str | None] = [*holds, *[None] * (self.shell.regions - len(holds))]
        self.instances: dict[str, Instance] = {}
        self.paths = Paths(self.shell, self.serve)
        self._fetching = Lock()
        self._unsettled = 0

    def region_for(self, function: str) -> int:
        """Best is one that holds the function, and then one that holds nothing."""
        taken = {each.region for each in self.instances.values()}
        free = [region for region in range(self.shell.regions) if region not in taken]
        if not free:
            raise RefusedError(f"all of its {self.shell.regions} regions are in use")
        return min(free, key=lambda region: (self.holds[region] != function, self.holds[region] is not None))

    def loader(self, function: str, region: int) -> Callable[[], None]:
        """Gives up what a free region holds. Anything but another load may go on during the call that it gives."""

        def load() -> None:
            try:
                self._card.load(region, function)
            except RefusedError:
                self.holds[region] = before
                raise
            self.holds[region] = function

        before, self.holds[region] = self.holds[region], None
        return load

    def start(self, name: str, function: str, region: int) -> None:
        """The other regions carry traffic meanwhile."""
        if self.holds[region] != function:
            self.loader(function, region)()
        try:
            self.holds[region] = None
            self.shell.release(region)
            instance = Instance(name, function, region, self.shell.window(region), self.shell.now)
        except BaseException:
            self.shell.isolate(region)
            raise
        self.holds[region], self.instances = function, self.instances | {name: instance}

    def stop(self, name: str) -> None:
        instance = self.instances[name]
        self.shell.drain(instance.region, self.serve, _DRAIN_SECONDS)  # a core that is stuck loses its packets
        with instance.lock:
            self.instances = {other: each for other, each in self.instances.items() if other != name}
            self.shell.isolate(instance.region)

    def stage(self, chain: str, config: ChainConfig | None) -> Commit:
        """It changes nothing, and nor does a commit that is refused. An instance that is not here is passed by."""
        config = config or ChainConfig({}, {})
        check_no_branches(config)
        self.paths.check(chain, config)
        used = [self.instances[name] for name in config.roles if name in self.instances]
        slots = {each: each.slot_for(chain, self.shell.chains) for each in used}
        commits: dict[Instance, Commit] = {}
        for each, slot in slots.items():
            with each.lock:
                if (lease := lease_of(config, each.name)) != each.core.leases.get(slot):
                    commits[each] = each.core.stage(slot, lease)
        routes = routes_of(config, {each.name: (each.region, slot) for each, slot in slots.items()})
        return partial(self._commit, chain, slots, commits, routes, config.hold)

    def serve(self) -> bool:
        """Answers the cores' events. Says whether some must wait, as another thread is using their core."""
        self._fetch()
        self._each_not_in_use(self._answer)
        return any(each.signals for each in self.instances.values())

    def upkeep(self) -> None:
        """A core that is in use waits for the next time."""
        self._each_not_in_use(lambda each: each.core.upkeep())

    def counted(self, instance: Instance, chain: str) -> Counted:
        return self.shell.counters(instance.region, instance.slots[chain])

    def passage(self, chain: str, config: ChainConfig) -> Passage:
        """A probe overtakes packets that a NAT has parked. So it waits for them, and the count rises if they stay."""
        seen = sum(self.counted(each, chain).packets for each in self.instances.values() if chain in each.slots)
        self._unsettled += not self.shell.settle(self.serve, _PASSAGE_SECONDS)
        return Passage(dict.fromkeys(config.paths, seen + self._unsettled), *self.paths.waited(chain), _ROOM_BYTES)

    def _commit(
        self, chain: str, slots: dict[Instance, int], commits: dict[Instance, Commit], routes: Routes, hold: Hold | None
    ) -> None:
        joining = [each for each in slots if chain not in each.slots]
        try:
            for each in joining:  # no path leads to these slots yet
                with each.lock:
                    self.shell.clear(each.region, slots[each])
                    commits.pop(each)()
                    each.seat(chain, slots[each])
            self.paths.route(chain, routes, hold)
        except RefusedError:
            self._unseat(chain, joining)
            raise
        for each, commit in commits.items():
            with each.lock:
                commit()
        self.paths.follow(chain, hold)
        if leaving := [each for each in self.instances.values() if chain in each.slots and each not in slots]:
            if not self.shell.settle(self.serve):
                raise DriverError("packets are stuck in it")
            self._unseat(chain, leaving)

    def _each_not_in_use(self, job: Callable[[Instance], object]) -> None:
        for each in self.instances.values():
            if each.lock.acquire(blocking=False):
                try:
                    if self.instances.get(each.name) is each:  # it may just have been stopped
                        job(each)
                finally:
                    each.lock.release()

    def _unseat(self, chain: str, instances: Sequence[Instance]) -> None:
        """Its last events are answered first, so that the slot's next chain is given none of them."""
        for each in instances:
            with each.lock:
                self._fetch()
                self._answer(each)
                if chain in each.slots:
                    each.unseat(chain)

    def _fetch(self) -> None:
        with self._fetching:
            regions = {each.region: each for each in self.instances.values()}
            for region, data in self.shell.events():
                if region in regions:
                    regions[region].signals.append(Signal.of(data))

    def _answer(self, instance: Instance) -> None:
        for event in instance.answer():
            self._alert(event)
