"""Wall time and CPU time, and the table that they make."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median

import psutil

from benchmarks.survey.inputs import GROWTH, SIZES

INTERFACES = "CLI", "Python", "REST", "Browser"
_COMMAND = Path(sys.executable).with_name("nfweave")
_ROUNDS, _ENOUGH_SECONDS = 5, 0.3


def cpu_seconds(pid):
    """Of the process, and of the children that it has waited for. Its own clock is finer than /proc's ticks."""
    with suppress(OSError, psutil.Error):
        times = psutil.Process(pid).cpu_times()
        return time.clock_gettime(~pid << 3 | 2) + times.children_user + times.children_system
    return 0


def family(pid):
    return [pid, *(each.pid for each in psutil.Process(pid).children(recursive=True))]


def command(*arguments, **environment):
    done = subprocess.run(
        [_COMMAND, *map(str, arguments)], capture_output=True, text=True, env=os.environ | environment
    )
    if done.returncode not in (0, 3):
        raise RuntimeError(f"nfweave {' '.join(map(str, arguments))}: {done.stderr}")
    return done.stdout


class Survey:
    """Each figure is added to the file at once, and takes the place of an earlier one."""

    def __init__(self, path, size, only):
        self._path, self._size, self._only = path, size, re.compile(only)
        self.failed = False

    def wants(self, feature, interface):
        return bool(self._only.search(f"{feature} {interface}"))

    def repeat(self, feature, interface, work, processes=None):
        """For work that changes nothing. If it is short, it is given the median of a few rounds."""
        if self.wants(feature, interface):
            rounds = []
            while len(rounds) < _ROUNDS and sum(cpu for cpu, _ in rounds) < _ENOUGH_SECONDS:
                with _clocks(rounds, processes):
                    work()
            self._keep(feature, interface, *map(median, zip(*rounds, strict=True)))

    @contextmanager
    def once(self, feature, interface, processes=None):
        """For work that later work depends on, so it is done even if it is not wanted."""
        with _clocks(rounds := [], processes):
            yield
        if self.wants(feature, interface):
            self._keep(feature, interface, *rounds[0])

    @contextmanager
    def going_on(self):
        """A feature that fails does not cost the others their figures."""
        try:
            yield
        except Exception as error:
            print(f"FAILED: {type(error).__name__}: {str(error)[:1000]}", flush=True)
            self.failed = True

    def _keep(self, feature, interface, cpu, wall):
        print(f"{self._size:6} {interface:8} {feature:48} {cpu:8.3f} s CPU {wall:8.3f} s", flush=True)
        row = {"feature": feature, "interface": interface, "size": self._size, "cpu": cpu, "wall": wall}
        with self._path.open("a") as file:
            print(json.dumps(row | {"load": os.getloadavg()[0]}), file=file)


@contextmanager
def _clocks(rounds, processes):
    """`processes` gives those that count. By default they are this one and its descendants."""
    pids = (processes or (lambda: family(os.getpid())))()
    cpu, began = sum(map(cpu_seconds, pids)), time.perf_counter()
    yield
    wall = time.perf_counter() - began
    pids = (processes or (lambda: family(os.getpid())))()
    rounds.append((sum(map(cpu_seconds, pids)) - cpu, wall))


def _shown(seconds):
    return f"{seconds:.0f}" if seconds >= 10 else f"{seconds:.2g}" if seconds >= 0.01 else f"{seconds:.3f}"


def table(path):
    """Markdown. A cell is in bold if its CPU time grew faster than the input."""
    rows = {}
    for row in map(json.loads, path.read_text().splitlines()):
        rows.setdefault(row["feature"], {}).setdefault(row["interface"], {})[row["size"]] = row

    def cell(sizes):
        found = [sizes[size] for size in SIZES if size in sizes]
        text = " / ".join(f"{_shown(each['cpu'])} ({_shown(each['wall'])})" for each in found)
        return f"**{text}**" if found and found[-1]["cpu"] > GROWTH * found[0]["cpu"] else text

    lines = [["CPU s (wall s), small / large", *INTERFACES], ["---"] * (1 + len(INTERFACES))]
    lines += [[feature, *(cell(each.get(name, {})) for name in INTERFACES)] for feature, each in rows.items()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
