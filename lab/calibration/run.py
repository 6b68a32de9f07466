"""Measures functions one after another on a node of their own, and writes the file of profiles."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from statistics import median

import numpy as np
import yaml

from nfweave.lab.bench import samples
from nfweave.lab.bench.memif import SLOTS
from nfweave.lab.bench.meter import UnmeasurableError
from nfweave.lab.bench.rig import NAP_US, metered
from nfweave.lab.bench.trials import chain
from nfweave.lab.calibration.cases import Case
from nfweave.lab.calibration.checking import Check, check
from nfweave.lab.calibration.fitting import fit
from nfweave.lab.calibration.measuring import BURST, BURST_SIZE, Effort, Measurements, measure
from nfweave.lab.calibration.rounds import MOST_FLOWS, take_turns
from nfweave.lab.machine import describe_machine
from nfweave.lab.replay.targets import Trial
from nfweave.models.blocks import Behaviour
from nfweave.models.errors import InputError
from nfweave.models.profiles import Measured, ProfileFile, Waits
from nfweave.models.progress import Progress
from nfweave.models.timings import Timing
from nfweave.models.written import entry

_BUSY = 0.1


@dataclass(frozen=True)
class Calibration:
    profiles: ProfileFile
    unmeasured: dict[str, str]
    """By function, or by chain of the check: why."""
    notes: list[str]
    check: Check | None = None

    def to_yaml(self) -> str:
        """What a scenario's `profiles` reads."""
        return yaml.safe_dump(entry(self.profiles), sort_keys=False, default_flow_style=None, width=118)


def calibrate(
    functions: Mapping[str, tuple[Behaviour, object]],
    effort: Effort,
    plugins: Sequence[Path],
    progress: Progress,
    checked: Sequence[Sequence[Sequence[str]]] = (),
) -> Calibration:
    """`functions` gives each one's settings too, or None for samples. Each of `checked` is chains for one worker."""

    def trial(*names: str) -> Trial:
        own = {name: settings for name in names if (settings := functions[name][1]) is not None}
        return chain(*names, behaviours={name: functions[name][0] for name in names}, settings=own, flows=effort.flows)

    found: dict[str, Measurements] = {}
    unmeasured = {}
    for number, name in enumerate(functions):
        progress(f"Measuring {name}", number / len(functions))
        with metered(plugins) as meter:
            try:
                found[name] = measure(meter, trial(name), effort)
            except (UnmeasurableError, InputError) as error:
                unmeasured[name] = str(error)
    cases = [Case([trial(*each) for each in case]) for case in checked if all(found.keys() >= set(e) for e in case)]
    rounds = take_turns({name: trial(name) for name in found}, cases, effort.rounds, plugins, progress)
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
        functions={
            name: _measured(each, rounds.timings[name], functions[name][0], tail, effort)
            for name, each in found.items()
        },
    )
    compared = check(rounds, profiles, progress) if checked else None
    return Calibration(profiles, unmeasured | rounds.unobserved, notes, compared)


def _measured(found: Measurements, timing: Timing, behaviour: Behaviour, tail: float, effort: Effort) -> Measured:
    usual, p99 = np.percentile(found.waits, [50, 99])
    return Measured(
        server=fit(found.points, usual + tail, found.flows and effort.flows),
        blocks=tuple(block.type for block in behaviour.blocks or ()),
        points=tuple(found.points),
        waits=Waits.model_validate({"bursts": len(found.waits), "median": f"{usual:.0f}ns", "p99": f"{p99:.0f}ns"}),
        timing=timing,
    )


def _method(effort: Effort) -> str:
    return (
        "One function on one core of the DPDK node, with no NIC and no hugepages. Packets come and go with NSH over "
        f"memif, which copies each both ways. They carry HTTP on {effort.flows:,} open TCP connections, in random "
        f"order. Unless a chain gave settings: {samples.RULES} firewall rules, {samples.ROUTES:,} routes, "
        f"{samples.BACKENDS} backends, AES-256, and the built-in patterns. A cost is the median CPU time over "
        f"{effort.repeats} batches of {min(SLOTS, effort.flows):,} packets, in the dearer direction, and the rates "
        f"cover the cost at every size. Latency is the 99th percentile for a burst of {BURST} packets of "
        f"{BURST_SIZE:,} bytes that finds the core asleep, in naps of {NAP_US} us. Its tail is pooled over "
        f"the functions. A timing is the lower quartile of {effort.rounds} rounds, in which the functions take turns "
        f"on one node, with {min(effort.flows, MOST_FLOWS):,} connections each."
    )
