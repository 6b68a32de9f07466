"""The catalogue's P4 functions on the plain interpreter, as a target for the conformance suite."""

from array import array
from collections import Counter
from contextlib import contextmanager

from nfweave.lab.replay.targets import Tally
from nfweave.models.abilities import ABLE
from nfweave.models.holdings import Role
from nfweave.models.p4 import ir
from nfweave.models.p4.functions import HOSTS
from nfweave.models.p4.interpreter import Interpreter


class Function:
    """A program with its host side. It is that one's Memory too."""

    def __init__(self, name, settings=None, flows=4096, hashes=(0, 1 << 16), bps=0):
        self._make = lambda settings: HOSTS[name](Role(name, settings, bps), [hashes], flows)
        self.host = self._make(settings)
        self.switch = Interpreter(self.host.program, self.host.contents)
        self.time, self.alerts, self.punted = 1, [], 0

    def configure(self, settings, tentative=False):
        self.host = self._make(settings)
        self.switch.contents = self.host.contents
        if not tentative:
            self.host.settle(self)

    def send(self, frame, reverse=False):
        packets, digests = self.switch.process(frame, 1 + reverse, self.time)
        if packets and packets[0][0] == ir.HOST_PORT:
            self.punted += 1
            if self.host.admit(self, [(packets[0][1], reverse)]) != [None]:
                return None
            packets, digests = self.switch.process(packets[0][1], 1 + reverse, self.time)
        self.alerts += filter(None, (self.host.heard(self, *each) for each in digests))
        assert [port for port, _ in packets] in ([], [0])
        return packets[0][1] if packets else None

    def read(self, register, start=0, count=None):
        count = self.switch.program.registers[register].size - start if count is None else count
        held, cells = self.switch.registers[register], array("Q", bytes(8 * count))
        for index in held if count > len(held) else range(start, start + count):
            if start <= index < start + count:
                cells[index - start] = held.get(index, 0)
        return cells

    def rows(self, registers, indices):
        return [tuple(each[0] for each in self.read_together(registers, index, 1)) for index in indices]

    def stamped(self, register, since):
        span = self.now() - since if since else 1 << 32
        return [index for index, cell in enumerate(self.read(register)) if cell and (cell - since) % (1 << 32) <= span]

    def read_together(self, registers, start=0, count=None):
        return [self.read(name, start, count) for name in registers]

    def counter(self, name):
        cells = (self.switch.counters[name].get(n, (0, 0)) for n in range(self.switch.program.counters[name].size))
        return tuple(array("Q", column) for column in zip(*cells, strict=True))

    def swap(self, groups):
        registers, written = self.switch.registers, []
        for group in groups:
            assert all(index < self.switch.program.registers[name].size for name, index, _, _ in group)
            written.append(all(old in (None, registers[name].get(index, 0)) for name, index, old, _ in group))
            for name, index, _, new in group if written[-1] else ():
                registers[name][index] = new
        return written

    def now(self):
        return self.time


class Rig:
    def __init__(self, trial):
        self.functions = {
            name: Function(name, trial.configs.get(name), trial.flows, trial.hashes, trial.bps)
            for name in trial.functions
        }

    def configure(self, configs):
        for name, each in self.functions.items():
            each.configure(configs.get(name))

    def send(self, packets):
        left = []
        for frame, reverse, time in packets:
            self._at(time)
            for each in list(self.functions.values())[:: -1 if reverse else 1]:
                frame = frame and each.send(frame, reverse)
            left.append(frame)
        return left

    def _at(self, time):
        for each in self.functions.values():
            each.time = time // 1000

    def tally(self):
        functions = self.functions.items()
        drops = {(name, reason): n for name, each in functions for reason, n in each.host.drops(each).items()}
        return Tally(Counter(drops), Counter(), +Counter({name: len(each.alerts) for name, each in functions}))

    def records(self, function):
        return self.functions[function].host.records(self.functions[function])

    def migrate(self, function, now, arriving):
        self._at(now)
        self.functions[function].host.migrate(self.functions[function], arriving)


class Interpreted:
    functions, abilities = tuple(HOSTS), ABLE["p4"]

    @contextmanager
    def rig(self, trial):
        yield Rig(trial)
