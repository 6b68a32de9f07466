"""What a chain lets the service do by itself about attacks, and which of its functions have a part in that."""

from collections.abc import Mapping, Sequence
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, Field

from nfweave.models.blocks import Behaviour
from nfweave.models.errors import BadValueError
from nfweave.models.fields import OneOrMany, Strict, Time
from nfweave.models.policies import Branch, shares
from nfweave.models.rules import Prefix
from nfweave.models.units import MINUTE, SECOND

MAX_BLOCKS = 1000
MAX_EXEMPT = 256

FIREWALL, INJECTION_DETECTOR, FLOOD_DETECTOR = "track_and_filter", "validate_url", "detect_syn_flood"
NAT, BALANCER = "translate_source", "choose_backend"
_TUNNELS = frozenset({"encapsulate", "decapsulate"})

INJECTION, MERGED_FLOOD = "sql_injection", "merged_syn_flood"
"""The kinds of alert that the service acts on."""


def _at_least(seconds: int) -> AfterValidator:
    def check(time: int) -> int:
        if time < seconds * SECOND:
            raise BadValueError("the time is too short", f"use {seconds}s or more")
        return time

    return AfterValidator(check)


class DefenceConfig(Strict):
    """What the service does when the chain's detectors find an attack."""

    blocks: bool = True
    """Block the sender of an SQL injection at the chain's firewall."""
    block_for: Annotated[Time, _at_least(1)] = 10 * MINUTE
    """How long a block lasts: at least 1s. Default: 10min."""
    max_blocks: Annotated[int, Field(ge=1, le=MAX_BLOCKS)] = 64
    """At one time. So many rules are booked on an FPGA or a P4 switch."""
    exempt: Annotated[OneOrMany[Prefix], Field(max_length=MAX_EXEMPT)] = ()
    """Addresses and prefixes that are never blocked."""
    require_proof: bool = True
    """Block only a sender that has shown that it holds its address. Turn it off only where no source is forged."""
    limits: bool = True
    """Hold back unproven SYNs while the chain's detectors together count a flood."""
    limit_for: Annotated[Time, _at_least(5)] = MINUTE
    """After the flood was last seen: at least 5s. Default: 1min."""


class Lineup(NamedTuple):
    """A chain's functions, in the order that forward packets meet them."""

    functions: Sequence[str]
    blocks: Sequence[frozenset[str]]
    """The types of each one's blocks that forward packets meet, less those that a defence needs to set and cannot."""
    on_trunk: Sequence[bool]

    @classmethod
    def of(cls, functions: Sequence[str], branches: Sequence[Branch], behaviours: Mapping[str, Behaviour]) -> "Lineup":
        blocks = [
            frozenset(
                each.type
                for each in behaviours[name].blocks or ()
                if each.runs(reverse=False) and (each.configured or each.type not in (FIREWALL, FLOOD_DETECTOR))
            )
            for name in functions
        ]
        return cls(functions, blocks, [share == 1 for share in shares(functions, branches)])

    def having(self, block: str) -> list[int]:
        return [place for place, blocks in enumerate(self.blocks) if block in blocks]

    def guard(self, detector: int, *, reverse: bool) -> int | None:
        """The first firewall that a request meets with its sender's own address, if the detector can lead to one."""
        firewalls = [place for place in self.having(FIREWALL) if self.on_trunk[place]]
        for place in firewalls[::-1] if reverse else firewalls:
            hidden = not reverse and any(NAT in blocks for blocks in self.blocks[:place])
            between = self.blocks[min(place, detector) : max(place, detector) + 1]
            if not hidden and all(_TUNNELS.isdisjoint(blocks) for blocks in between):
                return place
        return None

    def guards(self, *, reverse: bool) -> set[str]:
        """The firewalls that take the blocks of one direction."""
        places = (self.guard(detector, reverse=reverse) for detector in self.having(INJECTION_DETECTOR))
        return {self.functions[place] for place in places if place is not None}
