"""A chain's `config` for a function, checked and turned into what each of the function's blocks is given.

The keys of a function are those of its blocks together. Defaults live here, so every kind of device has the same.
"""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from nfweave.models.blocks import Behaviour, Block, template_data
from nfweave.models.errors import BadValueError, shorten, suggest
from nfweave.models.fields import Strict
from nfweave.models.readers.validation import explain
from nfweave.models.rules import FirewallConfig, NatConfig
from nfweave.models.settings.balancing import BalancerConfig
from nfweave.models.settings.base import Settings
from nfweave.models.settings.counting import ElephantConfig, MonitorConfig, RateLimiterConfig, SynFloodConfig
from nfweave.models.settings.payload import InspectConfig, UrlCountConfig, UrlFilterConfig
from nfweave.models.settings.small import DscpConfig, RouterConfig
from nfweave.models.settings.synapses import SynapseConfig
from nfweave.models.settings.tunnel import TunnelConfig

MODELS: dict[str, type[Strict]] = {
    "filter": FirewallConfig,
    "track_and_filter": FirewallConfig,
    "translate_source": NatConfig,
    "restore_destination": NatConfig,
    "mark_dscp": DscpConfig,
    "route": RouterConfig,
    "choose_backend": BalancerConfig,
    "restore_source": BalancerConfig,
    "count_flows": MonitorConfig,
    "count_synapses": SynapseConfig,
    "detect_elephants": ElephantConfig,
    "detect_syn_flood": SynFloodConfig,
    "police": RateLimiterConfig,
    "inspect": InspectConfig,
    "count_urls": UrlCountConfig,
    "validate_url": UrlFilterConfig,
    "encapsulate": TunnelConfig,
    "decapsulate": TunnelConfig,
}
"""By block type. A built-in block that is not here takes no settings."""

_LITERAL = re.compile(r"true|false|-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?")
_FORWARD_ONLY = {"rules": [{"action": "allow"}]}


def block_settings(
    block: Block, settings: object, *, bps: int = 0, beside: Sequence[Block] = ()
) -> dict[str, Any] | None:
    """The JSON for one block, from the chain's `config` for its function: a model, plain data or None.

    `bps` is what the chain has reserved, and `beside` holds the function's blocks, whose keys `settings` may have
    too. Raises BadValueError.
    """
    given = _plain(settings)
    if block.configured:
        _check_keys(given, [block, *beside])
    if _is_plug_in(block):
        return {key: _typed(each) for key, each in (block.config | (given if block.configured else {})).items()} or None
    if block.type not in MODELS:
        return None
    if MODELS[block.type] is FirewallConfig and settings is None and not block.config:
        given = _FORWARD_ONLY
    try:
        model = _validated(block, given)
    except BadValueError as error:
        where = "".join(f"{key}: " for key in error.at)
        raise BadValueError(f"in the config for {block.type}, {where}{error.cause}", error.fix, *error.at) from None
    return model.for_device(bps) if isinstance(model, Settings) else model.model_dump(mode="json")


def check_settings(blocks: Sequence[Block], settings: object) -> list[Strict]:
    """The models of a function's configured blocks, from a chain's `config` for it. Raises BadValueError."""
    given = _plain(settings)
    _check_keys(given, blocks)
    return [_validated(block, given) for block in blocks if block.configured and block.type in MODELS]


def check_runnable(
    functions: Iterable[str], configs: Mapping[str, object], behaviours: Mapping[str, Behaviour]
) -> None:
    """A chain can be planned with no settings, but not always run. Raises BadValueError."""
    for name in (name for name in functions if name not in configs):
        try:
            check_settings(behaviours[name].blocks or (), None)
        except BadValueError as error:
            raise BadValueError(f"has no config for '{name}', and {error.cause}", error.fix) from None


def check_own_settings(block: Block) -> None:
    """What a function fixes for a built-in block. Each chain may give what is missing. Raises BadValueError."""
    if block.config and not _is_plug_in(block):
        _check_keys(block.config, [block.model_copy(update={"configured": True})])
        try:
            MODELS[block.type].model_validate(block.config)
        except ValidationError as error:
            if wrong := [each for each in error.errors() if each["type"] != "missing"]:
                raise _refusal(wrong[0]) from None


def check_mapping(settings: object, *at: str) -> None:
    """The message does not quote the value, which may be a tunnel's key."""
    if not isinstance(settings, dict | BaseModel | None):
        raise BadValueError("a function's config must be keys with values", "write it like {key: value}", *at)


def _is_plug_in(block: Block) -> bool:
    return block.type not in template_data()["blocks"]


def _typed(value: object) -> object:
    """A YAML file gives only text, and a plug-in has no model to turn that into what a JSON request would give."""
    if isinstance(value, dict):
        return {key: _typed(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_typed, value))
    return json.loads(value) if isinstance(value, str) and _LITERAL.fullmatch(value) else value


def _plain(settings: object) -> dict[str, Any]:
    if isinstance(settings, BaseModel):
        return settings.model_dump(mode="json", exclude_unset=True)
    check_mapping(settings)
    return settings if isinstance(settings, dict) else {}


def _check_keys(given: Iterable[str], blocks: Sequence[Block]) -> None:
    configured = [block for block in blocks if block.configured]
    if any(map(_is_plug_in, configured)):
        return  # only the plug-in knows its keys
    known = sorted({key for block in configured if block.type in MODELS for key in MODELS[block.type].known_keys})
    for key in given:
        if key not in known:
            fix = suggest(str(key), known) if known else "remove it, as no settings are taken here"
            raise BadValueError(f"unknown key {shorten(key)}", fix, key)


def _validated(block: Block, given: dict[str, Any]) -> Strict:
    model = MODELS[block.type]
    own = {key: value for key, value in given.items() if key in model.known_keys and value is not None}
    try:
        return model.model_validate(block.config | (own if block.configured else {}))
    except ValidationError as error:
        raise _refusal(error.errors()[0]) from None


def _refusal(details: ErrorDetails) -> BadValueError:
    at, cause, fix = explain(details)
    return BadValueError(cause, fix, *at)
