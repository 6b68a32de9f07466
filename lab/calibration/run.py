"""Measures functions one after another on a node of their own, and writes the file of profiles."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import yaml

from nfweave.lab.calibration import samples
from nfweave.lab.calibration.fitting import fit
from nfweave.lab.calibration.measuring import BURST, BURST_SIZE, Effort, Measurements, measure
from nfweave.lab.calibration.memif import SLOTS, Memif
from nfweave.lab.calibration.meter import Meter, UnmeasurableError
from nfweave.lab.machine import describe_machine
from nfweave.lab.replay.server import running_node
from nfweave.lab.replay.targets import Trial
from nfweave.models.blocks import Behaviour
from nfweave.models.errors import Fault, InputError
from nfweave.models.profiles import Measured, ProfileFile, Waits
from nfweave.models.progress import Progress
from nfweave.models.units import RATE
from nfweave.models.written import entry

_BUSY = 0.1
_NAP_US = 20
"""Memif has no interrupts, so a short timer stands for the one by which a NIC wakes its core."""


@dataclass(frozen=True)
class Calibration:
    profiles: ProfileFile
    unmeasured: dict[str, str]
    """By function: why."""
    notes: list[str]

    def to_yaml(self) -> str:
        """What a scenario's `profiles` reads."""
        return yaml.safe_dump(entry(self.profiles), sort_keys=False, default_flow_style=None, width=118)


def calibrate(
    functions: Mapping[str, tuple[Behaviour, object]], effort: Effort, plugins: Sequence[Path], progress: Progress
) -> Calibration:
    """`functions` gives each one's settings too, or None for samples."""
    found: dict[str, Measurements] = {}
    unmeasured = {}
    for number, (name, (behaviour, settings)) in enumerate(functions.items()):
        progress(f"Measuring {name}", number / len(functions))
        configs = {name: samples.sample_settings(behaviour.blocks or ()) if settings is None else settings}
        trial = Trial([name], {name: behaviour}, configs, flows=effort.flows, bps=RATE.parse("10Tbps"))
        with _meter(plugins) as meter:
            try:
                found[name] = measure(meter, trial, effort)
            except (UnmeasurableError, InputError) as error:
                unmeasured[name] = str(error)
    # Waking is the same for every function, and one function's bursts are too few to show its tail.
    beyond = [wait - median(each.waits) for each in found.values() for wait in each.waits]
    tail = float(np.percentile(beyond or [0], 99))
    disturbed = float(np.mean([each.disturbed for each in found.values()] or [0]))
    notes = [f"The machine was busy: other work got in the way of {disturbed:.0%} of the bursts."] * (disturbed > _BUSY)
    profiles = ProfileFile(
        format=1,
        source=" ".join([f"Measured by nfweave {version('nfweave')} on {datetime.now(UTC):%Y-%m-%d}.", *notes]),
        machine=describe_machine(),
        method=_method(effort),
        functions={name: _measured(each, functions[name][0], tail, effort) for name, each in found.items()},
    )
    return Calibration(profiles, unmeasured, notes)


def _measured(found: Measurements, behaviour: Behaviour, tail: float, effort: Effort) -> Measured:
    usual, p99 = np.percentile(found.waits, [50, 99])
    return Measured(
        server=fit(found.points, usual + tail, found.flows and effort.flows),
        blocks=tuple(block.type for block in behaviour.blocks or ()),
        points=tuple(found.points),
        waits=Waits.model_validate({"bursts": len(found.waits), "median": f"{usual:.0f}ns", "p99": f"{p99:.0f}ns"}),
    )


@contextmanager
def _meter(plugins: Sequence[Path]) -> Iterator[Meter]:
    """The worker takes the last core, and this thread keeps off it."""
    cores = os.sched_getaffinity(0)
    if len(cores) < 2:
        raise InputError(Fault("calibration needs two cores: one to measure, and one to send", "give it another"))
    with TemporaryDirectory(prefix="nfweave-") as folder:
        path = Path(folder, "port")
        ports = [f"net_memif0,role=server,socket={path},socket-abstract=no"]
        options = {"cores": [max(cores)], "mtu": 1800, "longest_sleep_us": _NAP_US}
        with running_node(plugins, ports=ports, **options) as node, closing(Memif(path)) as port:
            os.sched_setaffinity(0, cores - {max(cores)})
            try:
                yield Meter(node, port)
            finally:
                os.sched_setaffinity(0, cores)


def _method(effort: Effort) -> str:
    return (
        "One function on one core of the DPDK node, with no NIC and no hugepages. Packets come and go with NSH over "
        f"memif, which copies each both ways. They carry HTTP on {effort.flows:,} open TCP connections, in random "
        f"order. Unless a chain gave settings: {samples.RULES} firewall rules, {samples.ROUTES:,} routes, "
        f"{samples.BACKENDS} backends, AES-256, and the built-in patterns. A cost is the median CPU time over "
        f"{effort.repeats} batches of {min(SLOTS, effort.flows):,} packets, in the dearer direction, and the rates "
        f"cover the cost at every size. Latency is the 99th percentile for a burst of {BURST} packets of "
        f"{BURST_SIZE:,} bytes that finds the core asleep, in naps of {_NAP_US} us. Its tail is pooled over "
        "the functions."
    )
