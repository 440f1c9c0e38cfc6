"""Rows as units: sorting, finding where units start, naming them, and what is constant within them."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import DataError, suggestion
from .columns import Factor, as_number, plain
from .storage import Coded, Stored, comparable, is_missing, natural


def names_of(columns: Any) -> tuple[str, ...]:
    """None, one column or several, as a tuple of names."""
    if columns is None:
        return ()
    single = isinstance(columns, str) or not isinstance(columns, Iterable)
    return (str(columns),) if single else tuple(map(str, columns))


def unknown_column(name: str, known: Sequence[str]) -> DataError:
    alike = [column for column in known if column.strip().casefold() == str(name).strip().casefold()]
    hint = f" Did you mean {alike[0]!r}?" if alike else suggestion(str(name), known)
    listed = ", ".join(known[:20]) + (", ..." if len(known) > 20 else "")
    numbers = any(as_number(column) is not None for column in known)
    advice = " If those are a file's first row of data, read it with header=False." * numbers
    return DataError(f"The data have no column {name!r}.{hint} The columns are: {listed}.{advice}")


def sort_order(keys: list[NDArray[Any]]) -> NDArray[np.intp] | None:
    """The stable order by the first key, then the next; None if the rows are in that order already."""
    tied: Any = True
    for key in keys:
        if (tied & (key[1:] < key[:-1])).any():
            return _stable_order(keys)
        tied = tied & (key[1:] == key[:-1])
    return None


def _stable_order(keys: list[NDArray[Any]]) -> NDArray[np.intp]:
    """Sorting one number that holds the keys and the row is several times as fast as `lexsort`."""
    count = len(keys[0])
    if any(key.dtype.kind != "i" for key in keys):
        return np.lexsort(keys[::-1])
    spans = [int(key.max()) - int(key.min()) + 1 for key in keys]
    if math.prod(spans) * count >= 2**63:
        return np.lexsort(keys[::-1])
    packed = np.zeros(count, np.int64)
    for key, span in zip(keys, spans):
        packed = packed * span + (key.astype(np.int64, copy=False) - int(key.min()))
    return np.sort(packed * count + np.arange(count)) % count


def run_bounds(keys: list[NDArray[Any]], length: int) -> NDArray[np.int64]:
    """Where each run of equal keys starts, then the end."""
    if not keys:
        return np.array([0, length], np.int64)
    starts = np.zeros(length + 1, bool)
    starts[0] = starts[-1] = True
    for key in keys:
        starts[1:-1] |= key[1:] != key[:-1]
    return np.flatnonzero(starts).astype(np.int64, copy=False)


def changes(column: Stored, bounds: NDArray[np.int64]) -> NDArray[np.intp]:
    """The rows that differ from the one before them in their unit. Missing cells equal each other."""
    cells, missing = comparable(column), is_missing(column)
    changed = (cells[1:] != cells[:-1]) & ~(missing[1:] & missing[:-1])
    changed[bounds[1:-1] - 1] = False
    return np.flatnonzero(changed) + 1


def key_name(keys: Mapping[str, Stored], row: int) -> str:
    """The unit that a row of the id columns stands for."""
    parts = [str(plain(key.values[key.codes[row]] if isinstance(key, Coded) else key[row])) for key in keys.values()]
    if not parts:
        return "the sequence"
    return f"unit {parts[0]}" if len(parts) == 1 else f"unit ({', '.join(parts)})"


def key_index(keys: Mapping[str, Stored]) -> pd.Index:
    """Keys as an Index, or as a MultiIndex if there are several."""
    levels = [pd.Index(whole(natural(key)), name=name, copy=True) for name, key in keys.items()]
    return levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)


def whole(cells: Any) -> Any:
    """Floats as ints if all are whole and none is missing."""
    if not isinstance(cells, np.ndarray) or cells.dtype.kind != "f":
        return cells
    if (cells[:100] != np.rint(cells[:100])).any():
        return cells
    return cells.astype(np.int64) if ((cells == np.rint(cells)) & (np.abs(cells) <= 2**53)).all() else cells


def checked_weights(cells: NDArray[np.float64] | Factor, name: str, unit: Callable[[int], str]) -> NDArray[np.float64]:
    """The units' weights, if they are frequencies."""
    if isinstance(cells, Factor):
        if not cells.numeric:
            raise DataError(f"The weight {name!r} must hold whole numbers, not text.")
        cells = cells.numbers()
    if (bad := (cells < 0) | (cells != np.rint(cells))).any():
        first = int(bad.argmax())
        raise DataError(
            f"The weight {name!r} is {plain(cells[first])} for {unit(first)}. Weights are frequencies: "
            "whole numbers, 0 or more."
        )
    if not cells.any():
        raise DataError(f"The weight {name!r} is 0 for every unit.")
    return cells


def check_roles(series: Mapping[str, Any], id: tuple[str, ...], time: tuple[str, ...], step: Any, weight: Any) -> None:
    roles = [*id, *time, *names_of(weight)]
    for name in roles:
        if name not in series:
            raise unknown_column(name, list(series))
        if roles.count(name) > 1:
            raise DataError(f"Column {name!r} is named more than once among id, time and weight.")
    if step is not None and not time:
        raise DataError("step= needs time=.")
    if not any(map(len, series.values())):
        raise DataError("The data have no rows.")


def row_name(keys: Mapping[str, Stored], row: int) -> str:
    return f"row {row} (counting from 0)" + (f", in {key_name(keys, row)}" if keys else "")
