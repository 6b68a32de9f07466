"""Deployments for the drivers' and the mediator's tests."""

from nfweave.models.deployment import Claim, Deployment, FixedDeployment
from nfweave.models.rules import Match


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
            running[entry.name] = Deployment(chain, claims, entry.routes, hosts, entry.graph, entry.latency_us)
    fixed = [
        FixedDeployment(name, each.function, hosts[name]) for name, each in scenario.instances.items() if name in hosts
    ]
    return running, fixed
