"""A whole plan, put in place once: every chain of it, or none."""

import time
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from nfweave.models.applied import Action, Difference
from nfweave.models.deployment import Deployment, FixedDeployment
from nfweave.models.drivers import DeviceState, Driver, SwitchState
from nfweave.models.holdings import NOWHERE, InstanceSpec, Layout
from nfweave.models.scenario import Scenario
from nfweave.orchestrator.service.mediator.change import Change, want
from nfweave.orchestrator.service.mediator.differences import describe
from nfweave.orchestrator.service.mediator.errors import ApplyError
from nfweave.orchestrator.service.mediator.journal import AnyMember, Journal
from nfweave.orchestrator.service.mediator.path_ids import Installed, PathIds, compiled
from nfweave.orchestrator.service.mediator.roster import Roster, layouts_of
from nfweave.southbound.compiler import compile_fixed

_Spot = tuple[str, str]
"""A device, and an instance's name."""


class Push:
    """Making one only reads. What the plan lacks is kept, unless `prune`."""

    def __init__(
        self,
        scenario: Scenario,
        driver: Driver,
        token: int,
        deployments: Mapping[str, Deployment],
        fixed: Sequence[FixedDeployment],
        *,
        prune: bool,
    ) -> None:
        self._driver, self._prune = driver, prune
        self._roster = Roster(driver, token)
        self.unread: dict[str, str] = {}
        """The parts that gave no answer, each with the reason."""
        self._instances: dict[_Spot, InstanceSpec] = {}
        self._untidy: list[str] = []
        self._old = self._read(scenario)
        self._fixed = {(each.host.name, each.name): compile_fixed(scenario, each) for each in fixed}
        ids, adopted = PathIds(token), set[int]()
        installed = {chain: Installed(self._old.get(chain, NOWHERE), adopted) for chain in {**self._old, **deployments}}
        ids.reserve(number for each in installed.values() for number in each.entries)
        self._new = {name: compiled(each, installed[name].adopt, ids).layout for name, each in deployments.items()}
        self.kept = {chain: each for chain, each in self._old.items() if not (prune or chain in deployments)}

    @property
    def needed(self) -> set[str]:
        """The parts that the plan uses."""
        layouts = self._new.values()
        devices = {*(name for each in layouts for name in each.configs), *(device for device, _ in self._fixed)}
        return {f"device:{name}" for name in devices} | {f"site:{s}" for each in layouts for s in each.steerings}

    @property
    def unsettled(self) -> list[str]:
        """After `run`: the parts on which something could not be removed, or undone."""
        return [each.part for each in self._roster if each.dirty]

    def differences(self) -> Iterator[Difference]:
        for site in self._untidy:
            steps = ["install or restore the rules that all chains share, and remove any that no chain has"]
            yield Difference(kind="switch", name=site, action="change", steps=steps)
        for chain in {**self._new, **self._old}:
            old, new = self._old.get(chain, NOWHERE), self._new.get(chain, self.kept.get(chain, NOWHERE))
            action = "keep" if chain in self.kept else _action(old, new, NOWHERE)
            yield Difference(kind="chain", name=chain, action=action, steps=describe(old, new))
        for spot in (*self._fixed, *self._idle()):
            action = _action(self._instances.get(spot), self._fixed.get(spot), None)
            if action != "none":
                action = "keep" if action == "remove" and not self._prune else action
                yield Difference(kind="instance", name=f"{spot[1]} on {spot[0]}", action=action)

    def run(self) -> None:
        """Everything is made before anything is removed, so after an ApplyError all of it has been undone."""
        roster, journal = self._roster, Journal(lambda _: True)
        for chain, layout in self._old.items():
            want(roster, chain, NOWHERE, layout)
        for device, name in (*self._fixed, *self._idle()):
            if spec := self._fixed.get((device, name), self._instances.get((device, name))):
                roster.device(device).fixed[name] = spec
        changes: dict[str, Change] = {}
        try:
            self._start_fixed(journal)
            # Those that go come first, as others may claim their packets.
            for chain in sorted({**self._new, **self._old}, key=self._new.__contains__):
                old, new = self._old.get(chain, NOWHERE), self._new.get(chain, NOWHERE)
                if old != new and chain not in self.kept:
                    change = Change(roster, chain, old, new)
                    self._make(chain, change)
                    want(roster, chain, old, change.overlap)
                    changes[chain] = change
        except (ApplyError, KeyboardInterrupt):
            for change in reversed(changes.values()):
                change.undo()
            journal.roll_back()
            # A write that was cut short may have left its meters.
            for site in self._roster.switches.keys() - self._untidy:
                if f"site:{site}" not in self.unread:
                    roster.switch(site).attempt(roster.switch(site).tidy)
            raise
        self._clear_up(changes)

    def _read(self, scenario: Scenario) -> dict[str, Layout]:
        self._roster.enrol(scenario)
        devices: dict[str, DeviceState] = self._states(self._roster.devices)
        switches: dict[str, SwitchState] = self._states(self._roster.switches)
        self._instances = {(at, name): spec for at, each in devices.items() for name, spec in each.instances.items()}
        self._untidy = [site for site, each in switches.items() if not each.intact]
        return layouts_of(
            {name: each.chains for name, each in devices.items()},
            {site: each.chains for site, each in switches.items()},
        )

    def _states(self, members: Mapping[str, AnyMember]) -> dict[str, Any]:
        states = {}
        for name, member in members.items():
            try:
                states[name] = member.call(lambda part: part.get_state())
            except ApplyError as error:
                self.unread[error.part] = error.reason
        return states

    def _idle(self) -> list[_Spot]:
        """Instances that no chain uses or will use, and that the plan lacks."""
        layouts = (*self._old.values(), *self._new.values())
        used = {(device, name) for each in layouts for device, config in each.configs.items() for name in config.roles}
        return [spot for spot in self._instances if spot not in used and spot not in self._fixed]

    def _start_fixed(self, journal: Journal) -> None:
        for (device, name), spec in self._fixed.items():
            member, before = self._roster.device(device), self._instances.get((device, name))
            if before != spec:
                if before:
                    journal.do(member, partial(member.destruct, name), partial(member.deploy, before))
                journal.do(member, partial(member.deploy, spec), partial(member.destruct, name))

    def _make(self, chain: str, change: Change) -> None:
        try:
            change.make(lambda _: True, urgent=False)
        except ApplyError as error:
            raise ApplyError(error.part, f"the chain '{chain}' was not taken: {error.reason}") from error

    def _clear_up(self, changes: Mapping[str, Change]) -> None:
        if any(change.moves_traffic for change in changes.values()):
            time.sleep(getattr(self._driver, "drain_seconds", 0))
        for chain, change in changes.items():
            change.copy_stragglers()
            want(self._roster, chain, change.overlap, self._new.get(chain, NOWHERE))
            change.clear_up()
        for switch in map(self._roster.switch, self._untidy):
            switch.attempt(switch.tidy)
        for device, name in self._idle() if self._prune else ():
            member = self._roster.device(device)
            member.attempt(partial(member.destruct, name))


def _action(old: object, new: object, nothing: object) -> Action:
    return "none" if old == new else "add" if old == nothing else "remove" if new == nothing else "change"
