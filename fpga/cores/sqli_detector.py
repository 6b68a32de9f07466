"""The SQL-injection detector's host side: it keeps each set of patterns in a bank, and words the alerts."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from ipaddress import IPv4Address
from socket import IPPROTO_TCP

from nfweave.fpga.cores.base import Alert, Commit, Core, Lease, Shape, Signal
from nfweave.fpga.registers import Bus, block
from nfweave.models.automata import SETS, Program, compile_patterns
from nfweave.models.drivers import DriverError, RefusedError
from nfweave.models.flows import FlowKey

_MAP = block("sqli_detector")
_EDITIONS = 256
_MISSED_WRAP = 1 << 48
_TEXT_BYTES = 159  # where a server cuts an alert's text
_PATIENCE = 1 << 20  # reads of a register, each of some cycles. No packet takes as many


@dataclass
class _Tenancy:
    missed_before: int
    bank: int = 0
    names: dict[int, dict[int, str]] = field(default_factory=dict)
    """By edition, as an alert may come after its patterns have been replaced."""


class SqliDetector(Core):
    """Chains with the same patterns share a bank. A new set goes into one that is unused, and one write turns to it."""

    function = "sqli_detector"
    block = "validate_url"

    def __init__(self, window: Bus, shape: Shape, clock: Callable[[], int]) -> None:
        super().__init__(window, shape, clock)
        self._tiles = self.registers["tiles"].read()
        self._banks: list[Program | None] = [None] * _MAP.constants["banks"]
        self._tenancies: dict[int, _Tenancy] = {}
        self._editions = [0] * shape.chains  # they go on counting for a slot's next chain, which so gets no old alert
        self._path = b""
        for slot in range(self.shape.chains):  # a reset does not clear them
            self.registers["slots", slot].write(leased=0)

    def prepare(self, slot: int, lease: Lease) -> Commit:
        settings = self.settings(lease)
        program = compile_patterns(settings["patterns"], self._tiles)
        others = {each.bank for other, each in self._tenancies.items() if other != slot}
        if len(others) >= SETS and all(self._banks[bank] != program for bank in others):
            raise RefusedError(f"'{self.function}' holds {SETS} different sets of patterns, and this would be another")
        self._bank_with(program)

        def commit() -> None:
            bank = self._bank_with(program)
            own = self._tenancies.get(slot) or self._tenancies.setdefault(slot, self._new_tenancy(slot))
            edition = self._editions[slot] = (self._editions[slot] + 1) % _EDITIONS
            own.bank, own.names[edition] = bank, program.names
            self.registers["slots", slot].write(
                bank=bank, drop_cut_urls=settings["drop_cut_urls"], edition=edition, leased=1
            )

        return commit

    def forget(self, slot: int) -> None:
        self.registers["slots", slot].write(leased=0)
        del self._tenancies[slot]

    def handle(self, signal: Signal) -> Iterable[Alert]:
        _, event = _MAP.event(signal.data)
        self._path = (b"" if event["first"] else self._path) + event["path"].to_bytes(32).lstrip(b"\0")
        own = self._tenancies.get(signal.slot)
        if not (event["last"] and own and event["edition"] in own.names):
            return ()
        self.registers["heard", signal.slot].write(event["told"])
        name, where = own.names[event["edition"]][event["group"]], "form" if event["in_form"] else "URL"
        text = f"{name} matched in the {where} of a request for ".encode() + self._path
        printable = "".join(chr(byte) if 32 <= byte < 127 else rf"\x{byte:02x}" for byte in text[:_TEXT_BYTES])
        ends = IPv4Address(event["src"]), IPv4Address(event["dst"])
        key = FlowKey(*ends, int(IPPROTO_TCP), event["src_port"], event["dst_port"])
        return [
            Alert("sql_injection", key, printable, "reverse" if event["reverse"] else "forward", bool(event["proven"]))
        ]

    def missed_alerts(self, slot: int) -> int:
        return (self.registers["tallies", slot].fields()["missed"] - self._tenancies[slot].missed_before) % _MISSED_WRAP

    def _new_tenancy(self, slot: int) -> _Tenancy:
        tally = self.registers["tallies", slot].fields()
        self.registers["heard", slot].write(tally["told"])
        return _Tenancy(tally["missed"])

    def _bank_with(self, program: Program) -> int:
        """It is loaded if need be, where no packet can see it."""
        if program in self._banks:
            return self._banks.index(program)
        unused = set(range(len(self._banks))) - {each.bank for each in self._tenancies.values()}
        bank = min(unused, key=lambda each: self._banks[each] is not None)
        if all(self.registers["in_use"].read() >> bank & 1 for _ in range(_PATIENCE)):
            raise DriverError(f"a packet is stuck in '{self.function}'")
        self._banks[bank] = None
        first = self.registers["rows"].address
        for tile in range(self._tiles):
            self.registers["target"].write(bank=bank, tile=tile)
            for row, words in enumerate(program.rows):
                self.window.write(first + row, words[tile] if tile < program.tiles else 0)
        for symbol, row in enumerate(program.row_of):
            self.registers["symbols", symbol].write(row)
        self._banks[bank] = program
        return bank
