"""Devices, the functions that run on them, and fixed instances."""

from functools import cache
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import ConfigDict, Field, PlainSerializer, PlainValidator, TypeAdapter, model_validator

from nfweave.models.blocks import Behaviour
from nfweave.models.errors import BadValueError
from nfweave.models.fields import (
    DEFAULT_BUFFER,
    Amount,
    Availability,
    Buffer,
    Capacity,
    Count,
    Money,
    Name,
    OneOrMany,
    PacketRate,
    Rate,
    Strict,
    Time,
)
from nfweave.models.timings import Timing

Kind = Literal["server", "fpga", "p4"]
KINDS: tuple[Kind, ...] = get_args(Kind)
ALL_SITES = ("all",)

Resources = Annotated[dict[Name, Amount], Field(max_length=64)]
DeviceCount = Annotated[int, Field(ge=0, le=1_000_000)]
Limit = Annotated[int, Field(ge=1, le=1_000_000)]
_BySite = dict[Name, DeviceCount]


def _read_stock(value: object) -> int | dict[str, int]:
    # A plain union would report each fault twice, once for each form.
    stock: int | dict[str, int] = _adapter(isinstance(value, dict)).validate_python(value)
    return stock


@cache
def _adapter(by_site: bool) -> TypeAdapter[Any]:
    return TypeAdapter(_BySite if by_site else DeviceCount, config={"coerce_numbers_to_str": True})


Stock = Annotated[
    int | dict[str, int],
    PlainValidator(_read_stock, json_schema_input_type=DeviceCount | _BySite),
    PlainSerializer(lambda stock: stock),
]


class Priced(Strict):
    cost: Money = 0
    """Paid once."""
    monthly_cost: Money = 0
    """Paid for each month of the horizon."""

    def total_cost(self, months: int) -> float:
        return self.cost + self.monthly_cost * months


class DeviceType(Priced):
    """Devices of one model that a plan may use."""

    name: Name
    """Devices in a plan are called NAME-SITE-N."""
    kind: Kind = "server"
    """Default: the name, if that is a kind, or else server."""
    site: Name | None = None
    """In place of `sites`."""
    sites: OneOrMany[Name] | None = None
    """A list of sites, or `all`, which is the default."""
    count: Stock = 1
    """Up to this many at each site, or a number for each site that has any."""
    owned: Stock = 0
    """How many are paid for already, likewise. They still pay `monthly_cost` while in use."""
    capacity: Resources | None = None
    """Any resource names. The catalogue's functions need `cores` of a server and `luts` of an FPGA. What nfweave's
    shell and hypervisor provide is added unless it is stated: `regions`, `ram_kbits` and those that begin with `p4_`.
    Default: those of the catalogue's device of this kind."""
    throughput: Capacity | None = None
    """Used once by each visit, both directions together. Default: unlimited."""
    latency: Time = 0
    """Added once by each visit."""
    workers: Annotated[int, Field(ge=1, le=64)] | None = None
    """For a server: its node's workers, which simulation then runs as the node does. They share all its functions,
    take packets in bursts and sleep. Default: each instance is simulated as a queue with its profile's figures."""
    availability: Availability | None = None
    """Required once any chain asks for availability."""

    @model_validator(mode="before")
    @classmethod
    def _kind_from_name(cls, data: Any) -> Any:
        if isinstance(data, dict) and data.get("name") in KINDS:
            return {"kind": data["name"]} | data
        return data

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.site is not None and self.sites is not None:
            raise BadValueError("both site and sites are given", "keep one of them", "sites")
        if self.workers and self.kind != "server":
            raise BadValueError("only a server has workers", "remove it", "workers")
        for site in next((each for each in (self.owned, self.count) if isinstance(each, dict)), [""]):
            if (owned := self.owned_at(site)) > (count := self.count_at(site)):
                where = f" at '{site}'" if site else ""
                cause = f"{owned} are owned{where}, but count allows only {count}"
                raise BadValueError(cause, f"set count to {owned} or more", "owned")
        return self

    def count_at(self, site: str) -> int:
        return self.count.get(site, 0) if isinstance(self.count, dict) else self.count

    def owned_at(self, site: str) -> int:
        return self.owned.get(site, 0) if isinstance(self.owned, dict) else self.owned

    def price(self, months: int, *, owned: bool) -> float:
        return self.monthly_cost * months if owned else self.total_cost(months)


class Profile(Priced):
    """One instance of a function on one kind of device. Its costs are a licence for each instance."""

    latency: Time
    """Added to each packet after it is served."""
    throughput: Capacity
    """Both directions of all its chains together."""
    packet_rate: PacketRate | None = None
    """A packet is served in its size over `throughput`, or one over this if that is longer. Default: unlimited."""
    max_flows: Count | None = None
    """State entries, shared out by the chains' `flows`. Default: unlimited."""
    max_chains: Limit | None = None
    """The most chains that share it. Each takes at least an equal share of `max_flows`."""
    max_rules: Limit | None = None
    """Firewall rules, of all its chains together."""
    lacks: OneOrMany[Literal["ipv6", "branches", "large_patterns", "ranges"]] = ()
    """What it cannot do. A chain that needs one of these runs the function on another kind of device. Large patterns
    are those that do not fit the engine of nfweave's FPGA. Without ranges, a rule counts once for each prefix of its
    ports."""
    needs: Resources = Field(default_factory=dict)
    """Taken from the device once."""
    needs_per_gbps: Resources = Field(default_factory=dict)
    """Taken from the device for each Gbit/s carried."""
    needs_per_mpps: Resources = Field(default_factory=dict)
    """Likewise for each million packets a second of its chains."""
    buffer: Buffer = DEFAULT_BUFFER
    """Packets that its queue holds, the one in service included."""
    timing: Timing | None = None
    """From `nfweave calibrate`. On a server with `workers`, simulation uses it in place of the latency and rates."""

    def needs_for(self, bps: float, mean_bits: float, instances: float = 1) -> dict[str, float]:
        """What so many instances take to carry this."""
        parts = (self.needs, instances), (self.needs_per_gbps, bps / 1e9), (self.needs_per_mpps, bps / mean_bits / 1e6)
        return {name: sum(each.get(name, 0) * times for each, times in parts) for needs, _ in parts for name in needs}


def _figures_or_a_program(schema: dict[str, Any]) -> None:
    schema["anyOf"] = [{"required": keys} for keys in (schema.pop("required"), ["program"], ["source"])]


class P4Profile(Profile):
    """With a program, the compiler gives `needs`, and the figures that are left out."""

    model_config = ConfigDict(json_schema_extra=_figures_or_a_program)

    program: Annotated[str, Field(max_length=4096)] | None = None
    """A P4-16 file beside the scenario."""
    source: str | None = None
    """The program's text, in place of a file."""


class Function(Behaviour):
    """A network function, on each kind of device that can run it."""

    description: str | None = None
    """Shown in the catalogue."""
    server: Profile | None = None
    """Its profile on a server. A kind of device with no profile cannot run it."""
    fpga: Profile | None = None
    """Its profile on an FPGA."""
    p4: P4Profile | None = None
    """Its profile on a P4 switch, or its program."""

    @model_validator(mode="after")
    def _runs_somewhere(self) -> Self:
        if not self.profiles:
            raise BadValueError("the function runs on no kind of device", "add server, fpga or p4")
        timing = self.server and self.server.timing
        for reverse in (False, True):
            way = timing.way(reverse=reverse) if timing else None
            if way and len(way.blocks) != sum(block.runs(reverse=reverse) for block in self.blocks or ()):
                raise BadValueError("the timing is of other blocks", "calibrate the function again", "server", "timing")
        return self

    @property
    def source(self) -> str | None:
        return self.p4.source if self.p4 else None

    @property
    def profiles(self) -> dict[Kind, Profile]:
        return {kind: profile for kind in KINDS if (profile := getattr(self, kind))}


class FixedInstance(Strict):
    """An instance to pack. Its packets are not described, so no chain shares it."""

    name: Name
    """It keeps it in the plan."""
    function: Name | None = None
    """Limits it to the kinds of device that run this function."""
    needs: Resources | None = None
    """Default: the function's."""
    throughput: Rate = 0
    """Counts against the function's and the device's."""
    max_latency: Time | None = None
    """A bound on the function's latency plus the device's."""

    @model_validator(mode="after")
    def _has_a_size(self) -> Self:
        if self.function is None and self.needs is None and not self.throughput:
            raise BadValueError("the instance needs nothing", "add needs, function or throughput")
        return self
