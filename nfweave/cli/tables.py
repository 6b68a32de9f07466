"""Terminal output in which users' text is never taken for markup."""

from collections.abc import Container, Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table


def console() -> Console:
    terminal = Console(markup=False, emoji=False, highlight=False)
    if not terminal.is_terminal:
        terminal.width = 120
    return terminal


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], texts: Container[int]) -> Table:
    """The columns in `texts` hold text, and the rest figures."""
    columns = (
        Column(heading, justify="left" if index in texts else "right", overflow="fold")
        for index, heading in enumerate(headings)
    )
    result = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for row in rows:
        result.add_row(*row)
    return result
