"""Compares two plans."""

from collections.abc import Collection, Iterator

from nfweave.models.plan import ChainPlan, Plan, Walk
from nfweave.models.studies.comparison import ChainChange, Comparison, DeviceChange, InstanceChange, Outcome

_Way = tuple[tuple[str, ...], tuple[str, ...]]


def _way(walk: Walk) -> _Way:
    return tuple(walk.instances), tuple(walk.links)


def outcome_of(before: ChainPlan | None, after: ChainPlan | None) -> Outcome:
    """For plans in which a name means the same instance on the same device."""
    if after is None:
        return "removed"
    if not (before and before.accepted):
        return "added" if after.accepted else "refused"
    if not after.accepted:
        return "lost"
    old, new = _shares(before), _shares(after)
    if old.keys() == new.keys() and all(abs(old[way] - new[way]) < 1e-4 for way in old):
        return "unaffected"
    spare = {_way(route.backup) for route in before.routes if route.backup}
    return "protected" if new.keys() <= old.keys() | spare and not spare.isdisjoint(new) else "replanned"


def _shares(entry: ChainPlan) -> dict[_Way, float]:
    shares: dict[_Way, float] = {}
    for route in entry.routes:
        shares[_way(route)] = shares.get(_way(route), 0) + route.share
    return shares


def compare(before: Plan, after: Plan, failed: Collection[str] = ()) -> Comparison:
    """`failed` names devices."""
    old, new = ({each.name: each for each in plan.chains} for plan in (before, after))
    hosts = [{each.name: each.device for each in plan.instances} for plan in (before, after)]
    shifted = {name for name, device in hosts[0].items() if hosts[1].get(name, device) != device}
    return Comparison(
        cost_before=before.cost,
        cost_after=after.cost,
        cost_change=float(f"{after.cost - before.cost:.9g}"),
        chains=[_chain(name, old.get(name), new.get(name), hosts, shifted) for name in old | new],
        devices=list(_devices(before, after, failed)),
        instances=list(_instances(before, after, hosts)),
    )


def _chain(
    name: str, before: ChainPlan | None, after: ChainPlan | None, hosts: list[dict[str, str]], shifted: set[str]
) -> ChainChange:
    old, new = (each or ChainPlan(name=name, accepted=False) for each in (before, after))
    devices = [
        list(dict.fromkeys(host.get(instance, "") for route in entry.routes for instance in route.instances))
        for entry, host in zip((old, new), hosts, strict=True)
    ]
    outcome = outcome_of(before, after)
    if outcome == "unaffected" and any(not shifted.isdisjoint(route.instances) for route in new.routes):
        outcome = "replanned"
    backups = [{_way(route.backup) for route in entry.routes if route.backup} for entry in (old, new)]
    slower = None if old.latency_us is None or new.latency_us is None else round(new.latency_us - old.latency_us, 4)
    return ChainChange(
        name=name,
        outcome=outcome,
        degraded=new.degraded,
        backups_changed=backups[0] != backups[1],
        devices_before=devices[0],
        devices_after=devices[1],
        sites_before=old.routes[0].sites if old.routes else [],
        sites_after=new.routes[0].sites if new.routes else [],
        latency_before_us=old.latency_us,
        latency_after_us=new.latency_us,
        latency_change_us=slower,
        availability_before=old.availability,
        availability_after=new.availability,
        reason=new.reason,
    )


def _devices(before: Plan, after: Plan, failed: Collection[str]) -> Iterator[DeviceChange]:
    for plan, other in ((before, after), (after, before)):
        kept = {each.name for each in other.devices}
        for each in (each for each in plan.devices if each.name not in kept):
            change = "added" if plan is after else "failed" if each.name in failed else "removed"
            yield DeviceChange(change=change, **each.model_dump(include={"name", "type", "site", "owned", "cost"}))


def _instances(before: Plan, after: Plan, hosts: list[dict[str, str]]) -> Iterator[InstanceChange]:
    for name, function in {each.name: each.function for each in (*before.instances, *after.instances)}.items():
        if (old := hosts[0].get(name)) != (new := hosts[1].get(name)):
            change = "started" if old is None else "stopped" if new is None else "moved"
            yield InstanceChange(name=name, change=change, function=function, device_before=old, device_after=new)
