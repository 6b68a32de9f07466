"""Fixtures that give a test a Redis of its own, and proxies to it."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from nfweave.models.wiring import Store
from nfweave.state.proxy import StateProxy
from tests.waiting import until

PROGRAM = os.environ.get("NFWEAVE_TEST_STORE", "redis-server")
"""Such as valkey-server."""


class RedisServer:
    """On a private Unix socket. It saves nothing, so it starts again empty. `store` is what a proxy takes."""

    def __init__(self, *options, program=PROGRAM):
        self.folder = Path(tempfile.mkdtemp(prefix="nfweave-redis-"))
        self.socket = self.folder / "socket"
        self.store = Store(address=f"unix:{self.socket}")
        self._program, self._options = program, list(map(str, options))
        self.start()

    def start(self):
        command = [self._program, "--port", "0", "--save", "", "--unixsocket", self.socket, *self._options]
        self.process = subprocess.Popen(command, cwd=self.folder, stdout=subprocess.DEVNULL)
        until(self._listens)

    def _listens(self):
        assert self.process.poll() is None, "redis-server did not start"
        with suppress(OSError), socket.socket(socket.AF_UNIX) as probe:
            probe.connect(str(self.socket))
            return True

    def kill(self):
        self.process.kill()
        self.process.wait()

    def client(self, **options):
        """redis-py, to look behind a proxy's back."""
        import redis

        return redis.Redis(unix_socket_path=str(self.socket), **options)

    def close(self):
        self.kill()
        shutil.rmtree(self.folder)


@pytest.fixture
def redis_server():
    server = RedisServer()
    yield server
    server.close()


@pytest.fixture
def new_proxy(redis_server):
    """Call it once for each device."""
    with ExitStack() as stack:
        yield lambda: stack.enter_context(StateProxy(redis_server.store))
