"""One table of a chain's P4 program, as a part of the chain's `config`."""

from typing import Any, NamedTuple

from nfweave.models.errors import shorten, suggest
from nfweave.models.p4 import ir
from nfweave.models.p4.entries import TableConfig, TableEntry, full_name, identity
from nfweave.models.p4.profiles import checked
from nfweave.models.readers.document import Document
from nfweave.models.readers.validation import validate
from nfweave.models.service.answers import RejectedError
from nfweave.models.service.programs import TableChange
from nfweave.models.service.records import Spec
from nfweave.orchestrator.service.books import Books


class Place(NamedTuple):
    function: str
    table: ir.Table
    key: str
    """The table's name as the chain's `config` has it."""

    def contents(self, spec: Spec) -> dict[str, Any]:
        return dict(_under(spec, "config", self.function, "tables", self.key))

    def filled(self, spec: Spec, contents: dict[str, Any]) -> Spec:
        return _with(spec, ("config", self.function, "tables", self.key), contents)

    def changed(self, spec: Spec, change: TableChange, written: Document) -> Spec:
        """`written` is the change as it was sent."""
        gone = set()
        for part in ("remove", "add"):
            for index, entry in enumerate(getattr(change, part)):
                with written.blaming(part, index, "match"):
                    gone.add(identity(self.table, entry.match, entry.priority))
        contents = self.contents(spec)
        old: tuple[TableEntry, ...] = validate(TableConfig, contents, written.fault).entries
        kept = [
            text
            for text, entry in zip(contents.get("entries") or (), old, strict=True)
            if identity(self.table, entry.match, entry.priority) not in gone
        ]
        return self.filled(spec, contents | {"entries": [*kept, *(written.data.get("add") or ())]})


def find(books: Books, spec: Spec, table: str, function: str | None) -> Place:
    """With no `function`, just one of the chain's programs may have such a table."""
    named = spec["functions"] if isinstance(spec["functions"], list) else [spec["functions"]]
    sources = {name: books.offered.functions[name].source for name in (str(each).strip() for each in named)}
    programs = {name: checked(source) for name, source in sources.items() if source and function in (None, name)}
    if not programs:
        raise RejectedError("not_found", f"The chain runs no P4 program{f' {shorten(function)}' if function else ''}.")
    found = [
        (name, each)
        for name, program in programs.items()
        for each in program.tables.values()
        if each.name == table or (table not in program.tables and each.name.endswith(f".{table}"))
    ]
    if not found:
        known = [name for program in programs.values() for name in program.tables]
        raise RejectedError("not_found", f"There is no table {shorten(table)}; {suggest(table, known)}")
    if len(found) > 1:
        listed = ", ".join(f"{each.name} of {name}" for name, each in found[:4])
        raise RejectedError("invalid", f"That fits {listed}. Give the whole name, and `function`.")
    [(name, chosen)] = found
    keys = _under(spec, "config", name, "tables")
    key = next((each for each in keys if full_name("table", each, programs[name].tables) == chosen.name), chosen.name)
    return Place(name, chosen, key)


def _under(data: dict[str, Any], *keys: str) -> dict[str, Any]:
    for key in keys:
        data = data.get(key) or {}
    return data


def _with(data: dict[str, Any], keys: tuple[str, ...], value: dict[str, Any]) -> dict[str, Any]:
    return data | {keys[0]: _with(_under(data, keys[0]), keys[1:], value)} if keys else value
