"""From a file to a panel, by way of the long table."""

import re
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..data.columns import STRAY_MARK, level_name, plain
from ..data.panel import PanelData
from ..data.storage import Coded, Stored, is_missing, natural, store
from ..data.units import names_of, unknown_column, whole
from ..errors import DataError
from . import formats
from .cells import as_dates, as_ids, as_labels, as_lines, as_values, is_text, texts_in, tidy
from .dialect import Dialect, Raw, Wanted
from .foreign import read_arrow, read_r, read_readstat
from .sheets import read_sheet
from .text import read_text
from .wide import Occasions, find_occasions, to_long

_SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average")
_FOOT = 6  # the last rows, in which summaries and notes are sought
_READERS = {
    **dict.fromkeys(formats.SPREADSHEETS, read_sheet),
    **dict.fromkeys(formats.ARROW, read_arrow),
    **dict.fromkeys(formats.READSTAT, read_readstat),
    **dict.fromkeys(formats.R, read_r),
}

Table = dict[str, Stored]


def read_panel(
    path: str | PathLike[str], dialect: Dialect, id: Any, time: Any, step: Any, weight: str | None, wide: Any
) -> PanelData:
    """See `Panel.read`."""
    table, id, time = _read_table(path, names_of(id), names_of(time), weight, names_of(wide), dialect)
    panel = PanelData.from_columns(table, id, time, step, weight)
    return replace(panel, missing=dialect.missing, labels=bool(dialect.labels))


def _read_table(
    path: str | PathLike[str],
    id: tuple[str, ...],
    time: tuple[str, ...],
    weight: str | None,
    wide: tuple[str, ...],
    dialect: Dialect,
) -> tuple[Table, tuple[str, ...], tuple[str, ...]]:
    """The long table in a file, and the names of its id and time columns."""
    path, wanted = Path(path).expanduser(), Wanted(id, time, names_of(weight), wide)
    if dialect.date_format is not None and not time and not wide:
        raise DataError("date_format= needs time=.")
    if wide and len(time) > 1:
        raise DataError("With wide=, time= is one name, for the new column of occasions.")
    raw, dated = _raw(path, wanted, dialect), dialect.date_format is not None
    for name in wanted.expected:
        if name not in raw.columns:
            raise unknown_column(name, list(raw.columns))
    if wide:
        id, time = id or ("id",), time or ("time",)
        found = find_occasions(list(raw.columns), wide, [*id, *wanted.weight], dated)
        mixed = any(len({is_text(raw.columns[name]) for name in own.values()}) > 1 for own in found.values())
        if mixed and not raw.typed:
            raw = _raw(path, wanted, dialect, as_written=True)  # 01 must not be a number at one occasion only
    table = _data_rows(raw, wanted, dialect.marks, path)
    if wide:
        table.setdefault(id[0], np.arange(len(next(iter(table.values())))))
        table, raw.labels = to_long(table, found, time[0], dated), raw.labels | _shared_labels(raw.labels, found)
    for name in dialect.missing if isinstance(dialect.missing, dict) else ():
        if name not in table:
            raise unknown_column(name, list(table))
        table[name] = tidy(table[name], dialect.marks_in(name))
    for name in id:
        _refuse_missing_ids(table[name], name, dialect)
    if dialect.date_format is not None:
        table[time[0]] = as_dates(table[time[0]], time[0], dialect.date_format)
    for name, column in table.items():
        if name in raw.labels and name not in (*id, *time, *wanted.weight):
            marks, labels = dialect.marks_in(name), raw.labels[name]
            column = tidy(column, [level_name(code) for code, label in labels.items() if label.strip() in marks])
            column = as_labels(column, labels) if dialect.labels else column
        elif not raw.typed and name in id:
            column = as_ids(column)
        elif not raw.typed:
            column = as_values(column, name, raw.decimal, dialect.thousands, dialect.marks_in(name))
        if dialect.has_only_levels(name) and is_text(column):
            column = store(pd.Series(natural(column)).map(level_name, "ignore").astype("category"))
        table[name] = whole(column)
    return table, id, time


def _raw(path: Path, wanted: Wanted, dialect: Dialect, as_written: bool = False) -> Raw:
    suffix = path.suffix.lower()
    inner = Path(path.stem).suffix.lower() if suffix in formats.COMPRESSED else ""
    if inner in formats.NOT_TEXT:
        raise DataError(f"Only delimited text is read while compressed. Unpack {path.name} first.")
    if suffix in (*formats.OTHERS, ".json"):
        raise DataError(f"{path.name} is in a format that cannot be read. These can: {formats.READABLE}.")
    if dialect.sheet is not None and suffix not in (*formats.SPREADSHEETS, *formats.R):
        raise DataError(f"sheet= is for spreadsheets and R files, and {path.name} is neither.")
    if suffix not in _READERS:
        return read_text(path, wanted, dialect, as_written)
    if not dialect.header and suffix not in formats.SPREADSHEETS:
        raise DataError(f"header= is for text and spreadsheets. {path.name} names its own columns.")
    return _READERS[suffix](path, wanted, dialect)


def _shared_labels(labels: dict[str, dict[Any, str]], found: Occasions) -> dict[str, dict[Any, str]]:
    """The value labels of each wide variable, which must mean the same at every occasion."""
    shared: dict[str, dict[Any, str]] = {}
    for name, columns in found.items():
        for column in columns.values():
            for code, label in labels.get(column, {}).items():
                if shared.setdefault(name, {}).setdefault(code, label).casefold() != label.casefold():
                    raise DataError(
                        f"The code {plain(code)} means {label!r} in {column!r}, but {shared[name][code]!r} at another "
                        "occasion. Label them alike, or give labels=False to read the codes."
                    )
    return shared


def _refuse_missing_ids(ids: Stored, name: str, dialect: Dialect) -> None:
    if isinstance(dialect.missing, list) and any(dialect.missing) and is_missing(ids).any():
        raise DataError(
            f"An id in {name!r} is empty, or is one of the marks in missing=. If a unit has such an id, give the "
            "marks by column."
        )
    marks = re.search(rf"\n({STRAY_MARK.pattern})\n", as_lines(texts_in(ids)))
    if marks and dialect.marks != [""]:
        raise DataError(
            f"An id in {name!r} is {marks[1]!r}, which looks like a mark for a missing value. Correct or remove those "
            "rows. If a unit has such an id, give missing=[]."
        )


def _data_rows(raw: Raw, wanted: Wanted, marks: list[str], path: Path) -> Table:
    """Tidy, without blank rows, and with no repeated header or line of totals that would pass for data."""
    table = {name: tidy(column, marks) for name, column in raw.columns.items()}
    if raw.typed and wanted.bare:  # a row of missing values is no blank line
        return table
    blank = np.ones(max(map(len, table.values()), default=0), bool)
    for name, column in table.items():
        if blank.any():
            blank &= is_missing(tidy(raw.columns[name], [""]) if wanted.bare else column)
    if blank.all():
        raise DataError(f"{path.name} has no rows under its header.")
    if wanted.bare and blank.any():  # without id and time, an empty row before the last is a missing occasion
        blank = np.logical_and.accumulate(blank[::-1])[::-1]
    if blank.any():
        table = {name: column[~blank] for name, column in table.items()}
    texts = {name: column for name, column in table.items() if is_text(column)}
    if len(texts) == len(table) > 1:
        first, second = (np.append(column.values == name, False)[column.codes] for name, column in [*texts.items()][:2])
        if (first & second).any():
            raise DataError(f"The header of {path.name} comes again further down. Remove that line.")
    if wanted.id and is_text(ids := table[wanted.id[0]]):
        _refuse_footer(ids, path)
    return table


def _refuse_footer(ids: Coded, path: Path) -> None:
    """Rows of means or notes show by their names or, in any language, as lone words under ids that all have digits."""
    foot = [str(ids.values[code]) for code in ids.codes[-_FOOT:] if code >= 0]
    words = [each for each in foot if not any(map(str.isdigit, each))]
    odd = [each for each in words if each.lower().rstrip(":") in _SUMMARIES]
    if words and words == foot[-len(words) :] and len(set(words)) == len(words) < len(foot) and len(words[0]) > 1:
        above = ids[np.flatnonzero(ids.codes >= 0)[: -len(words)]].used().values
        odd += words * all(re.search(r"\d", str(each)) for each in above)
    if odd:
        raise DataError(
            f"A row at the foot of {path.name} has the id {odd[0]!r}, so it seems to be a note or to sum up the "
            "others. Remove it, or give it an id like theirs."
        )
