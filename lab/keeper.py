"""The first process in a lab's namespaces. When it ends, however that is, the kernel removes all the rest."""

import json
import os
import select
import signal
import socket
import sys
import time
import traceback
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from nfweave.lab import control, namespaces, store
from nfweave.lab.addresses import Wish
from nfweave.lab.control import FOLDER
from nfweave.lab.daemons import Daemon
from nfweave.lab.fabric import Fabric
from nfweave.lab.kinds import KINDS, Berth
from nfweave.lab.limits import MAX_DEVICES, MAX_FLOWS, SPARE_FLOWS
from nfweave.lab.programs import LabError, ip
from nfweave.models.errors import BadValueError, check_known, shorten, suggest

_RESTART_SECONDS = 2.0
_CLIENT_SECONDS = 5
_LOG_BYTES = 1 << 20


class Lent(NamedTuple):
    """Descriptors as an answer. They are closed once sent."""

    descriptors: Sequence[int]


class Keeper:
    """Its public methods are the requests that a lab answers."""

    def __init__(self, order: dict[str, Any]) -> None:
        self._order = order
        control.SCENARIO.write_text(json.dumps(order["scenario"]))
        command = "nfweave.lab.service", str(order["api_socket"]), *["simulate"] * order["simulate"]
        # It is slow to start, so it goes first.
        self._service = Daemon(
            "service", *command, network=namespaces.current("net"), descriptors=[order["api_socket"]]
        )
        self._store = store.Store()
        self._agents: dict[str, Daemon] = {}
        self._fabric = Fabric(FOLDER / "ovs", order["scenario"]["topology"])

    def status(self) -> dict[str, Any]:
        fabric, order = self._fabric, self._order
        return {
            "scenario": order["scenario"]["name"],
            "api": order["api"],
            "token": control.TOKEN.read_text() if control.TOKEN.exists() else None,
            "hosts": {site: str(owned[0]) for site, owned in fabric.addresses.owned.items()},
            "controller": "dead" if not self._service.alive else "paused" if self._service.paused else "running",
            "store": "running" if self._store.alive else "dead",
            "links": {name: "cut" if name in fabric.cut else "up" for name in fabric.links},
            "devices": {name: self._state(name) for name in self._agents},
            "chains": {
                chain: [[pair.wish.exits, str(pair.src), str(pair.dst)] for pair in pairs]
                for chain, pairs in fabric.addresses.pairs.items()
            },
            "notes": order["notes"],
        }

    def wiring(self, links: dict[str, list[str]]) -> dict[str, Any]:
        """Lays the links that are new."""
        self._fabric.lay(links)
        ports = self._fabric.devices
        devices = {
            name: {"port": ports[name].number, "agent": f"unix:{self._agent_socket(name)}"} for name in self._agents
        }
        return {"sites": self._fabric.wiring(), "devices": devices, "store": {"address": store.ADDRESS}}

    def start(self, device: str, site: str, kind: str, options: list[str]) -> str:
        """Starts a device's program, unless it has been started before. It does not wait, but gives its state."""
        if device not in self._agents:
            if len(self._agents) >= MAX_DEVICES:
                raise BadValueError(f"a lab runs at most {MAX_DEVICES} devices")
            network = self._fabric.attach(device, site)
            flows = SPARE_FLOWS + sum(int(chain.get("flows", 0)) for chain in self._order["scenario"]["chains"])
            berth = Berth(self._agent_socket(device), self._fabric.node_port(), self._fabric.mtu, min(flows, MAX_FLOWS))
            log = self._fabric.devices[device].interface
            self._agents[device] = Daemon(log, "nfweave", *KINDS[kind].command(berth), *options, network=network)
        return self._state(device)

    def serve(self, chain: str, wishes: list[list[Any]]) -> None:
        made = [Wish(source, tuple(exits), src, dst, tuple(public)) for source, exits, src, dst, public in wishes]
        self._fabric.serve(chain, made)

    def set_link(self, link: str, up: bool) -> None:
        check_known("link", [link], self._fabric.links)
        self._fabric.set_carrier(link, up=up)

    def set_device(self, device: str, up: bool) -> None:
        if device == store.NAME:
            self._store.set(up=up)
        elif not up:
            self._daemon(device).kill()
        elif device != control.SERVICE and not (agent := self._daemon(device)).alive:
            self._agent_socket(device).unlink(missing_ok=True)
            agent.restart()

    def set_paused(self, part: str, paused: bool) -> None:
        self._daemon(part).pause(paused=paused)

    def log(self, part: str) -> str:
        files = {"service": self._service.log, "switches": self._fabric.ovs.folder / "ovs-vswitchd.log"}
        files |= {"lab": FOLDER / "lab.log", store.NAME: self._store.log}
        files |= {name: agent.log for name, agent in self._agents.items()}
        check_known("log", [part], files)
        return files[part].read_text(errors="replace")

    def tables(self, site: str) -> str:
        ovs, bridge = self._fabric.ovs, self._fabric.bridges[self._known(site)]
        dumps = [ovs.ofctl("--no-stats", "--sort", "dump-flows", bridge)]
        dumps += [ovs.ofctl(command, bridge).partition("\n")[2] for command in ("dump-groups", "dump-meters")]
        return "".join(dumps)

    def namespaces(self, site: str) -> Lent:
        network = os.dup(self._fabric.hosts[self._known(site)].network)
        return Lent([namespaces.current("user"), network, namespaces.current("pid")])

    def socket(self, site: str, family: int, kind: int) -> Lent:
        with namespaces.inside(self._fabric.hosts[self._known(site)].network):
            return Lent([socket.socket(family, kind).detach()])

    def _daemon(self, part: str) -> Daemon:
        if daemon := {control.SERVICE: self._service, store.NAME: self._store, **self._agents}.get(part):
            return daemon
        fix = suggest(part, self._agents) if self._agents else "a device starts when a chain is placed on it"
        raise BadValueError(f"the lab has started no device {shorten(part)}", fix)

    def _known(self, site: str) -> str:
        check_known("site", [site], self._fabric.hosts)
        return site

    def _agent_socket(self, device: str) -> Path:
        return FOLDER / f"{self._fabric.devices[device].interface}.sock"

    def _state(self, device: str) -> str:
        if not self._agents[device].alive:
            return "dead"
        if self._agents[device].paused:
            return "paused"
        return "running" if self._agent_socket(device).exists() else "starting"

    def _tend(self) -> None:
        """The switches, the store and the service come back by themselves. What was killed stays dead."""
        self._store.tend()
        self._fabric.ovs.revive()
        if not self._service.alive and control.TOKEN.exists():
            self._service.restart()
        for log in FOLDER.rglob("*.log"):
            if log.stat().st_size > 2 * _LOG_BYTES:  # they are in memory
                log.write_bytes(log.read_bytes()[-_LOG_BYTES:])


def _answer(keeper: Keeper, connection: socket.socket) -> None:
    connection.settimeout(_CLIENT_SECONDS)
    request, arguments = control.receive(connection)[0]
    lent: Sequence[int] = ()
    try:
        answer = getattr(keeper, request)(**arguments)
        lent, answer = (answer.descriptors, None) if isinstance(answer, Lent) else ((), answer)
        reply = "done", answer
    except BadValueError as error:
        reply = "refused", [error.cause, error.fix]
    except Exception as error:  # one request must not end the lab
        traceback.print_exc()
        reply = "failed", str(error)
    try:
        control.send(connection, reply, lent)
    finally:
        for each in lent:
            os.close(each)


def _keep(keeper: Keeper, listeners: Collection[socket.socket]) -> None:
    """Until standard input closes, unless a byte comes first: whoever starts the lab lets go of it with one."""
    lifelines, tended = [sys.stdin], time.monotonic()
    while True:
        for ready in select.select([*lifelines, *listeners], [], [], _RESTART_SECONDS)[0]:
            if isinstance(ready, socket.socket):
                with ready.accept()[0] as connection, suppress(OSError, ValueError):
                    if control.peer(connection) is not None:
                        _answer(keeper, connection)
            elif os.read(lifelines.pop().fileno(), 1) == b"":
                return
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:  # orphans come to the first process
                pass
        if time.monotonic() > tended + _RESTART_SECONDS:
            try:
                keeper._tend()
            except LabError:
                traceback.print_exc()
            tended = time.monotonic()


def _main() -> None:
    # The first process of a namespace gets no signal that it has not asked for.
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: os._exit(0))
    order = json.loads(sys.stdin.readline())
    outer, inner = socket.socket(fileno=order["control_socket"]), socket.socket(socket.AF_UNIX)
    inner.bind(control.address(control.INSIDE))
    for listener in (outer, inner):
        listener.listen()
    try:
        namespaces.libc("mount", b"lab", bytes(FOLDER), b"tmpfs", 0, b"mode=700")
        os.chdir(FOLDER)
        os.environ |= dict.fromkeys(("TMPDIR", "RUNTIME_DIRECTORY", "XDG_RUNTIME_DIR"), str(FOLDER))
        ip(["link set lo up"])
        keeper = Keeper(order)
    except (LabError, OSError) as error:
        sys.exit(str(error))
    print("ready", flush=True)
    with (FOLDER / "lab.log").open("ab") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    _keep(keeper, [outer, inner])
    os._exit(0)


if __name__ == "__main__":
    _main()
