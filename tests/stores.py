"""Fixtures that give a test a Redis of its own, and proxies to it."""

import os
from contextlib import ExitStack

import pytest

from nfweave.lab.local_store import LocalStore
from nfweave.state.proxy import StateProxy

PROGRAM = os.environ.get("NFWEAVE_TEST_STORE", "redis-server")
"""Such as valkey-server."""


class RedisServer(LocalStore):
    def __init__(self, *options, program=PROGRAM):
        super().__init__(*options, program=program)

    def client(self, **options):
        """redis-py, to look behind a proxy's back."""
        import redis

        return redis.Redis(unix_socket_path=str(self.socket), **options)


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
