"""A site's switch as the mediator knows it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from threading import Lock
from typing import cast

from nfweave.models.agents.messages import in_pages
from nfweave.models.drivers import (
    Driver,
    RefusedError,
    RemoteSwitch,
    Switch,
)
from nfweave.models.holdings import Steering
from nfweave.orchestrator.service.mediator.errors import ApplyError, was_refused
from nfweave.orchestrator.service.mediator.lease import Lease
from nfweave.orchestrator.service.mediator.members import Member, refusals_of

BATCH = 250
"""Chains in one write to a switch."""


def remote(switch: Switch) -> RemoteSwitch | None:
    return cast(RemoteSwitch, switch) if hasattr(switch, "steer_many") else None


class SwitchMember(Member[Switch, Steering]):
    def __init__(self, lease: Lease, driver: Driver, site: str) -> None:
        super().__init__(lease, f"site:{site}", partial(driver.switch, site))
        self.starting: set[str] = set()
        """The chains that have a working path from here."""
        self._told: dict[str, Steering | None] = {}
        """What it was last given, before any diversion, where that is not what is wanted."""
        self._writing = Lock()

    def want(self, chain: str, holding: Steering | None) -> None:
        super().want(chain, holding)
        self._told.pop(chain, None)
        if holding and holding.working:
            self.starting.add(chain)
        else:
            self.starting.discard(chain)

    def write(self, chain: str, holding: Steering | None) -> None:
        self.call(partial(self._steer, {chain: holding}))

    def read(self, chains: Collection[str] | None = None) -> Mapping[str, Steering]:
        return self._undiverted(self.call(lambda switch: switch.get_state(chains)).chains)

    def divert(self, chains: Collection[str]) -> None:
        """Write again what it was last told of them, now with their diversions."""

        def rewrite(some: Sequence[str], switch: Switch) -> None:
            with self._writing:
                self._send({chain: told for chain in some if (told := self._last_told(chain))}, switch)

        for some in in_pages(list(chains), BATCH):
            self.call(partial(rewrite, some))

    def passes(self, paths: Collection[int], seconds: float) -> bool:
        """Whether a probe arrives along any of these paths, which start here. One that cannot tell says no."""
        return self.call(lambda switch: bool((asked := remote(switch)) and asked.probe_paths(paths, seconds)))

    def tidy(self) -> None:
        if switch := self.call(remote):
            self.call(lambda _: switch.tidy(self.lease.token))

    def _last_told(self, chain: str) -> Steering | None:
        return self._told.get(chain, self.wanted.get(chain))

    def _steer(self, steerings: Mapping[str, Steering | None], switch: Switch) -> None:
        with self._writing:
            before = {chain: self._last_told(chain) for chain in steerings}
            self._note(steerings)
            try:
                self._send(steerings, switch)
            except RefusedError:
                self._note(before)
                raise

    def _note(self, steerings: Mapping[str, Steering | None]) -> None:
        for chain, each in steerings.items():
            if each == self.wanted.get(chain):
                self._told.pop(chain, None)
            else:
                self._told[chain] = each

    def _send(self, steerings: Mapping[str, Steering | None], switch: Switch) -> None:
        steerings = {chain: self.lease.diversions.steering(chain, each) for chain, each in steerings.items()}
        if len(steerings) > 1 and (batching := remote(switch)):
            batching.steer_many(self.lease.token, steerings)
        else:
            for chain, each in steerings.items():
                switch.steer(self.lease.token, chain, each)

    def _undiverted(self, held: Mapping[str, Steering]) -> Mapping[str, Steering]:
        """What it was told, if that is what it holds but for a diversion. One that it has missed is damage."""
        diversions, found = self.lease.diversions, {}
        for chain in diversions.chains():
            if chain in held and (told := self._last_told(chain)):
                diverted = diversions.steering(chain, told)
                found[chain] = told if held[chain] == diverted else held[chain]._replace(damaged=True)
                self._explained |= found[chain].damaged  # the diversion may be on its way
        return {**held, **found} if found else held

    def _corrections(self) -> list[Callable[[], None]]:
        held, _, intact = self.call(lambda switch: switch.get_state())
        held = self._undiverted(held)
        differing: dict[str, Steering | None] = {chain: None for chain in held if chain not in self.wanted}
        differing |= {chain: each for chain, each in self.wanted.items() if held.get(chain) != each}
        items = [each for each in differing.items() if self._is_still(each[0])]
        if (intact and not items) or not self.call(remote):
            return [partial(self._correct, *each) for each in items]
        return [*(partial(self._correct_many, each) for each in in_pages(items, BATCH)), *[self.tidy] * (not intact)]

    def _correct_many(self, steerings: Sequence[tuple[str, Steering | None]]) -> None:
        """If they are refused together, each is tried alone, so that one chain does not hold up the rest."""
        steerings = [each for each in steerings if self._is_still(each[0])]
        try:
            with ExitStack() as claims:
                for chain, _ in steerings:
                    claims.enter_context(self.lease.turns.claim(chain))
                self.call(partial(self._steer, dict(steerings)))
        except ApplyError as error:
            if not was_refused(error):
                raise
            if refusals := refusals_of([partial(self._correct, *each) for each in steerings]):
                raise refusals[0] from refusals[0].__cause__
