"""The settings of the policies that keep chains running."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from nfweave.models.fields import AboveZero, Share, Strict
from nfweave.models.spreads import Frequency, Moment, Span
from nfweave.models.units import MILLISECOND, MINUTE, SECOND

RECONFIGURATION = {"full": 12 * SECOND, "partial": 2500 * MILLISECOND}
"""From a paper: Zhang et al., "Scalable Network Function Virtualization for Heterogeneous Middleboxes", VI."""


class _Policy(Strict):
    enabled: bool = True
    """A plain `off` or `on` may stand for the whole section."""

    @model_validator(mode="before")
    @classmethod
    def _from_a_switch(cls, data: Any) -> Any:
        return {"enabled": data} if isinstance(data, bool | str) else data

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: Any) -> dict[str, Any]:
        return {"anyOf": [{"enum": [True, False, "on", "off"]}, handler(schema)]}


class Overload(Strict):
    """When an instance counts as overloaded."""

    drops: Share = 0.001
    """The share of its packets above which its drops count."""
    sustained: Moment = 2 * SECOND
    """How long it must have dropped that share."""
    cool_down: Span = 10 * SECOND
    """After a change to an instance, no other is made to it for this long."""


class Scaling(_Policy):
    """Adds an instance beside an overloaded one, and takes it away again."""

    start_up: Moment = SECOND
    """From the decision until the new instance can take flows."""
    max_instances: Annotated[int, Field(ge=1, le=1024)] = 16
    """That one instance may grow to."""
    tenant_copies: Annotated[int, Field(ge=0, le=100_000)] = 8
    """In the service: the added instances that one tenant's chains may use, all together."""
    in_below: Annotated[Share, AboveZero] = 0.6
    """Two instances become one if it would be less busy than this."""
    in_after: Moment = 5 * MINUTE
    """How long that must have been so."""


class Rebalancing(_Policy):
    """Gives an FPGA to an overloaded function, if whatever must make way fits in software."""

    reconfiguration: Literal["partial", "full"] = "partial"
    """`full` stops the whole FPGA, so every function on it must make way."""
    time: Moment | None = None
    """That reconfiguration takes. Default: 2.5s if partial, and 12s if full."""

    @property
    def reconfiguration_time(self) -> int:
        return RECONFIGURATION[self.reconfiguration] if self.time is None else self.time


class Migration(_Policy):
    """Copies flows' state to their new instance before they move. Without it they move at once, and lose it."""

    state_rate: Frequency = 9000.0
    """Flows that one device can hand over. The default is HYPER's figure for FPGAs."""


class Failover(_Policy):
    """Moves chains off what has failed. Without it they wait for the repair."""

    detection: Moment = 300 * MILLISECOND
    """How long a part is silent before it counts as dead, and backups take over."""
    reroute: Moment = 5 * SECOND
    """From then until a chain without a backup runs on a new route."""
