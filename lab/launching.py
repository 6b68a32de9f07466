"""Starting a lab's first process, and ending it. Few commands start one, so what that takes is imported late."""

import json
import os
import select
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

from nfweave.lab import control, namespaces
from nfweave.lab.programs import LabError
from nfweave.models.errors import Fault, InputError
from nfweave.models.progress import Progress

if TYPE_CHECKING:
    from nfweave.models.scenario import Scenario

_STOP_SECONDS = 30


def launch(
    name: str, scenario: "Scenario", port: int, progress: Progress, *, simulate: bool
) -> subprocess.Popen[bytes]:
    """Returns once the switches are up."""
    from nfweave.lab import doctor
    from nfweave.lab.adapting import adapted
    from nfweave.lab.kinds import KINDS
    from nfweave.models.written import written
    from nfweave.orchestrator.rest.listening import Listener

    scenario, notes = adapted(scenario)
    doctor.require()
    with ExitStack() as stack:
        own = stack.enter_context(socket.socket(socket.AF_UNIX))
        try:
            own.bind(control.address(name))
        except OSError:
            fix = "run `nfweave lab down` first, or start another beside it with --lab NAME"
            raise InputError(Fault(f"the lab '{name}' is up already", fix)) from None
        listener = Listener("127.0.0.1", port)
        stack.enter_context(listener.socket)
        for kind in sorted({each.kind for each in scenario.devices.values()}):
            KINDS[kind].build(scenario, lambda step: progress(step, None))
        progress("Starting the switches", None)
        sockets = {"control_socket": own.fileno(), "api_socket": listener.socket.fileno()}
        order = {"scenario": written(scenario), "notes": notes, "api": listener.url, "simulate": simulate}
        process = subprocess.Popen(
            namespaces.isolated(sys.executable, "-P", "-m", "nfweave.lab.keeper"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            pass_fds=list(sockets.values()),
            start_new_session=True,
        )
    with ExitStack() as unless_ready:
        unless_ready.enter_context(process)
        _instruct(process, order | sockets)
        unless_ready.pop_all()
    return process


def _instruct(process: subprocess.Popen[bytes], order: object) -> None:
    assert process.stdin
    assert process.stdout
    assert process.stderr
    with suppress(BrokenPipeError):
        process.stdin.write(json.dumps(order).encode() + b"\n")
    if not process.stdout.readline():
        raise LabError(f"the lab did not start: {process.stderr.read().decode(errors='replace').strip()}")


def end(keeper: int) -> None:
    """The kernel reports the end of a namespace's first process only when the others have gone."""
    import psutil

    with suppress(ProcessLookupError, psutil.NoSuchProcess), ExitStack() as stack:
        handles = [os.pidfd_open(each) for each in (keeper, psutil.Process(keeper).ppid())]
        for each in handles:
            stack.callback(os.close, each)
        signal.pidfd_send_signal(handles[0], signal.SIGKILL)
        for each in handles:
            select.select([each], [], [], _STOP_SECONDS)
