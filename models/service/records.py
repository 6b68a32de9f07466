"""What the service stores of its network and of each chain."""

import secrets
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from pydantic import Field

from nfweave.models.devices import Function
from nfweave.models.plan import ChainPlan, Part

State = Literal["pending", "active", "degraded", "failed", "deleting", "deleted"]
Use = Literal["open", "draining", "drained", "removed", "reconfiguring"]
Fault = Literal["down", "slow", "refuse", "reboot"]
Spec = dict[str, Any]
"""A chain as it was submitted."""


def new_id() -> str:
    """Ids sort by time, and cannot be guessed."""
    return f"{time.time_ns() // 1000:014x}{secrets.token_hex(6)}"


class Caller(NamedTuple):
    actor: str
    """A token's id, for the audit log."""
    tenant: str | None
    """None for an operator."""


class NetworkRecord(Part):
    scenario: dict[str, Any]
    """As a file would have it, without chains."""
    revisions: dict[str, Any] = Field(default_factory=dict)
    """Of profiles, from what was observed."""
    fixed: dict[str, str] = Field(default_factory=dict)
    """Each fixed instance's device."""


class PartRecord(NamedTuple):
    use: Use = "open"
    down: bool = False
    fault: Fault | None = None


class ProgramRecord(NamedTuple):
    function: str
    """The name that chains give."""
    tenant: str | None
    """None for the operators', which every chain may name."""
    declaration: Function
    updated: float


class Placement(Part):
    """One revision of a chain, on routes. With none, it is waiting for some."""

    serial: int
    """Rises with each placement of the chain."""
    revision: int
    spec: Spec
    entry: ChainPlan
    hosts: dict[str, str]
    """Each instance's device."""
    abandoned: bool = False
    """A failure has cut it, so there is no going back to it, and it reserves nothing."""
    copies: dict[str, str] = Field(default_factory=dict)
    """The instances that scaling out added, each with the one that it began from."""
    promoted: dict[str, float] = Field(default_factory=dict)
    """The instances that a swap put on an FPGA, each with how many times slower than its profile software was."""


class Reserved(Part):
    """What a chain holds. Earlier placements stay reserved until the devices have the present one."""

    placed: Placement | None = None
    held: tuple[Placement, ...] = ()
    running: int | None = None
    """The serial of the placement that the devices have."""
    serial: int = 0
    """The last that was given out."""
    late: bool = False
    """Its functions are slower than planned, and it has nowhere better to go."""

    @property
    def placements(self) -> Iterator[Placement]:
        return (each for each in (self.placed, *self.held) if each)

    @property
    def applied(self) -> Placement | None:
        return next((each for each in self.placements if each.serial == self.running), None)


@dataclass(frozen=True, slots=True)
class ChainRecord:
    id: str
    tenant: str | None
    name: str
    state: State
    spec: Spec
    revision: int
    applied_revision: int | None
    error: str | None
    reserved: Reserved
    created: float
    updated: float

    @classmethod
    def from_row(cls, row: Mapping[Any, Any]) -> "ChainRecord":
        fields = {key: row[key] for key in cls.__slots__ if key != "reserved"}
        return cls(**fields, reserved=Reserved.model_validate(row["reserved"]))

    def to_row(self) -> dict[str, Any]:
        fields = {key: getattr(self, key) for key in self.__slots__}
        return fields | {"reserved": self.reserved.model_dump(mode="json", exclude_defaults=True)}

    @property
    def due(self) -> bool:
        """Whether the devices have yet to hear of something."""
        placed = self.reserved.placed
        return self.state == "deleting" or bool(placed and placed.serial != self.reserved.running)
