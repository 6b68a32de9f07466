"""Terminal output in which users' text is never taken for markup."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table


def console() -> Console:
    terminal = Console(markup=False, emoji=False, highlight=False)
    if not terminal.is_terminal:
        terminal.width = 120
    return terminal


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], left: int = 1) -> Table:
    """The first `left` columns hold text, and the rest figures."""
    columns = (
        Column(heading, justify="left" if index < left else "right", overflow="fold")
        for index, heading in enumerate(headings)
    )
    result = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for row in rows:
        result.add_row(*row)
    return result
