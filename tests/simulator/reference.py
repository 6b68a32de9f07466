"""The plain way to simulate: one SimPy process for each packet, and one resource for each queue."""

import numpy as np
import simpy

from nfweave.simulator.engine import Engine
from nfweave.simulator.fabric import PICOSECONDS, Fabric, Visit
from nfweave.simulator.machine import LOST, SENT


def simpy_fates(queues, routes, sent):
    """When each packet arrives, or LOST."""
    env = simpy.Environment()
    servers = [simpy.Resource(env) for _ in queues]
    fates = [LOST] * len(sent)

    def travel(steps, size):
        for step in steps:
            if not isinstance(step, Visit):
                copies = yield env.all_of([env.process(travel(branch, size)) for branch in step.branches])
                if not all(copies.values()):
                    return False
                continue
            queue, server = queues[step.queue], servers[step.queue]
            if server.count + len(server.queue) >= queue.buffer:
                return False
            with server.request() as turn:
                yield turn
                least = round(PICOSECONDS / queue.packet_rate * step.work) if queue.packet_rate else 1
                yield env.timeout(max(int(size * (8 * PICOSECONDS / queue.throughput) + 0.5), least))
            yield env.timeout(queue.latency + step.delay)
        return True

    def packet(number, route, size):
        if (yield from travel(route.steps, size)):
            fates[number] = env.now

    def source():
        for number, (time, route, size) in enumerate(sent.tolist()):
            if time > env.now:
                yield env.timeout(time - env.now)
            env.process(packet(number, routes[route], size))

    env.process(source())
    env.run()
    return np.array(fates)


def kernel_fates(queues, routes, sent, slice_packets=8192, crews=()):
    """The same from the kernel, fed a slice at a time as the timeline feeds it."""
    engine = Engine(Fabric(queues, routes, crews))
    fates = np.full(len(sent), -2)
    times = np.ascontiguousarray(sent["time"])
    first, span = 0, max(int(times[-1]), 1)
    while first < len(sent) or engine.in_flight:
        span *= 1 + (first == len(sent))
        until = int(times[min(first + slice_packets, len(sent)) - 1]) + 1 if first < len(sent) else engine.now + span
        last = np.searchsorted(times, until)
        settled = engine.advance(until, sent[first:last])
        fates[settled["serial"]] = settled["time"]
        first = last
    return fates


def poisson_packets(rng, count, mean_gap, routes, sizes, burst=1):
    sent = np.zeros(count * burst, SENT)
    sent["time"] = np.repeat(np.cumsum(rng.exponential(mean_gap * burst, count)), burst)
    sent["route"] = np.repeat(rng.integers(routes, size=count), burst)
    sent["size"] = rng.choice(sizes, len(sent))
    return sent
