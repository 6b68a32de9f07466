"""The firewall's rules as its core holds them: a list for each slot and direction, in rows of one memory."""

from collections.abc import Sequence
from ipaddress import IPv4Network
from typing import NamedTuple

from nfweave.fpga.registers import Registers, block
from nfweave.models.drivers import DriverError
from nfweave.models.rules import FirewallConfig, Match

MAX_RULES = block("firewall").constants["max_rules"]
"""Of all of a core's chains together."""
_LANES = block("firewall").constants["lanes"]
_ANYWHERE = IPv4Network("0.0.0.0/0")
_POLLS = 100_000


class Rule(NamedTuple):
    """The map's `rule`."""

    src: int
    dst: int
    src_length: int
    dst_length: int
    src_port_least: int
    src_port_most: int
    dst_port_least: int
    dst_port_most: int
    proto: int
    any_proto: bool
    allow: bool

    @classmethod
    def of(cls, match: Match, allow: bool) -> "Rule":
        src, dst = match.src or _ANYWHERE, match.dst or _ANYWHERE
        prefixes = int(src.network_address), int(dst.network_address), src.prefixlen, dst.prefixlen
        src_ports, dst_ports = match.port_ranges
        return cls(*prefixes, *src_ports, *dst_ports, match.proto or 0, match.proto is None, allow)


class Policy(NamedTuple):
    """Each list speaks of a flow's key, and ends with the default."""

    forward: tuple[Rule, ...]
    reverse: tuple[Rule, ...]

    @classmethod
    def of(cls, config: FirewallConfig) -> "Policy":
        def side(direction: str) -> tuple[Rule, ...]:
            own = [rule for rule in config.rules if rule.direction == direction and 4 in rule.families]
            rules = [
                Rule.of(each if direction == "forward" else each.mirrored(), each.action == "allow") for each in own
            ]
            return *rules, Rule.of(Match(), config.default == "allow")

        return cls(side("forward"), side("reverse"))

    @property
    def size(self) -> int:
        return len(self.forward) + len(self.reverse) - 2

    def allows(self, key: int, reverse: bool) -> bool:
        src, dst, src_port, dst_port = key >> 72, key >> 40 & 0xFFFFFFFF, key >> 24 & 0xFFFF, key >> 8 & 0xFFFF
        return next(
            rule.allow
            for rule in self[reverse]
            if rule.dst_port_least <= dst_port <= rule.dst_port_most
            and not (dst ^ rule.dst) >> 32 - rule.dst_length
            and not (src ^ rule.src) >> 32 - rule.src_length
            and (rule.any_proto or rule.proto == key & 0xFF)
            and rule.src_port_least <= src_port <= rule.src_port_most
        )


class RuleTable:
    """A new list is written beside the old, and one write then switches the slot to it.

    Lists fill one half of the memory. When that is used up, those in force move to the other half, where they all fit.
    """

    def __init__(self, registers: Registers, chains: int) -> None:
        self.registers = registers
        self.policies: dict[int, Policy] = {}
        self._half = MAX_RULES // _LANES + 2 * chains
        self._free, self._end = 0, self._half

    def load(self, slot: int, policy: Policy) -> None:
        """When it returns, no packet is left that will meet the slot's earlier rules."""
        self.policies[slot] = policy
        moving = {slot: policy}
        if self._free + sum(map(_rows, policy)) > self._end:
            self._free = self._end % (2 * self._half)
            self._end, moving = self._free + self._half, self.policies
        for each, (forward, reverse) in moving.items():
            self.registers["lists"].write(
                slot=each,
                forward_first=self._append(forward),
                forward_more=_rows(forward) - 1,
                reverse_first=self._append(reverse),
                reverse_more=_rows(reverse) - 1,
            )
        if all(self.registers["settling"].read() for _ in range(_POLLS)):
            raise DriverError("the firewall does not finish judging its packets")

    def _append(self, rules: Sequence[Rule]) -> int:
        first = self._free
        for place, rule in enumerate(rules):
            self.registers["load", place % _LANES].write(row=first + place // _LANES, **rule._asdict())
        self._free += _rows(rules)
        return first


def _rows(rules: Sequence[Rule]) -> int:
    return -(-len(rules) // _LANES)
