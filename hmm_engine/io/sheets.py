"""Spreadsheets."""

from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd

from ..data.columns import level_name
from ..data.storage import as_codes
from ..errors import DataError
from .cells import decimal_mark, texts_in
from .dialect import Dialect, Raw, Wanted
from .foreign import through_library
from .formats import SPREADSHEETS
from .header import SAMPLE, Row, find_header, has_names, named


def read_sheet(path: Path, wanted: Wanted, dialect: Dialect) -> Raw:
    """The chosen sheet, or else the only one that has the expected columns."""
    engine = SPREADSHEETS[path.suffix.lower()]  # left to itself, pandas may take one that reads errors as blanks
    with path.open("rb") as file, through_library(path, "a spreadsheet", "excel"):
        sheets = pd.read_excel(file, sheet_name=None, header=None, dtype=object, keep_default_na=False, engine=engine)
    tops = {name: _as_text(cells[dialect.skip :][:SAMPLE]) for name, cells in sheets.items()}
    filled = [name for name, rows in tops.items() if rows]
    suitable = [name for name in filled if has_names(tops[name], wanted.expected)]
    name = dialect.chosen([*tops], suitable or filled, f"sheet of {path.name}")
    if engine == "openpyxl":
        _refuse_formulas_without_value(path, name, sheets[name])
    header, above = find_header(tops[name], wanted, dialect, path)
    cells = sheets[name][(dialect.skip or 0) + above :]
    # Empty cells arrive as "". NaN is an error such as #DIV/0!, which must not pass for a missing value.
    columns = named([as_codes(column.where(column.notna(), "#ERROR")) for _, column in cells.items()], header, path)
    texts = [text for name, column in columns.items() if name not in wanted.id for text in texts_in(column)]
    return Raw(columns, decimal=dialect.decimal_mark or decimal_mark(texts, False))


def _as_text(cells: pd.DataFrame) -> list[Row]:
    return [["#ERROR" if pd.isna(cell) else level_name(cell) for cell in row] for row in cells.to_numpy()]


def _refuse_formulas_without_value(path: Path, name: str, values: pd.DataFrame) -> None:
    """A program that writes a formula does not compute it, and the cell reads as empty.

    So does a formula whose result is the empty text, but that one is marked as text.
    """
    blank, (height, width) = values.eq("").to_numpy(), values.shape
    suspects = {
        cell.coordinate
        for cell in _cells(path, name, computed=False)
        if cell.data_type == "f" and (cell.row > height or cell.column > width or blank[cell.row - 1, cell.column - 1])
    }
    for cell in _cells(path, name, computed=True) if suspects else ():
        if cell.data_type == "n" and getattr(cell, "coordinate", None) in suspects:
            raise DataError(
                f"Cell {cell.coordinate} of {path.name} has a formula but no value. Open the file in a spreadsheet "
                "program and save it, which computes the values."
            )


def _cells(path: Path, name: str, computed: bool) -> Any:
    import openpyxl

    with closing(openpyxl.load_workbook(path, read_only=True, data_only=computed, keep_links=False)) as book:
        book[name].reset_dimensions()  # those that a file declares can be wrong
        for row in book[name].rows:
            yield from row
