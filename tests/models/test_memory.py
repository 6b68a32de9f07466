import subprocess
import sys

_SERVER = """
import threading, weakref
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
