"""Real servers that race each other, and are killed."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psutil
import pytest

from tests.builders import chain, line, link
from tests.service.replicas import Replica, Storm
from tests.service.running import eventually

QUICK = "--no-simulate", "--rate-limit", "100000"


@pytest.mark.slow_after(1)
def test_200_requests_race_for_50_places(database_url, tmp_path):
    topology = {"sites": list("abc"), "links": [link("a", "b"), link("b", "c", capacity="10Gbps")]}
    with ExitStack() as stack, ThreadPoolExecutor(200) as threads:
        count = 1 if database_url.startswith("sqlite") else 2
        starting = threads.map(lambda _: Replica(tmp_path, line(topology=topology), database_url), range(count))
        replicas = [stack.enter_context(each) for each in list(starting)]

        def ask(number):
            body = chain(f"chain-{number}", rate="160Mbps", match={"src": f"10.9.{number}.0/24"})
            return replicas[number % count].http.post("/v1/chains", json=body).status_code

        assert Counter(threads.map(ask, range(200))) == {202: 50, 409: 150}
        for replica in replicas:
            assert len(replica.settled()) == 50
            assert replica.http.get("/v1/ledger/audit").json() == {"clean": True, "chains": 50, "faults": []}


@pytest.mark.slow
def test_killing_it_under_load_loses_and_leaks_nothing(database_url, tmp_path, request):
    rng = random.Random(1)
    with Replica(tmp_path, line(), database_url, *QUICK) as replica:
        storm = Storm(replica, most=20)
        try:
            for _ in range(3):
                storm.wait_for(5)
                time.sleep(rng.uniform(0.3, 1.5))
                replica.kill()
                replica.start()
                replica.ready()
            if not database_url.startswith("sqlite"):
                (server := request.getfixturevalue("postgresql")).crash()
                server.start()
            storm.wait_for(20)
        finally:
            storm.end()
        assert storm.faults() == []


def test_the_reconciler_is_started_again_and_does_not_outlive_its_server(tmp_path):
    with Replica(tmp_path, line(), f"sqlite:///{tmp_path / 'db'}", *QUICK) as replica:
        server = psutil.Process(replica.process.pid)
        (first,) = server.children()
        first.kill()
        replica.http.post("/v1/chains", json=chain()).raise_for_status()
        assert len(replica.settled()) == 1
        (second,) = server.children()
        server.kill()
        eventually(lambda: not second.is_running() or second.status() == psutil.STATUS_ZOMBIE)
