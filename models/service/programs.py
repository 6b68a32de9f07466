"""What the REST API takes and shows of P4 programs and their tables."""

from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import Field

from nfweave.models.fields import Strict
from nfweave.models.p4 import ir
from nfweave.models.p4.entries import MAX_ENTRIES, TableEntry, Written
from nfweave.models.plan import Part
from nfweave.models.service.records import ProgramRecord


class ProgramEntry(Strict):
    source: str
    """P4-16 for v1model, in the supported subset."""
    description: Annotated[str, Field(max_length=1000)] | None = None


class KeyView(Part):
    name: str
    match: ir.MatchKind
    bits: int


class TableView(Part):
    name: str
    size: int
    keys: list[KeyView]
    actions: dict[str, dict[str, int]]
    """Each with its parameters' bits."""
    fixed: bool
    """Its entries are constant."""

    @classmethod
    def of(cls, table: ir.Table) -> "TableView":
        # The front end adds a last parameter for a direct counter or meter.
        given = slice(-1 if table.numbered else None)
        return cls(
            name=table.name,
            size=table.size,
            keys=[KeyView(name=key.name, match=key.kind, bits=key.width) for key in table.keys],
            actions={each.name: {param.name: param.width for param in each.params[given]} for each in table.actions},
            fixed=table.const_entries,
        )


class ProgramView(Part):
    name: str
    function: str
    """What a chain calls it, under `functions` and `config`."""
    tenant: str | None
    """Null for the operators' own, which every chain may name."""
    description: str | None
    needs: dict[str, float]
    """What each chain that runs it takes of a switch."""
    updated: datetime

    @classmethod
    def of(cls, record: ProgramRecord) -> "ProgramView":
        return ProgramView(
            name=record.function.rpartition("/")[2],
            function=record.function,
            tenant=record.tenant,
            description=record.declaration.description,
            needs=record.declaration.profiles["p4"].needs,
            updated=datetime.fromtimestamp(record.updated, UTC),
        )


class WholeProgram(ProgramView):
    source: str
    tables: list[TableView]

    @classmethod
    def with_tables(cls, record: ProgramRecord, program: ir.Program) -> "WholeProgram":
        tables = [TableView.of(each) for each in program.tables.values()]
        return cls(**dict(cls.of(record)), source=record.declaration.source, tables=tables)


class TableContents(Part):
    entries: list[dict[str, Any]]
    """As they were written."""
    default: dict[str, Any] | None
    """Null for the program's own."""


class EntryKey(Strict):
    match: dict[str, Written] = Field(default_factory=dict)
    priority: int | None = None


class TableChange(Strict):
    remove: Annotated[tuple[EntryKey, ...], Field(max_length=MAX_ENTRIES)] = ()
    """One that is not there is passed over."""
    add: Annotated[tuple[TableEntry, ...], Field(max_length=MAX_ENTRIES)] = ()
    """Each replaces any entry with the same `match` and `priority`."""
