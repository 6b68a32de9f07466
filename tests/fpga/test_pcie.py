"""The host's side of a real board, with a file in the place of its BAR."""

import os
import shlex
import struct
import subprocess
import sys
from contextlib import closing

import pytest

from nfweave.fpga.host.device import FpgaDevice, FpgaOptions
from nfweave.fpga.host.pcie import PcieCard
from nfweave.fpga.host.shell import WINDOW_WORDS
from nfweave.fpga.registers import block
from nfweave.models.drivers import DriverError, RefusedError, UnreachableError
from nfweave.models.errors import InputError
from nfweave.models.holdings import InstanceSpec
from nfweave.southbound.agent import AgentDevice
from tests.nfweave.test_cli import run
from tests.nodes.servers import TOKEN, Listening
from tests.waiting import until

OFFSET = 0x100000
SHELL = block("shell")


class Bar:
    """It reads as a shell of two regions that is always ready, each of which holds a firewall."""

    def __init__(self, path):
        self.path = path
        path.touch()
        os.truncate(path, OFFSET + 3 * 4 * WINDOW_WORDS)
        state = SHELL.registers["state"].layout.pack(empty=3, awake=3, ready=1, settled=1)
        self.fill(SHELL, 0, identity=SHELL.identity, width=512, regions=2, chains=64, paths=1024, state=state)
        for window in (1, 2):
            self.fill(core := block("firewall"), window, identity=core.identity, width=512, depth=4096, chains=64)

    def fill(self, own, window, **values):
        with self.path.open("r+b") as file:
            for name, value in values.items():
                register = own.registers[name]
                file.seek(OFFSET + 4 * (window * WINDOW_WORDS + register.address))
                file.write(value.to_bytes(4 * register.words, sys.byteorder))

    def control(self):
        register = SHELL.registers["control"]
        return register.layout.unpack(struct.unpack_from("I", self.path.read_bytes(), OFFSET + 4 * register.address)[0])


@pytest.fixture
def bar(tmp_path):
    return Bar(tmp_path / "resource2")


def loader(script):
    return shlex.join(["sh", "-c", script, "loader"])


def test_a_register_is_one_word_past_the_offset(bar):
    with closing(PcieCard(bar.path, OFFSET)) as card:
        card.write(1000, 0x11223344)
        assert (card.read(1000), card.read(SHELL.registers["identity"].address)) == (0x11223344, SHELL.identity)
        assert bar.path.read_bytes()[OFFSET + 3996 : OFFSET + 4008] == struct.pack("III", 0, 0x11223344, 0)
        with pytest.raises(UnreachableError, match=f"has no register at {OFFSET + 12 * WINDOW_WORDS:#x}"):
            card.read(3 * WINDOW_WORDS)


@pytest.mark.parametrize(
    ("reconfiguration", "asked"), [("partial", "partial 1 firewall\n"), ("full", "full firewall firewall\n")]
)
def test_the_loader_is_run_only_for_a_core_that_no_region_holds(bar, tmp_path, reconfiguration, asked):
    log, options = tmp_path / "log", FpgaOptions(holds=["firewall"], reconfiguration=reconfiguration)
    with (
        closing(PcieCard(bar.path, OFFSET, loader(f'echo "$@" >> {log}'))) as card,
        FpgaDevice(card, options) as device,
    ):
        device.deploy(TOKEN, InstanceSpec("one", "firewall"))
        assert (bar.control()["open"], log.exists()) == (0b01, False)
        device.deploy(TOKEN, InstanceSpec("two", "firewall"))
        assert (bar.control()["open"], bar.control()["lossless"], log.read_text()) == (0b11, 0, asked)
        device.destruct(TOKEN, "one")
        assert (bar.control()["open"], bar.control()["running"]) == (0b10, 0b10)


@pytest.mark.parametrize(
    ("command", "error", "said"),
    [
        (None, RefusedError, "gave no command"),
        ("no-such-loader", RefusedError, "cannot be run"),
        (loader("echo no cable; exit 4"), DriverError, "status 4: no cable"),
        (loader("true"), DriverError, "should hold 'nat', and holds 'firewall'"),
    ],
)
def test_a_load_that_fails_leaves_the_region_shut(bar, command, error, said):
    with closing(PcieCard(bar.path, OFFSET, command)) as card, FpgaDevice(card) as device:
        with pytest.raises(error, match=said):
            device.deploy(TOKEN, InstanceSpec("one", "nat"))
        assert (device.get_state().instances, bar.control()["running"]) == ({}, 0)


def test_a_board_that_leaves_the_bus_comes_back_empty(bar):
    with closing(PcieCard(bar.path, OFFSET)) as card, FpgaDevice(card, FpgaOptions(holds=["firewall"])) as device:
        device.deploy(TOKEN, InstanceSpec("one", "firewall"))
        boot = device.heartbeat(TOKEN).boot
        bar.fill(SHELL, 0, identity=0xFFFFFFFF, scratch=0xFFFFFFFF)  # what a read gives when nothing answers

        def unreachable():
            try:
                device.heartbeat(TOKEN)
            except UnreachableError as error:
                return "0xffffffff" in str(error)

        until(unreachable)
        bar.fill(SHELL, 0, identity=SHELL.identity, scratch=0)
        (event,) = until(lambda: Listening(device).of("lost_contact"))
        assert (event.detail["instances"], device.get_state().instances) == (["one"], {})
        assert device.heartbeat(TOKEN).boot != boot


@pytest.mark.parametrize(
    ("name", "offset", "command", "said"),
    [
        ("absent", 0, None, "cannot be mapped: No such file"),
        ("resource2", 100, None, "not a multiple"),
        ("resource2", 1 << 30, None, "ends before the offset"),
        ("resource2", 0, "load 'it", "no closing quotation"),
    ],
)
def test_bad_options_are_explained(bar, name, offset, command, said):
    with pytest.raises(InputError, match=said):
        PcieCard(bar.path.with_name(name), offset, command)


def test_the_agents_command_serves_a_mapped_board(bar, tmp_path):
    address = f"unix:{tmp_path / 'agent'}"
    options = "--listen", address, "--bar", bar.path, "--offset", hex(OFFSET), "--holds=-,firewall"
    with subprocess.Popen(
        [sys.executable, "-m", "nfweave", "agent", "fpga", *options], stdout=subprocess.PIPE
    ) as agent:
        try:
            assert agent.stdout.readline().decode() == f"listening on {address}\n"
            with AgentDevice("board", address, timeout=120, heartbeat_timeout=60) as device:
                device.deploy(TOKEN, InstanceSpec("[bold]one", "firewall"))
            assert ["1", "firewall", "[bold]one"] in map(str.split, run("node", "stats", address).stdout.splitlines())
        finally:
            agent.terminate()
    assert (agent.returncode, bar.control()["open"]) == (0, 0b10)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ([], "either --port"),
        (["--bar", "BAR", "--depth", "64"], "does not go with --bar"),
        (["--port", "absent0", "--loader", "true"], "does not go with --port"),
        (["--port", "absent0", "--holds", "firewal"], "did you mean 'firewall'"),
        (["--port", "absent0", "--holds", "nat,nat,nat", "--regions", "2"], "has 2 regions"),
        (["--port", "absent0", "--depth", "100"], "power of two"),
        (["--port", "absent0", "--time", "3"], "unit"),
        (["--bar", "BAR", "--offset", "far"], "like 0x100000"),
        (["--bar", "BAR"], "does not hold this version's shell"),
        (["--bar", "BAR", "--offset", hex(OFFSET), "--holds", "nat,nat,nat"], "has 2 regions"),
    ],
)
def test_the_agents_command_explains_bad_options(bar, tmp_path, options, said):
    options = [bar.path if each == "BAR" else each for each in options]
    done = run("agent", "fpga", "--listen", f"unix:{tmp_path / 'agent'}", *options)
    assert (done.returncode, said in done.stderr, "Traceback" in done.stderr) == (2, True, False), done.stderr
