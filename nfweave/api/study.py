"""A study's answer, as typed data, tables, a report and files."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

from pydantic import BaseModel

from nfweave.dashboards.page import Page
from nfweave.dashboards.study import render_study
from nfweave.models.errors import Fault, InputError
from nfweave.orchestrator.output import write_files

if TYPE_CHECKING:
    import pandas as pd

A = TypeVar("A", bound=BaseModel)


@dataclass(frozen=True, repr=False)
class Study(Generic[A]):
    answer: A
    """The typed form of the command's JSON."""
    describe: Callable[[], Page]
    extras: Mapping[str, Callable[[], str]] = field(default_factory=dict)
    """Further files, by the ends of their names."""

    def __repr__(self) -> str:
        return f"<Study {self.page.command} {self.page.name!r}: {self.page.verdict}>"

    @cached_property
    def page(self) -> Page:
        return self.describe()

    @cached_property
    def tables(self) -> dict[str, "pd.DataFrame"]:
        """The CSV files' tables, by name."""
        import pandas as pd

        return {
            table.name: pd.DataFrame(list(table.rows), columns=[column.key for column in table.columns])
            for table in self.page.tables
        }

    def to_json(self) -> str:
        return self.answer.model_dump_json(indent=1) + "\n"

    def to_html(self) -> str:
        """The report, as one page that needs nothing else."""
        return render_study(self.page)

    def save(self, folder: str | PathLike[str], *, spare: Collection[str | PathLike[str]] = ()) -> list[Path]:
        """Write the report, the JSON and a CSV file for each table, but over none of the files in `spare`.

        Each name starts with the command's, so that studies can share a folder with a plan.
        """
        makers = {".html": self.to_html, ".json": self.to_json}
        makers |= {f"-{table.name}.csv": table.to_csv for table in self.page.tables}
        makers |= {f"-{end}": make for end, make in self.extras.items()}
        paths = {Path(folder, self.page.command + end): make for end, make in makers.items()}
        kept = {Path(each).resolve() for each in spare}
        for path in (path for path in paths if path.resolve() in kept):
            raise InputError(Fault("this input would be overwritten", "name another folder for the output", str(path)))
        write_files(Path(folder), {path.name: make() for path, make in paths.items()})
        return list(paths)
