"""One replica's picture of everything that is booked: a ledger that follows the stored records.

A decision is tried on the ledger and undone. Only its record is booked, so every replica holds the same.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from nfweave.models.capacity.accounts import ENCAPSULATION_BITS, Flow
from nfweave.models.capacity.inventory import Margins
from nfweave.models.capacity.ledger import Booking
from nfweave.models.capacity.ports import Prefix, public_prefix
from nfweave.models.chains import Chain
from nfweave.models.claims import claims_of, fence_of
from nfweave.models.deployment import Deployment, FixedDeployment
from nfweave.models.devices import Function
from nfweave.models.errors import BadValueError
from nfweave.models.on_demand import as_placed
from nfweave.models.plan import Device, Plan
from nfweave.models.readers.chains import ChainChecker
from nfweave.models.readers.scenario import read_scenario
from nfweave.models.scenario import Scenario
from nfweave.models.service.records import (
    ChainRecord,
    NetworkRecord,
    PartRecord,
    Placement,
    ProgramRecord,
    Reserved,
    Spec,
)
from nfweave.models.walks import Hop
from nfweave.orchestrator.service.claims import Claims
from nfweave.orchestrator.service.defence.register import Register
from nfweave.orchestrator.service.defence.settings import defended
from nfweave.orchestrator.service.elastic.families import families, inherited
from nfweave.orchestrator.service.names import Names
from nfweave.solvers.budget import Budget
from nfweave.solvers.chaining.legs import Admitted, Choice
from nfweave.solvers.chaining.router import flow_of
from nfweave.solvers.detours import DetourFinder
from nfweave.solvers.earlier import arc_numbers, shares_of
from nfweave.solvers.export import chain_plan, export
from nfweave.solvers.online import PricedAdmission
from nfweave.solvers.outcome import blank_solution
from nfweave.solvers.policies.profiles import with_revisions
from nfweave.solvers.recovery import as_it_runs
from nfweave.solvers.refusals import plain_refusal
from nfweave.solvers.verifier import RunningVerifier

_MOST_DEAD_PROGRAMS = 10_000


class StandingBy(NamedTuple):
    bookings: list[Booking]
    ports: list[tuple[Prefix, int]]


class Books:
    def __init__(self, network: NetworkRecord) -> None:
        self.network = network
        self.stated = read_scenario(network.scenario)
        self.programs: dict[str, ProgramRecord] = {}
        self.offered = replace(self.stated, functions=dict(self.stated.functions))
        """With the programs among its functions, as `scenario` has them too. Both change in place."""
        self.uploads = 0
        self.chains: dict[str, Chain] = {}
        """By id, which is also each one's name here: those that are placed, or waiting to be."""
        self.scenario = replace(with_revisions(self.stated, network.revisions), chains=self.chains, notes=())
        self.solution = blank_solution(self.scenario, Margins(), Budget(float("inf")))
        self.ledger = self.solution.ledger
        self.online = PricedAdmission(self.solution)
        self.names = Names(self.ledger)
        self.claims = Claims()
        self.defences = Register()
        self.records: dict[str, ChainRecord] = {}
        self.due: dict[str, None] = {}
        self.scaled: dict[str, Placement] = {}
        """By chain: the present placements that scaling or a swap has left its mark on."""
        self.parts: dict[str, PartRecord] = {}
        self.counts: Counter[str | None] = Counter()
        self.rates: Counter[str | None] = Counter()
        """By tenant, like `counts`."""
        self.settle = ChainChecker(self.scenario.network.sites, self.scenario.functions)
        self._read: dict[str, dict[int, Chain]] = defaultdict(dict)
        self.standing_by: dict[str, StandingBy] = {}
        self._links = {name: number for number, name in enumerate(self.scenario.network.links)}
        self._arcs = arc_numbers(self.ledger.inventory)
        self._detours = DetourFinder(self.scenario, self._working, self.solution.admission.switches.room, self._cut_off)
        for item, instance in enumerate(self.solution.fixed.instances):
            if instance.name in network.fixed:
                self.solution.hold_fixed(item, self.names.row(network.fixed[instance.name]))
        self.verifier = RunningVerifier(self.scenario, {each.name: each.host for each in self.fixed})

    @property
    def fixed(self) -> list[FixedDeployment]:
        instances, holds = self.solution.fixed.instances, self.solution.holds.items()
        return [
            FixedDeployment(instances[n].name, instances[n].function, self.names.devices[h.device]) for n, h in holds
        ]

    @property
    def worn(self) -> bool:
        """Each upload leaves rows in the ledger's tables, until the books are built again."""
        return self.uploads > len(self.programs) + _MOST_DEAD_PROGRAMS

    def set_program(self, function: str, program: ProgramRecord | None) -> None:
        """No chain may be booked with the one that it replaces."""
        if program is None:
            if self.programs.pop(function, None):
                del self.offered.functions[function], self.scenario.functions[function]
            return
        if function in self.stated.functions:
            raise BadValueError(f"'{function}' is the name of an uploaded program")
        self.programs[function], self.offered.functions[function] = program, program.declaration
        self.ledger.inventory.declare(function, program.declaration)
        self.solution.admission.empty.forms.forget(function)
        self.uploads += 1

    @contextmanager
    def offering(self, changes: Mapping[str, ProgramRecord | None]) -> Iterator[None]:
        """Programs come before the chains that are put meanwhile, and go after them."""
        for function, program in changes.items():
            if program:
                self.set_program(function, program)
        yield
        for function in (function for function, program in changes.items() if not program):
            self.set_program(function, None)

    def functions_for(self, tenant: str | None) -> dict[str, Function]:
        """What its chains may name."""
        own = {name: each.declaration for name, each in self.programs.items() if each.tenant in (None, tenant)}
        return self.stated.functions | own

    def internal(self, chain: Chain, chain_id: str, tenant: str | None) -> Chain:
        """Named by its id. An anti-affinity group is one tenant's own. Branches on demand stay as they are now."""
        update: dict[str, object] = {"name": chain_id}
        if tenant and chain.anti_affinity and (group := chain.anti_affinity.group):
            update["anti_affinity"] = chain.anti_affinity.model_copy(
                update={"group": f"{len(tenant)}:{tenant}:{group}"}
            )
        placed = self.records[chain_id].reserved.placed if chain_id in self.records else None
        return as_placed(chain.model_copy(update=update), placed.entry if placed else None)

    def chain_of(self, record: ChainRecord, placement: Placement) -> Chain:
        read = self._read[record.id]
        if placement.serial not in read:
            chain = self.internal(self.settle(Chain.model_validate(placement.spec)), record.id, record.tenant)
            read[placement.serial] = as_placed(chain, placement.entry)
        return read[placement.serial]

    def put(self, chain_id: str, record: ChainRecord | None, chain: Chain | None = None) -> None:
        """Whatever the record says is booked, even if it no longer fits. `chain` saves reading its spec again."""
        old = self.records.pop(chain_id, None)
        self.due.pop(chain_id, None)
        self.scaled.pop(chain_id, None)
        if record and record.state == "deleted":
            record = None
        if record:
            self.records[chain_id] = record
            self.due.update({chain_id: None} if record.due else {})
        before, after = (each.reserved if each else Reserved() for each in (old, record))
        if after.placed and (after.placed.copies or after.placed.promoted):
            self.scaled[chain_id] = after.placed
        if before.placed == after.placed and before.held == after.held:
            return
        self.release(self.standing_by.pop(chain_id, None))
        if record and after.placed and before.placed == after.placed:
            self._hold_earlier(record, self.chains[chain_id])
            return
        if old and (was := self.chains.pop(chain_id, None)):
            self.solution.forget(was)
            self._count(old.tenant, was, -1)
        if not (after.placed and after.placed.entry.routes):
            self.verifier.drop(chain_id)
        kept = [each.serial for each in after.placements if each in list(before.placements)]
        read = self._read.pop(chain_id, {})
        self.claims.put(chain_id, ())
        if record and after.placed:
            self._read[chain_id] = {serial: read[serial] for serial in kept if serial in read}
            self._read[chain_id].update({after.placed.serial: as_placed(chain, after.placed.entry)} if chain else {})
            self._book(record, after.placed)

    def part(self, name: str) -> PartRecord:
        return self.parts.get(name, PartRecord())

    def set_part(self, name: str, part: PartRecord) -> None:
        was_closed, self.parts[name] = self.closed(name), part
        if self.closed(name) != was_closed and (element := self.element(name)) is not None:
            (self.ledger.outages.lift if was_closed else self.ledger.outages.add)([element])

    def closed(self, name: str) -> bool:
        return (part := self.parts.get(name)) is not None and (part.down or part.use != "open")

    def element(self, part: str) -> int | None:
        """The ledger's number for device:NAME, link:NAME or site:NAME."""
        kind, _, name = part.partition(":")
        failures, sites = self.ledger.failures, self.ledger.inventory.site_index
        if kind == "device":
            return failures.first_device + self.names.row(name) if self.names.described(name) else None
        if kind == "site":
            return failures.first_site + sites[name] if name in sites else None
        return self._links.get(name) if kind == "link" else None

    def users_of(self, part: str) -> list[ChainRecord]:
        """The chains that hold anything on a device or a link, for now or to fall back on."""
        kind, _, name = part.partition(":")

        def uses(placement: Placement) -> bool:
            walks = placement.entry.walks
            return name in placement.hosts.values() if kind == "device" else any(name in walk.links for walk in walks)

        return [each for each in self.records.values() if any(map(uses, each.reserved.placements))]

    def running_instances(self) -> dict[str, int]:
        """Their rows, by name."""
        return {name: row for row, name in self.names.instances.items() if self.ledger.users[row]}

    def families(self) -> dict[str, str]:
        """For each instance that shares its traffic since it or another was scaled out, the one that began it."""
        return families(self.scaled.values(), self.running_instances()) if self.scaled else {}

    def placement(self, admitted: Admitted | None, chain_id: str, serial: int, revision: int, spec: Spec) -> Placement:
        """A chain that is placed already keeps the order of its routes, which gives each its flows."""
        old = self.records[chain_id].reserved.placed if chain_id in self.records else None
        if not admitted:
            entry, hosts = plain_refusal(chain_id, "a failure has left it no route"), {}
        else:
            entry, queues = (
                chain_plan(self.solution.admission, admitted, self.names.instances, in_order=old is not None),
                self.ledger.accounts.queues,
            )
            stops = (
                queue for each in admitted.bookings for queue in each.path.tolist() if queue >= self.ledger.arc_count
            )
            hosts = {self.names.instances[queue]: self.names.devices[queues["device"][queue]].name for queue in stops}
        new = Placement(serial=serial, revision=revision, spec=spec, entry=entry, hosts=hosts)
        return inherited(old, new) if old and chain_id in self.scaled else new

    def choices(self, chain: Chain, placement: Placement) -> list[Choice]:
        """The placement's routes, for a chain with the same ends and functions."""
        routes = placement.entry.routes
        return [
            Choice(
                share,
                self.names.path(chain.functions, route, placement.hosts),
                self.names.path(chain.functions, route.backup, placement.hosts)
                if route.backup and chain.min_availability
                else None,
                bool(route.backup and route.backup.shared),
            )
            for share, route in zip(shares_of(chain, routes), routes, strict=True)
        ]

    def hosts(self, placement: Placement) -> dict[str, Device]:
        return {name: self.names.devices[self.names.row(device)] for name, device in placement.hosts.items()}

    def deployment(self, record: ChainRecord, placement: Placement | None) -> Deployment | None:
        """Detours reserve nothing and are not stored, so they are found now, beside what is booked now."""
        if not (placement and placement.entry.routes):
            self._detours.forget(record.id)
            return None
        chain, entry = self.chain_of(record, placement), placement.entry
        claims, routes = claims_of(chain, self.scenario), self._detours.with_detours(chain, entry.routes)
        fence = fence_of(chain, self.scenario)
        if measures := self.defences.by_chain.get(record.id):
            chain = defended(chain, self.scenario, entry.routes, measures.values())
        return Deployment(chain, claims, routes, self.hosts(placement), entry.graph, fence)

    def snapshot(self) -> tuple[Scenario, Plan]:
        """The live plan, and the scenario that it is for."""
        waiting = self.chains.keys() - self.solution.admitted.keys()
        refusals = {name: placed.entry for name in waiting if (placed := self.records[name].reserved.placed)}
        names = {row: each.name for row, each in enumerate(self.names.devices)}, self.names.instances
        with self.as_desired():
            plan = export(self.solution, refusals, 0, refusals_proved=False, names=names)
        scenario = replace(self.scenario, chains=dict(self.chains), functions=dict(self.scenario.functions))
        return scenario, plan.model_copy(update={"solver": "online"})

    @contextmanager
    def as_desired(self) -> Iterator[None]:
        """The ledger as it will be once every change has been applied."""
        with self.ledger.trial():
            for earlier in self.standing_by.values():
                self.release(earlier)
            yield

    def stand_by(self, record: ChainRecord, chain: Chain, earlier: Iterable[Placement]) -> StandingBy:
        """Keep room to go back to earlier placements. One runs at a time, so each adds only its excess."""
        admitted = self.solution.admitted.get(record.id)
        taken = [(chain.traffic, leg.primary) for leg in (admitted.legs if admitted else ())]
        ports = Counter({public: chain.flows} if (public := public_prefix(chain)) and admitted else {})
        bookings, reserved = [], []
        for placement in (each for each in earlier if not each.abandoned):
            old = self.chain_of(record, placement)
            credit = self.ledger.loads_of(each for traffic, each in taken if traffic == old.traffic)
            burden, shape = self.ledger.inventory.burden(old.traffic), self.solution.admission.empty.forms(old).shape
            for share, path, backup, _ in self.choices(old, placement):
                flow = flow_of(old, share)
                bookings.append(self.ledger.stand_by(path, flow, burden, shape, credit))
                taken.append((old.traffic, bookings[-1]))
                if backup is not None:
                    bookings.append(self.ledger.stand_by(backup, Flow(0, 0, 0, 0, 0), burden, shape, credit))
            if (public := public_prefix(old)) and (more := old.flows - ports[public]) > 0:
                self.ledger.reserve_ports(public, more)
                ports[public] += more
                reserved.append((public, more))
        return StandingBy(bookings, reserved)

    def release(self, earlier: StandingBy | None) -> None:
        bookings, ports = earlier or ((), ())
        for booking in bookings:
            self.ledger.release(booking)
        for public, count in ports:
            self.ledger.reserve_ports(public, -count)

    def _working(self, load: tuple[Hop, bool]) -> float:
        hop, encapsulated = load
        bits, packets = self.ledger.accounts.queues[["bits", "packets"]][self._arcs[hop]].item()
        return float(bits + encapsulated * packets * ENCAPSULATION_BITS)

    def _cut_off(self, hop: Hop) -> bool:
        return self.closed(f"link:{hop.link}") or self.closed(f"site:{hop.towards}")

    def _book(self, record: ChainRecord, placed: Placement) -> None:
        chain = self.chains[record.id] = self.chain_of(record, placed)
        self._count(record.tenant, chain, 1)
        if placed.entry.routes:
            self.solution.impose(as_it_runs(chain) if placed.entry.degraded else chain, self.choices(chain, placed))
            # Its figures were those of the moment that it was placed, so only its SLA is checked.
            entry = placed.entry.model_copy(update={"latency_us": None, "availability": None})
            self.verifier.put(chain, entry, self.hosts(placed))
        self._hold_earlier(record, chain)

    def _hold_earlier(self, record: ChainRecord, chain: Chain) -> None:
        chains = (self.chain_of(record, each) for each in record.reserved.placements)
        self.claims.put(record.id, dict.fromkeys(c for each in chains for c in claims_of(each, self.scenario)))
        if record.reserved.held:
            self.standing_by[record.id] = self.stand_by(record, chain, record.reserved.held)

    def _count(self, tenant: str | None, chain: Chain, sign: int) -> None:
        self.counts[tenant] += sign
        self.rates[tenant] += sign * chain.rate_both_ways
