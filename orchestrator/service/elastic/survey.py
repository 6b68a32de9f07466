"""What the devices have measured, as the policies take it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import Future
from operator import sub

from nfweave.models.deployment import Counters, InstanceLoad
from nfweave.orchestrator.service.books import Books
from nfweave.solvers.policies.overload import Reading
from nfweave.solvers.rebooking import Rebooking, Sight
from nfweave.solvers.steering import Steering

_IDLE = 0.01
"""An instance that is less busy says nothing of its speed."""
_MOST_DROPPED = 0.99


class Survey:
    """One look at one set of books. The policies know an instance by its name, which outlasts the books."""

    def __init__(
        self, books: Books, loads: Mapping[str, InstanceLoad], changing: Collection[str], shunned: Collection[str]
    ) -> None:
        """Nothing new goes on the `shunned` devices."""
        self.books = books
        self.rebooking = Rebooking(books.solution)
        self.rows = books.running_instances()
        self.families = books.families()
        self._loads, self._changing, self._shunned = loads, changing, shunned
        self._promoted = {name: each for placed in books.scaled.values() for name, each in placed.promoted.items()}

    def readings(self, names: Iterable[str]) -> list[Reading]:
        return [self._reading(name, self.rows[name]) for name in names if name in self.rows]

    def relatives(self, family: str) -> list[Reading]:
        return self.readings(name for name, its in self.families.items() if its == family)

    def users(self, row: int) -> list[str]:
        return [each.chain.name for each in Steering(self.books.solution).users(row)]

    def device(self, row: int) -> str:
        return self.books.names.devices[self._host(row)].name

    def takes_more(self, instance: str) -> bool:
        return instance in self.rows and self.device(self.rows[instance]) not in self._shunned

    def sight(self, instance: str, sending: Mapping[str, float]) -> Sight:
        """For a change to this instance. `sending` is in bit/s by chain, where that is known."""
        books, chains = self.books, self.users(self.rows[instance])
        factors = {name: sending.get(name, 0) / books.chains[name].rate_both_ways for name in chains}
        known = any(factors.values())
        # Its own device is never tried: spreading it over that one's cores is the agent's work.
        loaded = {
            self._host(self.rows[name]) for name, each in self._loads.items() if each.dropped and name in self.rows
        }
        loaded |= {books.names.row(name) for name in self._shunned if books.names.described(name)}
        used = self._copies_used()

        def may_spread(chain: str, target: int) -> bool:
            record, name = books.records[chain], books.names.instances[target]
            free = self.families.get(name) == name or name in used[record.tenant]
            return not record.due and (free or self._may_add(record.tenant, used))

        return Sight(
            lambda rows: [self._reading(books.names.instances[row], row) for row in rows],
            lambda own: loaded | {own},
            lambda chain: factors[chain] if known else 1,
            may_spread,
            self.rows.__getitem__,
        )

    def obstacle(self, busy: Reading) -> str:
        """Why it could not be scaled out."""
        books, row, used = self.books, self.rows[busy.instance], self._copies_used()
        settings = books.stated.timeline.scaling
        chains = [name for name in self.users(row) if self._may_add(books.records[name].tenant, used)]
        if not settings.enabled:
            return "Scaling is off, and no FPGA can take it."
        if (len(self.relatives(busy.family)) or 1) >= settings.max_instances:
            return f"It has grown to scaling.max_instances, which is {settings.max_instances}."
        if not chains:
            return f"Its tenants have reached scaling.tenant_copies, which is {settings.tenant_copies}."
        if not any(self.rebooking.divisible(books.chains[name], row) for name in chains):
            return "It polices a rate that its chain has set, which copies would multiply."
        return "No other device can take its traffic within every SLA and placement rule."

    def _may_add(self, tenant: str | None, used: Mapping[str | None, set[str]]) -> bool:
        return tenant is None or len(used[tenant]) < self.books.stated.timeline.scaling.tenant_copies

    def _copies_used(self) -> dict[str | None, set[str]]:
        used: dict[str | None, set[str]] = defaultdict(set)
        for chain, placed in self.books.scaled.items():
            used[self.books.records[chain].tenant] |= placed.copies.keys() & self.families.keys()
        return used

    def _host(self, row: int) -> int:
        return int(self.books.ledger.accounts.queues["device"][row])

    def _reading(self, name: str, row: int) -> Reading:
        """One that no device has reported counts as idle, and as changing."""
        load = self._loads.get(name)
        bps, pps, busy, dropped = (load.bps, load.pps, load.busy, load.dropped) if load else (0, 0, 0, 0)
        offered = 1 / (1 - min(dropped, _MOST_DROPPED))
        profile = int(self.books.ledger.accounts.queues["profile"][row])
        kind, loads = self.rebooking.loads(profile, bps * offered, pps * offered)
        slowness = max(busy * offered / loads[kind], 1) if busy >= _IDLE and loads[kind] else 1
        if kind != "server" and "server" in loads:
            # Or it would seem to fit where it has just failed to, and two functions would take turns.
            loads["server"] *= self._promoted.get(name, 1)
        changing = load is None or name in self._changing
        family = self.families.get(name, name)
        return Reading(name, kind, loads | {kind: busy * offered}, dropped, family, changing, slowness)


class Sending:
    """What each chain sends, which tells the busy from the idle among an instance's chains."""

    def __init__(self, counters: Callable[[], Future[Mapping[str, Counters]]]) -> None:
        self._counters = counters
        self._asked: tuple[float, Future[Mapping[str, Counters]]] | None = None
        self._last: tuple[float, Mapping[str, Counters]] = 0, {}
        self.rates: dict[str, float] = {}
        """By chain, in bit/s: what its meters let through."""

    def look(self, now: float, *, wanted: bool) -> None:
        """The switches are asked only while it is `wanted`, and never waited for."""
        if not wanted:
            self._asked, self._last, self.rates = None, (0, {}), {}
            return
        if self._asked and self._asked[1].done():
            self._take(self._asked[0], self._asked[1].result())
            self._asked = None
        self._asked = self._asked or (now, self._counters())

    def _take(self, now: float, after: Mapping[str, Counters]) -> None:
        (then, before), self._last, self.rates = self._last, (now, after), {}
        for name in before.keys() & after.keys() if now > then else ():
            packets, octets, over_rate = map(sub, after[name], before[name])
            if packets > 0 and octets > 0:
                self.rates[name] = 8 * octets * max(1 - over_rate / packets, 0) / (now - then)
