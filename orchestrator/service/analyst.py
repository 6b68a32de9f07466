"""Studies of the live plan. Each is set up from the books, and then runs without them."""

from collections import Counter
from collections.abc import Callable, Mapping
from itertools import count
from typing import Any, NamedTuple

from nfweave.models.plan import ChainPlan, Plan
from nfweave.models.progress import silent
from nfweave.models.readers.document import Document
from nfweave.models.readers.validation import validate
from nfweave.models.service.records import Placement
from nfweave.models.studies.changes import Changes
from nfweave.models.studies.comparison import Comparison
from nfweave.orchestrator.planner import make_plan
from nfweave.orchestrator.service.books import Books
from nfweave.orchestrator.service.names import instance_name
from nfweave.orchestrator.service.views import live_plan
from nfweave.orchestrator.studies.comparison import compare
from nfweave.orchestrator.studies.editing import Editor
from nfweave.orchestrator.studies.naming import renamed
from nfweave.orchestrator.studies.situation import Loss, Situation, places
from nfweave.orchestrator.studies.whatif import what_if

_WHATIF_SECONDS = 0.3


class Findings(NamedTuple):
    result: dict[str, Any]
    moves: dict[str, Any] | None = None
    """By chain id: placements to apply. Each has the serial of the one that it replaces."""


def study(books: Books, kind: str, request: Mapping[str, Any]) -> Callable[[], Findings]:
    situation = _situation(books)
    if kind == "whatif":
        return lambda: _what_if(situation, request)
    serials = {name: each.reserved.placed.serial for name, each in books.records.items() if each.reserved.placed}
    closed = {name.partition(":")[2] for name in books.parts if name.startswith("device:") and books.closed(name)}
    return lambda: _optimise(situation, serials, closed, request["seconds"])


def _situation(books: Books) -> Situation:
    """Every device is present, unless it is closed and idle."""
    scenario, plan = live_plan(books)
    present = Counter({place: entry.count_at(place[1]) for place, entry in places(scenario)})
    situation, used = Situation(scenario, plan, present), {each.name for each in plan.devices}
    walks = [walk for entry in plan.chains for walk in entry.walks]
    used_links, loss = {link for walk in walks for link in walk.links}, Loss()
    for part in (each for each in books.parts if books.closed(each) and books.element(each) is not None):
        kind, _, name = part.partition(":")
        if kind == "device" and name not in used and (device := books.names.described(name)):
            loss |= Loss((device,))
        elif kind == "site" or (kind == "link" and name not in used_links):
            loss |= situation.loss_of(kind, [name])
    return situation.without(loss)


def _what_if(situation: Situation, request: Mapping[str, Any]) -> Findings:
    locate, editor = Document(request["changes"]).fault, Editor(situation)
    changes = validate(Changes, request["changes"], locate)
    editor.apply(changes, changes.scale, changes.fail, locate)
    _, answer = what_if(situation.plan, editor, _WHATIF_SECONDS, silent, buy=changes.buy, simulate=request["simulate"])
    return Findings(_in_brief(answer))


def _optimise(situation: Situation, serials: Mapping[str, int], closed: set[str], seconds: float) -> Findings:
    live, scenario = situation.plan, situation.scenario
    plan = in_live_names(live, make_plan(scenario, "joint", seconds, silent, live, simulate=False), closed)
    difference = compare(live, plan)
    moved = {each.name for each in difference.chains if each.outcome != "unaffected" or each.backups_changed}
    targets = moves_in(plan, [each for each in plan.chains if each.accepted and each.name in moved])
    moves = {
        each.id: targets[each.name]
        .model_copy(update={"serial": serials[each.id]})
        .model_dump(mode="json", exclude_defaults=True)
        for each in live.chains
        if each.id and each.name in targets
    }
    return Findings(_in_brief(difference) | {"moves": len(moves)}, moves)


def _in_brief(answer: Comparison) -> dict[str, Any]:
    """Chains to which nothing happens are only counted."""
    chains = [each for each in answer.chains if each.outcome != "unaffected" or each.backups_changed or each.degraded]
    brief = answer.model_copy(update={"chains": chains})
    unaffected = sum(each.outcome == "unaffected" for each in answer.chains)
    return brief.model_dump(mode="json", exclude={"plan": {"chains", "instances", "simulation"}}) | {
        "unaffected": unaffected
    }


def moves_in(plan: Plan, entries: list[ChainPlan]) -> dict[str, Placement]:
    """By chain: only its routes and their hosts."""
    hosts, moves = {each.name: each.device for each in plan.instances}, {}
    for entry in entries:
        stops = {name: hosts[name] for walk in entry.walks for name in walk.instances}
        moves[entry.name] = Placement(serial=0, revision=0, spec={}, entry=entry, hosts=stops)
    return moves


def in_live_names(live: Plan, plan: Plan, closed: set[str]) -> Plan:
    """The solver keeps the names that it finds. What is new gets the first free number."""
    old_devices, old_instances = {each.name for each in live.devices}, {each.name for each in live.instances}
    taken, devices, instances = closed | old_devices, {}, {}
    for each in (each for each in plan.devices if each.name not in old_devices):
        devices[each.name] = next(name for n in count(1) if (name := f"{each.type}-{each.site}-{n}") not in taken)
        taken.add(devices[each.name])
    taken = set(old_instances)
    for new in (each for each in plan.instances if each.name not in old_instances and each.utilization is not None):
        host = devices.get(new.device, new.device)
        instances[new.name] = next(
            name for n in count(1) if (name := instance_name(new.function or "", n, host)) not in taken
        )
        taken.add(instances[new.name])
    return renamed(plan, devices, instances)
