"""How a lab is found and spoken to. Its socket is in the abstract namespace, so it goes when the lab does."""

import json
import os
import re
import socket
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nfweave.lab.programs import LabError
from nfweave.models.errors import Fault, InputError, shorten

DEFAULT = "default"
INSIDE = "."
"""The lab's name in its own network."""
SERVICE = "service"
"""For `lab kill`, `pause` and `resume`. A device's name ends in a number, so none has this one."""

FOLDER = Path("/dev/shm")
"""Inside the lab, this is a file system of its own, and holds all that it writes."""
SCENARIO, TOKEN = FOLDER / "scenario.json", FOLDER / "token"
DATABASE = f"sqlite:///{FOLDER}/nfweave.db"

_NAME = re.compile(r"[\w.-]{1,64}", re.ASCII)
_SECONDS = 120


class NotUpError(InputError):
    pass


def address(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise InputError(Fault(f"{shorten(name)} cannot name a lab", "use up to 64 letters, digits, '-', '_' and '.'"))
    return f"\0nfweave-lab/{os.geteuid()}/{name}"


def names() -> list[str]:
    """Of this user's labs that are up."""
    sockets = Path("/proc/net/unix").read_text(errors="replace")
    return sorted(set(re.findall(rf" @nfweave-lab/{os.geteuid()}/({_NAME.pattern})$", sockets, re.MULTILINE)))


def peer(connection: socket.socket) -> int | None:
    """The process at the other end, if it is this user's. An abstract socket has no permissions of its own."""
    process, user, _ = struct.unpack("iII", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    return int(process) if user == os.geteuid() else None


def connect(name: str) -> socket.socket:
    where, connection = address(name), socket.socket(socket.AF_UNIX)
    connection.settimeout(_SECONDS)
    if connection.connect_ex(where) or peer(connection) is None:
        connection.close()
        if others := [each for each in names() if each != name]:
            raise NotUpError(Fault(f"no lab called '{name}' is up", f"give --lab with one of: {', '.join(others)}"))
        raise NotUpError(Fault("no lab is up", "start one with `nfweave lab up SCENARIO`"))
    return connection


def send(connection: socket.socket, message: object, descriptors: Sequence[int] = ()) -> None:
    socket.send_fds(connection, [b" "], descriptors)
    connection.sendall(json.dumps(message).encode() + b"\n")


def receive(connection: socket.socket) -> tuple[Any, list[int]]:
    """Raises ValueError if the other end has gone."""
    descriptors = socket.recv_fds(connection, 1, 8)[1]
    for each in descriptors:
        os.set_inheritable(each, False)
    with connection.makefile("rb") as stream:
        return json.loads(stream.readline()), descriptors


def exchange(lab: str, request: str, /, **arguments: object) -> tuple[Any, list[int]]:
    """Calls a method of the lab's Keeper. Gives its answer, and the descriptors that come with it."""
    with connect(lab) as connection:
        try:
            send(connection, [request, arguments])
            (outcome, answer), descriptors = receive(connection)
        except (OSError, ValueError):
            raise LabError("the lab did not answer; it may have been taken down") from None
    if outcome == "refused":
        raise InputError(Fault(*answer))
    if outcome == "failed":
        raise LabError(answer)
    return answer, descriptors


def ask(lab: str, request: str, /, **arguments: object) -> Any:
    return exchange(lab, request, **arguments)[0]
