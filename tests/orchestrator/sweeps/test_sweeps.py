"""Whole sweeps: the command and the Python call, on this machine and on a Dask scheduler."""

import csv
import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import pandas as pd
import psutil
import pytest
import yaml

from nfweave import InputError
from nfweave.api.sweep import sweep
from nfweave.api.timeline import timeline
from tests.builders import chain, line, solve
from tests.manual import example
from tests.orchestrator.sweeps.processes import COMMAND, dask_cluster, gone, without_times
from tests.waiting import until

# It logs each run, and waits at one seed for as long as a file is there.
PLUGIN = """
import os, pathlib, time
from nfweave.solvers.baselines.staged import Hyper
print("imported")

class Watched(Hyper):
    def __init__(self, folder, stall=0, fail=0):
        super().__init__()
        self.folder, self.stall, self.fail = pathlib.Path(folder), stall, fail

    def solve(self, workspace):
        with (self.folder / "log").open("a") as log:
            print(workspace.seed, os.getpid(), os.getppid(), file=log)
        while workspace.seed == self.stall and (self.folder / "stall").exists():
            time.sleep(0.02)
        if workspace.seed == self.fail:
            raise ValueError(pathlib.Path(__file__).with_name("words.txt").read_text())
        super().solve(workspace)
"""


@pytest.fixture
def study(write, tmp_path):
    """Writes a study whose scenario, demands and solver are all files."""
    write("mine.py", PLUGIN)
    write("words.txt", "=no good")
    write("matrix.csv", "source,destination,rate\na,c,3\nb,c,5\n")
    write("net.json", json.dumps(line(demands={"file": "matrix.csv", "unit": "Gbps", "functions": ["f"]})))

    def write_study(options=None, **keys):
        options = {"folder": str(tmp_path)} | (options or {})
        solver = {"use": "mine.py:Watched", "name": "mine", "options": options, "files": "words.txt"}
        grid = {"scenarios": "net.json", "solvers": [solver], "seeds": 4, "simulate": False}
        return write("study.json", json.dumps(grid | keys))

    return write_study


def logged(folder):
    """Each run that has started: its seed, its process, and that one's parent."""
    log = folder / "log"
    return [tuple(map(int, each.split())) for each in log.read_text().splitlines()] if log.exists() else []


@contextmanager
def stalled_at(seed, path, *arguments):
    """The running command, and the process and worker of the run that waits."""
    (path.parent / "stall").touch()
    command = [COMMAND, "sweep", path, "--out", path.parent / "out", "--json", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as client:
        try:
            (run,) = until(lambda: [each for each in logged(path.parent) if each[0] == seed])
            yield client, psutil.Process(run[1]), run[2]
        finally:
            client.kill()


@pytest.mark.slow
def test_the_manuals_study_gives_the_rows_that_planning_gives(tmp_path):
    (tmp_path / "study.yaml").write_text(example("guides/researcher.md", "yaml", "# study.yaml"))
    done = subprocess.run([COMMAND, "sweep", "study.yaml"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "36 runs done" in done.stdout
    runs = pd.read_parquet(tmp_path / "study-results/sweep-runs.parquet")
    assert runs.nfweave_version.str.fullmatch(r"[\d.]+\+[0-9a-f]{12}").all()
    for solver in ("joint", "hyper"):
        plan = solve("example:starter", solver=solver, time_limit=1)
        row = runs.query("demand == 1 and seed == 1 and solver == @solver and `devices.fpga.cost` == 3").squeeze()
        assert (row.cost, row.accepted, row.offered_bps) == (plan.cost, 2 - len(plan.refused), 3.2e9)
    assert (tmp_path / "study-results/sweep-cost-2.png").read_bytes().startswith(b"\x89PNG")
    # As a script with no __main__ guard.
    script = example("reference/timelines.md", "python")
    (tmp_path / "script.py").write_text(script)
    assert "online" in subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, text=True)


@pytest.mark.slow
def test_the_manuals_timelines_meet_the_same_requests_and_refuse_more_under_load(write):
    path = write("load.yaml", example("guides/researcher.md", "yaml", "# study of load"))
    result = sweep(path)
    runs = result.tables["runs"]
    assert (result.answer.failed, runs.requests_digest.nunique()) == (0, len(runs) // 2)
    assert set(runs.groupby(["workload.arrivals", "seed"]).requests_digest.nunique()) == {1}
    chart = result.page.sections[0]
    assert (chart.name, chart.x.title) == ("acceptance", "workload.arrivals (/h)")
    assert [(each.label, each.y[0] > each.y[-1]) for each in chart.series] == [("online", True), ("hyper", True)]
    scenario = yaml.safe_load(path.read_text())["scenarios"][0]
    scenario["workload"]["arrivals"] = runs["workload.arrivals"].iloc[-1]
    alone = timeline(scenario, solver="hyper", seed=3).answer.summary.model_dump()
    assert without_times([alone])[0].items() <= result.answer.runs[-1].items()


@pytest.mark.slow
def test_a_failed_run_is_a_row_and_exit_status_3_and_is_tried_again(study, tmp_path):
    path = study({"fail": 2}, parameters={"name": ["=1+1"]})
    command = [COMMAND, "sweep", path, "--out", tmp_path, "--format", "csv", "--workers", "1", "--json"]
    done = subprocess.run(command, capture_output=True, text=True)
    answer = json.loads(done.stdout)
    assert (done.returncode, answer["failed"], answer["summary"][0]["runs"]) == (3, 1, 3)
    with (tmp_path / "sweep-runs.csv").open(newline="") as stream:
        rows = list(csv.DictReader(stream))
    assert [(row["name"], row["seed"], row["accepted"]) for row in rows[:2]] == [
        ("'=1+1", "1", "2"),
        ("'=1+1", "2", ""),
    ]
    assert rows[1]["error"] == "mine.py:17: the solver 'Watched' failed: ValueError: =no good"
    assert sweep(path, out=tmp_path).answer.reused == 3
    assert sorted(seed for seed, *_ in logged(tmp_path)) == [1, 2, 2, 3, 4]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT], ids=lambda how: how.name)
@pytest.mark.slow
def test_a_killed_sweep_leaves_no_process_and_resumes(study, tmp_path, how):
    path = study({"stall": 4})
    with stalled_at(4, path, "--workers", "1") as (client, run, _):
        with pytest.raises(InputError, match="another sweep is using this folder"):
            sweep(path, out=tmp_path / "out")
        finished = len(logged(tmp_path)) - 1
        client.send_signal(how)
        assert "Traceback" not in client.communicate()[1]
        until(lambda: gone(run))
    (tmp_path / "stall").unlink()
    answer = sweep(path, out=tmp_path / "out").answer
    assert (answer.reused, answer.failed) == (finished, 0)
    assert sorted(seed for seed, *_ in logged(tmp_path)) == [1, 2, 3, 4, 4]


def test_a_result_is_reused_only_while_its_inputs_stand(study, write, tmp_path):
    def reused(**keys):
        return sweep(study(**{"seeds": 1, "plot": {"figures": "devices"}} | keys), out=tmp_path / "out").answer.reused

    assert (reused(), reused(seeds=2, parameters={"max_utilization": 0.8}, timeout="1h")) == (0, 1)
    write("matrix.csv", "source,destination,rate\na,c,3\nb,c,6\n")
    assert reused() == 0
    write("mine.py", PLUGIN + "# edited\n")
    assert reused() == 0
    assert reused(time_limit="9s", plot={"figures": "instances"}) == 0
    assert [path.name for path in (tmp_path / "out").glob("*.png")] == ["sweep-instances.png"]


def test_no_input_is_overwritten(study, tmp_path):
    path = study().rename(tmp_path / "sweep.json")
    with pytest.raises(InputError, match="this input would be overwritten"):
        sweep(path, out=tmp_path)
    assert not logged(tmp_path)


def test_a_class_from_python_travels_and_its_random_numbers_follow_the_seed():
    import random

    from nfweave.solvers.baselines.staged import Hyper

    class Fickle(Hyper):
        def order(self, chains):
            return [each for each in chains if random.random() < 0.5]

    scenario = line(*(chain(f"c{number}", rate="10Mbps") for number in range(20)))
    grid = {"scenarios": [scenario], "solvers": [Fickle, "exact"], "seeds": [5, 6], "simulate": False}
    runs = sweep(grid | {"time_limit": "1s"}).tables["runs"]
    kept = [sum(draws.random() < 0.5 for _ in range(20)) for draws in map(random.Random, (5, 6))]
    assert list(runs.accepted) == [*kept, 20, 20]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with dask_cluster(tmp_path_factory.mktemp("cluster"), workers=2) as running:
        yield running


def test_a_cluster_stops_the_run_of_a_client_that_was_killed(cluster, study):
    with stalled_at(1, study({"stall": 1}, seeds=1), "--scheduler", cluster.address) as (client, run, _):
        client.kill()
        assert until(lambda: gone(run))


def test_a_cluster_needs_no_files_and_survives_a_killed_worker(cluster, study, tmp_path):
    path = study({"stall": 3}, seeds=8, simulate=True, parameters={"simulation.duration": "2ms"})
    with stalled_at(3, path, "--scheduler", cluster.address) as (client, run, worker):
        hidden = [each.rename(each.with_suffix(".gone")) for each in map(tmp_path.joinpath, ("mine.py", "matrix.csv"))]
        next(each for each in cluster.workers if each.pid == worker).kill()
        until(lambda: gone(run))
        (tmp_path / "stall").unlink()
        answer = json.loads(client.communicate()[0])
        assert client.returncode == 0
    assert {parent for seed, _, parent in logged(tmp_path) if seed == 3} == {each.pid for each in cluster.workers}
    assert not any(psutil.Process(each.pid).children() for each in cluster.workers if each.poll() is None)
    for each, suffix in zip(hidden, (".py", ".csv"), strict=True):
        each.rename(each.with_suffix(suffix))
    alone = sweep(path, workers=1).answer.runs
    assert without_times(answer["runs"]) == without_times(alone)
    assert len({row["simulated_p99_us"] for row in alone}) > 1


def test_a_worker_with_another_nfweave_is_refused(cluster, study, tmp_path):
    (other := tmp_path / "site/nfweave-0.0.7.dist-info").mkdir(parents=True)
    (other / "METADATA").write_text("Name: nfweave\nVersion: 0.0.7\n")
    (worker,) = cluster.add_workers(1, env=os.environ | {"PYTHONPATH": str(other.parent)})
    with pytest.raises(InputError, match=r"the worker tcp://127\.0\.0\.1:\d+ has nfweave 0\.0\.7\+"):
        sweep(study(), scheduler=cluster.address)
    worker.kill()
    assert not logged(tmp_path)


def test_losing_the_scheduler_ends_the_sweep_with_a_message(study, tmp_path):
    (tmp_path / "cluster").mkdir()
    with (
        dask_cluster(tmp_path / "cluster", workers=1) as doomed,
        stalled_at(2, study({"stall": 2}), "--scheduler", doomed.address) as (client, run, _),
    ):
        doomed.scheduler.kill()
        message = client.communicate()[1]
        assert ("the Dask scheduler has gone" in message, "Traceback" in message) == (True, False), message
        assert client.returncode == 2
        until(lambda: gone(run))


def test_an_address_that_no_scheduler_has_is_bad_input(study, monkeypatch):
    monkeypatch.setattr("nfweave.orchestrator.sweeps.cluster._CONNECT_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for address in (f"127.0.0.1:{closed.getsockname()[1]}", "nonsense://127.0.0.1:1", "127.0.0.1:port"):
            with pytest.raises(InputError, match="no Dask scheduler answers"):
                sweep(study(), scheduler=address)
