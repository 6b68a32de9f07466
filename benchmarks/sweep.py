"""A sweep on a real Dask scheduler: two workers against one, and with a worker killed. Or many tiny runs.

    python -m benchmarks.sweep [--seeds 4]
    python -m benchmarks.sweep --tiny 1000 4000 16000

Times are those of the whole command, from its start to its report.
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

import nfweave
from tests.builders import chain, line
from tests.orchestrator.sweeps.processes import COMMAND, dask_cluster, without_times


class Timed(NamedTuple):
    seconds: float
    peak_mb: float
    answer: dict[str, Any]


def timed(study: dict[str, Any], folder: Path, *options: str, meanwhile: Callable[[float], object] = float) -> Timed:
    """`meanwhile` is told the seconds that have passed."""
    folder.mkdir(exist_ok=True)
    (folder / "study.json").write_text(json.dumps(study))
    command = [COMMAND, "sweep", "study.json", "--out", ".", *options]
    started, peak = time.monotonic(), 0
    with psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as client:
        while client.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, client.memory_info().rss)
            meanwhile(time.monotonic() - started)
            time.sleep(0.05)
        seconds = time.monotonic() - started
        if client.returncode:
            raise SystemExit(f"the sweep ended with status {client.returncode}:\n{client.stderr.read()}")
    return Timed(seconds, peak / 2**20, json.loads((folder / "sweep.json").read_text()))


def on_a_cluster(folder: Path, seeds: int) -> None:
    study = {
        "scenarios": ["example:abilene"],
        "parameters": {"demand": [0.5, 1, 1.5, 2]},
        "solvers": ["joint", "online", "hyper", "nfp"],
        "seeds": seeds,
        "time_limit": "2s",
    }
    for solver in study["solvers"]:
        # So that the first sweep does not pay for compilation.
        nfweave.plan("example:abilene", solver=solver, time_limit=0.2)
    (folder / "cluster").mkdir()
    with dask_cluster(folder / "cluster", workers=1) as cluster:
        address = "--scheduler", cluster.address
        one = timed(study, folder / "one", *address)
        print(f"one worker: {len(one.answer['runs'])} runs in {one.seconds:.1f} s", flush=True)
        (second,) = cluster.add_workers(1)
        two = timed(study, folder / "two", *address)
        print(f"two workers: {two.seconds:.1f} s, {one.seconds / two.seconds:.2f} times as fast", flush=True)
        killed = timed(study, folder / "killed", *address, meanwhile=lambda t: t > two.seconds / 2 and second.kill())
        print(f"two workers, one killed after {two.seconds / 2:.0f} s: {killed.seconds:.1f} s")
        if second.poll() is None:
            raise SystemExit("the sweep ended before the worker was killed")
    first, *others = (without_times(each.answer["runs"]) for each in (one, two, killed))
    if any(rows != first for rows in others):
        raise SystemExit(
            f"the results differ. {' '.join(n for each in (one, two, killed) for n in each.answer['notes'])}"
        )
    print("all three give the same results, times aside")


def tiny(folder: Path, runs: int) -> None:
    study = {
        "scenarios": [line(chain())],
        "parameters": {"devices.server.cost": {"from": 1, "to": runs // 10}},
        "solvers": "online",
        "seeds": 10,
        "simulate": False,
    }
    first, again = (timed(study, folder / str(runs)) for _ in range(2))
    print(
        f"{len(first.answer['runs']):,} runs: {first.seconds:.1f} s, {1000 * first.seconds / runs:.1f} ms each, "
        f"{first.peak_mb:.0f} MB in the client; {again.seconds:.1f} s with {again.answer['reused']:,} reused",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--tiny", type=int, nargs="+", metavar="RUNS")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for runs in arguments.tiny or ():
            tiny(Path(folder), runs)
        if not arguments.tiny:
            on_a_cluster(Path(folder), arguments.seeds)


if __name__ == "__main__":
    main()
