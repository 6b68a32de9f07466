"""What the model covers. Keys are allowed by name, so one that is added later is refused and not ignored."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from nfweave.models.errors import Fault, InputError
from nfweave.models.scenario import Scenario
from nfweave.solvers.chaining.empty import EmptyNetwork

OTHER_SOLVER = "use the solver 'joint'"

_MOST_CHOICES = 10**7
"""Beyond this, even finding out which variables are needed would take too long."""
_PRICES = "cost monthly_cost "
_KNOWN = {
    "scenario": "name description seed max_utilization horizon currency network devices functions instances chains "
    "simulation file notes workload timeline",
    "network": "sites links geographic switch_availability host_mtu",
    "link": "name between capacity latency availability monthly_cost buffer",
    "device": _PRICES + "name kind site sites count owned capacity throughput latency workers availability",
    "function": "description server fpga p4 blocks actions labels",
    "profile of": _PRICES
    + "latency throughput packet_rate max_flows max_chains max_rules lacks needs needs_per_gbps needs_per_mpps "
    "buffer timing program source",
    "instance": "name function needs throughput max_latency",
    "chain": "name source exits functions rate reverse_rate max_latency max_loss flows traffic match config policies "
    "defence",
}


def check_scope(empty: EmptyNetwork) -> None:
    scenario = empty.inventory.scenario
    causes = [
        f"the exact model does not cover '{key}', which the {what} '{name}' uses"
        for what, name, entry in _entries(scenario)
        for key in _keys_in_use(entry)
        if key not in _KNOWN[what].split()
    ]
    tables = empty.inventory.tables
    segments = sum(len(chain.functions) + 1 for chain in scenario.chains.values())
    if max(segments, len(tables.groups) * bool(segments)) * (len(tables.groups) + len(tables.arcs)) > _MOST_CHOICES:
        causes.append("the scenario is too large for the exact model")
    causes = causes or [
        f"the exact model does not split chains, and no single route can carry '{name}'"
        for name, chain in scenario.chains.items()
        if (empty.fewest_routes(chain) or 1) > 1
    ]
    if causes:
        raise InputError(*(Fault(cause, OTHER_SOLVER, scenario.file) for cause in causes))


def may_run_in_parallel(empty: EmptyNetwork) -> bool:
    """The model runs functions one after another. Its bound then says nothing of plans that do not."""
    return any(empty.forms(chain).shape.stops["joins"].any() for chain in empty.inventory.scenario.chains.values())


def _entries(scenario: Scenario) -> Iterator[tuple[str, str, Any]]:
    yield "scenario", scenario.name, scenario
    yield "network", scenario.name, scenario.network
    yield from (("link", *entry) for entry in scenario.network.links.items())
    yield from (("device", *entry) for entry in scenario.devices.items())
    yield from (("instance", *entry) for entry in scenario.instances.items())
    yield from (("chain", *entry) for entry in scenario.chains.items())
    used = {name for chain in scenario.chains.values() for name in chain.functions}
    used.update(instance.function for instance in scenario.instances.values() if instance.function)
    for name in sorted(used):
        yield "function", name, scenario.functions[name]
        yield from (("profile of", name, profile) for profile in scenario.functions[name].profiles.values())


def _keys_in_use(entry: Any) -> list[str]:
    """Those that differ from their default, or that have none and are not empty."""
    defaults: dict[str, Any]
    if isinstance(entry, BaseModel):
        fields = type(entry).model_fields.items()
        defaults = {key: each.get_default(call_default_factory=True) for key, each in fields if not each.is_required()}
        keys = [key for key, _ in fields]
    else:
        defaults = {
            each.name: each.default for each in dataclasses.fields(entry) if each.default is not dataclasses.MISSING
        }
        keys = [each.name for each in dataclasses.fields(entry)]
    return [key for key in keys if (getattr(entry, key) != defaults[key] if key in defaults else getattr(entry, key))]
