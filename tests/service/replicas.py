"""`nfweave serve` as a process, and a storm of requests that outlives it."""

import json
import os
import random
import signal
import socket
import subprocess
import threading
from contextlib import suppress
from itertools import count

import httpx

from tests.builders import chain
from tests.nfweave.test_cli import COMMAND, run
from tests.service.running import eventually


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for_port(port):
    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    eventually(listens, 120)


class Replica:
    def __init__(self, folder, scenario, database_url, *options):
        self.port = free_port()
        (path := folder / f"scenario-{self.port}.json").write_text(json.dumps(scenario))
        self.log = folder / f"log-{self.port}"
        self._command = [COMMAND, "serve", path, "--port", str(self.port), "--db", database_url, *options]
        self.token = run("token", "--operator", "--db", database_url, check=True).stdout.strip()
        headers, limits = {"Authorization": f"Bearer {self.token}"}, httpx.Limits(max_connections=None)
        self.http = httpx.Client(
            base_url=f"http://127.0.0.1:{self.port}", headers=headers, timeout=120, limits=limits, trust_env=False
        )
        self.start()

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self._command, stdout=log, stderr=log, start_new_session=True)

    def ready(self):
        def answers():
            assert self.process.poll() is None, self.log.read_text()
            with suppress(httpx.TransportError):
                return self.http.get("/healthz").is_success

        eventually(answers, 120)
        return self

    def kill(self):
        """Its reconciler too."""
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def chains(self):
        found, cursor = {}, {}
        while cursor is not None:
            page = self.http.get("/v1/chains", params=cursor).raise_for_status().json()
            found |= {each["id"]: each for each in page["items"]}
            cursor = page["next"] and {"cursor": page["next"]}
        return found

    def settled(self):
        def nothing_waits():
            with suppress(httpx.HTTPStatusError):
                chains = self.chains().values()
                return all(
                    each["state"] == "active" and each["revision"] == each["applied_revision"] for each in chains
                )

        eventually(nothing_waits, 120)
        return self.chains()

    def __enter__(self):
        return self.ready()

    def __exit__(self, *_):
        self.http.close()
        self.process.terminate()
        self.process.wait(30)


class Storm:
    """Creates, changes and deletes chains until it ends, and remembers what was acknowledged."""

    def __init__(self, replica, clients=4, most=60):
        self.kept = {}
        """By id: the least revision that it must have."""
        self.deleted = set()
        self.acknowledged = 0
        self._replica = replica
        self._most = most
        self._numbers = count()
        self._ending = threading.Event()
        self._threads = [threading.Thread(target=self._client, args=[seed]) for seed in range(clients)]
        for thread in self._threads:
            thread.start()

    def wait_for(self, more):
        target = self.acknowledged + more
        eventually(lambda: self.acknowledged >= target, 120)

    def end(self):
        self._ending.set()
        for thread in self._threads:
            thread.join()

    def _client(self, seed):
        rng, own = random.Random(seed), []
        while not self._ending.is_set():
            try:
                self._request(rng, own)
            except (httpx.TransportError, httpx.HTTPStatusError):
                self._ending.wait(0.05)

    def _request(self, rng, own):
        http, rate = self._replica.http, f"{rng.randint(1, 50)}Mbps"
        if len(own) > rng.randrange(self._most):
            # A deletion that is not acknowledged may or may not have been stored.
            del self.kept[doomed := own.pop(0)]
            http.delete(f"/v1/chains/{doomed}").raise_for_status()
            self.deleted.add(doomed)
        elif own and rng.random() < 0.4:
            patch = {"rate": rate, "functions": rng.choice([["f"], ["g", "f"]])}
            http.patch(f"/v1/chains/{(changed := rng.choice(own))}", json=patch).raise_for_status()
            self.kept[changed] += 1
        else:
            number = next(self._numbers)
            body = chain(
                f"chain-{number}", rate=rate, match={"src": f"10.{number >> 16}.{number >> 8 & 255}.{number & 255}"}
            )
            own.append(http.post("/v1/chains", json=body).raise_for_status().json()["id"])
            self.kept[own[-1]] = 1
        self.acknowledged += 1

    def faults(self):
        """Once all has settled. It then deletes everything, to see that nothing stays reserved."""
        http, chains = self._replica.http, self._replica.settled()
        faults = [
            f"{each} is lost"
            for each, revision in self.kept.items()
            if chains.get(each, {}).get("revision", 0) < revision
        ]
        faults += [f"{each} is back" for each in self.deleted & chains.keys()]
        faults += http.get("/v1/ledger/audit").json()["faults"]
        for each in chains:
            http.delete(f"/v1/chains/{each}").raise_for_status()
        eventually(lambda: not self._replica.chains(), 120)
        network = http.get("/v1/network").json()
        faults += [f"{each['name']} leaks" for each in network["links"] if any(each["reserved_bps"])]
        return faults + [f"{each['name']} leaks" for each in network["devices"] if any(each["used"].values())]
