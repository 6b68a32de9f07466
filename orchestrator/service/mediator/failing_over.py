"""What is done the moment that a device is found dead, or to have lost its flows."""

import time
from collections.abc import Collection, Iterable, Mapping
from functools import partial
from typing import NamedTuple

from nfweave.models.deployment import Notice
from nfweave.models.holdings import NOWHERE, Layout
from nfweave.orchestrator.service.mediator.devices import DeviceMember
from nfweave.orchestrator.service.mediator.diversions import is_cut
from nfweave.orchestrator.service.mediator.errors import ApplyError
from nfweave.orchestrator.service.mediator.path_ids import Compiled
from nfweave.orchestrator.service.mediator.roster import Roster
from nfweave.orchestrator.service.mediator.switches import SwitchMember


class Left(NamedTuple):
    """What the books must know besides what is down."""

    culprits: Mapping[str, set[str]]
    """For each chain that is on its backups, and booked on its routes: the devices that failed it."""
    unfit: set[str]
    """Devices that have fallen silent, and have not been repaired since."""

    @property
    def shunned(self) -> set[str]:
        return {f"device:{name}" for name in self.unfit.union(*self.culprits.values())}


class FailingOver:
    """It needs no baton, so nothing that the mediator computes can hold it up."""

    def __init__(self, roster: Roster, running: Mapping[str, Compiled]) -> None:
        self._roster, self._running = roster, running
        self._lease, self._diversions = roster.lease, roster.lease.diversions
        self._coming: dict[str, Layout] = {}

    def leave(self, device: DeviceMember, instances: set[str] | None = None) -> None:
        """Point the classifiers of its protected chains at their backups: all, or those that use these instances."""
        dead = self._lease.dead.copy()

        def diverted(layouts: Mapping[str, Layout]) -> dict[str, Layout]:
            return {
                chain: each
                for chain, each in layouts.items()
                if (config := each.configs.get(device.name))
                and (instances is None or not instances.isdisjoint(config.roles))
                and self._diversions.add(chain, each, device.name, dead)
            }

        coming = self._coming.copy()
        running = diverted({name: each.layout for name in device.wanted.copy() if (each := self._running.get(name))})
        missed = self._steer([*running.items(), *diverted(coming).items()])
        for chain in (each for each in running if each not in missed):
            self._tell(chain, device, "backup")

    def left(self) -> Left:
        devices = self._roster.devices.copy().values()
        return Left(self._diversions.culprits(), {each.name for each in devices if each.returning})

    def inherit(self, chain: str, wanted: Layout, found: Layout) -> None:
        """In taking over. A device that is sent packets and holds nothing has died or rebooted unseen.

        A chain that the last holder left on its backup stays there, whether or not its devices have returned.
        """
        if gone := [name for name in wanted.configs if name not in found.configs]:
            steered = any(each.classifiers for each in found.steerings.values())
            installed = {path for each in found.steerings.values() for path in each.paths}
            if steered and all(installed.issuperset(each.paths) for each in wanted.configs.values()):
                self._divert(chain, wanted, gone)
        self._diversions.adopt(chain, wanted, found)

    def _divert(self, chain: str, layout: Layout, dead: Collection[str]) -> bool:
        return bool([name for name in dead if self._diversions.add(chain, layout, name, dead)])

    def expect(self, chain: str, layout: Layout) -> None:
        """A change to this layout starts. It may have been decided on before a device died."""
        self._coming[chain] = layout
        if self._divert(chain, layout, self._lease.dead.intersection(layout.configs)):
            self._steer([(chain, layout)])

    def conclude(self, chain: str, before: Layout) -> None:
        """The change has been made, or undone. `before` is where the packets went until then."""
        now = each.layout if (each := self._running.get(chain)) else NOWHERE
        self._coming.pop(chain, None)
        self._diversions.keep_only(chain, now)
        for name in before.configs if self._lease.dead and now.configs else ():
            if name in self._lease.dead and is_cut(before, name) and not is_cut(now, name):
                self._tell(chain, self._roster.device(name), "new route")
                break

    def _steer(self, layouts: Iterable[tuple[str, Layout]]) -> set[str]:
        """On all switches at once. Gives the chains that one of them has missed."""
        by_site: dict[str, set[str]] = {}
        for chain, layout in layouts:
            for site in (site for site, each in layout.steerings.items() if each.classifiers):
                by_site.setdefault(site, set()).add(chain)
        writes = [
            self._lease.crew.start(partial(_missed, self._roster.switch(site), chains), "call")
            for site, chains in by_site.items()
        ]
        with self._lease.turns.released():
            return {chain for write in writes for chain in write.result()}

    def _tell(self, chain: str, device: DeviceMember, onto: str) -> None:
        detail = {"onto": onto, "seconds": round(time.monotonic() - device.failed_at, 3)}
        self._lease.tell(Notice("failed_over", device.part, chain, detail))


def _missed(switch: SwitchMember, chains: Collection[str]) -> Collection[str]:
    """What cannot be done now, the switch's repair does."""
    try:
        switch.divert(chains)
    except ApplyError:
        switch.dirty = True
        return chains
    return ()
