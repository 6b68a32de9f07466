"""A running service with simulated devices: its routes, the commands that call them, and the web UI's pages."""

import re
import time
from functools import partial

from benchmarks.survey.browsing import browsing
from benchmarks.survey.inputs import without
from benchmarks.survey.timing import command, family
from tests.service.replicas import Replica

_READS = {
    "healthz": None,
    "metrics": None,
    "openapi.json": None,
    "v1/me": "whoami",
    "v1/catalogue": "live catalogue",
    "v1/chains": "chains list --limit 100",
    "v1/chains?search=nothing": None,
    "v1/chains?through=link:{link}": None,
    "v1/chains/{chain}": "chains show chain-1",
    "v1/chains/{chain}/sla": "chains sla chain-1",
    "v1/chains/{chain}/ports": None,
    "v1/plan": "live plan",
    "v1/network": None,
    "v1/ledger/audit": "live check",
    "v1/devices": "devices list",
    "v1/devices/{device}": None,
    "v1/links": "links list",
    "v1/links/{link}": None,
    "v1/protection": "live protection",
    "v1/scaling": "scaling show",
    "v1/defences": None,
    "v1/operations": "operations list",
    "v1/events?follow=false&last=500": "events",
    "v1/audit": "audit",
    "v1/tenants": None,
    "v1/tokens": None,
    "v1/programs": None,
}
"""Each with its command, if that is timed too."""
_PAGES = {
    "network": "GET v1/network",
    "chains": "GET v1/chains",
    "chain/{chain}": "GET v1/chains/{chain}",
    "devices": "GET v1/devices",
    "links": "GET v1/links",
    "failover": "GET v1/protection",
    "scaling": "GET v1/scaling",
    "tenants": "GET v1/tenants",
    "events": "GET v1/events?follow=false&last=500",
    "audit": "GET v1/audit",
    "new": "GET v1/catalogue",
    "change/{chain}": "the form that changes a chain",
}
"""Each with the row that it shares."""
_POLL_SECONDS = 0.05


class Service:
    def __init__(self, replica, survey, given):
        self.replica, self.survey, self.given = replica, survey, given
        self.called = {("GET", "/healthz")}
        chains = {each["name"]: each for each in replica.chains().values()}
        device = max(self.call("GET", "v1/network")["devices"], key=lambda each: each["reserved_bps"])["name"]
        self.names = {"chain": chains["chain-1"]["id"], "link": given.link, "device": device}

    def call(self, method, path, body=None):
        """It waits for the operation, if there is one."""
        answer = self.replica.http.request(method, f"/{path}", json=body)
        if answer.is_error:
            raise RuntimeError(f"{method} {path}: {answer.text}")
        self.called.add((method, answer.url.path))
        found = answer.json() if answer.content and "json" in answer.headers["content-type"] else None
        if answer.status_code == 202:
            while (done := self.call("GET", answer.headers["location"][1:]))["state"] == "pending":
                time.sleep(_POLL_SECONDS)
            if done["state"] == "failed":
                raise RuntimeError(f"{method} {path}: {done}")
        return found

    def change(self, method, path, body=None):
        """By the CPU time of all the service's processes."""
        with self.survey.once(f"{method} {path}", "REST", partial(family, self.replica.process.pid)):
            return self.call(method, path.format(**self.names), body)

    def read(self, method, path, body=None):
        """By that of the one that answers."""
        work = partial(self.call, method, path.format(**self.names), body)
        work()
        self.survey.repeat(f"{method} {path}", "REST", work, lambda: [self.replica.process.pid])

    def command(self, feature, *arguments):
        known = {"NFWEAVE_URL": str(self.replica.http.base_url), "NFWEAVE_TOKEN": self.replica.token}
        self.survey.repeat(feature, "CLI", partial(command, *arguments, **known))

    def untimed(self):
        paths = self.call("GET", "openapi.json")["paths"]
        for path, method in ((path, method.upper()) for path, methods in paths.items() for method in methods):
            pattern = re.sub(r"{\w+}", "[^/]+", path)
            if not any(method == verb and re.fullmatch(pattern, called) for verb, called in self.called):
                yield f"{method} {path}"


def _reads(service):
    for path, arguments in _READS.items():
        service.read("GET", path)
        if arguments:
            service.command(f"GET {path}", *arguments.split())
    service.command("every chain", "chains", "list")
    new = service.given.chain(service.given.size.chains)
    service.read("POST", "v1/quotes", new)
    service.command("POST v1/quotes", "chains", "quote", service.given.write("new.yaml", new))


def _chains(service):
    new = service.given.chain(service.given.size.chains) | {"functions": ["firewall", "synapses"]}
    new = without(new, "config", "min_availability")
    service.names["new"] = service.change("POST", "v1/chains", new)["id"]
    service.change("PATCH", "v1/chains/{new}", {"rate": "77Mbps"})
    service.change("POST", "v1/chains/{new}/synapses")
    service.read("GET", "v1/chains/{new}/synapses")
    spare = {"name": "spare", "kind": "server", "site": new["from"], "capacity": {"cores": 32}}
    service.change("POST", "v1/devices", spare | {"availability": "99.9%"})
    devices = service.call("GET", "v1/network")["devices"]
    service.names["spare"] = next(each["name"] for each in devices if each["name"].startswith("spare"))
    service.change("POST", "v1/chains/{new}/move", {"device": service.names["spare"]})
    service.change("DELETE", "v1/chains/{new}")
    service.change("DELETE", "v1/devices/{spare}")


def _programs(service):
    given = service.given
    service.change("PUT", "v1/programs/survey", {"source": given.program()})
    service.read("GET", "v1/programs/survey")
    new = given.chain(given.size.chains + 1) | {"functions": ["survey"], "rate": "1Mbps", "max_latency": "50ms"}
    new = without(new, "config", "min_availability")
    service.names["new"] = service.call("POST", "v1/chains", new)["id"]
    first, *entries = given.entries()
    service.change("PUT", table := "v1/chains/{new}/tables/t0", {"entries": entries})
    service.change("PATCH", table, {"add": [first]})
    service.read("GET", table)
    service.command(f"GET {table}", "tables", "show", new["name"], "t0")
    service.call("DELETE", f"v1/chains/{service.names['new']}")
    service.change("DELETE", "v1/programs/survey")


def _accounts(service):
    service.change("POST", "v1/tenants", {"name": "acme", "prefixes": ["172.16.0.0/16"]})
    service.change("PATCH", "v1/tenants/acme", {"max_chains": 10})
    service.read("GET", "v1/tenants/acme")
    service.names["token"] = service.change("POST", "v1/tokens", {"tenant": "acme"})["id"]
    service.change("DELETE", "v1/tokens/{token}")
    service.change("DELETE", "v1/tenants/acme")
    service.change("PATCH", "v1/scaling/policies", {})


def _network(service):
    failed = f"link:{service.given.link}"
    service.call("POST", "v1/whatifs", {"fail": failed})
    service.change("POST", "v1/whatifs", {"fail": failed})
    service.command("POST v1/whatifs", "live", "whatif", "--fail", failed)
    service.names["preview"] = service.change("POST", "v1/optimisations")["id"]
    service.change("POST", "v1/optimisations/{preview}/apply")
    for part in ("devices/{device}", "links/{link}"):
        service.change("POST", f"v1/{part}/drain")
        service.change("POST", f"v1/{part}/resume")
    service.change(
        "POST",
        "v1/links",
        {
            "name": "spare",
            "between": service.given.sites[:2],
            "latency": "9ms",
            "capacity": "1Gbps",
            "availability": "99.9%",
        },
    )
    service.change("DELETE", "v1/links/spare")
    service.change("PUT", "v1/faults/link:{link}", {"fault": "down"})
    service.change("DELETE", "v1/faults/link:{link}")


def _pages(service):
    home, pages = service.replica.http.base_url, {view: (row, "main h1") for view, row in _PAGES.items()}
    pages["whatif?fail=link:{link}"] = "POST v1/whatifs", "p.verdict"
    if wanted := {view: each for view, each in pages.items() if service.survey.wants(each[0], "Browser")}:
        with browsing(service.replica.token) as browser:
            for view, (row, until) in wanted.items():
                visit = partial(browser.visit, f"{home}/#/{view.format(**service.names)}", until)
                service.survey.repeat(row, "Browser", visit)


def run(survey, given):
    for old in given.folder.glob("*.db*"):
        old.unlink()
    database = f"sqlite:///{given.folder}/state.db"
    replica = Replica(given.folder, given.document, database, "--rate-limit", "0")
    whole = partial(family, replica.process.pid)
    try:
        with survey.once("serve, until every chain is active", "CLI", whole):
            replica.ready()
            while replica.http.get("/v1/chains", params={"state": "pending", "limit": 1}).json()["items"]:
                time.sleep(10 * _POLL_SECONDS)
        service = Service(replica, survey, given)
        with survey.once("serve, idle for 5 s", "CLI", whole):
            time.sleep(5)
        for step in (_reads, _pages, _chains, _programs, _accounts, _network):
            with survey.going_on():
                step(service)
        print(f"Routes that were not timed: {', '.join(service.untimed())}")
    finally:
        replica.__exit__()
    saved = given.folder / "saved.jsonl.gz"
    saved.unlink(missing_ok=True)
    with survey.once("export", "CLI"):
        command("export", saved, "--db", database)
    with survey.once("import", "CLI"):
        command("import", saved, "--db", f"sqlite:///{given.folder}/copy.db")
