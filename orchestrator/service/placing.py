"""Finds a chain its next placement, with room kept for the one that it runs on until the devices have switched."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from nfweave.models.capacity.accounts import NONE, first_overdrawn
from nfweave.models.chains import Chain
from nfweave.models.claims import ends_of
from nfweave.models.plan import ChainPlan
from nfweave.models.service.records import ChainRecord, Placement, Reserved, Spec
from nfweave.orchestrator.service.books import Books
from nfweave.solvers.chaining.legs import Choice
from nfweave.solvers.chaining.pricing import ONLINE
from nfweave.solvers.chaining.router import Limits
from nfweave.solvers.refusals import Explainer

_FREELY = Limits()


def only_rules_differ(old: Chain, new: Chain) -> bool:
    """Or anything else that takes no capacity."""
    idle = {"config": None, "match": None, "priority": 0, "defence": None}
    return dict(old) | idle == dict(new) | idle and old.configs.get("nat") == new.configs.get("nat")


def _asks_no_more(old: Chain, new: Chain) -> bool:
    eased = {key: getattr(old, key) for key in ("rate", "reverse_rate", "flows", "max_latency", "max_loss")}
    less = new.rate <= old.rate and new.rate_back <= old.rate_back and new.flows <= old.flows
    looser = (new.max_latency or math.inf) >= (old.max_latency or math.inf)
    return less and looser and only_rules_differ(old, new.model_copy(update=eased))


class Placer:
    """For one revision of one chain. The ledger is left as it was."""

    def __init__(self, books: Books, record: ChainRecord, chain: Chain, revision: int, spec: Spec) -> None:
        self._books = books
        self._record = record
        self._chain = chain
        self._terms = record.id, record.reserved.serial + 1, revision, spec

    @classmethod
    def again(cls, books: Books, record: ChainRecord, chain: Chain | None = None) -> "Placer":
        """For the revision that is placed already, or for `chain`, which is that revision as it is to run."""
        placed = record.reserved.placed
        assert placed
        return cls(books, record, chain or books.chains[record.id], placed.revision, placed.spec)

    def in_place(self) -> Placement | None:
        books, chain, placed = self._books, self._chain, self._record.reserved.placed
        if not (placed and placed.entry.routes):
            return None
        old = books.chains[self._record.id]
        if only_rules_differ(old, chain) and (same := self.as_it_is()):
            return same
        ends = {walk.sites[-1] for walk in placed.entry.walks}
        if (old.source, old.functions) != (chain.source, chain.functions) or not ends <= set(chain.exits):
            return None
        routes = books.choices(chain, placed)
        return self.on(routes) or self._tried(lambda: books.solution.protect(chain, routes, ONLINE))

    def as_it_is(self) -> Placement | None:
        """For a revision that asks no more, even if the chain is degraded, cut off, or on a part that is closed."""
        books, chain, placed = self._books, self._chain, self._record.reserved.placed
        if not (placed and _asks_no_more(books.chains[self._record.id], chain)):
            return None
        if not self._steerable():
            return None
        _, serial, revision, spec = self._terms
        old, new = map(books.solution.admission.empty.forms, (books.chains[self._record.id], chain))
        same_room = (new.shape.floors <= old.shape.floors).all()
        alike = not placed.entry.routes or (new.graph == placed.entry.graph and same_room)
        return placed.model_copy(update={"serial": serial, "revision": revision, "spec": spec}) if alike else None

    def _steerable(self) -> bool:
        """A new match or config takes no capacity, but may take more of the switches' tables."""
        books, chain, old = self._books, self._chain, self._books.chains[self._record.id]
        admitted, switches = books.solution.admitted.get(self._record.id), books.solution.admission.switches
        if admitted is None or ends_of(old, books.scenario) == ends_of(chain, books.scenario):
            return True
        with books.ledger.trial():
            switches.post(admitted.chain, admitted.legs, -1)
            return switches.snag(chain, admitted.legs) is None

    def on(self, routes: Sequence[Choice]) -> Placement | None:
        return self._tried(lambda: self._books.solution.adopt(self._chain, routes))

    def anywhere(self, limits: Limits = _FREELY, bound: int | None = None) -> Placement | None:
        """`bound` is a latency bound to keep instead of the chain's own."""
        books, chain = self._books, self._chain.model_copy(update={"max_latency": bound}) if bound else self._chain
        if not self._record.reserved.placed:
            return self._tried(lambda: books.online.admit(chain))

        def admit() -> bool:
            return books.solution.admit(chain, ONLINE, limits)

        def beside_the_old() -> bool:
            old = books.stand_by(self._record, chain, self._record.reserved.placements)
            admitted = admit()
            books.release(old)
            return admitted

        return self._tried(admit) or self._tried(beside_the_old)

    def refusal(self, *, negotiate: bool) -> ChainPlan:
        with self._books.ledger.trial():
            self._vacate()
            explainer = Explainer(self._books.solution.admission, 1)
            return explainer.explain(self._chain) if negotiate else explainer.blame(self._chain)

    def _vacate(self) -> None:
        self._books.solution.forget(self._chain)
        self._books.release(self._books.standing_by.get(self._record.id))

    def _tried(self, book: Callable[[], bool]) -> Placement | None:
        books, ledger = self._books, self._books.ledger
        with ledger.trial():
            self._vacate()
            if not book():
                return None
            admitted = books.solution.admitted[self._record.id]
            placement = books.placement(admitted, *self._terms)
            # It meets the new revision's availability, whatever the one in the books asks.
            placement = placement.model_copy(update={"entry": placement.entry.model_copy(update={"degraded": False})})
            earlier = books.stand_by(self._record, self._chain, self._record.reserved.placements)
            # Only the new routes are checked: the old may be overdrawn already, as after a revised profile.
            paths = [each.path for each in admitted.bookings] if earlier.bookings else []
            if any(first_overdrawn(ledger.tables, ledger.accounts, path) != NONE for path in paths):
                return None
            if any(ledger.ports.free(public) < 0 for public, _ in earlier.ports):
                return None
            return placement


def moved_to(record: ChainRecord, placement: Placement, *, abandon: bool = False) -> ChainRecord:
    """The reconciler may be applying the last placement, so that is held too."""
    old = record.reserved
    last = [old.placed.model_copy(update={"abandoned": abandon})] if old.placed else []
    reserved = Reserved(placed=placement, held=(*old.held, *last), running=old.running, serial=placement.serial)
    return replace(record, reserved=reserved)
