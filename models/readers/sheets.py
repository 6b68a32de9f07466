"""CSV files and workbooks as rows of cells."""

import csv
import re
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO, StringIO
from pathlib import Path
from typing import Any

from nfweave.models.errors import Fault, InputError
from nfweave.models.readers.files import MAX_FILE_BYTES, read_bytes, read_text

MAX_CELLS = 20_000_000
_COMMENT = re.compile(r"#(?!N/A$|[A-Z/0]+[!?]$)")
"""A spreadsheet's error, such as #N/A or #REF!, is not one."""

Cell = str | float
"""Text without outer spaces, empty if blank; or a number that a workbook stores as one."""


@dataclass(frozen=True)
class Sheet:
    name: str
    """A worksheet's title, or a CSV file's separator."""
    rows: list[tuple[int, list[Cell]]]
    """Each row that is not empty, with its line number."""


def csv_readings(path: Path) -> Iterator[Sheet]:
    """The file as each usual separator would split it. The caller knows which reading makes sense."""
    text = read_text(path)
    declared = re.match(r'"?sep=(.)"?\r?\n', text)
    for separator in declared[1] if declared else [each for each in ",;\t|" if each in text]:
        reader = csv.reader(StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        try:
            rows = [(reader.line_num, _trimmed(row)) for row in reader]
        except csv.Error as error:
            raise InputError(Fault(f"not valid CSV: {error}", "check its quotes", str(path), reader.line_num)) from None
        yield Sheet(separator, [(line, row) for line, row in rows if row and not _COMMENT.match(str(row[0]))])


def workbook_sheets(path: Path) -> list[Sheet]:
    import openpyxl

    content = read_bytes(path)
    try:
        if sum(member.file_size for member in zipfile.ZipFile(BytesIO(content)).infolist()) > 4 * MAX_FILE_BYTES:
            raise InputError(Fault("the workbook is too large", "keep only the demands in it", str(path)))
        with warnings.catch_warnings(action="ignore"):
            values, formulas = (
                openpyxl.load_workbook(BytesIO(content), read_only=True, data_only=cached) for cached in (True, False)
            )
            return [
                Sheet(sheet.title, list(_workbook_rows(sheet, formulas[sheet.title], path)))
                for sheet in values.worksheets
                if sheet.sheet_state == "visible"
            ]
    except (zipfile.BadZipFile, KeyError, ValueError, TypeError, OSError, SyntaxError) as error:
        raise InputError(Fault(f"not an xlsx workbook: {error}", "save it as .xlsx or CSV", str(path))) from None


def _workbook_rows(values: Any, formulas: Any, path: Path) -> Iterator[tuple[int, list[Cell]]]:
    # The size that a sheet declares is often wrong, and would cut the table short.
    values.reset_dimensions()
    formulas.reset_dimensions()
    cells = 0
    for line, (row, written) in enumerate(zip(values.iter_rows(), formulas.values, strict=True), 1):
        if (cells := cells + len(row) + 1) > MAX_CELLS:
            raise InputError(Fault("the sheet is too large", f"the limit is {MAX_CELLS:,} cells", str(path)))
        for cell, formula in zip(row, written, strict=True):
            # A formula whose saved result is empty text has the type "str".
            if cell.value is None and formula is not None and cell.data_type == "n":
                cause = f"the formula in {values.title}!{cell.coordinate} has no saved result"
                raise InputError(Fault(cause, "open the workbook in a spreadsheet and save it", str(path), line))
        if kept := _trimmed([cell.value for cell in row]):
            yield line, kept


def _trimmed(row: list[Any]) -> list[Cell]:
    cells: list[Cell] = [
        float(value) if type(value) in (int, float) else "" if value is None else str(value).strip() for value in row
    ]
    while cells and cells[-1] == "":
        cells.pop()
    return cells


def text_of(cell: Cell) -> str:
    return cell if isinstance(cell, str) else f"{cell:.15g}"
