"""What cores share that keep one entry of a flow table for each flow: shares, records and migration."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from nfweave.fpga.cores.base import Commit, Core, Lease, Shape
from nfweave.fpga.cores.table import Entry, FlowTable, hash_of, note_of, pack_key, unpack_key
from nfweave.fpga.registers import Bus
from nfweave.models.flow_checks import checked
from nfweave.models.flows import FlowKey, FlowRecord

Fields = Mapping[str, int | str]


class TrackingCore(Core):
    has_flows = True

    def __init__(self, window: Bus, shape: Shape, clock: Callable[[], int]) -> None:
        super().__init__(window, shape, clock)
        self.table = FlowTable(self.registers.part("flows"), shape.depth, clock)

    @abstractmethod
    def prepare_settings(self, slot: int, lease: Lease) -> Commit:
        """As `prepare`, which adds the slot's share of the table."""

    @abstractmethod
    def fields(self, value: int) -> Fields:
        """A record's state."""

    @abstractmethod
    def value(self, fields: Fields) -> int:
        """Raises RefusedError if they are no state of this function."""

    @abstractmethod
    def lifetime(self, slot: int, key: FlowKey, value: int) -> int:
        """How long an arriving flow lives with no packet, in microseconds."""

    def admits(self, slot: int, key: int, value: int) -> bool:
        return True

    def waits(self, entry: Entry) -> bool:
        """It only keeps a flow's place, so any record replaces it."""
        return False

    def prepare(self, slot: int, lease: Lease) -> Commit:
        reserved = self._reserved() | {slot: lease.role.flows}
        self.table.check(self.function, reserved)
        settle = self.prepare_settings(slot, lease)

        def commit() -> None:
            self.table.share(reserved)
            settle()

        return commit

    def forget(self, slot: int) -> None:
        self.table.clear(slot)
        self.table.share({other: flows for other, flows in self._reserved().items() if other != slot})

    def records(self, slot: int) -> Iterable[FlowRecord]:
        return self.changed(slot, 0)

    def mark(self) -> int:
        return self.table.mark()

    def changed(self, slot: int, since: int) -> Iterable[FlowRecord]:
        return [self._record(entry) for entry in self.table.entries(slot, since) if not self.waits(entry)]

    def find(self, slot: int, keys: Collection[FlowKey]) -> Sequence[FlowRecord]:
        entries = (self.table.get(slot, pack_key(key)) for key in keys)
        return [self._record(entry) for entry in entries if entry and not self.waits(entry)]

    def migrate(self, slot: int, arriving: Sequence[FlowRecord], leaving: Collection[FlowKey]) -> None:
        tentative, entries = self.leases[slot].tentative, []
        for record in checked(arriving):
            key, value = pack_key(record.key), self.value(record.state)
            if (admitted := self.admits(slot, key, value)) or tentative:
                entry = Entry(slot, key, value, record.version, note_of(record.hash), not admitted)
                entries.append((entry, self.lifetime(slot, record.key, value)))
        self.table.exchange(slot, [pack_key(key) for key in leaving if key.src.version == 4], entries, self.waits)

    def upkeep(self) -> None:
        self.table.upkeep()

    def _record(self, entry: Entry) -> FlowRecord:
        key = unpack_key(entry.key)
        return FlowRecord(key, hash_of(entry.note, key), entry.version, self.fields(entry.value))

    def _reserved(self) -> dict[int, int]:
        return {slot: lease.role.flows for slot, lease in self.leases.items()}
