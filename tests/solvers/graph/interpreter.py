"""A reference interpreter for chains and their graphs.

A block's result is a hash of all that it may see, and its writes, drops, alerts, label and next state follow from
that result. So a block that is shown the wrong thing shows it. A block is a generator that pauses around every
access to the packet or its state, which lets a scheduler interleave the lanes of a stage.
"""

from collections import Counter
from dataclasses import dataclass, field
from zlib import crc32

from nfweave.models.blocks import CHECKSUMS, FIELDS, Block

WORD = 2**16


class BrokenGraphError(AssertionError):
    """The graph asks for what no data plane could do."""


def digest(*parts):
    return crc32(repr(parts).encode()) * 2654435761 >> 16


class Packet:
    def __init__(self, header, body):
        self.header, self.body = header, body

    @classmethod
    def of(cls, seed):
        header = {name: digest(seed, name) % WORD for name in FIELDS}
        return cls(header, {"payload": header.pop("payload"), "layout": 0})

    def holder(self, name):
        return self.body if name in self.body else self.header

    def copy_header(self):
        return Packet(dict(self.header), self.body)


@dataclass
class Trace:
    """All that can be seen from outside."""

    packets: list = field(default_factory=list)
    state: dict = field(default_factory=dict)
    drops: Counter = field(default_factory=Counter)
    alerts: Counter = field(default_factory=Counter)
    """By packet. Those that parallel lanes raise for one packet have no order."""
    labels: list = field(default_factory=list)


class Machine:
    """Sends a packet and a reply for each flow. A subclass says how a packet gets through."""

    def __init__(self, case):
        self.case = case
        self.trace = Trace()

    def run(self, flows):
        for flow in flows:
            self.labels = {}
            for reverse in (False, True):
                packet = Packet.of((flow, reverse))
                if culprit := self.send(packet, reverse):
                    self.trace.drops[culprit] += 1
                self.trace.packets.append(None if culprit else packet.header | packet.body)
            self.trace.labels.append(self.labels)
        return self.trace

    def execute(self, position, block, used, packet):
        """Returns the block's result, or None if it drops the packet."""
        function = self.case.functions[position]
        seen = [block.type, block.reads, block.config, block.configured and self.case.configs.get(function), used]
        for name in ("layout", *block.reads):
            yield
            seen.append(packet.holder(name)[name])
        tables = [(function, table) for table in block.state]
        result = digest(seen, [self.trace.state.get(table) for table in tables])
        for table in tables:
            yield
            self.trace.state[table] = result
        if block.alerts and result % 3:
            self.trace.alerts[len(self.trace.packets), position, block.type, result] += 1
        if block.gives_label and not self.reverse:
            choices = (None, *self.case.behaviours[function].labels)
            self.labels[position] = choices[digest(result, "label") % len(choices)]
        if block.drops and digest(result, "drop") % 7 == 0:
            return None
        for name in block.writes:
            if digest(result, name) % 4:
                yield from write(packet, name, digest(name, result) % WORD)
        if block.reshapes or "length" in block.writes:
            for name in ("layout", *FIELDS):
                yield
                packet.holder(name)[name] = digest(result, packet.holder(name)[name]) % WORD
        return result


def write(packet, name, value):
    yield
    old, packet.holder(name)[name] = packet.holder(name)[name], value
    for checksum, covered in CHECKSUMS.items():
        if name in covered:
            before = packet.header[checksum]
            yield
            packet.header[checksum] = (before + value - old) % WORD


def finish(steps):
    while True:
        try:
            next(steps)
        except StopIteration as stop:
            return stop.value


class Sequential(Machine):
    """The chain as its tenant wrote it. It uses nothing of the compiler."""

    def send(self, packet, reverse):
        self.reverse = reverse
        functions = self.case.functions
        for position, name in sorted(enumerate(functions), reverse=reverse):
            branch = next((branch for branch in self.case.branches if name in branch.to), None)
            if branch and self.labels.get(functions.index(branch.source)) != branch.label:
                continue
            results = {}
            for block in self.case.blocks[name]:
                if block.direction != ("forward" if reverse else "reverse"):
                    used = [results[kind] for kind in block.uses]
                    results[block.type] = finish(self.execute(position, block, used, packet))
                    if results[block.type] is None:
                        return position, block.type, reverse
        return None


def true_blocks(behaviour):
    """What a function really runs. One that declares nothing does everything."""
    if behaviour.blocks:
        return behaviour.blocks
    access = {"reads": "packet", "reshapes": True, "drops": True, "alerts": True, "stateful": True}
    access = behaviour.actions.model_dump() if behaviour.actions else access
    state = ["all"] if access.pop("stateful") else []
    return [Block(type="whole_function", state=state, gives_label=bool(behaviour.labels), **access)]


class Compiled(Machine):
    """Runs a graph, and lets `random` choose how the lanes of each stage interleave."""

    def __init__(self, case, graph, random):
        super().__init__(case)
        self.graph, self.random = graph, random
        self.hosts = graph.hosts or [0] * len(graph.functions)

    def send(self, packet, reverse):
        self.reverse = reverse
        self.pipeline = self.graph.reverse if reverse else self.graph.forward
        self.results = {}
        at = self.follow(self.pipeline.entry)
        while at is not None:
            stage = self.pipeline.stages[at]
            if culprit := self.run_stage(stage, packet):
                return culprit
            at = self.follow(stage.edges)
        return None

    def follow(self, edges):
        return next(e.to for e in edges if e.label is None or self.labels.get(e.label.position) == e.label.name)

    def require_one_server(self, *indices):
        positions = [self.pipeline.nodes[index].position for index in indices]
        hosts = set(self.hosts[min(positions) : max(positions) + 1])
        if len(hosts) > 1 or None in hosts:
            raise BrokenGraphError(f"positions {positions} are not in one visit to a server")

    def run_stage(self, stage, packet):
        if len(stage.lanes) > 1:
            self.require_one_server(*(index for lane in stage.lanes for index in lane.nodes))
        original = dict(packet.header)
        views = [packet.copy_header() if lane.copy else packet for lane in stage.lanes]
        verdicts = self.interleave([self.run_lane(lane, view) for lane, view in zip(stage.lanes, views, strict=True)])
        for lane, view in zip(stage.lanes, views, strict=True):
            for name in lane.takes:
                packet.header[name] = view.header[name]
            for name in lane.adds:
                packet.header[name] = (packet.header[name] + view.header[name] - original[name]) % WORD
        return next(filter(None, verdicts), None)

    def run_lane(self, lane, packet):
        for index in lane.nodes:
            node = self.pipeline.nodes[index]
            for used in node.uses:
                if self.pipeline.runs_as[used] != used:
                    self.require_one_server(used, self.pipeline.runs_as[used])
                if self.pipeline.runs_as[used] not in self.results:
                    raise BrokenGraphError(f"node {index} needs the result of node {used}, which is not there")
            used = [self.results[self.pipeline.runs_as[used]] for used in node.uses]
            result = yield from self.execute(node.position, node.block, used, packet)
            if result is None:
                return node.position, node.block.type, self.reverse
            self.results[index] = result
        return None

    def interleave(self, lanes):
        """Runs the lanes last first, in lockstep, or a step at a time at random."""
        style = self.random.choice(["last first", "lockstep", "random"])
        verdicts, running = [None] * len(lanes), list(range(len(lanes)))
        while running:
            turn = {"last first": len(running) - 1, "lockstep": 0}.get(style)
            lane = running.pop(self.random.randrange(len(running)) if turn is None else turn)
            try:
                next(lanes[lane])
                running.append(lane)
            except StopIteration as stop:
                verdicts[lane] = stop.value
        return verdicts
