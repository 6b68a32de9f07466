"""Monte Carlo failures on a plan, written from the plan format alone."""

from collections import defaultdict

import numpy as np


def sampled_availability(scenario, plan, samples, seed):
    """By chain. Pessimistic: where backups together ask more of anything than is reserved, none of them is served."""
    devices = {device.name: device for device in plan.devices}
    host = {instance.name: instance.device for instance in plan.instances}
    odds = {("link", name): link.availability for name, link in scenario.network.links.items()}
    odds |= {("site", name): scenario.network.switch_availability for name in scenario.network.sites}
    odds |= {("device", name): scenario.devices[device.type].availability for name, device in devices.items()}
    odds |= {("domain", name): domain.availability for name, domain in scenario.failure_domains.items()}
    column = {element: index for index, element in enumerate(odds)}
    reserved = {("instance", each.name): each.reserved_bps for each in plan.instances}
    reserved |= {
        ("device", name): each.reserved_bps for name, each in devices.items() if scenario.devices[each.type].throughput
    }
    for link in plan.links:
        reserved |= {
            (link.name, end): bits for end, bits in zip(reversed(link.between), link.reserved_bps, strict=True)
        }
    place = {key: index for index, key in enumerate(reserved)}

    def depends(walk):
        hosts = [host[name] for name in walk.instances]
        row = np.zeros(len(column), np.float32)
        row[
            [
                column[kind, name]
                for kind, names in (("link", walk.links), ("site", walk.sites), ("device", hosts))
                for name in names
            ]
        ] = 1
        for name, domain in scenario.failure_domains.items():
            members = (
                (domain.links, walk.links),
                (domain.sites, walk.sites),
                (domain.devices, [devices[each].type for each in hosts]),
            )
            row[column["domain", name]] = any(set(theirs) & set(ours) for theirs, ours in members)
        return row

    def loads(chain, entry, share, walk):
        row, both = np.zeros(len(place)), share * (chain.rate + chain.rate_back)
        for name, origin, end in zip(walk.links, walk.sites, walk.sites[1:], strict=False):
            row[place[name, end]] += share * chain.rate
            row[place[name, origin]] += share * chain.rate_back
        hosts = [host[name] for name in walk.instances]
        for position, name in enumerate(walk.instances):
            row[place["instance", name]] += both * (entry.graph.shares[position] if entry.graph else 1)
            if hosts[position] not in hosts[position - 1 : position] and ("device", hosts[position]) in place:
                row[place["device", hosts[position]]] += both
        return row

    routes = [(scenario.chains[entry.name], entry, route) for entry in plan.chains for route in entry.routes]
    first = np.array([depends(route) for *_, route in routes])
    second = np.array([depends(route.backup or route) for *_, route in routes])
    own = np.array([loads(chain, entry, route.share, route) for chain, entry, route in routes])
    spare = np.array([loads(chain, entry, route.share, route.backup or route) for chain, entry, route in routes])
    working, spare = own.sum(axis=0), np.maximum(spare - own, 0)
    pooled = np.array([bool(route.backup and route.backup.shared) for *_, route in routes])
    dedicated = np.array([bool(route.backup) for *_, route in routes]) & ~pooled
    room = np.array(list(reserved.values())) - working - spare[dedicated].sum(axis=0) + 1
    members = defaultdict(list)
    for index, (chain, *_) in enumerate(routes):
        members[chain.name].append(index)
    rng, outages = np.random.default_rng(seed), dict.fromkeys(members, 0)
    for _ in range(samples // 10_000):
        down = rng.random((10_000, len(odds))) > list(odds.values())
        down = down[down.any(axis=1)].astype(np.float32)
        cut, backup_cut = down @ first.T > 0, down @ second.T > 0
        overdrawn = (cut & ~backup_cut & pooled) @ spare > room
        lost = cut & (backup_cut | (pooled & (overdrawn.astype(np.float32) @ (spare.T > 0).astype(np.float32) > 0)))
        for name, indices in members.items():
            outages[name] += int(lost[:, indices].any(axis=1).sum())
    return {name: 1 - count / samples for name, count in outages.items()}


def shortfall(stated, sampled, samples):
    """How many standard errors the sampled availability is below the stated one, less one outage."""
    return (stated - sampled - 1 / samples) / max(stated * (1 - stated) / samples, 1e-18) ** 0.5
