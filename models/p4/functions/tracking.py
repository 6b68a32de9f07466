"""What the functions that keep flows share. flows.p4 has the layout of their registers."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from ipaddress import IPv4Address
from typing import ClassVar, TypeAlias, TypeVar

from nfweave.models.connections import ICMP, TCP
from nfweave.models.drivers import RefusedError
from nfweave.models.flow_checks import checked, wrong_field
from nfweave.models.flows import FlowKey, FlowRecord
from nfweave.models.p4.functions.base import REASONS, Host, check_flows
from nfweave.models.p4.functions.cells import TAG_BITS, Cell, Cells, Tag, key_of, tag_in, tag_of, way_bits
from nfweave.models.p4.memory import Memory

T = TypeVar("T")
State: TypeAlias = Mapping[str, int | str]

UDP, SCTP = 17, 132
ATTEMPTS = 8
_MANY = 32
"""For more than one in so many of its flows, it is quicker to read the whole table."""
_WORD = 1 << 32
_TIME_BITS = 56


def life(now: int, idle: int, state: int) -> int:
    """`now` is in µs, and `idle` in ns."""
    return state << _TIME_BITS | now + microseconds(idle)


def microseconds(nanoseconds: int) -> int:
    return -(-nanoseconds // 1000)


def is_over(life: int, now: int) -> bool:
    return life % (1 << _TIME_BITS) <= now


def state_of(life: int) -> int:
    return life >> _TIME_BITS


def version(number: int, now: int) -> int:
    return number % _WORD << 32 | now % _WORD


def cell_of(record: FlowRecord, *rest: int) -> Cell:
    """The spare bits of `ports` say how the record's hash differs from its key's."""
    ends, ports = tag_of(record.key)
    return ends, (record.hash ^ record.key.flow_hash()) << TAG_BITS | ports, *rest


def record_of(cell: Cell, version: int, state: State) -> FlowRecord:
    key = key_of(cell[0], cell[1])
    return FlowRecord(key, key.flow_hash() ^ cell[1] >> TAG_BITS, version >> 32, state)


def field(state: State, name: str, read: Callable[[str], T], default: str | None = None) -> T:
    """Raises RefusedError."""
    try:
        return read(str(state[name] if default is None else state.get(name, default)))
    except (KeyError, ValueError):
        raise wrong_field(state, name) from None


def below(limit: int) -> Callable[[str], int]:
    return lambda text: range(limit).index(int(text))


def headers_in(frame: bytes) -> tuple[bytes, bytes]:
    """From its IP header on, and from the next. A program has found it to be whole."""
    ip = frame[14:] if frame[12:14] == b"\x08\x00" else frame[18:]
    return ip, ip[4 * (ip[0] & 15) :]


def key_in(frame: bytes, reverse: bool) -> FlowKey:
    """Of a packet that can open a flow."""
    ip, transport = headers_in(frame)
    ports = transport[4:6] + bytes(2) if ip[9] == ICMP else transport[:4] if ip[9] in (TCP, UDP, SCTP) else b""
    key = FlowKey(IPv4Address(ip[12:16]), IPv4Address(ip[16:20]), ip[9], *divmod(int.from_bytes(ports), 1 << 16))
    return key.mirrored() if reverse else key


def add_to_books(memory: Memory, index: int, amount: int = 1) -> None:
    memory.swap([[("books", index, None, memory.read("books", index, 1)[0] + amount)]])


def counted(memory: Memory, reasons: list[str | None]) -> list[str | None]:
    for reason, count in Counter(filter(None, reasons)).items():
        add_to_books(memory, REASONS.index(reason), count)
    return reasons


def refused(memory: Memory) -> Counter[str]:
    """The packets that the host has dropped."""
    return +Counter(dict(zip(REASONS[1:], memory.read("books", 1), strict=True)))


class Tracker(Host):
    """Packets open its flows themselves. A flow is one cell: its key, its life, its version, and then any more."""

    registers: ClassVar[tuple[str, ...]] = ("ends", "ports", "values", "versions")
    restless: ClassVar[tuple[str, ...]] = ("values",)
    """Those that every packet of a flow changes."""

    @classmethod
    def _macros(cls, flows: int) -> dict[str, int]:
        check_flows(flows)
        return super()._macros(flows) | {"BITS": way_bits(flows), "RECORDS": 2 << way_bits(flows)}

    def _state(self, cell: Cell) -> State:
        raise NotImplementedError

    def _cell(self, record: FlowRecord, now: int) -> Cell:
        """Raises RefusedError."""
        raise NotImplementedError

    def _admits(self, cell: Cell) -> bool:
        return True

    def _evicting(self, memory: Memory, ended: Sequence[Cell]) -> None:
        """The host is about to write over these."""

    def _cells(self, memory: Memory, *, whole: bool) -> Cells:
        now = memory.now()
        cells = Cells(memory, self.registers, way_bits(self.flows), lambda cell: is_over(cell[2], now))
        if whole:
            cells.read_all()
        return cells

    def _each(self, memory: Memory, items: Sequence[Tag], plan: Callable[[Cells, Tag], object]) -> None:
        """Plan a change for each key and write them, again for those that a packet got in the way of."""
        for attempt in range(ATTEMPTS):
            cells = self._cells(memory, whole=len(items) * _MANY > self.flows)
            cells.read_places(items)
            changes, first = [], 0
            for end, item in enumerate(items, 1):
                plan(cells, item)
                if attempt or cells.due or end == len(items):
                    # A busy flow never stands still. Moving it then forgets the packets that came since it was read.
                    if change := cells.change(self.restless if attempt else ()):
                        changes.append((items[first:end], change))
                    first = end
            self._evicting(memory, cells.evicted)
            written = memory.swap([change for _, change in changes]) if changes else []
            items = [item for (some, _), done in zip(changes, written, strict=True) if not done for item in some]
            if not items:
                return
        raise RefusedError(f"the flows of '{self.function}' change too fast to be moved")

    def admit(self, memory: Memory, packets: Sequence[tuple[bytes, bool]]) -> list[str | None]:
        def make_room(cells: Cells, tag: Tag) -> None:
            roomy[tag] = cells.room(tag) is not None

        tags = [tag_of(key_in(*packet)) for packet in packets]
        roomy: dict[Tag, bool] = {}
        try:
            self._each(memory, list(dict.fromkeys(tags)), make_room)
        except RefusedError:
            roomy.clear()
        return counted(memory, [None if roomy.get(tag) else "table_full" for tag in tags])

    def drops(self, memory: Memory) -> Counter[str]:
        return super().drops(memory) + refused(memory)

    def records(self, memory: Memory, since: int = 0) -> list[FlowRecord]:
        cells, now = memory.rows(self.registers, memory.stamped("versions", since)), memory.now()
        return [record_of(cell, cell[3], self._state(cell)) for cell in cells if not is_over(cell[2], now)]

    def find(self, memory: Memory, keys: Collection[FlowKey]) -> list[FlowRecord]:
        cells = self._cells(memory, whole=False)
        cells.read_places(tags := list(dict.fromkeys(map(tag_of, keys))))
        return [record_of(cell, cell[3], self._state(cell)) for cell in map(cells.get, tags) if cell]

    def settle(self, memory: Memory) -> None:
        def end(cells: Cells, tag: Tag) -> None:
            if (cell := cells.get(tag)) and not self._admits(cell):
                cells.remove(tag)

        cells = self._cells(memory, whole=True)
        self._each(memory, [tag_in(cell) for cell in cells.taken() if not self._admits(cell)], end)

    def migrate(
        self,
        memory: Memory,
        arriving: Sequence[FlowRecord],
        leaving: Collection[FlowKey] = (),
        *,
        tentative: bool = False,
    ) -> None:
        def move(cells: Cells, tag: Tag) -> None:
            cell = items[tag]
            if tag in gone:
                cells.remove(tag)
            held = cells.get(tag)
            if cell and (not held or held[3] >> 32 < cell[3] >> 32) and not cells.put(cell):
                raise RefusedError(f"'{self.function}' has no room for the flows that arrive")

        now = memory.now()
        gone = {tag_of(key) for key in leaving if key.src.version == 4}
        coming = (self._cell(each, now) for each in sorted(checked(arriving), key=lambda each: each.version))
        items: dict[Tag, Cell | None] = dict.fromkeys(gone)
        items |= {tag_in(cell): cell for cell in coming if tentative or self._admits(cell)}
        self._each(memory, list(items), move)
