"""The host's side of firewall.p4."""

from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from math import prod
from typing import Any

from nfweave.models.connections import State, idle_time
from nfweave.models.errors import BadValueError
from nfweave.models.flows import FlowRecord
from nfweave.models.p4.functions import connections, tracking
from nfweave.models.p4.functions.base import PORTS, REASONS, entry
from nfweave.models.p4.functions.cells import Cell, key_of
from nfweave.models.p4.functions.connections import LEAVING, NO_FLOW, Kind
from nfweave.models.rules import FirewallConfig, FirewallRule
from nfweave.models.switching import masks

MOST_RULES = 1024
"""Entries: see `rule_entries`."""

_DIRECTIONS = "forward", "reverse"
_OPENER_SHIFT = 3
"""Above its TCP state, a flow's state has a bit for whether the far end opened it."""


def rule_entries(config: FirewallConfig) -> int:
    """A rule takes an entry for each pair of the prefixes that its port ranges split into, and one of IPv6 none."""
    return sum(
        prod(len(list(masks(low, high + 1, 16))) for low, high in rule.port_ranges)
        for rule in config.rules
        if 4 in rule.families
    )


class Firewall(tracking.Tracker):
    function, block = "firewall", "track_and_filter"

    @classmethod
    def _macros(cls, flows: int) -> dict[str, int]:
        return super()._macros(flows) | connections.MACROS | {"RULES": MOST_RULES, "STEPS": len(_steps()["entries"])}

    @cached_property
    def _policy(self) -> FirewallConfig:
        """With each rule turned to fit the key of a forward packet."""
        policy = FirewallConfig.model_validate(self.settings)
        rules = (rule.mirrored() if rule.direction == "reverse" else rule for rule in policy.rules)
        return policy.model_copy(update={"rules": tuple(rule for rule in rules if 4 in rule.families)})

    def _config(self) -> Mapping[str, Any]:
        if (needed := rule_entries(self._policy)) > MOST_RULES:
            cause = f"the firewall's rules take {needed:,} entries, and a P4 switch has {MOST_RULES:,} for a chain"
            raise BadValueError(cause, "use fewer rules, or port ranges that begin and end at powers of two")
        rules = {
            "entries": [entry(_match(rule), rule.action) for rule in self._policy.rules],
            "default": {"action": self._policy.default},
        }
        return {"tables": {"kinds": connections.kinds(), "steps": _steps(), "rules": rules}}

    def _state(self, cell: Cell) -> tracking.State:
        reverse, state = divmod(tracking.state_of(cell[2]), 1 << _OPENER_SHIFT)
        return {"opened": _DIRECTIONS[reverse], **connections.tcp_field(state)}

    def _cell(self, record: FlowRecord, now: int) -> Cell:
        reverse = tracking.field(record.state, "opened", _DIRECTIONS.index)
        state = connections.state_in(record.key, record.state)
        life = tracking.life(now, idle_time(record.key.proto, state), reverse << _OPENER_SHIFT | state)
        return tracking.cell_of(record, life, tracking.version(record.version, now))

    def _admits(self, cell: Cell) -> bool:
        key, direction = key_of(cell[0], cell[1]), _DIRECTIONS[tracking.state_of(cell[2]) >> _OPENER_SHIFT]
        fitting = (rule.action for rule in self._policy.rules if rule.direction == direction and key.fits(rule))
        return next(fitting, self._policy.default) == "allow"


def _match(rule: FirewallRule) -> dict[str, int | str]:
    ports = ("{}..{}".format(*ends) for ends in rule.port_ranges)
    fields = {"client": rule.src, "server": rule.dst, "protocol": rule.proto}
    fields_given = {name: str(value) for name, value in fields.items() if value is not None}
    side = PORTS[rule.direction == "reverse"]
    return {"side": side, **fields_given, **dict(zip(("client_port", "server_port"), ports, strict=True))}


@cache
def _steps() -> dict[str, Any]:
    return {"entries": [each for kind, state in connections.situations() for each in _steps_from(kind, state)]}


def _steps_from(kind: Kind, state: State | None) -> Iterator[dict[str, Any]]:
    for opener in (False,) if state is None else (False, True):
        before = NO_FLOW if state is None else opener << _OPENER_SHIFT | state
        for reverse in (False, True):
            match = {"kind": int(kind), "before": before, "direction": PORTS[reverse]}
            if kind == Kind.ICMP_ERROR:
                unrelated = entry(match, "refuse", reason=REASONS.index("unrelated_error"))
                yield unrelated if state is None else entry(match, "step", opener=PORTS[opener], **LEAVING)
                continue
            after = None if state is None else connections.followed(kind, state, reverse != opener)
            if after is None and kind in (Kind.REPLY, Kind.OTHER_ICMP):  # nothing answers it
                yield entry(match, "step", opener=PORTS[reverse], **LEAVING)
                continue
            side, after = (reverse, connections.opened(kind)) if after is None else (opener, after)
            entering = connections.entering(kind, after, before, side << _OPENER_SHIFT | after)
            yield entry(match, "step", opener=PORTS[side], **entering)
