"""What a P4 switch's driver asks of a function of the catalogue."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, ClassVar

from nfweave.models.drivers import RefusedError
from nfweave.models.errors import BadValueError
from nfweave.models.flows import HASHES, FlowKey, FlowRecord
from nfweave.models.holdings import Role
from nfweave.models.p4 import ir
from nfweave.models.p4.entries import ProgramConfig, resolve
from nfweave.models.p4.language import read_program
from nfweave.models.p4.memory import Memory
from nfweave.models.settings import block_settings
from nfweave.models.templates import template

DEFAULT_FLOWS = 4096
MOST_FLOWS = 1 << 16
"""For one chain in one instance."""

_FORWARD, _REVERSE = 1, 2
PORTS = _FORWARD, _REVERSE
"""The ingress_port of a chain's packets, by whether they are replies."""

REASONS = (
    *("passed", "not_ip", "not_ipv4", "two_tags", "truncated", "malformed", "bad_checksum", "fragment", "unreadable"),
    *("bad_tcp_flags", "denied", "unrelated_error", "table_full", "unsupported_protocol", "no_binding", "no_ports"),
    *("over_rate", "ttl_expired", "no_route", "unsupported", "no_flow"),
)
"""The cells of the counter `drops`. A program has each one's number as a macro, in capitals."""


class Host:
    """One chain's use of one instance: its program, what its tables hold, and the control plane's part of its work.

    All state is in the program's registers, so a new Host carries on where another left off. One call at a time.
    """

    function: ClassVar[str]
    block: ClassVar[str]
    """The type of the function's block whose settings it takes, and in whose name it alerts and reports."""

    def __init__(
        self, role: Role, hashes: Sequence[tuple[int, int]] = ((0, HASHES),), flows: int = DEFAULT_FLOWS
    ) -> None:
        """`hashes` has the flow hashes of each route through it. It holds at least `flows`. Raises BadValueError."""
        blocks = template(self.function).blocks or ()
        own = next(block for block in blocks if block.type == self.block)
        self.settings = block_settings(own, role.settings, bps=role.bps, beside=blocks) or {}
        self.hashes, self.flows = hashes, flows
        self.program = self.program_for(flows)
        self.contents = resolve(self.program, ProgramConfig.model_validate(self._config()))

    @classmethod
    def program_for(cls, flows: int = DEFAULT_FLOWS) -> ir.Program:
        """Raises BadValueError."""
        return _program(cls.function, tuple(cls._macros(flows).items()))

    @classmethod
    def _macros(cls, flows: int) -> dict[str, int]:
        return {"REASONS": len(REASONS)} | {reason.upper(): number for number, reason in enumerate(REASONS)}

    def _config(self) -> Mapping[str, Any]:
        """As a tenant would write it for the program."""
        return {}

    def admit(self, memory: Memory, packets: Sequence[tuple[bytes, bool]]) -> list[str | None]:
        """For frames that the program sent to HOST_PORT, each with whether it is a reply.

        None: give it to the program again. Otherwise why it is dropped, which `drops` has counted.
        """
        raise NotImplementedError(f"{self.function} sends its host no packet")

    def heard(self, memory: Memory, digest: str, values: Sequence[int]) -> dict[str, Any] | None:
        """Any alert that a digest gives rise to, with `kind`, `key` and `text`."""
        return None

    def settle(self, memory: Memory) -> None:
        """The settings are final: end the flows that they deny. Until then those pass nothing, and are kept."""

    def records(self, memory: Memory, since: int = 0) -> list[FlowRecord]:
        """Those that changed at or after `since`, by the memory's clock. It may give more."""
        return []

    def find(self, memory: Memory, keys: Collection[FlowKey]) -> list[FlowRecord]:
        """The flows that reach it with one of these headers, or leave it with one. They are of IPv4."""
        return []

    def migrate(
        self,
        memory: Memory,
        arriving: Sequence[FlowRecord],
        leaving: Collection[FlowKey] = (),
        *,
        tentative: bool = False,
    ) -> None:
        """Forget `leaving`, then take each newer record, unless final settings deny it. Raises RefusedError."""
        if arriving:
            raise RefusedError(f"'{self.function}' keeps no flow records")

    def drops(self, memory: Memory) -> Counter[str]:
        return +Counter(dict(zip(REASONS, memory.counter("drops")[0], strict=True)))

    def report(self, memory: Memory) -> dict[str, Any] | None:
        """What the server's block reports, if it does."""
        return None


def check_flows(flows: int) -> None:
    if flows > MOST_FLOWS:
        raise BadValueError(f"a P4 switch keeps up to {MOST_FLOWS:,} flows for a chain, not {flows:,}")


def entry(match: Mapping[str, int | str], action: str, **params: int | str) -> dict[str, Any]:
    return {"match": match, "action": action, "params": params}


@cache
def _library() -> dict[str, str]:
    return {file.name: file.read_text() for file in files(__package__).iterdir() if file.name.endswith(".p4")}


@lru_cache(maxsize=64)
def _program(function: str, macros: tuple[tuple[str, int], ...]) -> ir.Program:
    return read_program(_library()[f"{function}.p4"], f"{function}.p4", dict(macros), _library())
