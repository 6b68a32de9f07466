"""Chains of functions, and of blocks, to be measured."""

from collections.abc import Mapping
from typing import Any

from nfweave.lab.bench import captures
from nfweave.lab.bench.memif import SLOTS
from nfweave.lab.bench.samples import sample_settings
from nfweave.lab.replay.targets import Trial
from nfweave.models.blocks import Behaviour
from nfweave.models.templates import template
from nfweave.models.units import RATE

_UNLIMITED = RATE.parse("10Tbps")


def chain(
    *functions: str,
    behaviours: Mapping[str, Behaviour] | None = None,
    settings: Mapping[str, object] | None = None,
    flows: int = SLOTS,
) -> Trial:
    """A function with no behaviour is the catalogue's, and one with no settings gets the samples."""
    known = {name: (behaviours or {}).get(name) or template(name) for name in functions}
    samples = {name: sample_settings(each.blocks or ()) for name, each in known.items()}
    return Trial(functions, known, {**samples, **(settings or {})}, flows=flows, bps=_UNLIMITED)


def small_blocks(*blocks: str | Mapping[str, Any]) -> Trial:
    """One function, called `small`."""
    return chain("small", behaviours={"small": Behaviour.model_validate({"blocks": blocks})})


def firewall_and_nat(flows: int) -> Trial:
    """For the flows of `captures`."""
    settings = {"firewall": {"rules": captures.RULES}, "nat": {"public": str(captures.PUBLIC)}}
    return chain(*settings, settings=settings, flows=flows)
