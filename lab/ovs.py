"""An Open vSwitch of our own: its database, sockets and logs are in one folder, and it needs no root."""

import os
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path

from nfweave.lab.programs import LabError, located, run
from nfweave.models.closing import Closing

_PATIENCE_SECONDS = 60


class OpenVSwitch(Closing):
    """Bridges use the userspace datapath: on real interfaces, or with `dummy` on ports that exist only inside it.

    The daemons end when the thread that started them does.
    """

    def __init__(self, folder: Path, *, dummy: bool = False) -> None:
        self.folder = folder
        self._dummy = dummy
        self._environment = os.environ | {f"OVS_{each}DIR": str(folder) for each in ("RUN", "DB", "LOG", "SYSCONF")}
        self._daemons: dict[str, subprocess.Popen[bytes]] = {}
        folder.mkdir(parents=True, exist_ok=True)
        try:
            run("ovsdb-tool", "create", env=self._environment)
            self._start("ovsdb-server")
            # By default there is a thread of each sort for each core, and they wake twice a second.
            threads = (f"other_config:n-{each}-threads=1" for each in ("handler", "revalidator"))
            self.vsctl("--no-wait", "--retry", "init", "--", "set", "Open_vSwitch", ".", *threads)
            self._start("ovs-vswitchd")
        except BaseException:
            self.close()
            raise

    def add_bridge(self, name: str, *columns: str) -> str:
        """It holds no rule and forwards nothing. Returns the address of its OpenFlow socket."""
        self.vsctl(*self._bridge(name), *columns)
        return self.address(name)

    def add_port(self, bridge: str, name: str, number: int, *columns: str) -> None:
        """`columns` are the interface's, such as `type=patch`."""
        self.vsctl(*self._port(bridge, name, number), *columns)

    def add(self, bridges: Mapping[str, Mapping[int, str]]) -> None:
        """Many bridges at once, each with its interfaces by port number. What is there already stays."""
        commands = [word for name in bridges for word in self._bridge(name)]
        for bridge, ports in bridges.items():
            commands += [word for number, name in ports.items() for word in self._port(bridge, name, number)]
        self.vsctl(*commands)

    def address(self, bridge: str) -> str:
        return f"unix:{self.folder}/{bridge}.mgmt"

    def vsctl(self, *arguments: str) -> str:
        return run("ovs-vsctl", f"--timeout={_PATIENCE_SECONDS}", *arguments, env=self._environment)

    def ofctl(self, *arguments: str) -> str:
        return run("ovs-ofctl", "-O", "OpenFlow13", *arguments, env=self._environment)

    def appctl(self, *arguments: str) -> str:
        return run("ovs-appctl", "-t", f"{self.folder}/ovs-vswitchd.ctl", *arguments, env=self._environment)

    def restart(self) -> None:
        """As a switch reboots: bridges and ports come back, and rules do not."""
        self._stop("ovs-vswitchd")
        self._start("ovs-vswitchd")

    def revive(self) -> None:
        """Starts the daemons that have died."""
        for name in [name for name, daemon in self._daemons.items() if daemon.poll() is not None]:
            self._start(name)

    def close(self) -> None:
        for name in reversed(list(self._daemons)):
            self._stop(name)

    def _bridge(self, name: str) -> list[str]:
        kind = "dummy" if self._dummy else "netdev"
        settings = f"datapath_type={kind}", "fail_mode=secure", "other_config:disable-in-band=true"
        return ["--", "--may-exist", "add-br", name, "--", "set", "bridge", name, *settings]

    def _port(self, bridge: str, name: str, number: int) -> list[str]:
        settings = f"ofport_request={number}", *["type=dummy"] * self._dummy
        return ["--", "--may-exist", "add-port", bridge, name, "--", "set", "interface", name, *settings]

    def _command(self, name: str) -> list[str]:
        return ["setpriv", "--pdeathsig", "KILL", located(name) or name]

    def _start(self, name: str) -> None:
        control, log = self.folder / f"{name}.ctl", self.folder / f"{name}.log"
        control.unlink(missing_ok=True)
        options = [f"--unixctl={control}", "-vconsole:warn", "-vsyslog:off"]
        if name == "ovsdb-server":
            options += [f"--remote=punix:{self.folder}/db.sock"]
        else:
            options += ["--disable-system", *["--enable-dummy=override", "--disable-system-route"] * self._dummy]
        command = [*self._command(name), *options]
        with log.open("ab") as output:
            self._daemons[name] = daemon = subprocess.Popen(
                command, env=self._environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not control.exists():
            if daemon.poll() is not None or time.monotonic() > deadline:
                raise LabError(f"{name} did not start: {log.read_text(errors='replace')[-1000:].strip()}")
            time.sleep(0.005)
        if name == "ovs-vswitchd":
            # This returns once the switch has acted on the whole database.
            self.vsctl("--retry", "set", "Open_vSwitch", ".", f"external_ids:started={time.time_ns()}")

    def _stop(self, name: str) -> None:
        daemon = self._daemons.pop(name)
        daemon.kill()
        daemon.wait()
