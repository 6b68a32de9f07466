import gc
import subprocess
import sys

import nfweave

_SERVER = """
import threading, weakref
import nfweave
from nfweave.models.memory import collect_steadily

class Table: ...

collect_steadily(shortest_rest=0.01)
for _ in range(2):
    table, gone = Table(), threading.Event()
    table.itself = table
    weakref.finalize(table, gone.set)
    del table
    print(gone.wait(20))
"""


def test_an_idle_server_frees_its_dead_cycles():
    assert subprocess.check_output([sys.executable, "-c", _SERVER], text=True).split() == ["True", "True"]


def test_a_call_leaves_its_callers_setting_as_it_was():
    before, seen = gc.get_threshold(), []
    gc.set_threshold(700, 10, 10)
    try:
        nfweave.plan(
            "example:starter", solver="online", simulate=False, progress=lambda *_: seen.append(gc.get_threshold())
        )
        assert min(seen) > gc.get_threshold() == (700, 10, 10)
    finally:
        gc.set_threshold(*before)
