"""A study's answer, as typed data, tables, a report and files."""

import io
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Generic, Literal, TypeVar

from pydantic import BaseModel

from nfweave.dashboards.page import Chart, Page, Table
from nfweave.dashboards.study import render_study
from nfweave.orchestrator.output import refuse_to_overwrite, write_files

if TYPE_CHECKING:
    import pandas as pd

A = TypeVar("A", bound=BaseModel)


@dataclass(frozen=True, repr=False)
class Study(Generic[A]):
    answer: A
    """The typed form of the command's JSON."""
    describe: Callable[[], Page]
    extras: Mapping[str, Callable[[], str | bytes]] = field(default_factory=dict)
    """Further files, by the ends of their names."""
    parquet: Collection[str] = ()
    """The tables that are saved as Parquet, and not as CSV."""
    pictures: Collection[Literal["png", "pdf"]] = ()
    """The forms in which each chart is saved, beside the report."""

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
        """Write the report, the JSON and a file for each table, but over none of the files in `spare`.

        Each name starts with the command's, so that studies can share a folder with a plan.
        """
        paths = {Path(folder, self.page.command + end): make for end, make in self._makers().items()}
        refuse_to_overwrite(paths, spare)
        write_files(Path(folder), {path.name: make() for path, make in paths.items()})
        return list(paths)

    def _makers(self) -> dict[str, Callable[[], str | bytes]]:
        from nfweave.dashboards.charts import draw

        makers: dict[str, Callable[[], str | bytes]] = {".html": self.to_html, ".json": self.to_json}
        for each in self.page.sections:
            if isinstance(each, Table) and each.name in self.parquet:
                makers[f"-{each.name}.parquet"] = partial(_to_parquet, each)
            elif isinstance(each, Table):
                makers[f"-{each.name}.csv"] = each.to_csv
            elif isinstance(each, Chart):
                makers |= {f"-{each.name}.{form}": partial(draw, each, form) for form in self.pictures}
        return makers | {f"-{end}": make for end, make in self.extras.items()}


def _to_parquet(table: Table) -> bytes:
    import pyarrow as pa
    from pyarrow import parquet

    arrays = {}
    for column in table.columns:
        array = pa.array([row[column.key] for row in table.rows])
        # An empty column keeps its type, so that several files can be read as one.
        blank = {"text": pa.string(), "count": pa.int64()}.get(column.unit, pa.float64())
        arrays[column.key] = array.cast(blank) if pa.types.is_null(array.type) else array
    content = io.BytesIO()
    parquet.write_table(pa.table(arrays), content)
    return content.getvalue()
