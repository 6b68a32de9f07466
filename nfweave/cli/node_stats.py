"""A device's counters, as tables."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from nfweave.cli.tables import console, table

_PORTS = "{}, leased ports: {held:,} held and {spare:,} spare; {bound:,} flows bound, {refused:,} packets refused"


def print_stats(found: Mapping[str, Any]) -> None:
    (_print_board if "regions" in found else _print_switch if "switch" in found else _print_server)(found)


def _print_switch(found: Mapping[str, Any]) -> None:
    terminal, own = console(), found["switch"]
    counts = f"{own['received']:,}", f"{own['sent']:,}", _drops(own["drops"])
    terminal.print(table(["Received", "Sent", "Drops"], [counts], {2}))
    for chain, roles in found["chains"].items():
        terminal.print(f"\nChain {chain}")
        rows = ((name, f"{r['packets']:,}", f"{r['octets']:,}", _drops(r["drops"])) for name, r in roles.items())
        terminal.print(table(["Instance", "Packets", "Bytes", "Drops"], rows, {0, 3}))
        _print_reports(roles)


def _print_board(found: Mapping[str, Any]) -> None:
    terminal, shell = console(), found["shell"]
    lost = _drops(shell["drops"] | {"misframed": shell["misframed"], "missed_by_port": shell["missed"]})
    terminal.print(table(["Received", "Sent", "Drops"], [(f"{shell['received']:,}", f"{shell['sent']:,}", lost)], {2}))
    regions = ((str(n), each["holds"] or "", each["instance"] or "") for n, each in enumerate(found["regions"]))
    terminal.print("", table(["Region", "Core", "Instance"], regions, {1, 2}))
    for chain, roles in found["chains"].items():
        terminal.print(f"\nChain {chain}")
        rows = (
            (name, *(f"{role[each]:,}" for each in ("region", "packets", "octets", "alerts")), _drops(role["drops"]))
            for name, role in roles.items()
        )
        terminal.print(table(["Instance", "Region", "Packets", "Bytes", "Alerts", "Drops"], rows, {0, 5}))
        _print_reports(roles)


def _print_reports(roles: Mapping[str, Any]) -> None:
    for instance, role in roles.items():
        if ports := role.get("ports"):
            console().print(_PORTS.format(instance, **ports))
        for block, report in role.get("reports", {}).items():
            console().print(f"{instance}, {block}: {json.dumps(report, indent=2)}")


def _print_server(found: Mapping[str, Any]) -> None:
    terminal = console()
    headings = ["Process", "PID", "Restarts", "Received", "Sent", "Free buffers", "Drops"]
    terminal.print(table(headings, map(_process, found["processes"]), {0, 6}))
    for chain, roles in found["chains"].items():
        terminal.print(f"\nChain {chain}")
        headings = ["Instance", "Flows", "Block", "Workers", "Packets", "Bytes", "Cycles each", "Alerts", "Drops"]
        terminal.print(table(headings, (row for each in roles.items() for row in _blocks(*each)), {0, 2, 3, 8}))
        _print_reports(roles)


def _process(process: Mapping[str, Any]) -> Sequence[str]:
    if process["pid"] is None:
        return process["name"], "down", str(process["restarts"])
    drops = {**process["drops"], "missed_by_port": sum(port["missed"] for port in process["ports"])}
    counts = (f"{process[each]:,}" for each in ("restarts", "received", "sent"))
    return (
        process["name"],
        str(process["pid"]),
        *counts,
        "{free:,} of {size:,}".format(**process["pool"]),
        _drops(drops),
    )


def _blocks(instance: str, role: Mapping[str, Any]) -> Iterator[Sequence[str]]:
    first = instance.strip(), f"{role['flows']:,}"
    for block in role["blocks"]:
        workers = ",".join(map(str, block.get("workers", ()))) or "any"
        cycles = f"{block['cycles'] / block['packets']:,.0f}" if block["packets"] else ""
        counts = f"{block['packets']:,}", f"{block['octets']:,}", cycles, f"{block['alerts']:,}"
        yield *first, block["type"], workers, *counts, _drops(block["drops"])
        first = "", ""


def _drops(drops: Mapping[str, int]) -> str:
    return ", ".join(f"{reason} {count:,}" for reason, count in drops.items() if count)
