"""Write and Read: all that a controller has put on the switch."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from secrets import randbits
from typing import Annotated, Any, NamedTuple

from finsy.proto import p4r
from grpc import StatusCode
from pydantic import Field, TypeAdapter, ValidationError

from nfweave.models.holdings import PATH_IDS
from nfweave.models.p4.changes import MOST_READ, Change, Fill, Meter, Pause, Swap
from nfweave.models.p4.runtime import externs
from nfweave.models.p4.runtime.externs import Extern
from nfweave.models.p4.runtime.schema import EntityError, Schema, nested
from nfweave.nodes.p4.runtime.arrays import Arrays
from nfweave.nodes.p4.runtime.digests import Digests, Setting
from nfweave.nodes.p4.runtime.tables import Tables
from nfweave.nodes.p4.switch import Switch

_Word = Annotated[int, Field(ge=0, lt=1 << 64)]
_RUNS = TypeAdapter(list[tuple[str, _Word, _Word]])
_FILL = TypeAdapter(tuple[str, _Word, _Word, _Word])
_SWAP: TypeAdapter[Swap] = TypeAdapter(
    Annotated[list[tuple[str, _Word, _Word | None, _Word]], Field(min_length=1, max_length=MOST_READ)]
)
_Half = Annotated[int, Field(ge=0, lt=1 << 32)]
_SCAN = TypeAdapter(tuple[list[tuple[str, _Word, _Word]], _Half, _Half])
_Path = Annotated[int, Field(ge=PATH_IDS.start, lt=PATH_IDS.stop)]
_PAUSE = TypeAdapter(tuple[str, tuple[_Path, ...], Annotated[float, Field(ge=0, allow_inf_nan=False)]])
_MOST_SCANNED = 1 << 20
_KINDS = p4r.Update.INSERT, p4r.Update.MODIFY, p4r.Update.DELETE


class _Swapping(NamedTuple):
    place: int
    """In the batch."""
    cells: Swap


_Step = Change | Fill | Pause | Setting | _Swapping


class Forwarding:
    """The caller holds the server's lock."""

    def __init__(self, schema: Schema, switch: Switch) -> None:
        self._switch = switch
        self._tables, self._arrays = Tables(schema), Arrays(schema.p4info, switch)
        self.digests = Digests(schema.p4info)
        self._revision = randbits(62)
        self._paused = Pause("")

    def write(self, request: p4r.WriteRequest) -> dict[int, EntityError]:
        """The errors, by each update's place. All are checked before any reaches the switch."""
        if request.atomicity not in p4r.WriteRequest.Atomicity.values():
            raise EntityError("there is no such atomicity")
        errors: dict[int, EntityError] = {}
        steps: list[_Step] = []
        try:
            for place, update in enumerate(request.updates):
                try:
                    steps += self._steps(place, update)
                except EntityError as error:
                    errors[place] = error
            if request.atomicity != request.CONTINUE_ON_ERROR:
                barred = _Swapping | Fill | Pause if request.atomicity == request.DATAPLANE_ATOMIC else _Swapping
                if any(isinstance(step, barred) for step in steps):
                    raise EntityError("a swap, a fill or a pause cannot have that atomicity", StatusCode.UNIMPLEMENTED)
                if errors:
                    undone = EntityError("another update of the batch failed", StatusCode.ABORTED)
                    return dict.fromkeys(range(len(request.updates)), undone) | errors
            self._revision += not all(isinstance(step, _Swapping) for step in steps)
            errors |= self._perform(steps, atomic=request.atomicity == request.DATAPLANE_ATOMIC)
            self._tables.keep()
        finally:
            self._tables.undo()
        return errors

    def read(self, wanted: p4r.Entity) -> Iterator[bytes]:
        """Each is an Entity."""
        found: Any
        match kind := wanted.WhichOneof("entity"):
            case "table_entry":
                return (nested(wanted.TABLE_ENTRY_FIELD_NUMBER, each) for each in self._tables.read(wanted.table_entry))
            case "register_entry":
                found = self._arrays.read_registers(wanted.register_entry)
            case "meter_entry":
                found = self._arrays.read_meters(wanted.meter_entry)
            case "digest_entry":
                found = self.digests.read(wanted.digest_entry)
            case "extern_entry":
                found = [self._read_extern(wanted.extern_entry)]
            case None:
                raise EntityError("the entity is empty")
            case _:
                if any(field.name.endswith("_id") for field, _ in getattr(wanted, kind).ListFields()):
                    raise EntityError(f"the pipeline has no {kind}", StatusCode.NOT_FOUND)
                found = []
        return (each.SerializeToString() for each in found)

    def _steps(self, place: int, update: p4r.Update) -> Sequence[_Step]:
        entity = update.entity
        kind = entity.WhichOneof("entity")
        if update.type not in _KINDS or kind is None:
            raise EntityError("an update needs a type and an entity")
        if kind == "table_entry":
            return [self._tables.update(update.type, entity.table_entry)]
        if kind == "digest_entry":
            return [self.digests.check(update.type, entity.digest_entry)]
        if kind not in ("register_entry", "meter_entry", "extern_entry"):
            raise EntityError(f"the pipeline has no {kind}", StatusCode.NOT_FOUND)
        if update.type != update.MODIFY:
            raise EntityError(f"a {kind} can only be modified")
        if kind == "register_entry":
            return self._arrays.write_register(entity.register_entry)
        if kind == "meter_entry":
            return self._arrays.write_meter(entity.meter_entry)
        extern = _extern(entity.extern_entry, Extern.CELLS, Extern.SWAP, Extern.PAUSE)
        if extern == Extern.PAUSE:
            return [Pause(*_content(_PAUSE, entity.extern_entry))]
        if extern == Extern.CELLS:
            fill = Fill(*_content(_FILL, entity.extern_entry))
            self._arrays.check_cells(fill.register, fill.start, fill.length)
            return [fill]
        cells = _content(_SWAP, entity.extern_entry)
        for register, index, _, _ in cells:
            self._arrays.check_cells(register, index, 1)
        return [_Swapping(place, cells)]

    def _perform(self, steps: Sequence[_Step], *, atomic: bool) -> dict[int, EntityError]:
        errors: dict[int, EntityError] = {}
        for step in steps:
            if isinstance(step, Setting):
                self.digests.configure(step)
            elif isinstance(step, Meter):
                self._arrays.remember(step)
        for kind, run in groupby((step for step in steps if not isinstance(step, Setting)), _kind):
            alike: list[Any] = list(run)
            if kind is Fill:
                for fill in alike:
                    self._switch.fill(*fill)
            elif kind is Pause:
                for pause in alike:
                    self._switch.hold(pause.paths, pause.seconds)
                    self._paused = pause if pause.paths else self._paused
            elif kind is _Swapping:
                written = self._switch.swap([each.cells for each in alike])
                unexpected = EntityError("a cell is not as expected", StatusCode.ABORTED)
                errors |= {each.place: unexpected for each, done in zip(alike, written, strict=True) if not done}
            else:
                self._switch.commit(alike, atomic=atomic)
        return errors

    def _read_extern(self, wanted: p4r.ExternEntry) -> p4r.Entity:
        extern = _extern(wanted, Extern.CELLS, Extern.STATUS, Extern.SCAN)
        if extern == Extern.STATUS:
            counts = self._switch.call("counts")
            counts["room"] |= {"owner": self._paused.owner, "paths": self._paused.paths}
            return externs.entity(Extern.STATUS, counts | {"revision": self._revision})
        if extern == Extern.SCAN:
            runs, since, span = _content(_SCAN, wanted)
            self._check_runs(runs, _MOST_SCANNED)
            return externs.entity(Extern.SCAN, self._switch.scan(runs, since, span))
        self._check_runs(runs := _content(_RUNS, wanted), MOST_READ)
        return externs.entity(Extern.CELLS, b"".join(map(bytes, self._switch.snapshot(runs))))

    def _check_runs(self, runs: Sequence[tuple[str, int, int]], most: int) -> None:
        for run in runs:
            self._arrays.check_cells(*run)
        if sum(count for _, _, count in runs) > most:
            raise EntityError(f"one entity reads at most {most} cells", StatusCode.OUT_OF_RANGE)


def _kind(step: _Step) -> type | None:
    return type(step) if isinstance(step, Fill | Pause | _Swapping) else None


def _extern(entry: p4r.ExternEntry, *allowed: Extern) -> int:
    if entry.extern_type_id != externs.TYPE_ID or entry.extern_id not in allowed:
        raise EntityError(f"there is no extern {entry.extern_id:#x} that allows this", StatusCode.NOT_FOUND)
    return entry.extern_id


def _content(form: TypeAdapter[Any], entry: p4r.ExternEntry) -> Any:
    try:
        return form.validate_json(externs.content(entry))
    except ValidationError as error:
        raise EntityError(f"the extern's entry cannot be read: {error.errors()[0]['msg']}") from None
