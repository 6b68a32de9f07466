"""Which packets a chain claims, and how its functions are configured."""

from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Annotated, Literal, Self

from pydantic import Field, PlainSerializer, PlainValidator, WithJsonSchema, model_validator

from nfweave.models.errors import BadValueError, shorten, suggest
from nfweave.models.fields import Strict

MAX_RULES = 10_000
ANY_PORT = 0, 65535
NAT_PORTS_PER_ADDRESS = 65536 - 1024

PROTOCOLS = {"icmp": 1, "tcp": 6, "udp": 17, "gre": 47, "esp": 50, "icmpv6": 58, "sctp": 132}


def _prefix(value: object) -> IPv4Network | IPv6Network:
    try:
        prefix = ip_network(str(value), strict=False)
    except ValueError:
        raise BadValueError(f"{shorten(value)} is not an address or prefix", "write it like 10.1.0.0/16") from None
    try:
        return ip_network(str(value))
    except ValueError:
        raise BadValueError(f"{value} has host bits set", f"did you mean {prefix}?") from None


def _protocol(value: object) -> int:
    text = str(value).lower()
    if text.isdecimal() and len(text) <= 3 and int(text) < 256:
        return int(text)
    if text not in PROTOCOLS:
        raise BadValueError(f"unknown protocol {shorten(value)}", suggest(text, PROTOCOLS))
    return PROTOCOLS[text]


def protocol_name(number: int) -> str:
    return next((name for name, each in PROTOCOLS.items() if each == number), f"protocol {number}")


def _ports(value: object) -> tuple[int, int]:
    ends = [end.strip() for end in str(value).split("-")]
    if len(ends) <= 2 and all(end.isdecimal() and len(end) <= 5 for end in ends):
        low, high = int(ends[0]), int(ends[-1])
        if low <= high <= 65535:
            return low, high
    raise BadValueError(f"{shorten(value)} is not a port or range", "write it like 443 or 1024-65535")


_INTEGER_OR_TEXT = WithJsonSchema({"type": ["integer", "string"]})

Prefix = Annotated[
    IPv4Network | IPv6Network,
    PlainValidator(_prefix),
    PlainSerializer(str),
    WithJsonSchema({"type": "string"}),
]
Protocol = Annotated[int, PlainValidator(_protocol), _INTEGER_OR_TEXT]
Ports = Annotated[
    tuple[int, int],
    PlainValidator(_ports),
    PlainSerializer(lambda ends: ends[0] if ends[0] == ends[1] else f"{ends[0]}-{ends[1]}"),
    _INTEGER_OR_TEXT,
]


class Match(Strict):
    """A set of packets. A field left out matches anything."""

    src: Prefix | None = None
    """A source address or prefix."""
    dst: Prefix | None = None
    """A destination address or prefix."""
    proto: Protocol | None = None
    """A name like `tcp`, or a number."""
    src_port: Ports | None = None
    """A port, or a range like 1024-65535."""
    dst_port: Ports | None = None
    """A port, or a range."""

    def mirrored(self) -> Self:
        """The replies to its packets."""
        swapped = {"src": self.dst, "dst": self.src, "src_port": self.dst_port, "dst_port": self.src_port}
        return self.model_copy(update=swapped)

    @property
    def described(self) -> str:
        terms = self.model_dump(include=set(Match.model_fields), exclude_none=True)
        words = (protocol_name(value) if key == "proto" else f"{key} {value}" for key, value in terms.items())
        return ", ".join(words) or "any packet"

    @property
    def families(self) -> tuple[int, ...]:
        """The IP versions of its packets."""
        prefix = self.src or self.dst
        return (prefix.version,) if prefix else (4, 6)

    @property
    def port_ranges(self) -> tuple[tuple[int, int], tuple[int, int]]:
        return self.src_port or ANY_PORT, self.dst_port or ANY_PORT

    @model_validator(mode="after")
    def _one_family(self) -> Self:
        if self.src and self.dst and self.src.version != self.dst.version:
            raise BadValueError("no packet has both an IPv4 and an IPv6 address", "use one family", "dst")
        return self


class FirewallRule(Match):
    action: Literal["allow", "deny"]
    """The verdict on a packet that it matches."""
    direction: Literal["forward", "reverse"] = "forward"
    """Which packets meet it. Those from the chain's far end are `reverse`."""


class FirewallConfig(Strict):
    """The first rule that matches decides. Replies to allowed flows pass."""

    default: Literal["allow", "deny"] = "deny"
    """The verdict when no rule matches, in both directions."""
    rules: Annotated[tuple[FirewallRule, ...], Field(max_length=MAX_RULES)] = ()
    """In order."""


class NatConfig(Strict):
    public: Prefix
    """The address or prefix that flows leave with."""

    @model_validator(mode="after")
    def _ipv4(self) -> Self:
        if self.public.version != 4:
            raise BadValueError("NAT translates IPv4 only", "give an IPv4 address or prefix", "public")
        return self
