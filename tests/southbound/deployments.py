"""Deployments and a network for the drivers' and the mediator's tests."""

from contextlib import contextmanager
from ipaddress import ip_address
from itertools import pairwise

import nfweave
from nfweave.models.chains import Chain
from nfweave.models.deployment import Claim, Deployment, FixedDeployment
from nfweave.models.flows import FlowKey
from nfweave.models.plan import Device, Route
from nfweave.models.rules import Match
from nfweave.orchestrator.service.mediator import Mediator
from nfweave.southbound.simulated import SimulatedDriver
from tests.builders import chain, fpga, server, square


def deployments_of(scenario, plan):
    """A plan's chains by name, and its fixed instances."""
    devices = {device.name: device for device in plan.devices}
    hosts = {instance.name: devices[instance.device] for instance in plan.instances}
    running = {}
    for entry in plan.chains:
        if entry.accepted:
            chain = scenario.chains[entry.name]
            claims = [Claim(chain.source, Match(), False)]
            claims += [Claim(site, Match(), True) for site in chain.exits if chain.rate_back]
            running[entry.name] = Deployment(chain, claims, entry.routes, hosts, entry.graph)
    fixed = [
        FixedDeployment(name, each.function, hosts[name]) for name, each in scenario.instances.items() if name in hosts
    ]
    return running, fixed


def network(**keys):
    """Sites a, b, c and d in a ring, with four servers at each and an FPGA at b."""
    usual = {"devices": [server(), fpga(capacity={"luts": 100_000})], "profiles": "papers"}
    return nfweave.load(square(**usual | keys))


def walk(sites, *instances):
    """Sites are letters. An instance is written FUNCTION@DEVICE."""
    links = ["d-a" if {*pair} == {"a", "d"} else "-".join(sorted(pair)) for pair in pairwise(sites)]
    return {"instances": list(instances), "sites": list(sites), "links": links}


def route(sites, *instances, share=1, **keys):
    return Route(**walk(sites, *instances), share=share, **keys)


def detour(link, sites):
    return {"link": link, "sites": list(sites), "links": walk(sites)["links"]}


def host(name):
    entry, site, _ = name.split("-")
    return Device(name=name, type=entry, kind=entry, site=site)


def deployed(*routes, number=1, allow=(443, 25), graph=None, **keys):
    """Chain `number` claims 10.NUMBER.0.0/16 at a. Its firewall allows some ports, and its NAT has 203.0.113.NUMBER."""
    walks = [each for one in routes for each in (one, one.backup) if each]
    hosts = {name: host(name.partition("@")[2]) for each in walks for name in each.instances}
    functions = [name.partition("@")[0] for name in routes[0].instances]
    inside, public = f"10.{number}.0.0/16", f"203.0.113.{number}"
    config = {
        "firewall": {"rules": [{"action": "allow", "dst_port": port} for port in allow]},
        "nat": {"public": public},
    }
    exits = sorted({each.sites[-1] for each in walks})
    terms = {"functions": functions, "to": exits, "reverse_rate": None, "config": config}
    made = Chain.model_validate(chain(f"chain-{number}", **terms | keys))
    claims = [Claim("a", Match(src=inside), False)]
    claims += [
        Claim(site, Match(dst=public if "nat" in functions else inside), True) for site in exits if made.rate_back
    ]
    return Deployment(made, claims, routes, hosts, graph)


def packet(port=443, number=1, far=1):
    return FlowKey(ip_address(f"10.{number}.0.1"), ip_address("198.51.100.0") + far, 6, 40000, port)


def everything(driver, scenario):
    """What each device and switch holds, flows included. Empty ones are left out."""
    held = {site: state.chains for site in scenario.network.sites if (state := driver.switch(site).get_state()).chains}
    for name in driver.devices():
        state = driver.device(name).get_state(flows_since=0)
        flows = {owner: {record.key: record for record in records} for owner, records in state.flows.items()}
        if state.instances:
            held[name] = state.instances, state.chains, flows
    return held


def follows(driver, name, deployment):
    """Whether packets take exactly the deployment's routes and backups, in each direction that it has."""
    for backup in (False, True):
        walks = [each for one in deployment.routes if (each := one.backup if backup else one)]
        for reverse, way in ((False, 1), (True, -1)):
            wanted = [(each.sites[::way], each.links[::way], each.instances[::way], None) for each in walks]
            journeys = driver.trace(name, reverse=reverse, backup=backup)
            found = [(each.sites, each.links, each.instances, each.lost) for each in journeys]
            if sorted(found, key=str) != sorted(wanted if deployment.chain.rate_back or not reverse else [], key=str):
                return False
    return True


class Rig:
    """A mediator that holds token 1 over a simulated network."""

    def __init__(self, scenario):
        self.scenario = scenario
        self.driver = SimulatedDriver(scenario)
        self.take_over(1, {})

    def take_over(self, token, running, fixed=()):
        self.mediator = Mediator(self.scenario, self.driver)
        self.mediator.take_over(token, running, fixed)

    def everything(self):
        return everything(self.driver, self.scenario)

    def look(self, faults=None, probe=False):
        if faults is not None:
            self.driver.set_faults(faults)
        return self.mediator.observe(probe=probe)

    def arrived(self, name="web"):
        """The share of a chain's probes."""
        probes = self.look(probe=True).probes[name]
        return len(probes.latencies_us) / probes.sent

    @contextmanager
    def calls(self):
        made = []
        with self.driver.watching(lambda part, call, done: done or made.append((call, part))):
            yield made
