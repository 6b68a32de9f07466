"""Whether a lab's long-lived processes grow: in memory, threads or open files."""

import re
import time
from collections import defaultdict
from contextlib import suppress
from statistics import median

import psutil

from nfweave.lab import control

_ALLOWED = {"MB": (1, 0.01), "threads": (3, 0), "files": (4, 0)}
"""From one quarter to the next: the larger of so many, and this share."""
_FEWEST_SAMPLES = 4


class Growth:
    def __init__(self, lab):
        with control.connect(lab.name) as connection:
            self._keeper = psutil.Process(control.peer(connection))
        self._samples = defaultdict(list)
        self._count, self._began, self._cpu = 0, time.monotonic(), self._cpu_seconds()

    def sample(self):
        """Memory is what is resident and not mapped from a file or shared."""
        self._count += 1
        for each in self._processes():
            with suppress(psutil.NoSuchProcess):
                memory = each.memory_info()
                self._samples[each].append(((memory.rss - memory.shared) / 1e6, each.num_threads(), each.num_fds()))

    def report(self):
        """Gives what has kept growing through the last three quarters of its life. One step is no leak."""
        cores = (self._cpu_seconds() - self._cpu) / (time.monotonic() - self._began)
        print(f"\nThe lab used {cores:.2f} of a core. What has lived for a third of the run or more, by quarter:")
        failures, fewest = [], max(self._count / 3, _FEWEST_SAMPLES)
        old = {each: samples for each in self._processes() if len(samples := self._samples[each]) >= fewest}
        for process, samples in old.items():
            quarter, name, words = len(samples) // 4, _name(process), []
            for (unit, (amount, share)), series in zip(_ALLOWED.items(), zip(*samples, strict=True), strict=True):
                early, middle, late = (median(series[-back * quarter :][:quarter]) for back in (3, 2, 1))
                words.append(f"{early:6.1f}{middle:6.1f}{late:6.1f} {unit}")
                if min(middle - early, late - middle) > max(amount, share * early):
                    failures.append(f"{name} grew from {early:.1f} to {late:.1f} {unit}")
            print(f"  {name:34}{len(samples) / self._count:5.0%} of it  {'  '.join(words)}")
        return failures if old else ["the run was too short to judge memory"]

    def _processes(self):
        return [self._keeper, *self._keeper.children(recursive=True)]

    def _cpu_seconds(self):
        """With that of children that have ended, and of this process."""
        return sum(sum(each.cpu_times()[:4]) for each in self._processes()) + time.process_time()


def _name(process):
    line = " ".join(process.cmdline())
    found = re.search(r"-m (nfweave\S*)(?: (agent) --listen=\S*/(\S+)\.sock)?", line)
    return " ".join(filter(None, found.groups())).removeprefix("nfweave.") if found else process.name()
