"""`nfweave lab` and `nfweave doctor`, as a user runs them."""

import json
import os
import secrets
import shlex
import signal
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import psutil
import pytest

import nfweave
from nfweave.lab import control, doctor
from nfweave.lab.programs import LabError, located
from nfweave.lab.session import Lab
from nfweave.lab.traffic import until
from tests.lab.campus import SCENARIO
from tests.nfweave.test_cli import COMMAND, run

# A NAT with no address, a function with no blocks, a bound that buys the FPGA, and a chain that nothing can carry.
PLANNED = """
topology:
  sites: [a, b]
  host_mtu: 9000
  links: [{between: [a, b], latency: 5us, capacity: 10Gbps}]
devices:
  - {name: fpga, kind: fpga, site: b, capacity: {luts: 400000}}
functions:
  scrubber: {fpga: {latency: 1us, throughput: 100Gbps, needs: {luts: 20000}}}
chains:
  - {name: quick, from: a, to: b, functions: [firewall, nat, scrubber], rate: 1Gbps, max_latency: 20us}
  - {name: huge, from: b, to: a, functions: [], rate: 1Tbps, match: {src: 192.0.2.0/24}}
"""


def new_name():
    return f"test-{secrets.token_hex(4)}"


def processes(name):
    """The keeper's parent first, then the keeper."""
    with control.connect(name) as connection:
        outermost = psutil.Process(control.peer(connection)).parent()
    return [outermost, *outermost.children(recursive=True)]


def all_gone(some):
    def ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(ended, some))


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    folder, name = tmp_path_factory.mktemp("lab"), new_name()
    (folder / "planned.yaml").write_text(PLANNED)
    try:
        yield name, run("lab", "up", "planned.yaml", "--json", "--lab", name, cwd=folder)
    finally:
        Lab(name).down()


@pytest.fixture
def lab(started, monkeypatch):
    monkeypatch.setenv("NFWEAVE_LAB", started[0])
    return Lab(started[0])


def test_up_runs_what_it_can_and_says_what_it_made_up(started, lab):
    done = started[1]
    found = json.loads(done.stdout)
    assert (done.returncode, found["hosts"]) == (3, {"a": "10.1.0.1", "b": "10.2.0.1"})
    for words in ("settings for nat in 'quick'", "unchanged through 'scrubber'", "kind fpga", "Left out: chain huge"):
        assert words in done.stderr
    headers = {"Authorization": f"Bearer {found['token']}"}
    [chain] = httpx.get(f"{found['api']}/v1/chains", headers=headers, trust_env=False).json()["items"]
    assert (chain["state"], found["devices"]) == ("active", {"fpga-b-1": "running"})
    assert "<title>" in httpx.get(found["api"], follow_redirects=True, trust_env=False).text
    assert run("lab", "exec", "a", "--", "ping", "-c1", "-w30", "-Mdo", "-s8972", found["hosts"]["b"]).returncode == 0


def test_exec_keeps_the_callers_directory_files_input_and_status(lab, tmp_path):
    script = "cat > copy; ip -brief address show eth0; echo oops >&2; exit 7"
    done = run("lab", "exec", "b", "--", "sh", "-c", script, input="text", cwd=tmp_path)
    assert (done.returncode, done.stderr, (tmp_path / "copy").read_text()) == (7, "oops\n", "text")
    assert "10.2.0.1/32" in done.stdout
    assert run("lab", "exec", "b", "--", "no-such-program").returncode == 127


@pytest.mark.parametrize(("script", "status"), [("trap 'exit 5' TERM;", 5), ("", -signal.SIGTERM)])
def test_exec_passes_signals_on(lab, script, status):
    command = [COMMAND, "lab", "exec", "a", "--", "sh", "-c", f"{script} echo ready; while :; do sleep 0.05; done"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
    assert process.returncode == status


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["up", "example:lab"], "is up already"),
        (["exec", "c", "--", "true"], "unknown site 'c'"),
        (["cut", "b-a"], "a-b"),
        (["kill", "fpga-b-2"], "did you mean 'fpga-b-1'"),
        (["token", "--tenant", "acme", "--prefix", "10.0.0.1/8"], "host bits"),
        (["status", "--lab", "absent"], "no lab called 'absent' is up"),
        (["status", "--lab", "a/b"], "cannot name a lab"),
    ],
)
def test_bad_input_is_explained_and_the_lab_stays(lab, arguments, words):
    done = run("lab", *arguments)
    assert (done.returncode, done.stdout, "Traceback" in done.stderr) == (2, "", False)
    assert words in done.stderr
    assert lab.name in control.names()


def test_a_tenant_gets_a_token_and_more_prefixes(lab):
    run("lab", "token", "--tenant", "zenith", "--prefix", "172.16.0.0/16")
    with lab.client(run("lab", "token", "--tenant", "zenith", "--prefix", "172.17.0.0/16").stdout.strip()) as api:
        me = api.get("me").json()
    assert (me["tenant"], me["prefixes"], me["driver"]) == ("zenith", ["172.16.0.0/16", "172.17.0.0/16"], "lab")


def test_status_shows_what_was_cut_and_paused(lab):
    for command in (["pause"], ["cut", "a-b"]):
        assert run("lab", *command).returncode == 0
    shown = run("lab", "status").stdout
    for command in (["mend", "a-b"], ["resume"]):
        assert run("lab", *command).returncode == 0
    assert "controller is paused" in shown
    assert ["a-b", "cut"] in [line.split() for line in shown.splitlines()]
    assert "10.1.0.1 <-> 10.2.0.1" in run("lab", "status").stdout


def test_a_killed_switch_comes_back_with_its_rules(lab):
    [switch] = [each for each in processes(lab.name) if each.name() == "ovs-vswitchd"]
    switch.kill()
    assert until(lambda: all_gone([switch]))
    assert lab.run("a", "ping", "-c1", "-i0.2", "-w60", "10.2.0.1").returncode == 0


def test_down_ends_everything_and_can_be_repeated(lab):
    lab.run("a", "sh", "-c", "setsid sleep 600 >/dev/null 2>&1 &")
    assert until(lambda: "sleep" in {each.name() for each in processes(lab.name)})
    lab.pause()
    before, api = processes(lab.name), httpx.URL(lab.status()["api"])
    assert {"sleep", "ovs-vswitchd"} <= {each.name() for each in before}
    assert any("agent fpga" in " ".join(each.cmdline()) for each in before)
    assert run("lab", "down").returncode == 0
    assert all_gone(before)
    with socket.socket() as probe:
        assert probe.connect_ex((api.host, api.port))
    done = run("lab", "down")
    assert (done.returncode, done.stderr.startswith("No lab")) == (0, True)


@pytest.mark.slow
def test_a_user_who_is_not_root_runs_a_lab_and_a_crash_leaves_nothing(tmp_path):
    """In namespaces that hold nothing else, where whatever is left shows."""
    (scratch := tmp_path / "scratch").mkdir()
    command = shlex.quote(str(COMMAND))
    user = f"""
        id -u
        ulimit -l 64
        {command} lab up example:lab >&2
        {command} lab exec office -- ping -q -c1 -w30 10.3.0.1 >&2
        {command} lab exec office -- sh -c 'ip address add 192.0.2.1 dev lo; id -u; setsid sleep 600 >&2 &'
    """
    keeper = "from nfweave.lab.control import *; import os; os.kill(peer(connect(DEFAULT)), 9)"
    user += f"{shlex.quote(sys.executable)} -c {shlex.quote(keeper)}"
    outer = f"""
        mount -t tmpfs none /dev/shm; {located("ip")} link set lo up
        unshare --map-user=1234 --map-group=1234 sh -ec {shlex.quote(user)}
        while set -- /proc/[0-9]*; [ $# -gt 1 ]; do sleep 0.1; done
        ls -A /dev/shm/ $TMPDIR; {located("ip")} -oneline link | grep -vc NOARP
    """
    isolating = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--fork", "--kill-child"]
    environment = os.environ | {"TMPDIR": str(scratch), "NFWEAVE_LAB": control.DEFAULT}
    done = subprocess.run(
        [*isolating, "sh", "-ec", outer], capture_output=True, text=True, env=environment, cwd=scratch, timeout=300
    )
    assert done.stdout.split() == ["1234", "1234", "/dev/shm/:", f"{scratch}:", "1"], done.stderr


def test_a_failed_start_says_why_and_leaves_nothing(write, monkeypatch, tmp_path):
    write("ovs-vswitchd", "#!/bin/sh\necho out of order >&2; exit 1").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    before, name = set(psutil.Process().children(recursive=True)), new_name()
    with pytest.raises(LabError, match="ovs-vswitchd did not start: out of order"):
        Lab.up(nfweave.load(SCENARIO), name)
    assert set(psutil.Process().children(recursive=True)) <= before
    assert name not in control.names()


def test_a_lab_ends_with_an_up_that_is_killed():
    name = new_name()
    with subprocess.Popen([COMMAND, "lab", "up", "example:lab", "--lab", name], stderr=subprocess.DEVNULL) as up:
        assert until(lambda: any(each.name() == "ovs-vswitchd" for each in psutil.Process(up.pid).children(True)))
        before = processes(name)
        up.kill()
    assert until(lambda: all_gone(before))
    assert name not in control.names()


def test_the_doctor_finds_this_machine_ready():
    done = run("doctor", "--json")
    assert done.returncode == 0, done.stdout
    assert {name: part["ready"] for name, part in json.loads(done.stdout)["parts"].items()} == dict.fromkeys(
        doctor.PARTS, True
    )


def test_up_fails_early_in_the_doctors_words(monkeypatch):
    monkeypatch.setattr(doctor, "located", lambda program: None if program.startswith("ovs") else located(program))
    monkeypatch.setattr(doctor, "_TUN", Path("/dev/net/absent"))
    found = doctor.examine()
    assert (found["planning"], found["replay"]) == ([], [])
    assert [each.fix.split(";")[0] for each in found["lab"]] == [
        "sudo apt-get install openvswitch-switch",
        "sudo modprobe tun",
    ]
    with pytest.raises(nfweave.InputError) as raised:
        Lab.up(nfweave.load(SCENARIO))
    assert [(each.cause, each.fix) for each in raised.value.faults] == [each[:2] for each in found["lab"]]


def test_the_doctor_names_the_setting_that_forbids_user_namespaces():
    """The limit is that of a namespace made for the test."""
    script = f"echo 0 > /proc/sys/user/max_user_namespaces; {shlex.quote(str(COMMAND))} doctor"
    done = subprocess.run(["unshare", "--map-root-user", "sh", "-ec", script], capture_output=True, text=True)
    assert done.returncode == 3, done.stderr
    assert "lab       not ready" in done.stdout
    assert "sudo sysctl -w user.max_user_namespaces=15000" in done.stdout


def test_another_users_process_is_no_peer(monkeypatch):
    near, far = socket.socketpair()
    with near, far:
        assert control.peer(near) == os.getpid()
        monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
        assert control.peer(near) is None
