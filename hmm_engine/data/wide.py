"""Wide tables, with a row for each unit and a column for each occasion, as long ones."""

import itertools
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..errors import DataError
from .columns import Level, as_number
from .times import counted

_JOINT = r"[-_. ]?(?i:t|w|wave|time)?[_ ]?"
_TIME = r"(\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d{4}-\d\d|\d{4}-?Q[1-4]|-?\d+(?:\.\d+)?)"


def to_long(table: pd.DataFrame, variables: Sequence[str], kept: Sequence[str], time: str, dated: bool) -> pd.DataFrame:
    """A row for each unit and occasion. The `kept` columns are never occasions; `dated` times are left as text."""
    free = [name for name in table.columns if name not in kept]
    found: dict[str, dict[Level, str]] = {}
    for variable in sorted(variables, key=len, reverse=True):  # x10_1 belongs to x10 before it can to x1
        name, columns = _occasions(variable, free, dated)
        found[name] = columns
        free = [column for column in free if column not in columns.values()]
    for name, column in itertools.product(found, free):
        if re.fullmatch(re.escape(name) + _JOINT + _TIME, column, re.IGNORECASE) and name in variables:
            raise DataError(f"Column {column!r} differs by case from the other occasions of {name!r}. Rename it.")
    constant = [name for name in table.columns if name in kept or name in free]
    for name in [time, *found]:
        if name in constant or (name == time and time in found):
            raise DataError(
                f"The long table would have two columns named {name!r}. Choose another name, with time= for the "
                "occasions or as in wide='name=pattern*' for a variable."
            )
    times = list(dict.fromkeys(each for columns in found.values() for each in columns))
    n = len(table)
    long = table[constant].iloc[np.tile(np.arange(n), len(times))].reset_index(drop=True)
    labelled = not dated and not all(re.fullmatch(_TIME, str(each)) for each in times)
    long[time] = (pd.CategoricalIndex(times, times, ordered=True) if labelled else pd.Index(times)).repeat(n)
    for name, columns in found.items():
        present = pd.concat([table[column] for column in columns.values()], ignore_index=True)
        present.index = np.concatenate([times.index(each) * n + np.arange(n) for each in columns])
        long[name] = present
    return long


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
