"""The commands that call the service, against a real one with TLS."""

import json
import os
import signal
import ssl
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest
import yaml
from typer.testing import CliRunner

from nfweave.cli import app
from nfweave.cli.client import display
from nfweave.cli.client import service as connection
from nfweave.models.errors import InputError
from tests.nfweave.test_cli import COMMAND
from tests.programs import FILTER, dropping
from tests.service.replicas import Replica, free_port
from tests.service.running import eventually

SCENARIO = """
topology:
  sites: [a, b, c]
  links:
    - {between: [a, b], latency: 50us, capacity: 100Gbps}
    - {between: [b, c], latency: 80us, capacity: 100Gbps}
devices:
  - {name: box, kind: server, site: b, count: 2, cost: 1, capacity: {cores: 16}}
  - {name: p4, site: b, cost: 9}
"""
CHAIN = """\
name: "[bold]web"
from: a
to: c
functions: [firewall]
rate: 1Gbps
flows: 100
match: {src: 192.0.2.0/24, dst: 198.51.100.0/24}
config:
  firewall:
    rules:
      - {action: allow, proto: tcp, dst_port: 443}
"""


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("client")
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=test"
    subprocess.run([*make.split(), "-addext", "subjectAltName=IP:127.0.0.1"], cwd=folder, check=True)
    options = "--no-simulate", "--tls-cert", folder / "cert", "--tls-key", folder / "key"
    replica = Replica(folder, yaml.safe_load(SCENARIO), str(folder / "db"), *options)
    url, trust = f"https://127.0.0.1:{replica.port}", ssl.create_default_context(cafile=folder / "cert")
    replica.http = httpx.Client(base_url=url, verify=trust, trust_env=False)
    with replica:
        yield {"NFWEAVE_URL": url, "NFWEAVE_TOKEN": replica.token, "NFWEAVE_CA_FILE": str(folder / "cert")}


class Shell:
    def __init__(self, environment):
        self._environment = environment

    def __call__(self, line, *more, status=0, text=None, **variables):
        """All that it printed, with runs of spaces as one."""
        return " ".join(self._run(line, more, status, text, variables)[1].split())

    def json(self, line, *more, status=0, **variables):
        return json.loads(self._run(line, [*more, "--json"], status, None, variables)[0])

    def _run(self, line, more, status, text, variables):
        arguments = [*line.split(), *map(str, more)]
        try:
            done = CliRunner().invoke(app, arguments, text, self._environment | variables, catch_exceptions=False)
        except InputError as error:
            assert status == 2, error  # noqa: PT017
            return "", str(error)
        assert done.exit_code == status, done.output
        return done.stdout, done.output


@pytest.fixture
def nf(environment):
    shell = Shell(environment)
    yield shell
    for chain in shell.json("chains list")["items"]:
        shell("chains delete", chain["id"])


@pytest.fixture
def web(write):
    return write("web.yaml", CHAIN)


def test_a_program_from_its_upload_to_its_deletion(nf, web, write):
    broken = write("broken.p4", FILTER.replace("kinds.apply", "sorts.apply"))
    assert nf("programs upload", broken, status=2).startswith(f"{broken}:13: ")
    assert "Guard.kinds 4 kind: exact Guard.drop(), Guard.retag(kind)" in nf(
        "programs upload", write("guard.p4", FILTER)
    )
    assert [each["function"] for each in nf.json("programs list")["items"]] == ["guard"]
    nf("chains create --set functions=[guard,firewall] --set rate=1Mbps", web)

    nf("tables fill [bold]web kinds", write("all.json", json.dumps({"entries": dropping(1, 2)})))
    some = "remove: [{match: {kind: 0x1}}]\nadd:\n  - {match: {kind: 3}, action: retag, params: {kind: 4}}\n"
    assert f"{write('bad.yaml', some.replace('0x1', 'one'))}:1: " in nf(
        "tables change [bold]web kinds", write("bad.yaml", some.replace("0x1", "one")), status=2
    )
    nf("tables change [bold]web kinds", write("some.yaml", some))
    assert nf("tables show [bold]web kinds").endswith("kind: 2 - drop() kind: 3 - retag(kind = 4)")
    nf("tables fill [bold]web kinds", write("shown.json", json.dumps(shown := nf.json("tables show [bold]web kinds"))))
    assert nf.json("tables show [bold]web kinds") == shown

    assert "runs the program" in nf("programs delete guard", status=3)
    nf("chains delete [bold]web")
    nf("programs delete guard")


def test_a_chain_from_its_quote_to_its_deletion(nf, web, write):
    assert "limit: 1 Gbps, 125,000 packets/s" in nf("chains quote", web)
    assert nf.json("chains list") == {"items": []}
    chain = nf.json("chains create --key order-7", web)
    assert (chain["state"], chain["applied_revision"]) == ("active", 1)
    assert "route: a > b > c, through firewall" in nf("chains create - --key order-7", text=CHAIN)
    assert f"{chain['id']} [bold]web - active a c firewall 1Gbps" in nf("chains list --state active")
    assert "limit: 2 Gbps" in nf("chains quote --instead-of [bold]web --set rate=2Gbps", web)
    assert "state: succeeded" in nf("chains change [bold]web --set rate=2Gbps --set flows=null --if-revision 1")
    patch = write("patch.json", '{"config": {"firewall": {"default": "deny"}}}')
    assert "Refused: The chain is at revision 2" in nf("chains change [bold]web --if-revision 1", patch, status=3)
    operation = nf.json("chains change --no-wait", chain["id"], patch)
    assert operation["state"] == "pending"
    assert nf.json("operations show --wait", operation["id"])["state"] == "succeeded"
    assert f"{operation['id']} change succeeded" in nf("operations list --kind change --limit 1")
    changed = nf.json("chains show [bold]web")
    assert (changed["rate"], changed["config"]["firewall"]["default"], "flows" in changed) == ("2Gbps", "deny", False)
    eventually(lambda: "availability: 100%" in nf("chains sla [bold]web --from 1h"))
    assert nf.json("chains sla [bold]web --from 2020-01-01 --to 2020-01-02")["unknown_seconds"] == 86400
    nf("chains delete [bold]web")
    assert "There is no such chain" in nf("chains show", chain["id"], status=2)
    assert f"chain.delete {chain['id']} done" in nf("audit --limit 1")
    assert f"chain.deleted {chain['id']} name=[bold]web" in nf("events --last 5")


def test_a_refusal_exits_3_with_its_reason(nf, web):
    for verb in ("quote", "create"):
        assert "Refused: Its max_latency" in nf(f"chains {verb} --set max_latency=1us", web, status=3)
        assert nf.json(f"chains {verb} --set max_latency=1us", web, status=3)["refusal"]["binding"] == "latency"


@pytest.mark.parametrize(
    ("line", "content", "words"),
    [
        ("chains create", CHAIN.replace("1Gbps", "5"), "bad.yaml:5: rate: the rate 5 has no unit fix: add one"),
        ("chains create", CHAIN.replace("allow", "alow"), "bad.yaml:11: config.firewall.rules[0].action"),
        ("chains create", "- name: web", "bad.yaml:1: it must hold one entry"),
        ("chains create --set rate", CHAIN, "is not KEY=VALUE"),
        ("chains create --timeout 5", CHAIN, "--timeout: the time 5 has no unit"),
        ("chains change nobody", "rate: 1Gbps", "no chain is called 'nobody'"),
        ("live whatif --fail site:a", "fail: [site:b]", "--fail is given too"),
        ("whoami --token-file", "two words", "bad.yaml: this is not a token"),
        ("whoami --token-file", "wrong\n", "The token is unknown"),
        ("whoami --ca-file", "no certificate", "name a PEM file"),
    ],
)
def test_bad_input_exits_2_and_books_nothing(nf, write, line, content, words):
    assert words in nf(line, write("bad.yaml", content), status=2)
    assert nf.json("chains list")["items"] == []


def test_lists_follow_their_pages_and_a_name_must_be_unique(nf, web, monkeypatch):
    ids = [nf.json(f"chains create --no-wait --set match.src=192.0.2.{n}/32", web)["id"] for n in range(5)]
    monkeypatch.setattr(connection, "_PAGE", 2)
    assert [each["id"] for each in nf.json("chains list")["items"]] == ids
    assert [each["id"] for each in nf.json("chains list --limit 3")["items"]] == ids[:3]
    assert "5 chains are called '[bold]web'" in nf("chains delete [bold]web", status=2)


def test_devices_links_and_faults(nf, web, write):
    nf("chains create", web)
    (busy,) = (each["name"] for each in nf.json("devices list")["items"] if each["chains"])
    assert "Drain it first" in nf("devices remove", busy, status=3)
    assert "moved=1" in nf("devices drain", busy)
    assert f"{busy} server b drained 0 0/16 cores" in nf("devices list")
    nf("devices resume", busy)
    assert "added: spare-a-1" in nf("devices add", write("spare.yaml", "{name: spare, kind: server, site: a}"))
    assert nf.json("devices remove spare-a-1") == {}
    assert "There is no device" in nf("devices show spare-a-1", status=2)
    assert "Could not be moved: [bold]web" in nf("links drain a-b", status=3)
    nf("links resume a-b")
    assert "a-b a, b open 100 Gbps 1 Gbps 1 Gbps" in nf("links list")
    nf("links add --set name=a/c?#1 --set between=[a,c] --set latency=1ms --set capacity=10Gbps")
    nf("faults inject link:a/c?#1")
    eventually(lambda: "state: open, down, fault down" in nf("links show a/c?#1"))
    nf("faults clear link:a/c?#1")
    assert nf.json("links show a/c?#1")["fault"] is None
    nf("links remove a/c?#1")
    assert "clean: yes chains: 1" in nf("live check")


def test_the_live_plan_is_shown_studied_and_optimised(nf, web):
    assert "firewall server" in nf("live catalogue")
    nf("chains create", web)
    assert "devices in use: 1 server" in nf("live plan")
    (device,) = nf.json("live plan")["devices"]
    assert "[bold]web replanned" in nf(f"live whatif --fail device:{device['name']} --scale 1.5")
    assert "[bold]web lost" in nf("live whatif -", text="fail: [link:a-b]", status=3)
    preview = nf.json("live optimise --time-limit 100ms")
    assert nf.json("live apply", preview["id"])["result"] == {"moved": preview["result"]["moves"], "stayed": 0}


def test_a_tenant_gets_its_terms_and_a_token_and_loses_them(nf, web, write):
    nf("tenants create a/cme --prefix 192.0.2.0/24 --max-chains 0 --max-rate 5Gbps")
    issued = nf.json("tokens create --tenant a/cme --label portal --expires 1d")
    as_tenant = {"NFWEAVE_TOKEN_FILE": str(write("token", issued["token"] + "\n"))}
    assert "quota is 0 chains" in nf("chains create", web, status=3, **as_tenant)
    assert "Only an operator" in nf("devices list", status=3, **as_tenant)
    nf("tenants change a/cme --max-chains none")
    assert "a/cme 0 - 0 5 Gbps 192.0.2.0/24" in nf("tenants list")
    assert "route:" not in nf("chains create", web, **as_tenant)
    assert "tenant: a/cme operator: no chains: 1 rate: 2 Gbps" in nf("whoami", **as_tenant)
    assert nf.json("tenants show a/cme")["chains"] == 1
    nf("chains delete [bold]web --tenant a/cme")
    listed = nf("tokens list --tenant a/cme")
    assert f"{issued['id']} tenant a/cme portal" in listed
    assert issued["token"] not in listed
    nf("tokens revoke", issued["id"])
    assert "revoked" in nf("whoami", status=2, **as_tenant)
    nf("tenants delete a/cme")


def test_events_are_followed_by_a_process_that_imports_nothing_heavy(nf, web, environment, tmp_path):
    command = [sys.executable, "-X", "importtime", COMMAND, "events", "--follow", "--json"]
    with (
        (tmp_path / "imports").open("w") as log,
        subprocess.Popen(command, env=os.environ | environment, stdout=subprocess.PIPE, stderr=log) as process,
    ):
        deadline = threading.Timer(60, process.kill)
        deadline.start()
        chain, seen = nf.json("chains create", web)["id"], []
        while (chain, "chain.active") not in ((each["chain"], each["kind"]) for each in seen):
            seen.append(json.loads(process.stdout.readline()))
        process.send_signal(signal.SIGINT)
        process.wait()
        deadline.cancel()
    assert [each["id"] for each in seen] == sorted({each["id"] for each in seen})
    quoted = subprocess.run(
        [*command[:4], "chains", "quote", web], env=os.environ | environment, capture_output=True, text=True
    )
    assert "Refused:" in quoted.stderr
    lines = ((tmp_path / "imports").read_text() + quoted.stderr).splitlines()
    assert not {each.rpartition("|")[2].strip() for each in lines} & {"numpy", "fastapi", "sqlalchemy"}
    assert not any("Traceback" in each for each in lines)


def test_a_service_that_cannot_be_reached_or_trusted(nf):
    assert "check --ca-file" in nf("whoami", status=1, NFWEAVE_CA_FILE=None)
    assert "cannot be reached" in nf(f"whoami --url http://127.0.0.1:{free_port()}", status=1)
    assert "address is not understood" in nf("whoami --url 127.0.0.1", status=2)
    assert "there is no token" in nf("whoami", status=2, NFWEAVE_TOKEN=None)


@pytest.fixture
def scripted(monkeypatch):
    """A server that gives the answers in a list, where None hangs up, and keeps the requests."""
    answers, requests = [], []

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            requests.append((self.path, self.headers["Idempotency-Key"]))
            if answer := answers.pop(0):
                self.send_response_only(answer[0])
                self.end_headers()
                self.wfile.write(answer[1].encode())

        do_GET = do_POST = do_DELETE = respond  # noqa: N815

    monkeypatch.setattr(connection, "_PAUSE_SECONDS", 0)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield Shell({"NFWEAVE_URL": f"http://127.0.0.1:{server.server_port}", "NFWEAVE_TOKEN": "t"}), answers, requests
        server.shutdown()
    assert answers == []


def test_only_what_is_safe_to_repeat_is_repeated(scripted, web):
    nf, answers, requests = scripted
    answers += [None, (503, ""), (429, ""), (202, '{"id": "1", "state": "pending"}')]
    assert "nfweave chains show 1" in nf("chains create --timeout 0s", web, status=1)
    assert len(set(requests)) == 1
    assert requests[0][1]
    answers += [None]
    assert "may or may not have been made" in nf("tenants delete acme", status=1)


def test_a_stream_resumes_where_it_broke(scripted):
    nf, answers, requests = scripted
    event = 'data: {"id": %d, "time": "t", "kind": "k", "chain": null, "detail": {"name": "a\u2028b"}}\n\n'
    answers += [(200, event % 7), (200, event % 8 + 'data: {"id": 9'), (401, '{"detail": "It has expired."}')]
    assert nf("events -f", status=2) == "7 t k name=a b 8 t k name=a b It has expired."
    assert [path for path, _ in requests[1:]] == [f"/v1/events?after={n}&follow=true" for n in (7, 8)]


@pytest.mark.parametrize("answer", [(200, "<html>"), (404, "<html>"), (302, ""), (400, "[]")])
def test_another_programs_answer_is_named_as_such(scripted, answer):
    nf, answers, _ = scripted
    answers.append(answer)
    assert f"the answer ({answer[0]}) is not nfweave's" in nf("whoami", status=1)


def test_text_cannot_steer_the_terminal(capsys):
    display.print_table([{"name": "\x1b[2J网\n", "n": 0}], {"name": "name", "n": "n"})
    assert capsys.readouterr().out == "NAME         N\n\\x1b[2J网\\n  0\n"


def test_a_chain_is_moved(nf, web):
    nf("chains create", web)
    assert "no device" in nf("chains move [bold]web box-b-3", status=2)
    assert "state: succeeded" in nf("chains move [bold]web box-b-2 --function firewall --share 50%")
    assert [each["instances"] for each in nf.json("chains show [bold]web")["routes"]] == [
        ["firewall-1@box-b-1"],
        ["firewall-1@box-b-2"],
    ]
    eventually(lambda: "chain.migrated" in nf("events"))
