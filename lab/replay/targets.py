"""What a kind of device implements so that captures and the conformance suite can run on it."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple, Protocol

from nfweave.models.blocks import Behaviour
from nfweave.models.devices import KINDS
from nfweave.models.errors import Fault, InputError, shorten, suggest
from nfweave.models.flows import HASHES, FlowRecord
from nfweave.models.holdings import ChainConfig, Role, Task, Visit
from nfweave.models.policies import Branch, Edges
from nfweave.models.progress import Progress, silent
from nfweave.models.rules import Match

TARGETS = {
    "server": "nfweave.lab.replay.server:open_server",
    "fpga": "nfweave.lab.replay.fpga:open_fpga",
    "p4": "nfweave.lab.replay.p4:open_p4",
}
"""By kind: what to call with the plug-ins' paths, for a context manager that gives its Target."""

_FIXES = {
    "link type": "capture on an Ethernet interface, and not on `any`",
    "past packet.*truncated": "`tcpdump -r IN -w WHOLE` keeps the packets before the damage",
    "cannot be read:": "give a pcap or pcapng capture",
}


@dataclass(frozen=True)
class Trial:
    """A chain with no sites and no SLA, all on one device."""

    functions: Sequence[str]
    """In the order that forward packets meet them."""
    behaviours: Mapping[str, Behaviour]
    configs: Mapping[str, object] = field(default_factory=dict)
    branches: tuple[Branch, ...] = ()
    flows: int = 4096
    """The most that each function holds."""
    hashes: tuple[int, int] = (0, HASHES)
    bps: int = 0
    """What the chain reserves, both ways. A rate limiter with no rate of its own holds it to this."""
    reserved: int = 0
    """The chain's own `flows`. A device whose tables are smaller than `flows` still holds these."""
    edges: Edges = field(default_factory=Edges)

    def chain_config(
        self, instances: Iterable[str], paths: tuple[int, int], configs: Mapping[str, object]
    ) -> ChainConfig:
        """With an instance for each function, a forward path and a reverse one."""
        named = zip(instances, self.functions, strict=True)
        roles = {name: Role(function, configs.get(function), self.bps) for name, function in named}
        stages = tuple((Task(name, place),) for place, name in enumerate(roles))
        visits = Visit(0, stages, False, self.hashes), Visit(0, stages[::-1], True, self.hashes)
        routes = {path: (each,) for path, each in zip(paths, visits, strict=True)}
        return ChainConfig(roles, routes, self.branches, edges=self.edges)


class Packet(NamedTuple):
    frame: bytes
    reverse: bool = False
    time: int = 0
    """In ns. It is the device's only clock."""


class Played(NamedTuple):
    read: int
    written: int
    replies: int
    """Of those that were read."""


class UnavailableError(InputError):
    """This machine cannot run the device, whatever the trial."""


class CaptureError(Exception):
    """A capture could not be read to its end, or the output could not be written."""

    def __init__(self, cause: str, *, in_output: bool = False) -> None:
        super().__init__(cause)
        self.cause, self.in_output = cause, in_output
        self.fix = next((fix for sign, fix in _FIXES.items() if re.search(sign, cause)), None)


class Tally(NamedTuple):
    drops: Counter[tuple[str, str]]
    """By function and reason."""
    lost: Counter[str]
    """By reason: packets that the device itself could not carry."""
    alerted: Counter[str]
    """By function. It includes alerts that came too fast to be kept."""


class Rig(Protocol):
    """A trial that runs on a device. Its state lasts from call to call."""

    def configure(self, configs: Mapping[str, object]) -> None:
        """Replace the functions' settings."""

    def send(self, packets: Sequence[Packet]) -> list[bytes | None]:
        """What each packet left as, or None if it was dropped."""

    def play(self, capture: Path, output: Path, forward: Sequence[Match] | None, progress: Progress = silent) -> Played:
        """Packets that fit one of `forward` (all, if it is None) go that way. Raises CaptureError.

        A slow device reports its progress.
        """

    def tally(self) -> Tally:
        """Since the trial began."""

    def alerts(self) -> list[dict[str, Any]]:
        """Since the last call. Each has `function`, `kind`, `key` and `text`."""

    def reports(self) -> dict[str, Any]:
        """By function, for those that have something to tell."""

    def records(self, function: str) -> list[FlowRecord]: ...

    def migrate(self, function: str, now: int, arriving: Sequence[FlowRecord]) -> None:
        """Take these records, at this time of the packets' clock."""


class Target(Protocol):
    """A running device of one kind."""

    functions: Collection[str]
    """Those of the catalogue that it offers."""
    abilities: Collection[str]
    """Which of models.abilities.ABILITIES it has."""

    def rig(self, trial: Trial) -> AbstractContextManager[Rig]:
        """Start a trial with no state. Raises InputError if the device cannot run it."""


def refuse_plugins(plugins: Sequence[Path]) -> None:
    if plugins:
        raise InputError(Fault("plug-ins run only on a server", "leave out --plugin, or use --on server"))


def open_target(kind: str, plugins: Sequence[Path] = ()) -> AbstractContextManager[Target]:
    if kind not in KINDS:
        raise InputError(Fault(f"unknown kind of device {shorten(kind)}", suggest(kind, KINDS)))
    opener: Callable[[Sequence[Path]], AbstractContextManager[Target]] = resolve_name(TARGETS[kind])
    return opener(plugins)
