"""What this machine lacks for each part of nfweave, and how to get it."""

import sys
from collections.abc import Iterator, Mapping
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from nfweave.lab.namespaces import isolated
from nfweave.lab.programs import LabError, located, run
from nfweave.models.errors import Fault, InputError

PARTS = "planning", "node", "replay", "fpga", "lab", "tour"

_SOLVERS = "numba", "highspy", "ortools.sat.python.cp_model"
_LAB_TOOLS = {
    **dict.fromkeys(("ovs-vswitchd", "ovsdb-server", "ovs-vsctl", "ovs-ofctl"), "openvswitch-switch"),
    **dict.fromkeys(("unshare", "setpriv"), "util-linux"),
    "ip": "iproute2",
    "ethtool": "ethtool",
    "redis-server": "redis-server",
}
_TOUR_TOOLS = {"curl": "curl", "ping": "iputils-ping", "iperf3": "iperf3"}
_SWITCHES = {
    "user.max_user_namespaces": ("0", 15000),
    "user.max_net_namespaces": ("0", 15000),
    "kernel.unprivileged_userns_clone": ("0", 1),
    "kernel.apparmor_restrict_unprivileged_userns": ("1", 0),
}
"""Settings that forbid our namespaces: the value that does, and one that does not."""
_TUN = Path("/dev/net/tun")


class Lack(NamedTuple):
    what: str
    fix: str
    package: str | None = None
    """Of Debian and Ubuntu."""


def examine() -> dict[str, list[Lack]]:
    """By part. The tour's are the programs that `make lab` and the lab's tests send traffic with."""
    node = list(_node())
    lab = [*node, *_lab()]
    found = list(_planning()), node, node, list(_board()), lab, [*lab, *_programs(_TOUR_TOOLS)]
    return dict(zip(PARTS, found, strict=True))


def require(*, tour: bool = False) -> None:
    """That a lab can run here."""
    if lacks := [*_node(), *_lab(), *_programs(_TOUR_TOOLS if tour else {})]:
        raise InputError(*(Fault(each.what, each.fix) for each in lacks))


def install(*packages: str) -> str:
    return f"sudo apt-get install {' '.join(packages)}"


def _planning() -> Iterator[Lack]:
    for module in _SOLVERS:
        try:
            import_module(module)
        except (ImportError, OSError) as error:
            yield Lack(f"{module} cannot be loaded: {error}", "run `make setup`, or install nfweave again")


def _programs(packages: Mapping[str, str]) -> Iterator[Lack]:
    missing: dict[str, str] = {}
    for program, package in packages.items():
        if not located(program):
            missing.setdefault(package, program)
    return (Lack(f"{program} is not installed", install(package), package) for package, program in missing.items())


def _node() -> Iterator[Lack]:
    if sys.platform != "linux":
        yield Lack("the node runs only on Linux", "use a Linux machine or virtual machine")
        return
    from nfweave.nodes.server import build

    needs = {package: name for name, package in (build.TOOLS | build.LIBRARIES).items()}
    for package in () if build.built() else build.missing_packages():
        yield Lack(f"{needs[package]} is missing, so the node cannot be built", install(package), package)


def _board() -> Iterator[Lack]:
    from nfweave.fpga.board.build import TOOLS

    return _programs(TOOLS)


def _lab() -> Iterator[Lack]:
    if sys.platform != "linux":
        return
    yield from _programs(_LAB_TOOLS)
    if located("unshare"):
        yield from _namespaces()
    try:
        _TUN.open("r+b", buffering=0).close()
    except OSError as error:
        local = f"sudo chmod 666 {_TUN}" if isinstance(error, PermissionError) else "sudo modprobe tun"
        yield Lack(f"{_TUN} cannot be opened: {error.strerror}", f"{local}; give a container --device {_TUN}")


def _namespaces() -> Iterator[Lack]:
    """Tries them, as no setting tells for sure."""
    tool = located("ip")
    try:
        run(*isolated(*([tool, "link", "add", "type", "veth"] if tool else ["true"])))
    except LabError as error:
        said = str(error).removeprefix("unshare failed: ")
        if "Unknown device type" in said or "not supported" in said:
            yield Lack("the kernel has no veth interfaces", "sudo modprobe veth")
        else:
            yield Lack(f"user namespaces cannot be used ({said})", _allowing())


def _allowing() -> str:
    for key, (forbids, allows) in _SWITCHES.items():
        setting = Path("/proc/sys", *key.split("."))
        if setting.exists() and setting.read_text().strip() == forbids:
            return f"sudo sysctl -w {key}={allows}; the same line in /etc/sysctl.d/60-nfweave.conf keeps it"
    options = " ".join(f"--security-opt {each}=unconfined" for each in ("seccomp", "apparmor", "systempaths"))
    return f"give a container {options}; elsewhere, see what security policy forbids them"
