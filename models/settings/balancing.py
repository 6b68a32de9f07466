"""The load balancer's settings, and the table that every kind of device picks backends from."""

from collections.abc import Sequence
from hashlib import sha256
from ipaddress import ip_address
from itertools import cycle
from typing import Annotated, Any, Self

from pydantic import Field, PlainSerializer, PlainValidator, WithJsonSchema, model_validator

from nfweave.models import flows
from nfweave.models.errors import BadValueError, shorten
from nfweave.models.fields import Duration, OneOrMany
from nfweave.models.settings.base import Settings
from nfweave.models.units import MINUTE

MAX_BACKENDS = 256
BUCKETS = 4093  # a prime, so every stride visits them all


def _address(value: object) -> flows.Address:
    try:
        return ip_address(ip_address(str(value)).packed)  # without any zone
    except ValueError:
        raise BadValueError(f"{shorten(value)} is not an address", "write it like 10.1.0.5") from None


Address = Annotated[flows.Address, PlainValidator(_address), PlainSerializer(str), WithJsonSchema({"type": "string"})]


class BalancerConfig(Settings):
    """Flows to `address` are spread over the backends of its IP version."""

    address: Annotated[OneOrMany[Address], Field(min_length=1, max_length=2)]
    """The virtual address, or one of each IP version."""
    backends: Annotated[OneOrMany[Address], Field(min_length=1, max_length=MAX_BACKENDS)]
    """Their addresses. A flow goes to one of its own IP version."""
    draining: Annotated[OneOrMany[Address], Field(max_length=MAX_BACKENDS)] = ()
    """Backends that keep their flows and get no new ones."""
    idle_timeout: Duration = 5 * MINUTE
    """A flow with no packet for this long is forgotten. Default: 5min."""

    @model_validator(mode="after")
    def _addresses_fit_together(self) -> Self:
        versions = {address.version for address in self.address}
        if len(versions) < len(self.address):
            raise BadValueError("both virtual addresses are of one IP version", "keep one of them", "address")
        seen = set(self.address)
        for key, backends in (("backends", self.backends), ("draining", self.draining)):
            for index, backend in enumerate(backends):
                if backend in seen:
                    raise BadValueError(f"{backend} is listed twice", "list each address once", key, index)
                if backend.version not in versions:
                    cause = f"{backend} has no IPv{backend.version} virtual address"
                    raise BadValueError(cause, "add one to address", key, index)
                seen.add(backend)
        if unserved := versions - {backend.version for backend in self.backends}:
            raise BadValueError(f"there is no IPv{unserved.pop()} backend", "add one", "backends")
        return self

    def for_device(self, bps: int) -> dict[str, Any]:
        return {"idle_timeout": self.idle_timeout, "services": [self._service(address) for address in self.address]}

    def _service(self, address: flows.Address) -> dict[str, Any]:
        active, draining = (
            sorted((backend for backend in backends if backend.version == address.version), key=int)
            for backends in (self.backends, self.draining)
        )
        return {"address": str(address), "backends": list(map(str, active + draining)), "buckets": maglev(active)}


def maglev(backends: Sequence[flows.Address]) -> list[int]:
    """For each bucket, its backend's index. Backends take turns at the free bucket that each likes best.

    From Eisenbud et al., "Maglev: A Fast and Reliable Software Network Load Balancer".
    """
    digests = [sha256(backend.packed).digest() for backend in backends]
    wanted = [int.from_bytes(digest[:4]) % BUCKETS for digest in digests]
    strides = [int.from_bytes(digest[4:8]) % (BUCKETS - 1) + 1 for digest in digests]
    owners = [-1] * BUCKETS
    for _, turn in zip(range(BUCKETS), cycle(range(len(backends)))):
        while owners[wanted[turn]] >= 0:
            wanted[turn] = (wanted[turn] + strides[turn]) % BUCKETS
        owners[wanted[turn]] = turn
    return owners
