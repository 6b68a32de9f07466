"""The runner, on calls that have nothing to do with networks."""

import os
import signal
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path

import psutil
import pytest
from scipy import stats

from nfweave import InputError
from nfweave.orchestrator.sweeps.journal import JOURNAL_NAME, open_journal
from nfweave.orchestrator.sweeps.runner import run_all
from nfweave.orchestrator.sweeps.summary import interval, summarise


def test_each_kind_of_failure_is_an_outcome_and_only_failures_are_done_again(tmp_path):
    def dies_once():
        if not (mark := tmp_path / "died").exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return "second try"

    def noisy():
        import numpy as np

        print("not part of the answer")
        return {"values": np.arange(2), "threads": os.environ["OPENBLAS_NUM_THREADS"], "read": sys.stdin.read()}

    calls = [noisy, dies_once, lambda: 1 / 0, partial(sys.exit, 4), object, partial(os._exit, 7)]
    calls += [lambda: sum(range(10**15)), partial(pow, 2, 70)]
    before = psutil.Process().children()
    with open_journal(tmp_path) as journal:
        outcomes = run_all(calls, journal=journal, workers=2, timeout=2)
    assert set(psutil.Process().children()) <= set(before)
    values = [{"values": [0, 1], "threads": "1", "read": ""}, "second try", *[None] * 5, 2**70]
    assert [outcome.value for outcome in outcomes] == values
    errors = "ZeroDivisionError", "SystemExit: 4", "but not object", "last with status 7", "timeout of 2 s"
    assert all(words in outcome.error for words, outcome in zip(errors, outcomes[2:7], strict=True))
    with open_journal(tmp_path) as journal:
        again = run_all(calls[:3], journal=journal)
    assert [(each.value, each.reused) for each in again] == [(values[0], True), (values[1], True), (None, False)]


def test_nothing_listens_beyond_the_loopback_address_and_there_is_no_dashboard():
    def look():
        import urllib.error
        import urllib.request

        import psutil

        sockets = [each.laddr for each in psutil.Process().parent().net_connections() if each.status == "LISTEN"]
        pages = []
        for address in sockets:
            try:
                opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
                pages.append(opener.open(f"http://127.0.0.1:{address.port}/info/main/workers.html", timeout=0.3).status)
            except urllib.error.HTTPError as error:
                pages.append(error.code)
            except Exception:  # one of Dask's own ports
                pass
        return sorted({address.ip for address in sockets}), sorted(set(pages))

    assert run_all([look])[0].value == [["127.0.0.1"], [404]]


def test_a_kernel_is_compiled_by_one_process_and_the_wait_is_not_timed(tmp_path, monkeypatch):
    (tmp_path / "fresh_kernel.py").write_text(
        "import os, pathlib, time, numba\n"
        "from numba.extending import overload\n"
        "def slow(x): pass\n"
        "@overload(slow)\n"
        "def _(x):\n"
        "    time.sleep(3)\n"
        "    return lambda x: 2 * x\n"
        "@numba.njit(cache=True)\n"
        "def double(x):\n"
        "    return slow(x)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)

    def run(number):
        from fresh_kernel import double

        return [double(number), sum(double.stats.cache_misses.values()), os.getpid()]

    outcomes = run_all([partial(run, 1), partial(run, 2)], workers=2, timeout=2.5)
    results, misses, processes = zip(*(outcome.value for outcome in outcomes), strict=True)
    assert (results, sum(misses), len(set(processes))) == ((2, 4), 1, 2)


SCRIPT = """
import sys
import nfweave
from nfweave.orchestrator.sweeps.identity import Packed, fingerprint
from nfweave.solvers.plugins import Plugin

LIMIT = int(sys.argv[1])

class Mine(Plugin):
    def admit(self, chain, workspace):
        return super().order([name for name in {"a", "b", "c", "d"} if len(name) < LIMIT])

print(fingerprint((Mine, Packed(nfweave.load("example:regional-isp"))))[0])
"""


def test_a_fingerprint_is_the_same_in_every_process_and_follows_what_a_class_uses(write):
    command = [sys.executable, write("script.py", SCRIPT)]
    same, again, other = (
        subprocess.check_output([*command, limit], env=os.environ | {"PYTHONHASHSEED": seed})
        for limit, seed in ("11", "12", "21")
    )
    assert same == again != other


def test_editing_a_module_that_a_call_names_repeats_the_call(tmp_path, monkeypatch):
    (source := tmp_path / "my_experiment.py").write_text("def run():\n    return 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    from my_experiment import run

    with open_journal(tmp_path) as journal:
        first, same = (run_all([run], journal=journal)[0] for _ in range(2))
        source.write_text("def run():\n    return 22\n")
        (edited,) = run_all([run], journal=journal)
        monkeypatch.setattr("nfweave.orchestrator.sweeps.runner.versions", lambda: {"nfweave": "0.0.1"})
        with pytest.raises(InputError, match=r"a worker has nfweave .* and this is 0\.0\.1"):
            run_all([run], journal=journal)
    assert [(each.value, each.reused) for each in (first, same, edited)] == [(1, False), (1, True), (22, False)]


def test_bad_calls_and_journals_are_explained(tmp_path):
    with pytest.raises(InputError, match="cannot be sent to a worker"):
        run_all([partial(print, threading.Lock())])
    with pytest.raises(InputError, match="0 workers"):
        run_all([], workers=0)
    with open_journal(tmp_path), pytest.raises(InputError, match="another sweep"), open_journal(tmp_path):
        pass
    Path(tmp_path, JOURNAL_NAME).write_text("not a database\n" * 100)
    with pytest.raises(InputError, match="delete it"), open_journal(tmp_path):
        pass


def test_intervals_are_students_and_leave_failed_runs_out():
    values = [9.5, 11.0, 10.2, 12.9]
    expected = stats.ttest_1samp(values, 0).confidence_interval(0.95)
    assert interval(values) == pytest.approx((10.9, expected.low, expected.high))
    assert (interval([]), interval([3]), interval([0.1] * 3)) == ((None,) * 3, (3, None, None), (0.1,) * 3)
    assert interval([0.1, 0.9], most=1) == (0.5, 0, 1)
    rows = [{"at": 1, "y": 2}, {"at": 1, "y": 50, "error": "late"}, {"at": 2, "y": None}]
    assert [(row["runs"], row["failed"], row["y"]) for row in summarise(rows, ["at"], {"y": 99})] == [
        (1, 1, 2),
        (1, 0, None),
    ]
