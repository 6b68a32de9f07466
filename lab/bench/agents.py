"""A device of each kind as a process of its own, with no packets, and the driver that reaches it."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryFile

from nfweave.fpga.board.virtual import Design
from nfweave.lab.programs import LabError
from nfweave.models.agents.channel import endpoint
from nfweave.models.catalogue import catalogue
from nfweave.models.devices import Kind
from nfweave.models.tls import Tls
from nfweave.nodes.server.build import build
from nfweave.southbound.agent import AgentDevice
from nfweave.southbound.p4runtime import P4Device

_AGENT = sys.executable, "-P", "-m", "nfweave", "agent"
_NO_PORT = "--port=net_null0,no-rx=1"
_ALONE = "unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"
"""The virtual board needs an interface, and gets one on which nothing else is sent."""


@contextmanager
def started(kind: Kind, name: str, folder: Path, flows: int) -> Iterator[AgentDevice | P4Device]:
    """A server is reached through TLS on loopback, with the folder's keys. The others have a socket there."""
    if kind == "server":
        with server(name, folder, flows) as agent:
            yield agent
        return
    address, command = f"unix:{folder}/{name}", [*_AGENT, kind]
    if kind == "fpga":
        command = [*_ALONE, *command, "--port=lo", "--time=1ms", f"--depth={Design().holding(flows).shape.depth}"]
    else:
        build()
        command.append(_NO_PORT)
    driver = AgentDevice if kind == "fpga" else P4Device
    with _listening(name, *command, f"--listen={address}"), closing(driver(name, endpoint(address), None)) as device:
        device.functions = catalogue().functions
        device.connect()
        yield device


@contextmanager
def server(name: str, keys: Path, flows: int) -> Iterator[AgentDevice]:
    build()
    options = f"--keys={keys}", f"--name={name}", "--capacity=cores=2", f"--max-flows={flows}"
    with (
        _listening(name, *_AGENT, "--listen=127.0.0.1:0", _NO_PORT, *options) as address,
        AgentDevice(name, address, Tls.in_folder(keys)) as device,
    ):
        device.heartbeat(1)
        yield device


@contextmanager
def _listening(name: str, *command: str) -> Iterator[str]:
    """An agent's first line ends with its address."""
    with (
        TemporaryFile("w+") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True) as process,
    ):
        try:
            assert process.stdout
            if not (words := process.stdout.readline().split()):
                log.seek(0)
                raise LabError(f"the agent of {name} did not start: {log.read().strip()}")
            yield words[-1]
        finally:
            process.terminate()
