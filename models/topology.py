"""The topology as a scenario writes it."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, WithJsonSchema, model_validator

from nfweave.models import units
from nfweave.models.chains import RateUnit
from nfweave.models.errors import BadValueError
from nfweave.models.fields import (
    DEFAULT_BUFFER,
    Availability,
    Buffer,
    Capacity,
    Count,
    Length,
    Money,
    Mtu,
    Name,
    Strict,
    Time,
)
from nfweave.models.rules import Prefix

MAX_SITES = 20_000
MAX_LINKS = 200_000


class SiteEntry(Strict):
    """A site with a place on the map. A plain name will do for one without."""

    name: Name
    """As links, devices and chains call it."""
    latitude: Annotated[float, Field(ge=-90, le=90)] | None = None
    """In degrees north."""
    longitude: Annotated[float, Field(ge=-180, le=180)] | None = None
    """In degrees east."""

    @model_validator(mode="before")
    @classmethod
    def _from_a_name(cls, data: Any) -> Any:
        return {"name": data} if isinstance(data, str | int | float) else data

    @model_validator(mode="after")
    def _both_or_neither(self) -> Self:
        if (self.latitude is None) != (self.longitude is None):
            raise BadValueError("only one coordinate is given", "give both latitude and longitude")
        return self

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: Any) -> dict[str, Any]:
        return {"anyOf": [{"type": ["string", "number", "boolean"]}, handler(schema)]}


class LinkEntry(Strict):
    """A full-duplex link. What it leaves out comes from the topology's `link_` keys."""

    between: Annotated[tuple[Name, ...], Field(min_length=2, max_length=2)]
    """Its two sites."""
    name: Name | None = None
    """Default: A-B, after its sites."""
    capacity: Capacity | None = None
    """In each direction."""
    latency: Time | None = None
    """Default: from its length, or from its sites' coordinates."""
    length: Length | None = None
    """Like 80km."""
    availability: Availability | None = None
    """The share of the time that it is up."""
    monthly_cost: Money | None = None
    """For each Gbit/s reserved, the two directions added."""
    buffer: Buffer | None = None
    """Packets that each direction's queue holds."""


def _time_unit(unit: str) -> str:
    units.TIME.factor(unit)
    return unit


class Topology(Strict):
    """Sites and links: listed, taken from `source`, or both."""

    source: Annotated[Any, WithJsonSchema({"type": "string"})] = None
    """sndlib/NAME, topozoo/NAME, fat-tree, leaf-spine, or a file beside this one."""
    k: Annotated[int, Field(ge=2, le=48, multiple_of=2)] = 4
    """For fat-tree: the ports on each switch."""
    leaves: Annotated[int, Field(ge=1, le=1024)] = 4
    """For leaf-spine."""
    spines: Annotated[int, Field(ge=1, le=128)] = 2
    """For leaf-spine."""
    sites: Annotated[tuple[SiteEntry, ...], Field(max_length=MAX_SITES)] = ()
    """Names, or names with coordinates."""
    links: Annotated[tuple[LinkEntry, ...], Field(max_length=MAX_LINKS)] = ()
    """They add to those of `source`."""
    link_capacity: Capacity | None = None
    """For links that give none. Default: 100Gbps, with a note."""
    link_latency: Time | None = None
    """For links that give neither a latency nor a length."""
    link_availability: Availability = 1
    """For links that give none."""
    link_monthly_cost: Money = 0
    """For links that give none."""
    link_buffer: Buffer = DEFAULT_BUFFER
    """For links that give none."""
    latency_per_km: Time = 5 * units.MICROSECOND
    """Light in fibre. Raise it to allow for ducts that are longer than the straight line."""
    source_capacities: Literal["use", "ignore"] = "use"
    """With `ignore`, every link of `source` gets `link_capacity`."""
    capacity_unit: RateUnit | None = None
    """The unit of capacities that `source` gives as plain numbers."""
    latency_unit: Annotated[str, AfterValidator(_time_unit)] | None = None
    """The unit of latencies that `source` gives as plain numbers."""
    switch_availability: Availability = 1
    """Of each site's switch."""
    switch_table_size: Count | None = None
    """The OpenFlow flows that each switch has for chains. Default: no limit."""
    link_mtu: Mtu | None = None
    """Of links and device ports, which carry the hosts' frames inside NSH. Default: no limit."""
    host_mtu: Mtu = 1500
    """The largest IP packet that hosts send."""
    prefixes: dict[Name, Prefix] = Field(default_factory=dict)
    """The addresses behind each site. Default: assigned."""

    @model_validator(mode="after")
    def _sizes_go_with_their_generator(self) -> Self:
        for key, generator in (("k", "fat-tree"), ("leaves", "leaf-spine"), ("spines", "leaf-spine")):
            if key in self.model_fields_set and self.source != generator:
                raise BadValueError(f"{key} applies only to {generator}", f"add source: {generator}", key)
        return self
