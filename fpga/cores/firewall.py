"""The host's side of nf_firewall."""

from collections.abc import Callable

from nfweave.fpga.cores.base import Commit, Lease, Shape
from nfweave.fpga.cores.rules import MAX_RULES, Policy, RuleTable
from nfweave.fpga.cores.table import microseconds
from nfweave.fpga.cores.tracking import Fields, TrackingCore
from nfweave.fpga.cores.transitions import load_transitions
from nfweave.fpga.registers import Bus
from nfweave.models.connections import State, idle_time
from nfweave.models.drivers import RefusedError
from nfweave.models.flow_checks import wrong_field
from nfweave.models.flows import FlowKey
from nfweave.models.rules import FirewallConfig

_DIRECTIONS = "forward", "reverse"
_STATES = tuple(state.name.lower() for state in State)


class Firewall(TrackingCore):
    function, block = "firewall", "track_and_filter"

    def __init__(self, window: Bus, shape: Shape, clock: Callable[[], int]) -> None:
        super().__init__(window, shape, clock)
        self.rules = RuleTable(self.registers, shape.chains)
        load_transitions(self.registers.part("tcp"))

    def prepare_settings(self, slot: int, lease: Lease) -> Commit:
        policy = Policy.of(FirewallConfig.model_validate(self.settings(lease)))
        total = policy.size + sum(each.size for other, each in self.rules.policies.items() if other != slot)
        if total > MAX_RULES:
            raise RefusedError(f"'{self.function}' would have {total:,} rules, and holds {MAX_RULES:,}")

        def commit() -> None:
            before, changes = self.leases.get(slot), policy != self.rules.policies.get(slot)
            if changes:
                self.rules.load(slot, policy)
            if before and (changes or before.tentative != lease.tentative):
                self._review(slot, lease.tentative)

        return commit

    def forget(self, slot: int) -> None:
        del self.rules.policies[slot]
        super().forget(slot)

    def fields(self, value: int) -> Fields:
        reverse, state = divmod(value, len(State))
        return {"opened": _DIRECTIONS[reverse]} | ({"tcp": _STATES[state]} if state else {})

    def value(self, fields: Fields) -> int:
        opened, state = fields.get("opened"), fields.get("tcp", _STATES[State.ESTABLISHED])
        if opened not in _DIRECTIONS:
            raise wrong_field(fields, "opened")
        if state not in _STATES:
            raise wrong_field(fields, "tcp")
        return _DIRECTIONS.index(opened) * len(State) + _STATES.index(state)

    def lifetime(self, slot: int, key: FlowKey, value: int) -> int:
        return microseconds(idle_time(key.proto, State(value % len(State))))

    def admits(self, slot: int, key: int, value: int) -> bool:
        return self.rules.policies[slot].allows(key, value >= len(State))

    def _review(self, slot: int, tentative: bool) -> None:
        """End the flows that the rules would not have opened, or bar them while the change may be undone."""
        for entry in self.table.entries(slot):
            denied = not self.admits(slot, entry.key, entry.value)
            if denied and not tentative:
                self.table.delete(slot, entry.key)
            elif denied != entry.barred:
                self.table.bar(slot, entry.key, denied)
