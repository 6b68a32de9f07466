"""Times functions, and observes the check's chains, on one node.

A machine's speed drifts from second to second. So all take turns, round after round, and it falls on all alike.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from nfweave.lab.bench.meter import Meter, UnmeasurableError
from nfweave.lab.bench.rig import Bench, metered
from nfweave.lab.calibration.cases import Case
from nfweave.lab.calibration.measuring import tunnel_ends
from nfweave.lab.calibration.observing import Observed, Observer
from nfweave.lab.calibration.timing import Timer, timings
from nfweave.lab.replay.targets import Trial
from nfweave.models.errors import InputError
from nfweave.models.progress import Progress
from nfweave.models.timings import SIZES, Timing

MOST_FLOWS = 250_000
"""For each function, as all are open at once. Their state is still more than a processor's caches hold."""

_FORGETFUL = {"count_flows", "count_synapses", "detect_elephants"}
"""Blocks whose flows would lapse before the last round."""
_MEMORY_MB, _FUNCTION_MB = 4096, 128
"""Reserved for the node, and for each function. Only what is used is taken."""


class Rounds(NamedTuple):
    timings: dict[str, Timing]
    observed: list[tuple[Case, list[Observed]]]
    unobserved: dict[str, str]
    """By case: why."""


def take_turns(
    singles: Mapping[str, Trial], cases: Sequence[Case], rounds: int, plugins: Sequence[Path], progress: Progress
) -> Rounds:
    trials = [*singles.values(), *(trial for case in cases for trial in case.trials)]
    memory = _MEMORY_MB + _FUNCTION_MB * sum(len(each.functions) for each in trials)
    timers, observers, unobserved = {}, [], {}
    with metered(plugins, memory_mb=memory) as meter, ExitStack() as stack:
        for number, (name, trial) in enumerate(singles.items()):
            progress(f"Opening connections through {name}", number / len(singles))
            timers[name] = Timer(*stack.enter_context(_opened(meter, trial)))
        for number, case in enumerate(cases):
            progress(f"Opening connections through {case.name}", number / len(cases))
            try:
                observers.append(
                    (case, Observer([stack.enter_context(_opened(meter, e))[0] for e in case.trials], rounds))
                )
            except (UnmeasurableError, InputError) as error:
                unobserved[case.name] = str(error)
        for number in range(rounds):
            progress("Timing bursts", number / rounds)
            for timer in timers.values():
                timer.round()
            for _, observer in observers:
                observer.round()
    return Rounds(timings(timers), [(case, observer.observed()) for case, observer in observers], unobserved)


@contextmanager
def _opened(meter: Meter, trial: Trial) -> Iterator[tuple[Bench, Bench | None]]:
    configs = dict(trial.configs)
    for name, behaviour in trial.behaviours.items():
        forgets = any(each.type in _FORGETFUL and each.configured for each in behaviour.blocks or ())
        if forgets and isinstance(given := configs.get(name) or {}, dict):
            configs[name] = given | {"idle_timeout": "1h"}
    with tunnel_ends(meter, replace(trial, configs=configs, flows=min(trial.flows, MOST_FLOWS))) as (bench, peer):
        bench.open(first_request=SIZES[0])
        yield bench, peer
