"""Gives one plan's devices and instances the names that another has for them."""

from collections import Counter
from collections.abc import Mapping

from nfweave.models.plan import ChainPlan, Plan, Walk


def in_the_names_of(model: Plan, plan: Plan) -> Plan:
    """Plans made apart number their devices and instances apart. Those with the most chains in common are one."""
    stops = [
        {
            (entry.name, number, spare, position): instance
            for entry in each.chains
            for number, route in enumerate(entry.routes)
            for spare, walk in enumerate((route, route.backup))
            for position, instance in enumerate(walk.instances if walk else ())
        }
        for each in (model, plan)
    ]
    old_hosts, new_hosts = ({each.name: each.device for each in one.instances} for one in (model, plan))
    fixed = (old_hosts.keys() - stops[0].values()) & (new_hosts.keys() - stops[1].values())
    shared = Counter((stops[0][stop], name) for stop, name in stops[1].items() if stop in stops[0])
    shared.update((name, name) for name in sorted(fixed))
    on_devices = Counter((old_hosts.get(old, ""), new_hosts.get(new, "")) for old, new in shared.elements())
    devices = _paired(on_devices, *({d.name: (d.type, d.site) for d in one.devices} for one in (model, plan)))
    instances = _paired(
        shared,
        {each.name: (each.function, each.device) for each in model.instances if each.name not in fixed},
        {each.name: (each.function, devices.get(each.device)) for each in plan.instances if each.name not in fixed},
    )

    return renamed(plan, devices, instances)


def renamed(plan: Plan, devices: Mapping[str, str], instances: Mapping[str, str]) -> Plan:
    def stops(walk: Walk) -> dict[str, list[str]]:
        return {"instances": [instances.get(name, name) for name in walk.instances]}

    def rerouted(entry: ChainPlan) -> ChainPlan:
        routes = [
            each.model_copy(
                update=stops(each) | {"backup": each.backup and each.backup.model_copy(update=stops(each.backup))}
            )
            for each in entry.routes
        ]
        return entry.model_copy(update={"routes": routes})

    return plan.model_copy(
        update={
            "devices": [each.model_copy(update={"name": devices.get(each.name, each.name)}) for each in plan.devices],
            "instances": [
                each.model_copy(
                    update={
                        "name": instances.get(each.name, each.name),
                        "device": devices.get(each.device, each.device),
                    }
                )
                for each in plan.instances
            ],
            "chains": list(map(rerouted, plan.chains)),
        }
    )


def _paired(votes: Counter[tuple[str, str]], old: Mapping[str, object], new: Mapping[str, object]) -> dict[str, str]:
    """A name for each of `new`: that of an old one of the same sort, or else one that no old one has."""
    names: dict[str, str] = {}
    free = dict(old)
    likely = [pair for pair, _ in sorted(votes.items(), key=lambda each: (-each[1], each[0][0] != each[0][1]))]
    for earlier, later in (*likely, *((name, name) for name in new)):
        if later in new and later not in names and earlier in free and free[earlier] == new[later]:
            names[later] = earlier
            del free[earlier]
    left: dict[object, list[str]] = {}
    for name, sort in reversed(free.items()):
        left.setdefault(sort, []).append(name)
    for name in (name for name in new if name not in names):
        names[name] = left[new[name]].pop() if left.get(new[name]) else f"{name} (new)" if name in old else name
    return names
