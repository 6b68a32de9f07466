"""What one visit costs on a server whose workers are simulated: the port once, and each block that is not merged."""

from collections.abc import Collection, Mapping, Sequence
from statistics import median
from typing import NamedTuple

import numpy as np

from nfweave.models.chains import Chain
from nfweave.models.compiled import Floats
from nfweave.models.devices import Function, Profile
from nfweave.models.timings import BURSTS, SIZES, Worker
from nfweave.models.units import MICROSECOND, SECOND
from nfweave.simulator.fabric import BURST, PER_NANOSECOND, Crew, Program
from nfweave.solvers import graph

SPIN_NS = 30 * MICROSECOND
"""How long the node's workers poll before they sleep."""
_RECEIVING = 0.5
"""Assumed: the share of the port's time that a turn spends before any chain's blocks run."""


class Task(NamedTuple):
    function: str
    merged: frozenset[int]
    """Among its blocks that run in this direction."""


def crew_of(workers: int, profiles: Collection[Profile]) -> Crew:
    """From those of the server's instances. One that was not timed has the waking in its latency."""
    timed = [each.timing.worker for each in profiles if each.timing] or [Worker()]
    usual = {key: median(getattr(each, key) for each in timed) for key in Worker.model_fields}
    ps = {key: round(value * PER_NANOSECOND) for key, value in usual.items()}
    return Crew(
        workers,
        spin=SPIN_NS * PER_NANOSECOND,
        nap=max(ps["nap"], 1),
        buffer=min(each.buffer for each in profiles),
        size_change=ps["size_change"],
        job_change=ps["chain_change"],
        pause=ps["pause"],
        pause_every=ps["pause_every"],
        spread=usual["spread"],
    )


class Programs:
    """Visits that are alike share one."""

    def __init__(self, functions: Mapping[str, Function]) -> None:
        self._functions = functions
        self._graphs: dict[object, graph.ServiceGraph] = {}
        self._made: dict[tuple[tuple[Task, ...], bool], Program] = {}

    def of(self, chain: Chain, visit: range, passed: Collection[int], *, reverse: bool) -> Program:
        """For packets that pass only the functions at `passed`, of the positions in `visit`."""
        merged = self._merged(chain, visit)
        pipeline = merged.reverse if reverse else merged.forward
        tasks = []
        for position in (each for each in visit if each in passed):
            own = [index for index, node in enumerate(pipeline.nodes) if node.position == position]
            left_out = (block for block, index in enumerate(own) if pipeline.runs_as[index] != index)
            tasks.append(Task(chain.functions[position], frozenset(left_out)))
        if (key := (tuple(tasks), reverse)) not in self._made:
            self._made[key] = self._program(tasks, reverse=reverse)
        return self._made[key]

    def _merged(self, chain: Chain, visit: range) -> graph.ServiceGraph:
        if (key := (chain.functions, chain.branches, str(chain.config), visit)) not in self._graphs:
            compiled = graph.compile_graph(chain.functions, self._functions, chain.branches, chain.configs)
            hosts = [0 if position in visit else None for position in range(len(chain.functions))]
            self._graphs[key] = graph.merge(compiled, hosts)
        return self._graphs[key]

    def _program(self, tasks: Sequence[Task], *, reverse: bool) -> Program:
        blocks, ports, transits, latency = np.zeros((len(SIZES), len(BURSTS))), [], [], 0
        for name, merged in tasks:
            profile = self._functions[name].profiles["server"]
            if profile.timing and (way := profile.timing.way(reverse=reverse)):
                blocks += np.sum([each for index, each in enumerate(way.blocks) if index not in merged], axis=0)
                ports.append(way.port)
                transits.append(profile.timing.worker.transit)
            else:
                each = np.maximum(8 * np.array(SIZES) / profile.throughput, 1 / (profile.packet_rate or np.inf))
                blocks += np.outer(each * SECOND, BURSTS)
                latency += profile.latency
        port = np.mean(ports, axis=0) if ports else 0 * blocks
        latency += round(float(np.mean(transits or [0])))
        costs = np.array([_each(_RECEIVING * port), _each((1 - _RECEIVING) * port + blocks)])
        return Program(costs, latency * PER_NANOSECOND)


def _each(grid: Floats) -> Floats:
    """In ps for each packet, by the packets in the burst and then by size."""
    counts = np.arange(1, BURST + 1)
    return np.array([np.interp(counts, BURSTS, row) * PER_NANOSECOND / counts for row in grid]).T
