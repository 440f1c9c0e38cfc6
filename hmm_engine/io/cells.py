"""The cells of a file as values: missing marks, numbers as each country writes them, ids and dates."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeGuard

import numpy as np
import pandas as pd

from ..data.columns import NUMBER, as_number, level_name, plain
from ..data.storage import Coded, Stored, as_codes, natural, objects, store, widened
from ..errors import DataError

# Of the numbers with a point or a comma, only those like 1.234 or 1,234 can be read in two ways.
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
# These three search texts that are joined into lines, which is far quicker than trying each.
_FRACTION = re.compile(r"\n *([-+]?\d*([.,])\d+(?:[eE][-+]?\d+)?)\s*?(?=\n)")
_NUMBERLIKE = re.compile(r"\n[-+−]?([\d.,]+([eE][-+]?\d+)?|(?i:inf|infinity|nan))\n")
_WHOLE = re.compile(r"\n(?:(?:0|-?[1-9][0-9]{0,17})(?:\.0+)?\n)*+")


def as_lines(texts: Iterable[str]) -> str:
    return "\n".join(["", *texts, ""])


def is_text(column: Stored) -> TypeGuard[Coded]:
    """Whether a column has cells as they were written, and not numbers, dates or categories."""
    return isinstance(column, Coded) and column.dtype is None and isinstance(column.values, np.ndarray)


def texts_in(column: Stored) -> list[str]:
    """The distinct cells that are text."""
    values = column.values.tolist() if is_text(column) else []
    return values if set(map(type, values)) == {str} else [value for value in values if isinstance(value, str)]


def recoded(column: Coded, values: Sequence[Any]) -> Coded:
    """The column with a new value for each of its distinct ones, or None for a missing one."""
    new = as_codes(objects(values))
    return Coded(np.append(new.codes, np.int32(-1))[column.codes], new.values)


def tidy(column: Stored, missing: Sequence[str]) -> Stored:
    """A column without surrounding spaces or marks of missing values, and with one spelling of each accent."""
    numbers = [number for mark in missing if (number := as_number(mark)) is not None]
    if not isinstance(column, Coded):
        marked = np.isin(widened(column), numbers) if numbers and column.dtype.kind != "b" else np.False_
        return np.where(marked, np.nan, column) if marked.any() else column
    if column.dtype is not None:
        unwanted = [each for each in column.dtype.categories if level_name(each) in missing]
        return store(pd.Series(natural(column).remove_categories(unwanted))) if unwanted else column
    if not is_text(column):
        return column
    before, marks = column.values.tolist(), {*missing, *numbers}
    texts = texts_in(column)
    if marks.isdisjoint(texts) and "".join(texts).isascii() and list(map(str.strip, texts)) == before:
        return column
    values = [unicodedata.normalize("NFC", value.strip()) if isinstance(value, str) else value for value in before]
    return recoded(column, [None if isinstance(each, str | int | float) and each in marks else each for each in values])


def shown_marks(texts: Iterable[str]) -> tuple[str | None, bool]:
    """The decimal mark that some cells show, if they do, and whether any can be read in two ways."""
    shown, doubt = None, False
    for found in _FRACTION.finditer(as_lines(texts)):
        if _GROUPED.fullmatch(found[1]):
            doubt = True
        elif (shown := found[2]) == ".":
            break
    return shown, doubt


def decimal_mark(texts: Iterable[str], semicolons: bool) -> str | None:
    """The mark that the numbers show to be the decimal one. None if that is open, and matters."""
    shown, doubt = shown_marks(texts)
    return shown or (None if doubt and semicolons else ".")


def as_values(column: Stored, name: str, decimal: str | None, thousands: str | None, missing: Sequence[str]) -> Stored:
    """Numbers or booleans where a column spells them. A stray cell stays text, to be named if the column is used."""
    if not is_text(column):
        return column
    coded = column.used()
    if all(str(value).lower() in ("true", "false") for value in coded.values):
        return _typed(coded, [str(value).lower() == "true" for value in coded.values])
    if not thousands and not _NUMBERLIKE.search(as_lines(map(str, coded.values))):
        return coded
    numbers = [_number(value, decimal, thousands) for value in coded.values]
    strays = [value for value, number in zip(coded.values, numbers) if number is None]
    pointed = [value for value in strays if isinstance(value, str) and NUMBER.fullmatch(value)]
    if pointed and len(pointed) == len(strays):  # left as text, these would later be read with a decimal point
        raise DataError(
            f"Column {name!r} has {pointed[0]!r}, and the file leaves open what the point in it means. "
            "Give decimal='.' if it starts a fraction, or thousands='.' if it groups digits."
        )
    if 2 * len(strays) > len(numbers) + 1:
        return coded
    marks = {_number(mark, decimal, thousands) or as_number(mark) for mark in missing} - {None}
    cells = [
        np.nan if number in marks or str(value).lower() == "nan" else value if number is None else number
        for value, number in zip(coded.values, numbers)
    ]
    return _typed(coded, cells)


def _typed(column: Coded, values: Sequence[Any]) -> Stored:
    """The column with new values, as an array if they are all numbers or all booleans."""
    return store(pd.Series(natural(Coded(column.codes, objects(values))), copy=False))


def _number(value: Any, decimal: str | None, thousands: str | None) -> Any:
    if not isinstance(value, str):
        return as_number(plain(value))
    text = value.replace("−", "-")
    if thousands:
        mark = r"\s" if thousands.isspace() else re.escape(thousands)
        if re.fullmatch(rf"[-+]?[1-9]\d{{0,2}}({mark}\d{{3}})+([.,]\d+)?", text):
            text = re.sub(mark, "", text)
    if decimal != "." and "." in text:
        return None
    return as_number(text.replace(decimal, ".") if decimal else text)


def as_ids(column: Stored) -> Stored:
    """Whole numbers if nothing is lost by that, else text: "007" and "7" are two units."""
    if not is_text(column):
        return column
    coded = column.used()
    names = texts_in(coded)
    names = names if len(names) == len(coded.values) else list(map(level_name, coded.values))
    if _WHOLE.fullmatch(lines := as_lines(names)) and lines.count("\n") == len(names) + 1:
        return _typed(coded, [int(name.partition(".")[0]) for name in names])
    return Coded(coded.codes, objects(names))


def as_labels(column: Stored, labels: Mapping[Any, str]) -> Stored:
    """An ordered categorical in the order of the codes, if each code that occurs has a label."""
    coded = as_codes(column).used()
    codes = [plain(value) for value in coded.values]
    names = {plain(code): label.strip() for code, label in labels.items()}
    if not codes or not all(names.get(code) for code in codes):
        return column
    counts = Counter(names[code] for code in codes)
    levels = {code: names[code] + f" ({code})" * (counts[names[code]] > 1) for code in sorted(codes)}
    named = recoded(coded, [levels[code] for code in codes])
    return store(pd.Series(natural(named), dtype=pd.CategoricalDtype([*levels.values()], ordered=True)))


def as_dates(column: Stored, name: str, date_format: str) -> Stored:
    """Text or digits as dates. Cells that a spreadsheet already holds as dates stay as they are."""
    if isinstance(column, Coded) and isinstance(column.values, pd.DatetimeIndex):
        return column
    coded = as_codes(column).used()
    if date_format == "excel":
        return Coded(coded.codes, _from_day_numbers(coded.values, name))
    cells = objects([value if hasattr(value, "year") else level_name(value) for value in coded.values])
    for value in coded.values:
        if isinstance(value, float) and value % 1:  # 2021.10 has become 2021.1
            raise DataError(f"The time {name!r} has the number {value}, which may have lost a 0. Store it as text.")
    if "%" not in date_format:  # pandas would take "mixed" as leave to guess
        raise DataError(f"date_format= takes codes such as '%d/%m/%Y', not {date_format!r}.")
    try:
        dates = pd.to_datetime(cells, format=date_format, errors="coerce", utc="%z" in date_format)
    except (ValueError, re.error) as error:
        raise DataError(f"date_format={date_format!r} cannot be used: {error}") from None
    if dates.hasnans:
        raise DataError(
            f"The time {name!r} has {cells[dates.isna().argmax()]!r}, which does not match date_format={date_format!r}."
        )
    return Coded(coded.codes, _closest_together(dates) if "%y" in date_format else dates)


def _closest_together(dates: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """Two-digit years are parsed as 1969 to 2068. But 68 beside 69 is 1968."""
    years = np.unique(dates.year)
    gaps = np.diff(years, append=years[:1] + 100)
    latest = years[gaps == gaps.max(initial=0)].max(initial=0)
    return dates.where(dates.year <= latest, dates - pd.DateOffset(years=100))


def _from_day_numbers(values: Any, name: str) -> pd.DatetimeIndex:
    """Spreadsheets count days from the end of 1899, and show the count where a cell has lost its format."""
    days = pd.to_numeric(objects([str(value).replace(",", ".") for value in values]), errors="coerce")
    if (odd := ~((days > 60) & (days < 100_000))).any():
        raise DataError(f"The time {name!r} has {values[odd.argmax()]!r}, which is not a spreadsheet's day number.")
    return pd.Timestamp("1899-12-30") + pd.to_timedelta(np.rint(days * 86_400), unit="s")
