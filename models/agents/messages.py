"""Holdings and errors as JSON, and back again unchanged. What cannot be read raises ValueError."""

import socket
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import islice
from typing import Any, TypeVar, cast

from pydantic import BaseModel, TypeAdapter
from pydantic_core import from_json, to_json

from nfweave.models.drivers import DriverError, RefusedError, StaleTokenError, UnreachableError
from nfweave.models.flows import Address, FlowKey
from nfweave.models.holdings import ChainConfig
from nfweave.models.rules import FirewallConfig, NatConfig

T = TypeVar("T")

Row = Sequence[Any]
"""A flow's key as alerts and reports give it: [src, dst, proto, src_port, dst_port]."""

ERRORS: dict[str, type[DriverError]] = {
    "stale": StaleTokenError,
    "refused": RefusedError,
    "unreachable": UnreachableError,
    "failed": DriverError,
}

_MODELS: dict[str, type[BaseModel]] = {model.__name__: model for model in (FirewallConfig, NatConfig)}


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def read(kind: type[T], data: object) -> T:
    return cast(T, _adapter(cast(Any, kind)).validate_python(data))


def pack_config(config: ChainConfig) -> ChainConfig:
    """Settings become a model's name and JSON text, which is the same for chains that are alike."""

    def pack(settings: object) -> tuple[str | None, str]:
        if isinstance(settings, BaseModel) and type(settings).__name__ in _MODELS:
            return type(settings).__name__, settings.model_dump_json(exclude_none=True)
        return None, to_json(settings).decode()

    return config._replace(
        roles={name: role._replace(settings=pack(role.settings)) for name, role in config.roles.items()}
    )


def unpack_config(data: object) -> ChainConfig:
    def unpack(settings: object) -> object:
        model, text = read(tuple[str | None, str], settings)
        return from_json(text) if model is None else _model(model, text)

    config = read(ChainConfig, data)
    roles = {name: role._replace(settings=unpack(role.settings)) for name, role in config.roles.items()}
    return config._replace(roles=roles)


@lru_cache(maxsize=1024)
def _model(name: str, text: str) -> BaseModel:
    if name not in _MODELS:
        raise ValueError(f"there are no settings of the kind {name!r}")
    return _MODELS[name].model_validate_json(text)


def in_pages(items: Iterable[T], size: int) -> Iterator[list[T]]:
    rest = iter(items)
    while page := list(islice(rest, size)):
        yield page


def key_rows(keys: Iterable[FlowKey]) -> list[Row]:
    return [(_text(src), _text(dst), proto, src_port, dst_port) for src, dst, proto, src_port, dst_port in keys]


def _text(address: Address) -> str:
    return socket.inet_ntop(socket.AF_INET if address.version == 4 else socket.AF_INET6, address.packed)
