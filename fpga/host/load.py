"""What the shell has counted, as load and as an operator's view."""

import time
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from nfweave.fpga.host.instances import Instance
from nfweave.fpga.host.logic import Logic
from nfweave.models.deployment import InstanceLoad
from nfweave.models.drivers import Event
from nfweave.models.overloads import Overloads

CLOCK_HZ = 250_000_000
"""That of the OpenNIC user box, which the shell is made for."""


class _Counts(NamedTuple):
    packets: int = 0
    octets: int = 0
    crowded_out: int = 0


class _Sample(NamedTuple):
    seconds: float
    counts: dict[tuple[str, int], _Counts]
    """By chain and slot."""


class Meter:
    """Each instance's load since this meter last looked at it."""

    def __init__(self) -> None:
        self._samples: dict[int, _Sample] = {}
        self._missed = 0
        self._overloads = Overloads()

    def loads(self, logic: Logic, instances: Iterable[Instance]) -> dict[str, InstanceLoad]:
        return {each.name: self._look(logic, each)[0] for each in instances}

    def overloads(self, logic: Logic, missed: int) -> Iterator[Event]:
        """An event for the busiest instance of a board that is not keeping up, unless it has had one."""
        looks = {name: self._look(logic, each) for name, each in logic.instances.items()}
        lost, self._missed = missed - self._missed + sum(own for _, own in looks.values()), missed
        pressure = {name: (own, load.busy) for name, (load, own) in looks.items() if own or load.busy}
        busy = max((load.busy for load, _ in looks.values()), default=0)
        return self._overloads.look(busy, lost, lambda: max(pressure, key=pressure.__getitem__, default=None))

    def _look(self, logic: Logic, instance: Instance) -> tuple[InstanceLoad, int]:
        """With the packets that its queues had no room for."""
        running = {each.start for each in logic.instances.values()}
        self._samples = {start: sample for start, sample in self._samples.items() if start in running}
        before, counts = self._samples.get(instance.start, _Sample(instance.since, {})), {}
        for chain, slot in list(instance.slots.items()):
            packets, octets, drops = logic.shell.counters(instance.region, slot)
            counts[chain, slot] = _Counts(packets, octets, drops.get("queue_full", 0))
        self._samples[instance.start] = now = _Sample(time.monotonic(), counts)
        packets, octets, lost = (
            sum(max(each[part] - before.counts.get(seat, _Counts())[part], 0) for seat, each in counts.items())
            for part in range(len(_Counts._fields))
        )
        seconds = max(now.seconds - before.seconds, 1e-6)
        busy = min(max(packets, 8 * octets / instance.core.shape.width) / seconds / CLOCK_HZ, 1)
        rates, dropped = (8 * octets / seconds, packets / seconds), lost / (lost + packets) if lost else 0
        return InstanceLoad(instance.core.function, "fpga", *rates, busy, None, dropped), lost


def describe(logic: Logic, chains: Iterable[str], *, reports: bool) -> dict[str, Any]:
    running = {each.region: each.name for each in logic.instances.values()}
    found: dict[str, dict[str, Any]] = {chain: {} for chain in chains}
    for each in logic.instances.values():
        for chain in found.keys() & each.slots.keys():
            packets, octets, drops = logic.counted(each, chain)
            with each.lock:
                own = {"region": each.region, "packets": packets, "octets": octets, "drops": dict(drops)}
                own |= {"alerts": each.alerted(chain)} | ({"reports": each.reports(chain)} if reports else {})
            found[chain][each.name] = own
    regions = [{"holds": function, "instance": running.get(region)} for region, function in enumerate(logic.holds)]
    return {"shell": logic.shell.totals()._asdict(), "regions": regions, "chains": found}
