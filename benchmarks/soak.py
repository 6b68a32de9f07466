"""A soak in the lab: random faults under traffic, and then a check that nothing is the worse for them.

    python -m benchmarks.soak [--minutes 30] [--seed 1]

Each episode starts one or two faults, holds them, ends them, and waits for every chain to be active. The chains
that have backups must keep every idle TCP connection, and nothing may pass a firewall that denies it. At the end the
audit must be clean, the service must have logged no error, and no long-lived process may have grown.

So that there are long-lived processes to judge, the service is killed only in the first third, the store only in the
first half, and one server never. All of them are frozen now and then throughout. The store and a server are never
killed together, as no NAT port is then leased for five minutes, by design. The exit status is 1 on any failure.
"""

import argparse
import json
import random
import sys
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx

import nfweave
from benchmarks.growth import Growth
from nfweave.lab.session import Lab
from nfweave.lab.traffic import Stream
from tests.lab.campus import SCENARIO, all_is_up, chain, far_address
from tests.lab.connections import OUTBOUND, Connections

SERVERS = "server-b-1", "server-b-2", "server-b-3"
STANDING = {
    "protected": {"min_availability": 0.999},
    "protected and split": {"min_availability": 0.999, "split": 2},
    "unprotected": {},
}
_CONNECTIONS, _CHURN = 20, 5
_SETTLE_SECONDS = 300


class Soak(ExitStack):
    def __init__(self, lab, seed):
        super().__init__()
        self.lab, self.api, self.random = lab, self.enter_context(lab.client()), random.Random(seed)
        self.failures, self.faults, self.checked = [], Counter(), 0
        self.chains = {name: self._book(OUTBOUND, **keys) for name, keys in STANDING.items()}
        self.connections = {name: self.enter_context(Connections(lab, each)) for name, each in self.chains.items()}
        self.streams = {name: self._stream(each) for name, each in self.chains.items()}
        self.denied = self._stream(self._book({"rules": []}, min_availability=0.999))
        self._visitors, self._errors = [], set()
        self._began = time.monotonic()

    def _book(self, firewall, **keys):
        booked = self.lab.book(chain("firewall", "nat", firewall=firewall, rate="100Mbps", **keys))
        assert booked["state"] == "active", booked
        return booked

    def _stream(self, booked):
        return self.enter_context(Stream(self.lab, "a", "c", far_address(booked), pps=20))

    def say(self, text):
        print(f"{time.monotonic() - self._began:7.1f}  {text}", flush=True)

    def check(self, holds, failure):
        if not holds:
            self.failures.append(failure)
            self.say(f"FAILED: {failure}")
        return holds

    def episode(self, progress):
        """Faults end in the opposite order. Those of the service start last, as the others call it."""
        pick = self.random.choice
        device, change = (
            pick([self.kill, self.kill, self.freeze]),
            pick([self.drain, self.move, self.visit, self.leave]),
        )
        store = pick([self.freeze_store, *[self.kill_store] * 2 * (progress < 1 / 2)])
        service = pick([self.freeze_service, *[self.kill_service] * 2 * (progress < 1 / 3)])
        kinds = [change, store, device, service]
        chosen = self.random.choices(kinds, [3, 1, 3, 1], k=2)
        if {self.kill, self.kill_store} == set(chosen):
            kinds[1] = chosen[chosen.index(self.kill_store)] = self.freeze_store
        faults, seconds = [each for each in kinds if each in chosen], pick([0.2, 0.6, 1.5, 4, 8])
        for name, each in self.connections.items():
            each.hang_up(_CHURN)
            try:
                each.open(_CONNECTIONS - len(each.pairs), seconds=30)
            except OSError as error:
                return self.check(holds=False, failure=f"'{name}' opens no connection: {error}")
        time.sleep(1)
        with ExitStack() as stack:
            names = [stack.enter_context(contextmanager(each)()) for each in faults]
            self.faults.update(each.__name__.replace("_", " ") for each in faults)
            self.say(f"{' and '.join(names)}, for {seconds} s")
            time.sleep(seconds)
        return self.check(self.settles(), "it did not settle") and self.judge(harmless=device not in faults)

    def kill(self):
        yield from self._fail("kill", self._started(SERVERS[1:]), self.lab.kill, self.lab.revive)

    def freeze(self):
        yield from self._fail("freeze", self._started(SERVERS), self.lab.pause, self.lab.resume)

    def kill_store(self):
        yield from self._fail("kill", "store", self.lab.kill, self.lab.revive)

    def freeze_store(self):
        yield from self._fail("freeze", "store", self.lab.pause, self.lab.resume)

    def kill_service(self):
        yield from self._fail("kill", "service", self.lab.kill, self.lab.revive)

    def freeze_service(self):
        yield from self._fail("freeze", "service", self.lab.pause, self.lab.resume)

    def _started(self, names):
        name = self.random.choice(names)
        return name if name in self.lab.status()["devices"] else SERVERS[1]

    def _fail(self, verb, part, start, end):
        start(part)
        yield f"{verb} {part}"
        end(part)

    def drain(self):
        self.call("POST", f"devices/{(name := self.random.choice(SERVERS))}/drain")
        yield f"drain {name}"
        self.call("POST", f"devices/{name}/resume")

    def move(self):
        name, device = self.random.choice(list(self.chains)), self.random.choice(SERVERS)
        answer = self.call("POST", f"chains/{self.chains[name]['id']}/move", json={"device": device})
        yield f"move '{name}' to {device}{' (refused)' * answer.is_error}"

    def visit(self):
        """A chain comes. With many, the oldest goes."""
        if len(self._visitors) > 5:
            self.call("DELETE", f"chains/{self._visitors.pop(0)}")
        keys = self.random.choice(list(STANDING.values()))
        spec = chain("firewall", "nat", rate="10Mbps", number=100 + self.faults["visit"] % 100, **keys)
        self._visitors.append(self.call("POST", "chains", json=spec).raise_for_status().json()["id"])
        yield "book a chain"

    def leave(self):
        if self._visitors:
            self.call("DELETE", f"chains/{self._visitors.pop()}")
        yield "delete a chain"

    def call(self, method, where, **options):
        """A service that was killed has taken the connection with it."""
        try:
            answer = self.api.request(method, where, **options)
        except httpx.TransportError:
            answer = self.api.request(method, where, **options)
        self.check(answer.is_success or answer.status_code == 409, f"{method} {where} gave {answer.text}")
        return answer

    def unwell(self):
        chains = self.call("GET", "chains").json()["items"]
        found = [f"{each['name']} is {each['state']}" for each in chains if each["state"] != "active"]
        found += [each["kind"] for each in self.call("GET", "operations?state=pending").json()["items"]]
        return found or [*["a part is down"] * (not all_is_up(self.api))]

    def settles(self):
        """For two seconds on end, and with a lease holder that has probed since, as a failure takes time to show."""
        deadline, quiet, since = time.monotonic() + _SETTLE_SECONDS, 0, self._probes()
        while quiet < 4 and time.monotonic() < deadline:
            time.sleep(0.5)
            quiet = 0 if (unwell := self.unwell()) or not (quiet or self._probes() > since) else quiet + 1
        if unwell:
            self.say(", ".join(unwell))
        return quiet == 4

    def _probes(self):
        return self.call("GET", f"chains/{self.chains['protected']['id']}/sla").json()["probes"]

    def judge(self, *, harmless):
        for name, connections in self.connections.items():
            if not self.check(self.streams[name].flows(30), f"'{name}' is active, and carries nothing"):
                return False
            if harmless or "min_availability" in STANDING[name]:
                self.checked += _CONNECTIONS
                alive = connections.alive(15)
                if self.check(alive == _CONNECTIONS, f"'{name}' kept {alive} of {_CONNECTIONS} connections"):
                    continue
            connections.hang_up()
        self._read_log()
        return True

    def _read_log(self):
        for line in {each for each in self.lab.log().splitlines() if '"level": "error"' in each} - self._errors:
            self._errors.add(line)
            with suppress(ValueError):  # the log's first line may be cut
                entry = json.loads(line)
                self.check(holds=False, failure=f"the log says: {entry['message']}\n{entry.get('exception', '')}")

    def conclude(self):
        chains, audit = self.call("GET", "chains").json()["items"], self.call("GET", "ledger/audit").json()
        active, protection = sum(each["state"] == "active" for each in chains), self.call("GET", "protection").json()
        self.check(active == len(chains), "a chain is not active")
        self.check(audit["clean"], f"the audit finds {audit['faults']}")
        self.check(not self.denied.arrived, "packets passed a firewall that denies them")
        print(f"\nFaults: {', '.join(f'{count} {name}' for name, count in self.faults.most_common())}")
        print(f"Chains active: {active} of {len(chains)}. Audit clean: {audit['clean']}")
        print(f"Failovers: {protection['onto_backups']['count']} to backups, ", end="")
        print(f"{protection['onto_new_routes']['count']} to new routes")
        print(f"Idle connections checked after a fault: {self.checked:,}")
        print(f"Denied packets that arrived: {len(self.denied.arrived)} of {self.denied.sent:,}")
        for name, stream in self.streams.items():
            print(f"'{name}' lost {stream.lost:,} of {stream.sent:,} packets")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, metavar="FILE", help="write the service's events and log there")
    options = parser.parse_args()
    scenario = SCENARIO | {"devices": [SCENARIO["devices"][0] | {"count": {"b": len(SERVERS)}}]}
    with Lab.up(nfweave.load(scenario)) as lab, Soak(lab, options.seed) as soak:
        growth, began = Growth(lab), time.monotonic()
        try:
            while (progress := (time.monotonic() - began) / 60 / options.minutes) < 1 and soak.episode(progress):
                growth.sample()
        finally:
            if options.keep:
                options.keep.write_text(soak.call("GET", "events?last=10000&follow=false").text + lab.log())
        soak.conclude()
        soak.failures += growth.report()
    print("\n".join(["", "FAILED:", *soak.failures]) if soak.failures else "\nPassed")
    sys.exit(bool(soak.failures))


if __name__ == "__main__":
    main()
