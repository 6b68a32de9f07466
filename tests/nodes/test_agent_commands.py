"""`nfweave keys`, `nfweave agent` and `nfweave node stats`, as an operator runs them."""

import json
import stat
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest
from typer.testing import CliRunner

from nfweave.cli import app
from nfweave.models.errors import InputError
from nfweave.models.keys import make_keys
from nfweave.models.tls import Tls
from tests.nodes.agents import keys_fixture, reach  # noqa: F401
from tests.nodes.configs import FORWARD
from tests.nodes.servers import FUNCTIONS, endless_port, frame, install, plugin_fixture, wrap  # noqa: F401
from tests.waiting import until

IDLE = ("--port", "net_null0,no-rx=1")


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@contextmanager
def agent(keys, *options):
    command = [sys.executable, "-m", "nfweave", "agent", "--listen", "127.0.0.1:0", "--keys", keys, "--name", "one"]
    with subprocess.Popen([*command, "--max-flows", "1000", *options], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().removeprefix("listening on ").strip()
        finally:
            process.kill()


def ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_an_agent_carries_packets_shows_its_counters_and_stops_its_processes(keys, plugin, tmp_path):
    port = endless_port(tmp_path, [wrap(frame(text=text), FORWARD) for text in ("passes", "is droppeD")])
    with agent(keys, "--port", port, "--isolate", plugin, "--capacity", "cores=4") as (process, address):
        with reach(address, keys, functions=FUNCTIONS) as device:
            install(device, "moody", "monitor", chain="[bold]web")
            until(lambda: device.inspect()["chains"]["[bold]web"]["monitor"]["flows"])
        asked = "node", "stats", address, "--keys", keys, "--name", "one", "--reports"
        shown, found = run(*asked).stdout, json.loads(run(*asked, "--json").stdout)
        assert all(each in shown for each in ("Chain [bold]web", "moody.so", "told_to", "monitor, count_flows: "))
        assert found["chains"]["[bold]web"]["moody"]["blocks"][0]["drops"]["told_to"] > 0
        with pytest.raises(InputError, match="serves no chain 'mail'"):
            run(*asked, "--chain", "mail")
        children = psutil.Process(process.pid).children()
        process.terminate()
        assert process.wait(120) == 0
        assert [ended(each) for each in children] == [True, True]
    with pytest.raises(InputError, match="cannot be reached"):
        run(*asked)


def test_a_node_does_not_outlive_an_agent_that_is_killed(keys):
    with agent(keys, *IDLE) as (process, _):
        (node,) = psutil.Process(process.pid).children()
    until(lambda: ended(node))


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--listen", "127.0.0.1:0"], "TCP needs --keys"),
        (["--listen", "nowhere"], "is not an address"),
        (["--cores", "1-0"], "write it like 2,4-7"),
        (["--cores", "9999"], "no core 9999"),
        (["--cores", "0,0"], "each once"),
        (["--cores", "0", "--workers", "2"], "either --cores or --workers"),
        (["--capacity", "cores=nan"], "write it like cores=8"),
        (["--plugin", "absent.so"], "does not exist"),
    ],
)
def test_bad_options_are_named(options, said):
    result = run("agent", *IDLE, "--listen", "unix:absent/agent", *options)
    assert result.exit_code == 2
    assert said in " ".join(result.stderr.split())


def test_keys_are_private_and_are_added_to_but_never_replaced(tmp_path):
    folder = tmp_path / "keys"
    run("keys", folder, "--agent", "../one µ")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert len(before) == 6
    assert run("keys", folder, "--agent", "../one µ", "--switch", "a").stderr.count("Wrote") == 1
    assert {path: path.read_bytes() for path in before} == before
    assert {stat.S_IMODE(path.stat().st_mode) for path in folder.glob("*.key")} == {0o600}
    assert Tls.in_folder(folder, "switch", "a").server()


def test_missing_or_mismatched_keys_are_named(tmp_path):
    make_keys(tmp_path, ["one"])
    one = Tls.in_folder(tmp_path, "agent", "one")
    with pytest.raises(InputError, match=r"agent-two\.pem: there is no such file"):
        Tls.in_folder(tmp_path, "agent", "two").server()
    with pytest.raises(InputError, match="cannot be used with the key"):
        one._replace(key=tmp_path / "controller.key").server()
    (tmp_path / "ca.key").unlink()
    with pytest.raises(InputError, match=r"ca\.key: there is no such file"):
        make_keys(tmp_path, ["two"])
    one.key.rename(tmp_path / "ca.key")
    with pytest.raises(InputError, match="not an authority"):
        make_keys(tmp_path, ["two"])
