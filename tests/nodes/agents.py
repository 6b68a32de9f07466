"""Helpers for tests of agents."""

import pytest

from nfweave.models.agents.channel import endpoint
from nfweave.models.keys import make_keys
from nfweave.models.tls import Tls
from nfweave.nodes.agent.listening import Listener
from nfweave.nodes.agent.server import Agent
from nfweave.southbound.agent import AgentDevice


@pytest.fixture(scope="session", name="keys")
def keys_fixture(tmp_path_factory):
    """A folder of certificates, for the agents `one` and `two` and the switch at `a`."""
    folder = tmp_path_factory.mktemp("keys")
    make_keys(folder, ["one", "two"], ["a"])
    return folder


def serve(device, keys, name="one", address="127.0.0.1:0"):
    return Agent(device, Listener(endpoint(address, any_port=True), Tls.in_folder(keys, "agent", name)))


def reach(address, keys, name="one", functions=None, **timeouts):
    patient = {"timeout": 120, "heartbeat_timeout": 60}
    return AgentDevice(name, address, Tls.in_folder(keys), functions, **patient | timeouts)
