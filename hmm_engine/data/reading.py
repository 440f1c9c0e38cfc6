"""From a file to the long table behind `Panel.read`."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError
from .cells import as_dates, as_ids, as_values, decimal_mark, tidy
from .columns import as_number
from .files import PARQUET, SPREADSHEETS, read_parquet, read_sheet, read_text, refuse_headless
from .storage import series_of
from .units import names_of, unknown_column, whole
from .wide import to_long

_SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average")
_FOOT = 6  # the last rows, in which summaries and notes are sought

Marks = list[str] | dict[str, list[str]] | None  # of missing values: for every column, or by column


def marks_of(missing: Any) -> Marks:
    if isinstance(missing, Mapping):
        return {str(name): _listed_marks(own) for name, own in missing.items()}
    return None if missing is None else _listed_marks(missing)


def _listed_marks(missing: Any) -> list[str]:
    marks = [mark.strip() for mark in names_of(missing)]
    for mark in marks:
        if "," in mark and any(as_number(part.strip()) is not None for part in mark.split(",")):
            raise DataError(f"missing={mark!r} has a comma. Give each mark apart, and a fraction with a point.")
    return marks


@dataclass(frozen=True)
class Options:
    """What a file may leave open."""

    missing: Marks
    sep: str | None
    decimal: str | None
    thousands: str | None
    encoding: str
    sheet: str | int | None
    skip: int | None
    date_format: str | None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise DataError(f"decimal= must be '.' or ',', not {self.decimal!r}.")
        if self.thousands is not None and (len(self.thousands) != 1 or self.thousands == self.decimal):
            raise DataError(f"thousands= must be one character other than the decimal mark, not {self.thousands!r}.")
        if self.skip is not None and not (isinstance(self.skip, int) and self.skip >= 0):
            raise DataError(f"skip= must be a whole number, 0 or more, not {self.skip!r}.")

    @property
    def marks(self) -> list[str]:
        """What is missing in every column. An empty list leaves NA a value, such as Namibia's code."""
        if not isinstance(self.missing, list):
            return ["", "NA"]
        return ["", "NA", *self.missing] if any(self.missing) else [""]


def read_table(
    path: str | PathLike[str],
    id: tuple[str, ...],
    time: str | None,
    weight: str | None,
    wide: tuple[str, ...],
    options: Options,
) -> tuple[pd.DataFrame, tuple[str, ...], str | None]:
    """The long table in a file, and the names of its id and time columns."""
    path = Path(path).expanduser()
    if options.date_format is not None and time is None and not wide:
        raise DataError("date_format= needs time=.")
    expected = [*id, *names_of(weight), *names_of(None if wide else time)]
    table, sep = _cells(path, expected, bool(wide), options)
    for name in expected:
        if name not in table:
            raise unknown_column(name, list(table.columns))
    table = _data_rows(table, id, not (id or time or wide), options.marks, path)
    if wide:
        if not id:
            id, table = ("id",), table if "id" in table else table.assign(id=np.arange(len(table)))
        time = time or "time"
        table = to_long(table, wide, [*id, *expected], time, options.date_format is not None)
    own_marks = options.missing if isinstance(options.missing, dict) else {}
    for name, marks in own_marks.items():
        if name not in table:
            raise unknown_column(name, list(table.columns))
        table[name] = tidy(table[name], marks)
    for name in id:
        if len(options.marks) > 2 and table[name].hasnans:
            raise DataError(
                f"An id in {name!r} is empty, or is one of the marks in missing=. If a unit has such an id, give the "
                "marks by column."
            )
    if time is not None and options.date_format is not None:
        table[time] = as_dates(table[time], options.date_format)
    if path.suffix.lower() in PARQUET:
        return table, id, time

    decimal = options.decimal or {".": ",", ",": "."}.get(options.thousands or "")
    if decimal is None:
        decimal = "." if sep == "," else decimal_mark((table[name] for name in table if name not in id), sep == ";")
    columns = {}
    for name, column in table.items():
        marks = [*options.marks, *own_marks.get(name, ())]
        values = as_ids(column) if name in id else as_values(column, decimal, options.thousands, marks)
        columns[name] = whole(np.asarray(values)) if values.dtype == np.float64 else values
    return pd.DataFrame(columns), id, time


def _cells(path: Path, expected: list[str], wide: bool, options: Options) -> tuple[pd.DataFrame, str | None]:
    """The file's columns by name, and its separator if it has one."""
    suffix, sep = path.suffix.lower(), None
    if options.sheet is not None and suffix not in SPREADSHEETS:
        raise DataError(f"sheet= is for spreadsheets, and {path.name} is not one.")
    if suffix in PARQUET:
        columns = series_of(read_parquet(path))
        return pd.DataFrame({name: column.reset_index(drop=True) for name, column in columns.items()}), None
    if suffix in SPREADSHEETS:
        table = read_sheet(path, options.sheet, options.skip, expected)
    else:
        infer = not wide and options.decimal != "," and options.thousands != "."
        marks = options.marks if expected or wide else [""]  # in a bare sequence, a last NA is not a blank line
        table, sep = read_text(path, options.sep, options.encoding, options.skip, expected, marks, infer)
    if not wide:
        refuse_headless(table, path)
    return table, sep


def _data_rows(cells: pd.DataFrame, id: tuple[str, ...], bare: bool, marks: list[str], path: Path) -> pd.DataFrame:
    """Tidy, without blank rows, and with no repeated header or line of totals that would pass for data."""
    table = cells.apply(tidy, missing=marks)
    filled = (cells.apply(tidy, missing=[""]) if bare else table).notna().any(axis=1).to_numpy()
    if not filled.any():
        raise DataError(f"{path.name} has no rows under its header.")
    if bare:  # without id and time, an empty row before the last is a missing occasion
        filled = np.logical_or.accumulate(filled[::-1])[::-1]
    table = table if filled.all() else table[filled].reset_index(drop=True)
    if len(table.columns) > 1 and all(dtype == np.dtype(object) for dtype in table.dtypes):
        first, second = table.columns[:2]
        if (table[first].isin([first]) & table[second].isin([second])).any():
            raise DataError(f"The header of {path.name} comes again further down. Remove that line.")
    if id:
        _refuse_footer(table[id[0]], path)
    return table


def _refuse_footer(ids: pd.Series, path: Path) -> None:
    """Rows of means or notes show by their names or, in any language, as lone words under ids that all have digits."""
    foot = [str(each) for each in ids.iloc[-_FOOT:].dropna()]
    words = [each for each in foot if not any(map(str.isdigit, each))]
    odd = [each for each in words if each.lower().rstrip(":") in _SUMMARIES]
    if words and words == foot[-len(words) :] and len(set(words)) == len(words) < len(foot) and len(words[0]) > 1:
        odd += words * bool(ids.dropna().iloc[: -len(words)].astype(str).str.contains(r"\d").all())
    if odd:
        raise DataError(
            f"A row at the foot of {path.name} has the id {odd[0]!r}, so it seems to be a note or to sum up the "
            "others. Remove it, or give it an id like theirs."
        )
