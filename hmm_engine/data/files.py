"""Finding the table in a file: its separator, its header, its sheet. Cells are left as they were written."""

import csv
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from ..errors import DataError
from .columns import as_number, level_name
from .storage import PANDAS

SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
_SAMPLE = 200  # the lines in which the separator and the header are sought
_EXACT_FLOATS = {"float_precision": "round_trip"} if PANDAS < (3, 1) else {}  # exact by default from then on

Row = list[str]


def read_parquet(path: Path) -> pd.DataFrame:
    with path.open("rb") as file:
        try:
            return pd.read_parquet(file)
        except ImportError:
            raise DataError("Reading Parquet needs pyarrow: pip install 'hmm-engine[parquet]'.") from None
        except (ValueError, OSError) as error:
            raise DataError(f"{path.name} cannot be read as Parquet: {error}") from None


def read_sheet(path: Path, sheet: str | int | None, skip: int | None, expected: Sequence[str]) -> pd.DataFrame:
    """The chosen sheet, or else the only one that has the `expected` columns."""
    with path.open("rb") as file:
        try:
            sheets = pd.read_excel(file, sheet_name=None, header=None, dtype=object, keep_default_na=False)
        except ImportError as error:
            raise DataError(f"{error} For .xlsx files: pip install 'hmm-engine[excel]'.") from None
        except Exception as error:  # each engine has its own errors for a damaged file
            raise DataError(f"{path.name} cannot be read as a spreadsheet: {error}") from None
    tops = {
        name: [["" if pd.isna(cell) else level_name(cell) for cell in row] for row in cells[skip:][:_SAMPLE].to_numpy()]
        for name, cells in sheets.items()
    }
    if sheet is None:
        filled = [name for name, rows in tops.items() if rows]
        names = [name for name in filled if any(set(expected) <= set(row) for row in tops[name])] or filled or [*tops]
    elif str(sheet) in sheets:
        names = [str(sheet)]
    else:
        names = [name for position, name in enumerate(sheets) if str(position) == str(sheet)]
    if len(names) != 1:
        raise DataError(f"Choose a sheet of {path.name} with sheet=: {', '.join(map(repr, sheets))}.")
    rows = tops[names[0]]
    header = 0 if skip is not None and rows else _find_header(rows, expected, path)
    cells = sheets[names[0]][(skip or 0) + header + 1 :]
    # Empty cells arrive as "". NaN is an error such as #DIV/0!, which must not pass for a missing value.
    return _named(cells.where(cells.notna(), "#ERROR"), rows[header], path)


def read_text(
    path: Path,
    sep: str | None,
    encoding: str,
    skip: int | None,
    expected: Sequence[str],
    missing: Sequence[str],
    infer: bool,
) -> tuple[pd.DataFrame, str]:
    """A delimited file and its separator. With `infer`, pandas may parse the numbers outside the `expected` columns."""
    sep = {"tab": "\t", "\\t": "\t"}.get(sep or "", sep)
    if sep is not None and len(sep) != 1:
        raise DataError(f"sep= must be one character or 'tab', not {sep!r}.")
    try:
        with path.open(encoding=encoding) as file:
            return _read_open(file, path, sep, skip, expected, missing, infer)
    except UnicodeError:
        raise DataError(
            f"{path.name} is not {encoding} text. Save it as UTF-8, or give its encoding=: 'cp1252' for most CSV "
            "files from Windows, 'utf-16' for Excel's Unicode text."
        ) from None
    except (csv.Error, pd.errors.ParserError) as error:
        raise DataError(f"{path.name} cannot be read as a table; is a quote left open? {error}") from None
    except LookupError as error:
        if type(error) is not LookupError:
            raise
        raise DataError(f"encoding={encoding!r} is not a known text encoding.") from None


def _read_open(
    file: TextIO,
    path: Path,
    sep: str | None,
    skip: int | None,
    expected: Sequence[str],
    missing: Sequence[str],
    infer: bool,
) -> tuple[pd.DataFrame, str]:
    lines = [line.removeprefix("\ufeff") for line in islice(file, skip, (skip or 0) + _SAMPLE)]
    if any("\0" in line for line in lines):
        raise UnicodeError
    sep = sep or max("\t;|,", key=lambda candidate: _regular_rows(lines, candidate))
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True)
    sample = [([cell.strip() for cell in row], reader.line_num) for row in reader]
    rows = [row for row, _ in sample]
    header = 0 if skip is not None and rows else _find_header(rows, expected, path)
    names, above = rows[header], (skip or 0) + sample[header][1]

    def body() -> TextIO:
        file.seek(0)
        for _ in range(above):
            file.readline()
        return file

    width = max(map(len, rows[header:]))
    try:
        cells = pd.read_csv(
            body(),
            sep=sep,
            header=None,
            names=range(width),
            index_col=False,
            # Only between commas is a point sure to be the decimal mark.
            dtype={at: object for at, name in enumerate(names) if name in expected} if infer and sep == "," else object,
            na_values=missing,
            keep_default_na=False,
            skipinitialspace=True,
            skip_blank_lines=width > 1,  # in a single column, an empty line is an empty cell
            low_memory=False,
            **_EXACT_FLOATS,
        )
    except pd.errors.ParserError:
        _refuse_ragged(body(), sep, _extent(names), above, path)
        raise
    # pandas pads short rows without a word, so a gap in the last column calls for a count.
    last = _extent(names) - 1
    if cells[max(last, 0)].hasnans or cells.iloc[:, last + 1 :].notna().any(axis=None):
        _refuse_ragged(body(), sep, last + 1, above, path)
    return _named(cells, names, path), sep


def _extent(row: Row) -> int:
    """The number of cells up to the last filled one."""
    return max((at + 1 for at, cell in enumerate(row) if cell.strip()), default=0)


def _regular_rows(lines: list[str], sep: str) -> int:
    """How many rows a separator cuts into the same number of cells, more than one."""
    widths = Counter(len(row) for row in csv.reader(lines, delimiter=sep, skipinitialspace=True) if len(row) > 1)
    return max(widths.values(), default=0)


def _find_header(rows: list[Row], expected: Sequence[str], path: Path) -> int:
    """The first row with the expected names; failing that, the first that is mostly filled, unlike a title."""
    filled = [sum(map(bool, row)) for row in rows]
    if not any(filled):
        raise DataError(f"{path.name} is empty.")
    named = [at for at, row in enumerate(rows) if expected and set(expected) <= set(row)]
    return named[0] if named else next(at for at, count in enumerate(filled) if 2 * count > max(filled))


def _refuse_ragged(body: TextIO, sep: str, width: int, above: int, path: Path) -> None:
    reader = csv.reader(body, delimiter=sep, skipinitialspace=True)
    for row in reader:
        if len(row) != width and (extent := _extent(row)) and (len(row) < width or extent > width):
            raise DataError(
                f"Line {above + reader.line_num} of {path.name} has {len(row)} cell{'s' * (len(row) != 1)}, but the "
                f"header on line {above} has {width}: {sep.join(row)[:80]!r}. Mend or remove the line; if the "
                "separator or the header is mistaken, give sep= or skip=."
            )


def _named(cells: pd.DataFrame, header: Row, path: Path) -> pd.DataFrame:
    """The cells under their names. Margins without a name or content go."""
    columns: dict[str, Any] = {}
    for at, (_, column) in enumerate(cells.items()):
        name = unicodedata.normalize("NFC", header[at]) if at < len(header) else ""
        if name in columns:
            raise DataError(f"More than one column of {path.name} is named {name!r}.")
        if name or any(str(cell).strip() for cell in column.dropna()):
            columns[name or f"column {at + 1}"] = column
    return pd.DataFrame(columns).reset_index(drop=True)


def refuse_headless(table: pd.DataFrame, path: Path) -> None:
    names = list(table.columns)
    if names != [str(at) for at in range(len(names))] and all(as_number(name) is not None for name in names):
        raise DataError(
            f"{path.name} needs a row of column names, but starts with the numbers {', '.join(names[:8])}. "
            "If it has one, give sep= or skip=."
        )
