"""`catalogue`: the built-in figures and where each comes from."""

import json
from dataclasses import asdict

from nfweave.cli.tables import console, table
from nfweave.models.catalogue import Figure, catalogue


def print_catalogue(*, as_json: bool) -> None:
    known = catalogue()
    if as_json:
        functions = {name: each.model_dump(exclude_unset=True) for name, each in known.functions.items()}
        devices = {name: each.model_dump(exclude_unset=True) for name, each in known.devices.items()}
        figures = [asdict(figure) for figure in known.figures]
        print(json.dumps({"functions": functions, "devices": devices, "figures": figures, "sources": known.sources}))
        return
    numbers = {source: number for number, source in enumerate(known.sources, 1)}
    rows: dict[tuple[str, str], list[str]] = {}
    for figure in known.figures:
        rows.setdefault((figure.subject, f"{figure.kind}, papers" if figure.papers else figure.kind), []).append(
            f"{_value(figure)} [{numbers[figure.source]}]"
        )
    terminal = console()
    terminal.print(table(("Name", "Kind", "Figures"), ((*key, ", ".join(row)) for key, row in rows.items()), range(3)))
    terminal.print()
    for source, number in numbers.items():
        terminal.print(f"[{number}] {known.sources[source]}")


def _value(figure: Figure) -> str:
    if isinstance(figure.value, dict):
        each = " for each Mpps" * (figure.key == "needs_per_mpps")
        return ", ".join(f"{amount:,} {resource}{each}" for resource, amount in figure.value.items() if amount)
    if isinstance(figure.value, list):
        return f"{figure.key} {' and '.join(figure.value)}"
    return figure.value if isinstance(figure.value, str) else f"{figure.key} {figure.value}"
