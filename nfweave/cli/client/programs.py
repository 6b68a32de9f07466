"""`nfweave programs` and `nfweave tables`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from nfweave.cli.client.calling import PATIENCE, Most, OfTenant, Timeout, Wait, command, group
from nfweave.cli.client.chains import ChainName, IfRevision, chain_id, guard
from nfweave.cli.client.display import Columns, moment, print_fields, print_table, table
from nfweave.cli.client.inputs import File, body, read_body
from nfweave.cli.client.service import Service, path
from nfweave.cli.client.waiting import operate
from nfweave.models.errors import Fault, InputError

commands = typer.Typer()
_programs = group(commands, "programs", "Upload P4 programs to a running service, for chains to run.")
_tables = group(commands, "tables", "Fill the tables of a chain's P4 programs.")

_Program = Annotated[str, typer.Argument(metavar="NAME")]
_Table = Annotated[str, typer.Argument(metavar="TABLE")]
_Function = Annotated[str | None, typer.Option(metavar="NAME", help="Which program, if several have such a table.")]


def _pairs(values: Any, between: str) -> str:
    return ", ".join(f"{name}{between}{value}" for name, value in (values or {}).items())


def _call(entry: Any) -> str:
    return f"{entry['action']}({_pairs(entry.get('params'), ' = ')})"


_BRIEF: Columns = {
    "name": "name",
    "function": "function",
    "needs": lambda program: ", ".join(f"{amount:,.0f} {name}" for name, amount in program["needs"].items()),
    "updated": moment("updated"),
    "description": "description",
}
_TABLES: Columns = {
    "table": "name",
    "size": "size",
    "keys": lambda each: ", ".join(f"{key['name']}: {key['match']}" for key in each["keys"]),
    "actions": lambda each: ", ".join(f"{name}({', '.join(params)})" for name, params in each["actions"].items()),
}
_ENTRIES: Columns = {
    "match": lambda entry: _pairs(entry.get("match"), ": "),
    "priority": lambda entry: str(entry.get("priority") or "-"),
    "action": _call,
}


def _print_program(program: Any) -> None:
    print_fields(program, _BRIEF)
    if program["tables"]:
        print_table(program["tables"], _TABLES)


@command(_programs, "upload")
def upload(
    service: Service,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="P4-16 for v1model.")],
    name: Annotated[str | None, typer.Option("--name", metavar="NAME", help="Default: the file's.")] = None,
    description: Annotated[str | None, typer.Option(metavar="TEXT")] = None,
    tenant: OfTenant = None,
) -> None:
    """Compile a program and keep it. It replaces one of the same name that no chain runs."""
    from nfweave.models.readers.files import read_text

    entry = body(source=read_text(file), description=description)
    try:
        program = service.call("PUT", path("programs", name or file.stem), entry, tenant=tenant)
    except InputError as error:
        raise InputError(*(_in_file(each, file) for each in error.faults)) from None
    service.show(program, _print_program)


def _in_file(fault: Fault, file: Path) -> Fault:
    place, _, cause = fault.cause.partition(": ")
    line = place.removeprefix("line ")
    return replace(fault, cause=cause, file=str(file), line=int(line)) if line.isdecimal() else fault


@command(_programs, "list")
def list_(service: Service, tenant: OfTenant = None, most: Most = 0) -> None:
    """List your programs."""
    service.show({"items": service.items("programs", most, tenant=tenant)}, table(_BRIEF))


@command(_programs, "show")
def show(service: Service, name: _Program, tenant: OfTenant = None) -> None:
    """Show a program's needs and tables; with --json, its source too."""
    service.show(service.get(path("programs", name), tenant=tenant), _print_program)


@command(_programs, "delete")
def delete(service: Service, name: _Program, tenant: OfTenant = None) -> None:
    """Delete a program that no chain runs."""
    service.do("DELETE", path("programs", name), "Deleted.", tenant=tenant)


@command(_tables, "show")
def show_table(
    service: Service, chain: ChainName, name: _Table, function: _Function = None, tenant: OfTenant = None
) -> None:
    """Show a table's entries. With --json, as `tables fill` takes them."""

    def print_contents(contents: Any) -> None:
        missed = [contents["default"] | {"match": {"default": "no entry fits"}}] if contents["default"] else []
        print_table([*contents["entries"], *missed], _ENTRIES)

    where = path("chains", chain_id(service, chain, tenant), "tables", name)
    service.show(service.get(where, function=function), print_contents)


def _writer(method: str, verb: str, about: str) -> None:
    def write(
        service: Service,
        chain: ChainName,
        name: _Table,
        file: File,
        function: _Function = None,
        tenant: OfTenant = None,
        if_revision: IfRevision = None,
        wait: Wait = True,
        timeout: Timeout = PATIENCE,
    ) -> None:
        given, where = read_body(file), path("chains", chain_id(service, chain, tenant), "tables", name)
        call = partial(service.call, method, where, given, guard(if_revision), function=function)
        operate(service, call, timeout, wait=wait)

    write.__doc__ = about
    command(_tables, verb)(write)


_writer("PUT", "fill", "Replace a table's `entries` and `default` with the file's.")
_writer("PATCH", "change", "Take out the entries under the file's `remove`, and put in those under `add`.")
