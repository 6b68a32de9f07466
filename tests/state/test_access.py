"""No store that others could reach is used, or started, without a password."""

import os
import subprocess
from contextlib import ExitStack, closing

import pytest
import redis

from nfweave.models.errors import InputError
from nfweave.models.wiring import Store
from nfweave.state.errors import StoreAwayError
from nfweave.state.proxy import StateProxy
from nfweave.state.tables import Table
from nfweave.state.triggers import add_counts
from tests.nfweave.test_cli import run
from tests.service.replicas import free_port, wait_for_port
from tests.stores import RedisServer
from tests.test_containers import SERVICES

ODD = "p \"ä$s'`w\\ #"


@pytest.fixture(autouse=True)
def no_password(monkeypatch):
    monkeypatch.delenv("NFWEAVE_STORE_PASSWORD", raising=False)


@pytest.fixture
def serve():
    """Gives the port of a server on loopback."""

    def start(*options, port_option="--port"):
        stack.enter_context(closing(RedisServer(port_option, port := free_port(), "--bind", "127.0.0.1", *options)))
        return port

    with ExitStack() as stack:
        yield start


def use(address, **keys):
    with StateProxy(Store(address=address, **keys)) as proxy:
        table = Table(proxy, "chain", "table")
        return table.claim({b"k": b"v"}, 60).result(), add_counts(table, {b"k": (1,)}, 1000, 1).result()


WORKS = [b"v"], [1]


def test_a_port_that_lets_anyone_in_is_not_used_even_with_a_password(serve, write):
    with pytest.raises(StoreAwayError, match="it lets anyone in"):
        use(f"tcp:127.0.0.1:{serve()}", password_file=write("password", "secret"))


def test_a_socket_that_others_can_reach_is_not_used(redis_server):
    redis_server.folder.chmod(0o755)
    redis_server.socket.chmod(0o777)
    if not all(each.stat().st_mode & 0o011 for each in redis_server.folder.parents):
        pytest.skip("the folder for temporary files is private")
    with pytest.raises(StoreAwayError, match="it lets anyone in"):
        use(str(redis_server.store.address))
    redis_server.socket.chmod(0o600)
    assert use(str(redis_server.store.address)) == WORKS


def test_the_password_comes_from_a_file_or_the_environment_and_is_never_repeated(serve, write, monkeypatch, caplog):
    address = f"tcp:127.0.0.1:{serve('--requirepass', ODD)}"
    with pytest.raises(InputError, match="needs a password"):
        use(address)
    assert use(address, password_file=write("password", f"\ufeff{ODD}\r\n".encode())) == WORKS
    monkeypatch.setenv("NFWEAVE_STORE_PASSWORD", "mistaken")
    with pytest.raises(StoreAwayError, match=r"^it refused the password$"):
        use(address)
    assert "refused the password" in caplog.text
    assert "mistaken" not in caplog.text


@pytest.mark.parametrize("content", [b"", b"one\ntwo", b"x" * 1025, "secret".encode("utf-16")])
def test_a_file_that_holds_no_password_is_refused(write, content):
    with pytest.raises(InputError, match="not a password"):
        use("tcp:127.0.0.1:1", password_file=write("password", content))


def test_an_agent_does_not_start_without_the_password_or_with_it_in_the_address(tmp_path):
    agent = "agent", "--listen", f"unix:{tmp_path}/agent", "--port", "net_null0", "--store"
    for address, words in (("tcp:127.0.0.1:1", "needs a password"), ("redis://:secret@127.0.0.1:1", "cannot be a URL")):
        done = run(*agent, address, timeout=120)
        assert (done.returncode, words in done.stderr, "secret" in done.stderr) == (2, True, False), done.stderr


def test_tls_trusts_only_the_authority_that_is_named(serve, write, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    signing = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-keyout", key, "-out", certificate]
    subprocess.run([*signing, "-subj", "/CN=store", "-addext", "subjectAltName=IP:127.0.0.1"], check=True)
    tls = "--tls-key-file", key, "--tls-cert-file", certificate, "--tls-auth-clients", "no"
    address = f"ssl:127.0.0.1:{serve(*tls, '--requirepass', 'secret', port_option='--tls-port')}"
    assert use(address, password_file=write("password", "secret"), ca=certificate) == WORKS
    with pytest.raises(StoreAwayError, match=r"TLS failed: self.signed"):
        use(address, password_file=write("password", "secret"))


def test_the_compose_files_store_asks_for_its_password_and_lends_only_our_keys(write, tmp_path):
    service, port = SERVICES["store"], free_port()
    command = [each.replace("$$", "$") for each in (*service["entrypoint"], *service["command"])]
    environment = os.environ | {"STORE_PASSWORD": ODD}
    here = "--port", str(port), "--bind", "127.0.0.1"
    with subprocess.Popen([*command, *here], env=environment, cwd=tmp_path, stdout=subprocess.DEVNULL) as server:
        try:
            wait_for_port(port)
            assert use(f"tcp:127.0.0.1:{port}", password_file=write("password", ODD.encode())) == WORKS
            check = service["healthcheck"]["test"][1].replace("$$", "$").replace(" ping", f" -p {port} ping")
            assert subprocess.run(check, shell=True, env=environment).returncode == 0
            with pytest.raises(redis.AuthenticationError):
                redis.Redis("127.0.0.1", port, retry=None).ping()
            for words in (["FLUSHALL"], ["CONFIG", "GET", "dir"], ["GET", "other"]):
                with pytest.raises(redis.exceptions.NoPermissionError):
                    redis.Redis("127.0.0.1", port, password=ODD).execute_command(*words)
        finally:
            server.kill()
