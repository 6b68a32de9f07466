"""Progress on standard error: a live bar on a terminal, and a line for each slow step elsewhere."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from nfweave.models.progress import Progress

_QUIET_SECONDS = 1.0


@contextmanager
def showing_progress() -> Iterator[Progress]:
    if sys.stderr.isatty():
        yield from _live()
        return
    started, shown = time.monotonic(), set()

    def log(step: str, _: float | None) -> None:
        if step not in shown and time.monotonic() - started > _QUIET_SECONDS:
            shown.add(step)
            print(f"{step}...", file=sys.stderr)

    yield log


def _live() -> Iterator[Progress]:
    from rich import progress
    from rich.console import Console

    columns = progress.SpinnerColumn(), "{task.description}", progress.BarColumn(), progress.TaskProgressColumn()
    with progress.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        current, task = "Starting", bar.add_task("Starting", total=None)

        def show(step: str, done: float | None) -> None:
            nonlocal current, task
            if step != current:
                bar.remove_task(task)
                current, task = step, bar.add_task(step, total=None if done is None else 1)
            if done is not None:
                bar.update(task, completed=done)

        yield show
