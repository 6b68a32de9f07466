"""What operators see of the books."""

from collections import Counter
from dataclasses import replace

from nfweave.models.capacity.inventory import RESOURCE_UNIT
from nfweave.models.plan import Device, Plan
from nfweave.models.scenario import Scenario
from nfweave.models.service.answers import DeviceView, LinkView
from nfweave.models.units import MICROSECOND
from nfweave.orchestrator.service.books import Books
from nfweave.orchestrator.studies.situation import places

MAX_IDLE_LISTED = 100
"""Of one entry at one site."""


def live_plan(books: Books) -> tuple[Scenario, Plan]:
    """Chains go by their own names, with the id added where two have the same."""
    scenario, plan = books.snapshot()
    uses = Counter(books.records[each].name for each in scenario.chains)
    names = {
        each: f"{name} ({each})" if uses[name := books.records[each].name] > 1 else name for each in scenario.chains
    }
    chains = {names[each]: chain.model_copy(update={"name": names[each]}) for each, chain in scenario.chains.items()}
    entries = [each.model_copy(update={"name": names[each.name], "id": each.name}) for each in plan.chains]
    return replace(scenario, chains=chains), plan.model_copy(update={"chains": entries})


def devices(books: Books) -> list[DeviceView]:
    names = dict.fromkeys(each.name for each in books.names.devices)
    for (entry, site), facts in places(books.scenario):
        names.update({f"{entry}-{site}-{n + 1}": None for n in range(min(facts.count_at(site), MAX_IDLE_LISTED))})
    rows = {each.name: row for row, each in enumerate(books.names.devices)}
    present = (each for name in names if (each := books.names.described(name)))
    views = (_device(books, each, rows.get(each.name)) for each in present)
    return sorted(
        (each for each in views if each.use != "removed"), key=lambda v: (v.site, v.type, len(v.name), v.name)
    )


def _device(books: Books, device: Device, row: int | None) -> DeviceView:
    ledger, capacity = books.ledger, books.scenario.devices[device.type].capacity or {}
    queues = [] if row is None else [each for each in sorted(ledger.instances_on(row)) if ledger.users[each]]
    free = (
        capacity
        if row is None
        else dict(zip(ledger.inventory.resources, ledger.accounts.free[row] / RESOURCE_UNIT, strict=True))
    )
    fixed = [name for name, host in books.network.fixed.items() if host == device.name]
    return DeviceView(
        **device.model_dump(include={"name", "type", "kind", "site"}),
        **books.part(f"device:{device.name}")._asdict(),
        capacity=capacity,
        used={name: round(amount - free[name], 6) for name, amount in capacity.items()},
        reserved_bps=0 if row is None else ledger.accounts.devices["bits"][row],
        instances=[books.names.instances[each] for each in queues] + fixed,
        chains=len({books.solution.owners.get(user) for each in queues for user in ledger.users[each]} - {None}),
    )


def links(books: Books) -> list[LinkView]:
    reserved = books.ledger.accounts.queues["bits"][: books.ledger.arc_count].reshape(-1, 2).tolist()
    return [
        LinkView(
            name=name,
            between=link.between,
            **books.part(f"link:{name}")._asdict(),
            capacity_bps=link.capacity,
            latency_us=link.latency / MICROSECOND,
            reserved_bps=bits,
        )
        for (name, link), bits in zip(books.scenario.network.links.items(), reserved, strict=True)
    ]


def cut_off(books: Books) -> list[str]:
    """Those that cannot use the store of shared state: `service`, and devices by name."""
    parts = (name for name, each in books.parts.items() if each.down and name.startswith("store:"))
    return sorted(name.removeprefix("store:") for name in parts)
