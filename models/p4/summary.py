"""What `nfweave p4 check` says of a program."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from nfweave.models.errors import BadValueError, Fault, InputError
from nfweave.models.p4.compiler import CAPACITY, compile_program, needs
from nfweave.models.p4.entries import ProgramConfig
from nfweave.models.p4.profiles import check_contents, checked
from nfweave.models.readers.document import read_document
from nfweave.models.readers.files import read_text
from nfweave.models.readers.validation import validate
from nfweave.models.service.programs import TableView


def summary_of(path: Path, entries: Path | None = None) -> dict[str, Any]:
    """Raises InputError."""
    source = read_text(path)
    try:
        compiled = compile_program(program := checked(source))
    except InputError as error:
        raise InputError(*(replace(each, file=str(path)) for each in error.faults)) from None
    except BadValueError as error:
        raise InputError(Fault(error.cause, error.fix, str(path))) from None
    tables = [TableView.of(each).model_dump() for each in program.tables.values()]
    if entries:
        document = read_document(entries)
        validate(ProgramConfig, document.data or {}, document.fault)
        with document.blaming():
            contents = check_contents(source, document.data or {})
        tables = [each | {"entries": len(contents.tables[each["name"]].entries)} for each in tables]
    return {
        "file": str(path),
        "tables": tables,
        "registers": [
            {"name": each.name, "size": each.size, "bits": each.width} for each in program.registers.values()
        ],
        "counters": [{"name": each.name, "size": each.size} for each in program.counters.values()],
        "meters": [{"name": each.name, "size": each.size, "unit": each.unit} for each in program.meters.values()],
        "digests": {name: {each.name: each.width for each in own.fields} for name, own in program.digests.items()},
        "needs": needs(compiled),
        "lookups": {"usual": compiled.usual_tables, "most": compiled.tables},
        "most_passes": compiled.passes,
    }


def lines_of(summary: dict[str, Any]) -> Iterator[str]:
    yield f"{summary['file']} can run on the hypervisor."
    for table in summary["tables"]:
        held = f"{table['entries']:,} of " if "entries" in table else "up to " * (not table["fixed"])
        yield f"table {table['name']}: {held}{table['size']:,} entries{', constant' * table['fixed']}"
        yield from (f"  key {key['name']}: {key['match']}, {key['bits']} bits" for key in table["keys"])
        yield from (f"  action {name}({_fields(params)})" for name, params in table["actions"].items())
    yield from (
        f"register {each['name']}: {each['size']:,} cells of {each['bits']} bits" for each in summary["registers"]
    )
    yield from (f"counter {each['name']}: {each['size']:,} cells" for each in summary["counters"])
    yield from (f"meter {each['name']}: {each['size']:,} cells, by {each['unit']}" for each in summary["meters"])
    yield from (f"digest {name}({_fields(fields)})" for name, fields in summary["digests"].items())
    taken = (f"{n:,} of {CAPACITY[name]:,} {name.removeprefix('p4_')}" for name, n in summary["needs"].items() if n)
    yield f"Each chain that runs it takes {', '.join(taken)} of a switch."
    yield "Lookups for a packet: usually {usual:,}, and at most {most:,}.".format(**summary["lookups"])


def _fields(widths: dict[str, int]) -> str:
    return ", ".join(f"bit<{width}> {name}" for name, width in widths.items())
