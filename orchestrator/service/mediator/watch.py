"""Keeping watch: heartbeats, repairs, the search for drift, probes and load."""

import time
from collections import deque
from collections.abc import Mapping
from functools import partial
from operator import add, methodcaller

from nfweave.models.deployment import Counters, InstanceLoad, Probes
from nfweave.models.drivers import Pulse, Switch, UnknownPartError
from nfweave.orchestrator.service.mediator.devices import DeviceMember, emptied
from nfweave.orchestrator.service.mediator.errors import ApplyError
from nfweave.orchestrator.service.mediator.failing_over import FailingOver
from nfweave.orchestrator.service.mediator.roster import Roster
from nfweave.orchestrator.service.mediator.switches import SwitchMember, remote

PROBES = 4
"""Along each working path, at each look."""
AUDITED = 500
"""How many holdings a look checks for drift, on average."""


class Watch:
    def __init__(self, roster: Roster, failing_over: FailingOver) -> None:
        self._roster, self._failing_over = roster, failing_over
        self._turn: deque[DeviceMember | SwitchMember] = deque()
        self._credit = 0

    def beat(self) -> None:
        """It comes before any repair: a rebooted part has forgotten the token, and only the others can fence us."""
        for member in self._roster:
            began = time.monotonic()
            try:
                pulse = member.sound()
            except ApplyError as error:
                self.lose(member, error, began)
            else:
                self.hear(member, pulse, began)

    def hear(self, member: DeviceMember | SwitchMember, pulse: Pulse, since: float) -> None:
        """A device that has rebooted, or one of whose processes has, has lost flows that its backups still have."""
        before, rebooted = member.pulse, member.hear(pulse)
        if isinstance(member, DeviceMember) and (rebooted or (instances := emptied(pulse))):
            member.end_life()
            if not member.returning:
                member.failed_at = since
                self._leave(member, None if rebooted else instances)
        if before and before.ports_down != pulse.ports_down:
            self._roster.lease.crew.wake.set()

    def lose(self, member: DeviceMember | SwitchMember, error: ApplyError, since: float, grace: float = 0) -> None:
        in_use = member.wanted or (isinstance(member, DeviceMember) and member.fixed)
        if isinstance(error.__cause__, UnknownPartError) and not in_use:
            self._roster.drop(member)
        elif not member.down:
            member.lose(error.reason, since, grace)
            if isinstance(member, DeviceMember):
                self._leave(member)

    def _leave(self, device: DeviceMember, instances: set[str] | None = None) -> None:
        self._roster.lease.crew.start(partial(self._failing_over.leave, device, instances), "call")

    def repair(self) -> None:
        for member in self._roster:
            if member.dirty and not member.down:
                member.repair()
            if member.returning and member.settled:
                member.returning = False

    def audit(self) -> None:
        """Read the next few members whole. A large one uses up the allowance of several looks."""
        self._credit = min(self._credit + AUDITED, AUDITED)
        self._turn = self._turn or deque(self._roster)
        while self._turn and self._credit > 0:
            member = self._turn.popleft()
            if not (member.dirty or member.down):
                self._credit -= 1 + len(member.wanted)
                member.repair()

    def down(self) -> frozenset[str]:
        now = time.monotonic()
        parts = [each.part for each in self._roster if (each.down or each.returning) and now >= each.excused_until]
        pulses = (member.pulse for member in self._switches() if not member.down)
        return frozenset([*parts, *(f"link:{link}" for pulse in pulses if pulse for link in pulse.ports_down)])

    def _switches(self) -> list[SwitchMember]:
        return list(self._roster.switches.values())

    def probes(self) -> dict[str, Probes]:
        found: dict[str, Probes] = {}
        lost = Probes(PROBES, ())
        starting = {member: sorted(member.starting) for member in self._switches() if member.starting}
        for member, chains in starting.items():
            member.attempt(partial(member.call, partial(_send_probes, chains)))
        for member, chains in starting.items():
            answers = member.attempt(partial(member.call, partial(_probe, chains)))
            if answers is None and not member.down:
                continue
            for chain in chains:
                these = lost if answers is None else answers.get(chain, Probes(0, ()))
                if others := found.get(chain):
                    these = Probes(others.sent + these.sent, (*others.latencies_us, *these.latencies_us))
                found[chain] = these
        return found

    def counters(self) -> dict[str, Counters]:
        found: dict[str, Counters] = {}
        for member in self._switches():
            if member.starting:
                read = partial(member.call, methodcaller("counters", sorted(member.starting)))
                for chain, each in (member.attempt(read) or {}).items():
                    found[chain] = Counters(*map(add, found.get(chain, Counters()), each))
        return found

    def loads(self) -> dict[str, InstanceLoad]:
        found: dict[str, InstanceLoad] = {}
        for member in self._roster.devices.copy().values():
            if member.wanted or member.fixed:
                found |= member.attempt(partial(member.call, lambda device: device.get_state(load=True).load)) or {}
        return found


def _send_probes(chains: list[str], switch: Switch) -> None:
    if sender := remote(switch):
        sender.send_probes(chains, PROBES)


def _probe(chains: list[str], switch: Switch) -> Mapping[str, Probes]:
    return switch.probe(chains, PROBES)
