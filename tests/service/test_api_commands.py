"""`nfweave serve` and `nfweave token`, as processes."""

import json
import os
import re
import signal
import socket
import ssl
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import httpx
import psutil
import pytest

from tests.service.api import SCENARIO, Client, chain, connect, events_in, head
from tests.service.running import eventually

COMMAND = str(Path(sys.executable).with_name("nfweave"))


def run(*arguments, **options):
    return subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=120, **options)


@contextmanager
def serving(folder, scenario, *arguments):
    (folder / "scenario.json").write_text(json.dumps(scenario))
    command = [COMMAND, "serve", folder / "scenario.json", "--port", "0", "--no-simulate", *arguments]
    with (folder / "out").open("w") as out, (folder / "log").open("w") as log:
        process = subprocess.Popen(command, stdout=out, stderr=log)
    try:
        log = (folder / "log").read_text
        eventually(lambda: "Serving" in log() or process.poll() is not None, 120)
        assert process.poll() is None, log()
        url = re.search(r" at (http\S+)", log())[1]
        yield SimpleNamespace(process=process, url=url, log=log, out=(folder / "out").read_text())
    finally:
        process.kill()
        process.wait()


@pytest.mark.slow
def test_a_first_start_a_clean_stop_and_a_restart_with_edits(tmp_path, database_url):
    with serving(tmp_path, SCENARIO, "--db", database_url) as first:
        assert first.url.startswith("http://127.0.0.1:")
        [secret] = re.findall(r"nfw_\S+", first.out)
        granted = run(
            "token", "--tenant", "acme", "--prefix", "10.1.0.0/16", env=os.environ | {"NFWEAVE_DB": database_url}
        )
        [tenants] = granted.stdout.splitlines()
        with Client(first.url, secret) as operator, Client(first.url, tenants) as acme:
            made = acme.active(chain(max_latency="250us"))["id"]
            operator.expect(404, "DELETE", f"/tokens/{tenants}", params={"token": secret})
            [worker] = psutil.Process(first.process.pid).children()
            late = json.dumps(chain(2, max_latency="250us")).encode()
            with connect(first.url) as unfinished, acme.stream("GET", "/events") as stream:
                unfinished.sendall(head(tenants, len(late)))
                acme.read("/me")
                events = events_in(stream.iter_lines())
                assert next(events)["kind"] == "chain.pending"
                first.process.send_signal(signal.SIGTERM)
                assert [each["kind"] for each in events] == ["chain.active"]
                unfinished.sendall(late)
                assert unfinished.recv(12) == b"HTTP/1.1 202"
        assert first.process.wait(30) == 0
        assert not worker.is_running()
        assert secret[4:] not in first.log()
        assert tenants[4:] not in first.log()
        lines = [json.loads(line) for line in first.log().splitlines()[1:]]
        booking = {"method": "POST", "path": "/v1/chains", "status": 202, "tenant": "acme"}
        assert any(each.items() >= booking.items() for each in lines)
        assert {each["level"] for each in lines} == {"info"}

    edited = SCENARIO | {"topology": SCENARIO["topology"] | {"links": SCENARIO["topology"]["links"][1:2]}}
    key, certificate = tmp_path / "key.pem", tmp_path / "cert.pem"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    with serving(tmp_path, edited, "--db", database_url, "--tls-cert", certificate, "--tls-key", key) as second:
        assert second.out == ""
        assert "link office-metro: removed, but held back" in second.log()
        assert "link dark/fibre 1: removed\n" in second.log()
        assert second.url.startswith("https://")
        trust = ssl.create_default_context(cafile=certificate)
        assert httpx.get(f"{second.url}/healthz", verify=trust, trust_env=False).json() == {"status": "ok"}
        with Client(second.url, secret) as operator:
            assert operator.read(f"/chains/{made}")["state"] == "active"
            assert len(operator.items("/chains")) == 2
            assert len(operator.read("/network")["held_back"]) == 1
        second.process.send_signal(signal.SIGINT)
        assert second.process.wait(30) == 0


def test_a_port_in_use_is_bad_input(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = run("serve", "example:starter", "--port", port := taken.getsockname()[1], cwd=tmp_path)
    assert done.returncode == 2
    assert done.stderr.startswith(f"cannot listen on port {port} of 127.0.0.1: Address already in use")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("serve example:starter --port 0 --tls-cert none.pem", "certificate cannot be used"),
        ("serve example:starter --port 0 --tls-key none.pem", "needs --tls-cert"),
        ("token", "either --tenant NAME or --operator"),
        ("token --operator --prefix 10.0.0.0/8", "any address"),
        ("token --tenant acme --prefix 10.0.0.1/8", "did you mean 10.0.0.0/8?"),
        ("token --operator --expires soon", "write 30d"),
    ],
)
def test_bad_options_change_nothing(tmp_path, arguments, said):
    done = run(*arguments.split(), cwd=tmp_path)
    assert (done.returncode, done.stdout, list(tmp_path.iterdir())) == (2, "", [])
    assert said in done.stderr


class TestAnEmptyDatabase:
    @pytest.fixture
    def granted(self, database_url):
        environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
        return run("token", "--tenant", "acme", "--prefix", "10.1.0.0/16", "--db", database_url, env=environment)

    def test_a_token_can_come_before_the_first_start(self, granted, api):
        imported = {line.rsplit("|", 1)[-1].strip() for line in granted.stderr.splitlines()}
        assert "sqlalchemy" in imported
        assert not imported & {"numpy", "numba", "fastapi", "networkx"}
        api.tenant("acme", "10.2.0.0/16", "10.1.0.0/16")
        assert api.client(granted.stdout.strip()).read("/me")["prefixes"] == ["10.1.0.0/16", "10.2.0.0/16"]
