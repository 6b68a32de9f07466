"""The host's side of nf_elephant_detector."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from nfweave.fpga.cores.base import Alert, Commit, Lease, Shape, Signal
from nfweave.fpga.cores.table import microseconds, unpack_key
from nfweave.fpga.cores.tracking import Fields, TrackingCore
from nfweave.fpga.registers import Bus, block
from nfweave.models.flow_checks import wrong_field
from nfweave.models.flows import FlowKey

_SIZE = block("elephant_detector").layouts["size"]
_TENANCIES = 1 << 16


class _Limits(NamedTuple):
    threshold: int
    timeout: int
    tenancy: int


class ElephantDetector(TrackingCore):
    function, block = "elephant_detector", "detect_elephants"

    def __init__(self, window: Bus, shape: Shape, clock: Callable[[], int]) -> None:
        super().__init__(window, shape, clock)
        self._limits: dict[int, _Limits] = {}
        """By slot, the latest. They outlast its lease."""

    def prepare_settings(self, slot: int, lease: Lease) -> Commit:
        settings = self.settings(lease)

        def commit() -> None:
            tenancy = self._limits[slot].tenancy if slot in self._limits else 0
            if slot not in self.leases:
                tenancy = (tenancy + 1) % _TENANCIES
                self.registers["totals", slot].write()
            self._limits[slot] = _Limits(settings["elephant_bytes"], microseconds(settings["idle_timeout"]), tenancy)
            self.registers["limits"].write(slot=slot, **self._limits[slot]._asdict())

        return commit

    def handle(self, signal: Signal) -> Iterable[Alert]:
        _, event = self.registers.block.event(signal.data)
        if signal.slot not in self.leases or event["tenancy"] != self._limits[signal.slot].tenancy:
            return ()
        return [Alert("elephant", unpack_key(event["key"]), f"the flow has carried {event['octets']} bytes")]

    def missed_alerts(self, slot: int) -> int:
        return self.registers["totals", slot].fields()["missed"]

    def report(self, slot: int) -> dict[str, Any]:
        return {name: count for name, count in self.registers["totals", slot].fields().items() if name != "missed"}

    def fields(self, value: int) -> Fields:
        return {name: number for name, number in _SIZE.unpack(value).items() if number}

    def value(self, fields: Fields) -> int:
        numbers = {}
        for field in _SIZE.fields:
            number = fields.get(field.name, 0)
            if not (isinstance(number, int) and 0 <= number < 1 << field.bits):
                raise wrong_field(fields, field.name)
            numbers[field.name] = number
        return _SIZE.pack(**numbers)

    def lifetime(self, slot: int, key: FlowKey, value: int) -> int:
        return self._limits[slot].timeout
