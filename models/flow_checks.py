"""What an FPGA and a P4 switch both ask of the flow records that arrive."""

from collections.abc import Mapping, Sequence

from nfweave.models.drivers import RefusedError
from nfweave.models.flows import HASHES, FlowRecord

_VERSIONS = 1 << 32


def checked(arriving: Sequence[FlowRecord]) -> list[FlowRecord]:
    """Those of IPv4, as no other flow would pass. Raises RefusedError."""
    if any(not (0 <= each.hash < HASHES and 0 <= each.version < _VERSIONS) for each in arriving):
        raise RefusedError("a flow's record must have a hash of 16 bits and a version of 32 bits")
    return [each for each in arriving if each.key.src.version == 4]


def wrong_field(state: Mapping[str, object], name: str) -> RefusedError:
    return RefusedError(f"a flow's record has {'a wrong' if name in state else 'no'} `{name}`")
