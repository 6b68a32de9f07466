"""The service's core, in this process."""

import threading
import time
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager

import nfweave
from nfweave.models.service.records import Caller
from nfweave.orchestrator.service import auditing, bookings
from nfweave.orchestrator.service.keeper import Keeper
from nfweave.orchestrator.service.lease import Lease
from nfweave.orchestrator.service.opening import open_books
from nfweave.orchestrator.service.reconciler import Reconciler
from nfweave.orchestrator.store import tables

OPERATOR = Caller("test", None)


@contextmanager
def reconciling(database, simulate=False):
    """The reconciler, in a thread."""
    lease, stop = Lease(database), threading.Event()
    with ThreadPoolExecutor(4) as threads:
        reconciler = Reconciler(database, lease, threads, "simulated", simulate=simulate)
        lease.renew()
        running = threads.submit(reconciler.run, stop), threads.submit(lease.keep, stop)
        try:
            yield reconciler
        finally:
            stop.set()
            for each in running:
                each.result()


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.02)
    return result


class _AtOnce(Executor):
    def submit(self, work, /, *arguments):
        future = Future()
        try:
            future.set_result(work(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future


class Stepped:
    """One replica whose reconciler moves only when told to, by a clock of its own."""

    def __init__(self, database, scenario=None, simulate=False):
        self.database = database
        self.differences = open_books(database, nfweave.load(scenario)) if scenario else []
        self.keeper, self.lease, self.now = Keeper(database), Lease(database, 3600), 0.0
        self.reconciler = Reconciler(
            database, self.lease, _AtOnce(), "simulated", simulate=simulate, clock=lambda: self.now
        )
        self.lease.renew()

    @property
    def books(self):
        return self.keeper.current()

    def do(self, work, *arguments, caller=OPERATOR, **options):
        with self.keeper.writing() as session:
            return work(session, caller, *arguments, **options)

    def create(self, spec, caller=OPERATOR):
        return self.do(bookings.create, spec, caller=caller).id

    def settle(self, seconds=3):
        """Let so long pass, and then whatever is under way end."""
        end = self.now + seconds
        for _ in range(500):
            self.now += 0.5
            if not (self.reconciler.step() or self.now < end or self.books.due):
                return
        raise AssertionError("it never settles")

    def record(self, chain_id):
        return self.books.records.get(chain_id)

    def rows(self, table):
        with self.database.reading() as connection:
            return connection.execute(getattr(tables, table).select().order_by("id")).all()

    def operation(self, operation_id):
        return next(each for each in self.rows("operations") if each.id == operation_id)

    def faults(self):
        stored = Keeper(self.database).current()
        return auditing.audit(stored, auditing.drift(self.books, stored)).faults
