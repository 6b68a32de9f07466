"""The hypervisor's pipeline, with its driver, as a target for replays and the conformance suite."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nfweave.lab.p4 import LocalSwitch
from nfweave.lab.replay import nsh
from nfweave.lab.replay.clock import Clock
from nfweave.lab.replay.playing import play
from nfweave.lab.replay.targets import Packet, Played, Tally, Trial, refuse_plugins
from nfweave.models.abilities import ABLE
from nfweave.models.blocks import Behaviour
from nfweave.models.devices import Function, P4Profile
from nfweave.models.drivers import DriverError
from nfweave.models.errors import Fault, InputError
from nfweave.models.flows import FlowRecord
from nfweave.models.holdings import InstanceSpec
from nfweave.models.names import unique_names
from nfweave.models.p4.functions import HOSTS, host_for
from nfweave.models.progress import Progress, silent
from nfweave.models.rules import Match
from nfweave.nodes.p4.switch import Frame
from nfweave.nodes.server.process import NodeGoneError, NodeRefusedError

_CHAIN, _PATHS, _TOKEN = "trial", (1, 2), 1
_LONGEST, _MTU = 9022, 9216
"""A tagged jumbo frame, with its check sequence. The rest is room for NSH, and for what a program adds."""
_MOST_ALERTS = 100_000
_FLOWS = 1 << 14
"""For a chain that reserves fewer."""


class P4Rig:
    """A trial as the only chain on the switch."""

    def __init__(self, local: LocalSwitch, trial: Trial) -> None:
        self._local, self._device, self._trial, self._clock = local, local.device, trial, Clock()
        self._names = list(unique_names(trial.functions, ()))
        self._alerts: list[dict[str, Any]] = []
        self._alerted: Counter[str] = Counter()
        self._lost: Counter[str] = Counter()
        local.time = self._clock.now

    def start(self) -> None:
        self._device.functions = {name: _function(name, self._trial.behaviours[name]) for name in self._trial.functions}
        for name, function in zip(self._names, self._trial.functions, strict=True):
            self._device.deploy(_TOKEN, InstanceSpec(name, function, {}))
        self.configure(self._trial.configs)
        self._lost_before = Counter(self._device.inspect([])["switch"]["drops"])

    def close(self) -> None:
        self._device.configure(_TOKEN, _CHAIN, None)
        for name in self._names:
            self._device.destruct(_TOKEN, name)

    def configure(self, configs: Mapping[str, object]) -> None:
        config = self._trial.chain_config(self._names, _PATHS, configs)
        flows = max(self._trial.reserved, min(self._trial.flows, _FLOWS))
        roles = {name: role._replace(flows=flows) for name, role in config.roles.items()}
        self._device.configure(_TOKEN, _CHAIN, config._replace(roles=roles))

    def send(self, packets: Sequence[Packet]) -> list[bytes | None]:
        frames = {
            number: Frame(nsh.wrap(frame, _PATHS[reverse]), 0, self._clock.at(time))
            for number, (frame, reverse, time) in enumerate(packets)
            if len(frame) <= _LONGEST
        }
        self._lost += Counter(too_long=len(packets) - len(frames))
        left: list[bytes | None] = [None] * len(packets)
        for number, out in zip(frames, self._local.send(list(frames.values())), strict=True):
            left[number] = nsh.unwrap(out[0].data)[1] if out else None
        self._hear()
        return left

    def play(self, capture: Path, output: Path, forward: Sequence[Match] | None, progress: Progress = silent) -> Played:
        return play(self.send, capture, output, forward, progress)

    def tally(self) -> Tally:
        found = self._device.inspect([_CHAIN])
        drops = {(name, why): n for name, each in found["chains"][_CHAIN].items() for why, n in each["drops"].items()}
        lost = Counter(found["switch"]["drops"]) + self._lost - self._lost_before
        return Tally(Counter(drops), lost, self._alerted.copy())

    def alerts(self) -> list[dict[str, Any]]:
        alerts, self._alerts = self._alerts, []
        return alerts

    def reports(self) -> dict[str, Any]:
        described = self._device.inspect([_CHAIN], reports=True)["chains"][_CHAIN]
        return {name: each["reports"] for name, each in described.items() if any(each.get("reports", {}).values())}

    def records(self, function: str) -> list[FlowRecord]:
        return list(self._device.get_state([_CHAIN], flows_since=0).flows.get((function, _CHAIN), ()))

    def migrate(self, function: str, now: int, arriving: Sequence[FlowRecord]) -> None:
        self._local.time = self._clock.at(now)
        self._device.migrate(_TOKEN, function, _CHAIN, arriving)

    def _hear(self) -> None:
        events, self._local.alerts = self._local.alerts, []
        for detail in (dict(each.detail) for each in events):
            self._alerted[function := detail.pop("instance")] += 1
            if len(self._alerts) < _MOST_ALERTS:
                self._alerts.append({"function": function} | detail)


class P4Target:
    abilities: Collection[str] = ABLE["p4"]
    functions: Collection[str] = tuple(HOSTS)

    def __init__(self, local: LocalSwitch) -> None:
        self._local = local

    @contextmanager
    def rig(self, trial: Trial) -> Iterator[P4Rig]:
        rig = P4Rig(self._local, trial)
        with _as_input_errors():
            try:
                rig.start()
                yield rig
            finally:
                rig.close()


def _function(name: str, behaviour: Behaviour) -> Function:
    """The driver goes by its program or its blocks, and needs no figures."""
    if not (behaviour.source or behaviour.does_nothing or host_for(behaviour)):
        raise InputError(Fault(f"'{name}' has no P4 program", f"use --on server, or only {', '.join(HOSTS)}"))
    profile = P4Profile.model_construct(source=behaviour.source, latency=0, throughput=0)
    return Function.model_construct(blocks=behaviour.blocks, p4=profile)


@contextmanager
def _as_input_errors() -> Iterator[None]:
    try:
        yield
    except (DriverError, NodeRefusedError, NodeGoneError) as error:
        raise InputError(Fault(f"on a P4 switch, {error}")) from None


@contextmanager
def open_p4(plugins: Sequence[Path]) -> Iterator[P4Target]:
    refuse_plugins(plugins)
    with _as_input_errors(), LocalSwitch(mtu=_MTU) as local:
        yield P4Target(local)
