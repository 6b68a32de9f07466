"""Wiring: how a scenario's switches and devices are reached, and which port of a switch leads where."""

import re
from collections.abc import Iterator
from ipaddress import IPv4Address, IPv6Address
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, PlainSerializer, PlainValidator, model_validator

from nfweave.models.errors import BadValueError, shorten
from nfweave.models.fields import Name, Strict

PORT_NUMBERS = range(1, 0xFF00)
"""Open vSwitch has 16 bits for a port, and reserves the highest."""
_PORT_NAME_BYTES = 15
_SOCKET_PATH_BYTES = 107
_HOST_AND_PORT = re.compile(r"(?:\[([0-9A-Fa-f:.]+(?:%\w+)?)\]|([\w.-]+)):([0-9]{1,5})")
_MAC = re.compile(r"[0-9a-f]{2}([:-])(?:[0-9a-f]{2}\1){4}[0-9a-f]{2}|(?:[0-9a-f]{4}\.){2}[0-9a-f]{4}")


class Endpoint(NamedTuple):
    scheme: Literal["tcp", "ssl", "unix"]
    host: str
    """For `unix`, the socket's path."""
    port: int = 0

    @property
    def address(self) -> str:
        """HOST:PORT or unix:PATH."""
        if self.scheme == "unix":
            return f"unix:{self.host}"
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def __str__(self) -> str:
        return self.address if self.scheme == "unix" else f"{self.scheme}:{self.address}"


def _endpoint(value: object, schemes: dict[str, Literal["tcp", "ssl"]], forms: str) -> Endpoint:
    text = str(value).strip()
    if text.lower().startswith("unix:") and (path := text[5:]) and path.isprintable():
        if len(path.encode()) > _SOCKET_PATH_BYTES:
            raise BadValueError("the socket's path is too long", f"the limit is {_SOCKET_PATH_BYTES} bytes")
        return Endpoint("unix", path)
    for prefix, scheme in schemes.items():
        found = text.lower().startswith(prefix) and _HOST_AND_PORT.fullmatch(text[len(prefix) :])
        if found and 0 < int(found[3]) < 65536:
            return Endpoint(scheme, found[1] or found[2], int(found[3]))
    raise BadValueError(f"{shorten(text)} is not an address", f"write {forms} or unix:PATH")


def _switch(value: object) -> Endpoint:
    return _endpoint(value, {"tcp:": "tcp", "ssl:": "ssl"}, "ssl:HOST:PORT, tcp:HOST:PORT")


def _store(value: object) -> Endpoint:
    if "@" in str(value) or "//" in str(value):  # a URL, which may hold a password and so is not quoted
        fix = "write ssl:HOST:PORT, tcp:HOST:PORT or unix:PATH, and keep the password in a file"
        raise BadValueError("the store's address cannot be a URL", fix)
    return _switch(value)


def agent_endpoint(value: object) -> Endpoint:
    return _endpoint(value, {"ssl:": "ssl", "": "ssl"}, "HOST:PORT")


def _port(value: object) -> int | str:
    text = str(value).strip() if isinstance(value, str | int) and not isinstance(value, bool) else ""
    if re.fullmatch(r"[+-]?[0-9]+(\.[0-9]*)?", text):
        if text.isdecimal() and len(text) < 10 and int(text) in PORT_NUMBERS:
            return int(text)
        raise BadValueError(f"{shorten(value)} is not a port's number", f"use 1 to {PORT_NUMBERS[-1]}, or its name")
    if not (text and text.isprintable() and len(text.encode()) <= _PORT_NAME_BYTES):
        raise BadValueError(f"{shorten(value)} is not a port", "give its number, or a name of 1 to 15 characters")
    return text


def _mac(value: object) -> str:
    text = str(value).strip().lower()
    if not _MAC.fullmatch(text):
        raise BadValueError(f"{shorten(value)} is not a MAC address", "write it like 02:00:00:00:00:01")
    octets = bytes.fromhex(re.sub("[:.-]", "", text))
    if octets[0] & 1 or not any(octets):
        raise BadValueError(f"{text} is no station's address", "give a unicast MAC address")
    return octets.hex(":")


def _address(kind: type[IPv4Address | IPv6Address], example: str) -> PlainValidator:
    def read(value: object) -> IPv4Address | IPv6Address:
        try:
            return kind(str(value).strip())
        except ValueError:
            raise BadValueError(
                f"{shorten(value)} is not an {kind.__name__[:4]} address", f"write it like {example}"
            ) from None

    return PlainValidator(read)


Port = Annotated[int | str, PlainValidator(_port)]
"""An OpenFlow port number, or the port's name on the switch."""
Mac = Annotated[str, PlainValidator(_mac)]


class Hosts(Strict):
    """The edge port of a site."""

    port: Port
    """Its OpenFlow number, or its name."""
    next_hop: Mac
    """The router or host that delivered packets are addressed to."""
    gateway: Annotated[IPv4Address, _address(IPv4Address, "10.1.0.1"), PlainSerializer(str)] | None = None
    """The address that hosts route through. The switch answers ARP for it."""
    gateway6: Annotated[IPv6Address, _address(IPv6Address, "fe80::1"), PlainSerializer(str)] | None = None
    """The same for IPv6."""
    gateway_mac: Mac = "02:6e:66:00:00:01"
    """What the switch answers with."""


class SiteWiring(Strict):
    switch: Annotated[Endpoint, PlainValidator(_switch), PlainSerializer(str)]
    """Where the switch listens: ssl:HOST:PORT, unix:PATH, or tcp:HOST:PORT, which lets in anyone who can reach it."""
    links: dict[Name, Port] = Field(default_factory=dict)
    """The port of each link that ends at the site: its OpenFlow number, or its name."""
    hosts: Hosts | None = None
    """Left out where no chain starts or ends. The switch refuses a chain that then does."""


class DeviceWiring(Strict):
    port: Port
    """On the switch of the device's site."""
    agent: Annotated[Endpoint, PlainValidator(agent_endpoint), PlainSerializer(lambda each: each.address)]
    """HOST:PORT, with TLS, or unix:PATH. For a P4 switch, its P4Runtime server."""


class Store(Strict):
    """How the Redis or Valkey that holds shared state is reached."""

    address: Annotated[Endpoint, PlainValidator(_store), PlainSerializer(str)]
    """ssl:HOST:PORT, unix:PATH, or tcp:HOST:PORT, which sends the password in the clear. Of a cluster, any node's."""
    password_file: Path | None = None
    """One line, read at the start. Only a private Unix socket needs no password. Default: NFWEAVE_STORE_PASSWORD."""
    user: Name = "default"
    """In the store's access list."""
    ca: Path | None = None
    """With `ssl:`, the authority that signed the store's certificate. Default: the system's."""

    @model_validator(mode="after")
    def _encrypted_if_meant(self) -> Self:
        if self.ca and self.address.scheme != "ssl":
            raise BadValueError("only TLS has a use for an authority", "write the address as ssl:HOST:PORT", "ca")
        return self


class Wiring(Strict):
    sites: dict[Name, SiteWiring]
    """By name. Every site and link must be wired."""
    devices: dict[Name, DeviceWiring] = Field(default_factory=dict)
    """By ENTRY-SITE-NUMBER, as plans name them."""
    keys: Path | None = None
    """The folder that `nfweave keys` made. Only `tcp:` and `unix:` addresses can do without."""
    store: Store | None = None
    """Each agent is told of it too, by its own options."""

    def endpoints(self) -> Iterator[tuple[tuple[str, ...], Endpoint]]:
        """Each with its keys."""
        yield from ((("sites", name, "switch"), each.switch) for name, each in self.sites.items())
        yield from ((("devices", name, "agent"), each.agent) for name, each in self.devices.items())

    @model_validator(mode="after")
    def _reachable(self) -> Self:
        users: dict[str, str] = {}
        for at, endpoint in self.endpoints():
            if endpoint.scheme == "ssl" and self.keys is None:
                raise BadValueError("this address needs TLS", "add keys: FOLDER, as `nfweave keys` makes it", *at)
            if endpoint.address in users:
                raise BadValueError(f"'{users[endpoint.address]}' has this address too", "give each its own", *at)
            users[endpoint.address] = at[1]
        return self
