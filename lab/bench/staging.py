"""A chain whose blocks are spread over a node's workers: its rate, and the time that a burst takes through it.

CPU time says little where one worker waits for another. So these go by the clock, in turns so short that some meet no
other process, and the best turn counts.
"""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import pairwise
from pathlib import Path

from nfweave.lab.bench.looping import take_all, wait_for
from nfweave.lab.bench.meter import UnmeasurableError
from nfweave.lab.replay.server import ServerRig
from nfweave.lab.replay.targets import Trial
from nfweave.models.errors import Fault, InputError
from nfweave.nodes.server.process import Node
from nfweave.nodes.server.programs import Message

AS_LISTED = {"merge": False, "parallel": False}
"""The style of a rig in which every block runs, one after another."""
_TURNS, _TURN_SECONDS = 12, 0.0005
_WARM_UP_PACKETS = 4096


def two_cores() -> tuple[int, int]:
    """The last and the first, which a machine with two sockets mostly has on different ones."""
    cores = os.sched_getaffinity(0)
    if len(cores) < 2:
        raise InputError(Fault("this needs two cores", "give it another"))
    return max(cores), min(cores)


def forward_steps(rig: ServerRig) -> list[Message]:
    steps: list[Message] = rig.message(rig.trial.configs)["programs"][0]["steps"]
    return steps


def place_steps(rig: ServerRig, workers: Sequence[int]) -> None:
    """A worker for each block that a forward packet meets. The rig runs nothing in parallel."""
    homes = {(step["instance"], step["block"]): [each] for step, each in zip(forward_steps(rig), workers, strict=True)}
    for function, counted in rig.stats().items():
        name = rig.instances[function]
        own = [homes.get((name, block), []) for block in range(len(counted["blocks"]))]
        rig.node.call("place", instance=name, workers=own)


@contextmanager
def staged(node: Node, trial: Trial, workers: Sequence[int] = (), fork: Sequence[int] = ()) -> Iterator[ServerRig]:
    """The trial takes every packet, with nothing merged. The blocks at the places in `fork` run side by side."""
    with closing(take_all(node, trial, style=AS_LISTED)) as rig:
        if workers:
            place_steps(rig, workers)
        if fork:
            message = rig.message(trial.configs)
            steps = message["programs"][0]["steps"]
            steps[fork[0] : fork[-1] + 1] = [{"lanes": [{"steps": [steps[place]]} for place in fork]}]
            node.call("configure", **message)
        yield rig


def carried_pps(node: Node, turns: int = 5, seconds: float = 0.006) -> float:
    """What leaves while a capture loops in. Full rings may drop the rest. Workers that share a core need long turns."""

    def sample(after: float = 0) -> tuple[int, int]:
        time.sleep(after)
        stats = node.call("stats", chains=[])
        return stats["sent"], stats["workers"][0]["cycles"]

    warm = sample()[0] + _WARM_UP_PACKETS
    wait_for(lambda: sample(0.001)[0] > warm, "packets")
    samples = pairwise([sample(), *map(sample, [seconds] * turns)])
    return float(node.call("hello")["hz"]) * max((sent - old) / (now - then) for (old, then), (sent, now) in samples)


def burst_us(node: Node, capture: Path, burst: int) -> float:
    """Through idle workers. A replay waits for each burst to leave."""

    def turn(rounds: int) -> Message:
        done: Message = node.call("replay", input=str(capture), rounds=rounds, burst=burst)
        if done["written"] < done["read"]:
            raise UnmeasurableError("it drops the test traffic")
        return done

    rounds = 1 + int(_TURN_SECONDS / turn(1)["seconds"])
    return 1e6 * min(float(done["seconds"] / done["bursts"]) for done in map(turn, [rounds] * _TURNS))
