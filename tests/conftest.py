import os
import signal
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")
# A shell's background job ignores SIGINT, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    cases = Counter()
    for item in items:
        if marker := item.get_closest_marker("slow_after"):
            cases[item.function] += 1
            if cases[item.function] > marker.args[0]:
                item.add_marker("slow")


@pytest.fixture(scope="session")
def data():
    """The folder of public topologies, demands and packing instances."""
    if "NFWEAVE_DATA" not in os.environ:
        pytest.skip("NFWEAVE_DATA names no folder of public data")
    return Path(os.environ["NFWEAVE_DATA"])


@pytest.fixture
def write(tmp_path):
    def write_file(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file
