"""Wide tables, with a row for each unit and a column for each occasion, as long ones."""

import itertools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..data.columns import Level, as_number
from ..data.storage import Coded, Stored, concatenate, gather, store
from ..data.times import counted
from ..errors import DataError
from .header import unnamed

_JOINT = r"[-_. ]?(?i:t|w|wave|time)?[_ ]?"
_TIME = r"(\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d{4}-\d\d|\d{4}-?Q[1-4]|-?\d+(?:\.\d+)?)"

Occasions = dict[str, dict[Level, str]]  # each variable's column at each time


def find_occasions(names: Sequence[str], variables: Sequence[str], kept: Sequence[str], dated: bool) -> Occasions:
    """The `kept` columns are never occasions, and nor are R's row names. `dated` times are left as text."""
    free = [name for name in names if name not in kept and name != unnamed(0)]
    found: Occasions = {}
    for variable in sorted(variables, key=len, reverse=True):  # x10_1 belongs to x10 before it can to x1
        name, columns = _occasions(variable, free, dated)
        found[name], taken = columns, set(columns.values())
        free = [column for column in free if column not in taken]
    for name, column in itertools.product(found, free):
        if re.fullmatch(re.escape(name) + _JOINT + _TIME, column, re.IGNORECASE) and name in variables:
            raise DataError(f"Column {column!r} differs by case from the other occasions of {name!r}. Rename it.")
    return found


def to_long(table: Mapping[str, Stored], found: Occasions, time: str, dated: bool) -> dict[str, Stored]:
    """A row for each unit and occasion, with each unit's occasions in the order of the file."""
    taken = {column for columns in found.values() for column in columns.values()}
    constant = [name for name in table if name not in taken]
    for name in [time, *found]:
        if name in constant or (name == time and time in found):
            raise DataError(
                f"The long table would have two columns named {name!r}. Choose another name, with time= for the "
                "occasions or as in wide='name=pattern*' for a variable."
            )
    fullest_first = sorted(found.values(), key=len, reverse=True)
    times = list(dict.fromkeys(each for columns in fullest_first for each in columns))
    n, labelled = len(next(iter(table.values()))), not dated and not all(re.fullmatch(_TIME, str(t)) for t in times)
    long = {name: _each_cell(table[name], lambda cells: cells.repeat(len(times))) for name in constant}
    occasions = store(pd.Series(pd.Categorical(times, times, ordered=True) if labelled else times))
    long[time] = _each_cell(occasions, lambda cells: np.tile(cells, n))
    for name, columns in found.items():
        absent = gather(table[next(iter(columns.values()))], np.full(n, -1))
        stacked = concatenate(*(table[columns[each]] if each in columns else absent for each in times))
        long[name] = _each_cell(stacked, lambda cells: cells.reshape(len(times), n).T.ravel())
    return long


def _each_cell(column: Stored, move: Callable[[NDArray[Any]], NDArray[Any]]) -> Stored:
    return Coded(move(column.codes), column.values, column.dtype) if isinstance(column, Coded) else move(column)


def _occasions(variable: str, names: list[str], dated: bool) -> tuple[str, dict[Level, str]]:
    """A variable's name, and its column at each time."""
    name, explicit, pattern = (part.strip() for part in variable.partition("="))
    if explicit and pattern.count("*") == 1:
        patterns = ["(.+)".join(map(re.escape, pattern.split("*")))]
    elif explicit or "*" in name:
        raise DataError(f"wide={variable!r} must be a name, or 'name=pattern' with one * for the time.")
    else:  # columns named by their time alone count if none starts with the name
        patterns = [re.escape(name) + _JOINT + _TIME, _TIME]
    for expression in patterns:
        labels = {column: found[1] for column in names if (found := re.fullmatch(expression, column))}
        words = [label for label in labels.values() if not re.fullmatch(_TIME, label)]
        if pattern == "*" and not dated and 0 < len(words) < len(labels):
            raise DataError(f"wide={variable!r} would take {words[0]!r} for an occasion. wide={name!r} leaves it out.")
        columns: dict[Level, str] = {}
        for column, label in zip(labels, (not dated and counted([*labels.values()])) or labels.values()):
            number = None if dated else as_number(label)
            if (time := label if number is None else number) in columns:
                raise DataError(f"Columns {columns[time]!r} and {column!r} are both {name!r} at time {time}.")
            columns[time] = column
        if columns:
            return name, columns
    raise DataError(
        f"wide={variable!r} matches no column. It finds names such as {name}1 or {name}_1980; for others give a "
        f"pattern such as '{name}=wave *'. The columns are: {', '.join(names[:20])}."
    )
