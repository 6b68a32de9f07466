import pytest

from tests.p4.hosted import Hypervisor


@pytest.fixture(scope="module")
def hypervisor():
    with Hypervisor() as running:
        free = running.call("counts")["free_buffers"]
        yield running
        assert running.call("counts")["free_buffers"] == free
        assert running.stop() == 0, running.last_words()
