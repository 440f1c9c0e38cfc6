"""The cells of a file as values: missing marks, numbers as each country writes them, ids and dates."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError
from .columns import NUMBER, as_number, level_name, plain
from .storage import Coded, encode, natural, objects

# Of the numbers with a point or a comma, only those like 1.234 or 1,234 can be read in two ways.
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_FRACTION = re.compile(r"[-+]?\d*([.,])\d+([eE][-+]?\d+)?")
_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,17})(\.0+)?")


def tidy(column: pd.Series, missing: Sequence[str]) -> pd.Series:
    """A column without surrounding spaces or marks of missing values, and with one spelling of each accent."""
    numbers = [number for mark in missing if (number := as_number(mark)) is not None]
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.remove_categories([each for each in column.cat.categories if level_name(each) in missing])
    if column.dtype.kind in "iuf":
        return column.mask(column.isin(numbers)) if numbers else column
    if column.dtype.kind != "O" or isinstance(column.dtype, pd.PeriodDtype):
        return column
    coded, marks = encode(column), {*missing, *numbers}
    values = [
        unicodedata.normalize("NFC", value.strip()) if isinstance(value, str) else value for value in coded.values
    ]
    kept = [None if isinstance(value, str | int | float) and value in marks else value for value in values]
    return pd.Series(objects([*kept, None])[coded.codes], column.index, dtype=object)


def decimal_mark(columns: Iterable[pd.Series], semicolons: bool) -> str | None:
    """The mark that the numbers show to be the decimal one. None if that is open, and matters."""
    shown, doubt = set(), False
    for column in columns:
        if column.dtype == object:
            for text in encode(column).values:
                if isinstance(text, str) and (found := _FRACTION.fullmatch(text)):
                    if _GROUPED.fullmatch(text):
                        doubt = True
                    else:
                        shown.add(found[1])
    if shown == {","}:
        return ","
    return None if doubt and semicolons and not shown else "."


def as_values(column: pd.Series, decimal: str | None, thousands: str | None, missing: Sequence[str]) -> Any:
    """Numbers or booleans where a column spells them. A stray cell stays text, to be named if the column is used."""
    if column.dtype != object:
        return column
    coded = encode(column)
    words = [str(value).lower() for value in coded.values]
    if set(words) <= {"true", "false"}:
        return natural(Coded(coded.codes, objects([word == "true" for word in words])))
    numbers = [_number(value, decimal, thousands) for value in coded.values]
    strays = [value for value, number in zip(coded.values, numbers) if number is None]
    pointed = [value for value in strays if isinstance(value, str) and NUMBER.fullmatch(value)]
    if pointed and len(pointed) == len(strays):  # left as text, these would later be read with a decimal point
        raise DataError(
            f"Column {column.name!r} has {pointed[0]!r}, and the file leaves open what the point in it means. "
            "Give decimal='.' if it starts a fraction, or thousands='.' if it groups digits."
        )
    if 2 * len(strays) > len(numbers) + 1:
        return column
    marks = {_number(mark, decimal, thousands) or as_number(mark) for mark in missing} - {None}
    cells = [
        np.nan if number in marks or word == "nan" else value if number is None else number
        for value, word, number in zip(coded.values, words, numbers)
    ]
    return natural(Coded(coded.codes, objects(cells)))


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


def as_ids(column: pd.Series) -> Any:
    """Whole numbers if nothing is lost by that, else text: "007" and "7" are two units."""
    if column.dtype != object:
        return column
    coded = encode(column)
    names = [level_name(value) for value in coded.values]
    if all(_WHOLE.fullmatch(name) for name in names):
        return natural(Coded(coded.codes, objects([int(name.partition(".")[0]) for name in names])))
    return natural(Coded(coded.codes, objects(names)))


def as_dates(column: pd.Series, date_format: str) -> Any:
    """Text or digits as dates. Cells that a spreadsheet already holds as dates stay as they are."""
    if column.dtype.kind == "M":
        return column
    coded = encode(column)
    cells = objects([value if hasattr(value, "year") else level_name(value) for value in coded.values])
    for value in coded.values:
        if isinstance(value, float) and value % 1:  # 2021.10 has become 2021.1
            raise DataError(
                f"The time {column.name!r} has the number {value}, which may have lost a 0. Store it as text."
            )
    if "%" not in date_format:  # pandas would take "mixed" as leave to guess
        raise DataError(f"date_format= takes codes such as '%d/%m/%Y', not {date_format!r}.")
    try:
        dates = pd.to_datetime(cells, format=date_format, errors="coerce", utc="%z" in date_format)
    except (ValueError, re.error) as error:
        raise DataError(f"date_format={date_format!r} cannot be used: {error}") from None
    if dates.hasnans:
        raise DataError(
            f"The time {column.name!r} has {cells[dates.isna().argmax()]!r}, which does not match "
            f"date_format={date_format!r}."
        )
    return natural(Coded(coded.codes, dates))
