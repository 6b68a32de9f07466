"""What the service stores and shows of scaling and of swaps."""

from typing import Literal

from pydantic import Field

from nfweave.models.control import Overload, Rebalancing, Scaling
from nfweave.models.devices import Kind
from nfweave.models.fields import Strict
from nfweave.models.plan import Part


class Policies(Strict):
    """These keys of a scenario's `timeline`."""

    overload: Overload = Overload.model_construct()
    scaling: Scaling = Scaling.model_construct()
    rebalancing: Rebalancing = Rebalancing.model_construct()


class SwapProgress(Part):
    """How far an FPGA has been given to an overloaded function."""

    step: Literal["making_way", "loading"]
    function: str
    instance: str
    """The overloaded one."""
    device: str
    displaced: dict[str, str]
    """Each instance that makes way, with the one in software that takes over."""
    slowness: float
    """How many times as busy the overloaded one was as its profile says."""
    chains: dict[str, int]
    """Those that this step moves, each with the serial of its new placement."""
    loaded: str | None = None
    """The function's instance on the FPGA."""


class Member(Part):
    instance: str
    device: str
    kind: Kind
    reserved_bps: int
    chains: int


class Family(Part):
    """Instances that share the traffic that one of them could not keep up with."""

    origin: str
    function: str
    members: list[Member]


class ScalingView(Part):
    policies: Policies
    families: list[Family]
    promoted: list[Member] = Field(description="The instances that a swap has put on an FPGA.")
    swaps: list[SwapProgress] = Field(description="Those that are under way.")
