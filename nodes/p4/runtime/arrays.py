"""Registers and meters as P4Runtime entities. A tenant's counters are cells of a register."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from finsy.proto import p4i, p4r
from grpc import StatusCode

from nfweave.models.p4.changes import Cells, Change, Fill, Meter, Rates
from nfweave.models.p4.runtime.schema import EntityError, meter_entry, number, shortest
from nfweave.nodes.p4.switch import Switch

_MOST_TOKENS = 1 << 43


class _Array(NamedTuple):
    id: int
    name: str
    size: int


_Indexed = p4r.RegisterEntry | p4r.MeterEntry


class Arrays:
    """Its methods raise EntityError."""

    def __init__(self, p4info: p4i.P4Info, switch: Switch) -> None:
        self._switch = switch
        self._registers, self._meters = (
            {each.preamble.id: _Array(each.preamble.id, each.preamble.alias, each.size) for each in arrays}
            for arrays in (p4info.registers, p4info.meters)
        )
        self._sizes = {each.name: each.size for each in self._registers.values()}
        self._rates: dict[tuple[str, int], Rates] = {}

    def check_cells(self, register: str, start: int, count: int) -> None:
        if register not in self._sizes:
            raise EntityError(f"there is no register {register[:60]!r}", StatusCode.NOT_FOUND)
        if not 0 <= start <= start + count <= self._sizes[register]:
            raise EntityError(f"{register} has {self._sizes[register]} cells", StatusCode.OUT_OF_RANGE)

    def write_register(self, entry: p4r.RegisterEntry) -> list[Change | Fill]:
        register = _named(self._registers, entry.register_id)
        if not entry.data.HasField("bitstring"):
            raise EntityError("a register's data is a bitstring")
        indices, value = _indices(register, entry), number(entry.data.bitstring, 64)
        return [
            Cells(register.name, indices[0], [value])
            if len(indices) == 1
            else Fill(register.name, 0, len(indices), value)
        ]

    def write_meter(self, entry: p4r.MeterEntry) -> list[Change | Fill]:
        meter, config = _named(self._meters, entry.meter_id), entry.config
        if entry.HasField("counter_data"):
            raise EntityError("meters keep no counts", StatusCode.UNIMPLEMENTED)
        rates = Rates(config.cir, config.cburst, config.pir, config.pburst)
        if config.eburst or rates.pir < rates.cir or not 0 <= min(rates) <= max(rates) < _MOST_TOKENS:
            raise EntityError(f"a meter has two rates and bursts below {_MOST_TOKENS}, and no peak below its rate")
        return [
            Meter(meter.name, index, rates if entry.HasField("config") else None) for index in _indices(meter, entry)
        ]

    def remember(self, meter: Meter) -> None:
        if meter.rates:
            self._rates[meter.array, meter.position] = meter.rates
        else:
            self._rates.pop((meter.array, meter.position), None)

    def read_registers(self, wanted: p4r.RegisterEntry) -> Iterator[p4r.Entity]:
        for register, indices in _selected(self._registers, wanted.register_id, wanted):
            for index, value in zip(indices, self._switch.read(register.name, indices[0], len(indices)), strict=True):
                found = p4r.Entity()
                entry = found.register_entry
                entry.register_id, entry.index.index, entry.data.bitstring = register.id, index, shortest(value)
                yield found

    def read_meters(self, wanted: p4r.MeterEntry) -> Iterator[p4r.Entity]:
        for meter, indices in _selected(self._meters, wanted.meter_id, wanted):
            for index in indices:
                yield p4r.Entity(meter_entry=meter_entry(meter.id, index, self._rates.get((meter.name, index))))


def _named(arrays: Mapping[int, _Array], array_id: int) -> _Array:
    if array_id not in arrays:
        raise EntityError(f"the P4Info has no {array_id:#x} of that kind", StatusCode.NOT_FOUND)
    return arrays[array_id]


def _indices(array: _Array, entry: _Indexed) -> range:
    if not entry.HasField("index"):
        return range(array.size)
    if not 0 <= (index := entry.index.index) < array.size:
        code = StatusCode.INVALID_ARGUMENT if index < 0 else StatusCode.OUT_OF_RANGE
        raise EntityError(f"{array.name} has indices from 0 to {array.size - 1}", code)
    return range(index, index + 1)


def _selected(arrays: Mapping[int, _Array], array_id: int, wanted: _Indexed) -> list[tuple[_Array, range]]:
    return [(each, _indices(each, wanted)) for each in ([_named(arrays, array_id)] if array_id else arrays.values())]
