"""Lists and arrays of sequences as one column and its bounds."""

from collections.abc import Iterable, Mapping, Set
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import DataError
from .grid import offsets
from .storage import Stored, as_codes, objects, store

MAX_BLANK = 100_000_000  # occasions


def stack(sequences: Any, lengths: Any, names: tuple[str, ...] | None) -> tuple[dict[str, Stored], NDArray[np.int64]]:
    """Each variable's values, sequence after sequence, and where each sequence starts."""
    if names is not None and (not names or len({"id", *names}) <= len(names)):
        raise DataError(f"columns= needs distinct names other than 'id', not {list(names)}.")
    if names is None or (len(names) == 1 and getattr(sequences, "shape", ())[1:] != (1,)):
        column, bounds = _one_variable(sequences, lengths)
        return {names[0] if names else "y": column}, bounds
    single = lengths is not None or (len(sequences) and np.ndim(_table(sequences[:1])[0]) == 1)
    tables = [_table(each) for each in ([sequences] if single else sequences)]
    for position, table in enumerate(tables):
        if table.ndim != 2 or table.shape[1] != len(names):
            what = "The data have" if single else f"Sequence {position} has"
            raise DataError(f"{what} the shape {table.shape}, but columns= asks for rows of {len(names)} values.")
    sizes = [len(table) for table in tables] if lengths is None else lengths
    values = np.concatenate(tables) if tables else np.zeros((0, len(names)))
    found = {name: _one_variable(values[:, at], sizes) for at, name in enumerate(names)}
    return {name: column for name, (column, _) in found.items()}, found[names[0]][1]


def _table(rows: Any) -> NDArray[Any]:
    """As an array in which numbers beside text stay numbers."""
    return _unmasked(rows) if isinstance(rows, np.ndarray | pd.DataFrame) else np.array(rows, object)


def _unmasked(part: Any) -> NDArray[Any]:
    if np.ma.is_masked(part):
        part = np.where(part.mask, np.nan if part.dtype.kind in "iuf" else None, part.data)
    return np.asarray(part)


def blank_bounds(units: int, length: Any) -> NDArray[np.int64]:
    """The bounds of units that have one length, or one each."""
    if isinstance(units, bool) or not isinstance(units, int | np.integer) or units < 1:
        raise DataError(f"units must be a whole number, 1 or more, not {units!r}.")
    lengths = checked_lengths(length)
    if np.ndim(length) and len(lengths) != units:
        raise DataError(f"There are {len(lengths)} lengths for {units} units.")
    total = int(lengths.sum(dtype=np.float64)) * (1 if np.ndim(length) else int(units))
    if total > MAX_BLANK:
        raise DataError(f"That makes {total:,} occasions, and the limit is {MAX_BLANK:,} at a time.")
    return offsets(lengths) if np.ndim(length) else np.arange(units + 1) * lengths


def _one_variable(sequences: Any, lengths: Any) -> tuple[Stored, NDArray[np.int64]]:
    if isinstance(sequences, Mapping | Set) or not _is_sequence(sequences):
        raise DataError(f"The sequences must be a list or an array, not a {type(sequences).__name__}.")
    if isinstance(sequences, pd.DataFrame):
        sequences = sequences.to_numpy()
    elif not isinstance(sequences, np.ndarray | pd.Series | pd.Categorical | str):
        sequences = list(sequences)
    if len(sequences) == 0:
        raise DataError("There are no sequences.")
    if lengths is not None:
        column, sizes = _stacked(sequences), checked_lengths(lengths)
        if sizes.sum() != len(column):
            raise DataError(f"The lengths add up to {sizes.sum():,}, but there are {len(column):,} values.")
        return column, offsets(sizes)
    if isinstance(sequences, np.ndarray) and sequences.ndim == 2:
        if sequences.shape[1] == 1:
            raise DataError(
                "An n × 1 array could be one sequence or n of them. Give lengths=, such as [n] for one sequence."
            )
        return _join([sequences.ravel()]), offsets(checked_lengths(np.full(len(sequences), sequences.shape[1])))
    parts = [sequences] if _is_flat(sequences) else list(sequences)
    for position, part in enumerate(parts):
        if not _is_sequence(part) or not hasattr(part, "__len__"):
            raise DataError(f"Sequence {position} is {part!r}, not a list, an array or a string.")
    sizes = checked_lengths([len(part) for part in parts])
    return _join(parts), offsets(sizes)


def checked_lengths(lengths: Any) -> NDArray[np.int64]:
    sizes = np.atleast_1d(lengths)
    if sizes.ndim != 1 or sizes.dtype.kind not in "iuf" or not len(sizes) or (sizes != np.rint(sizes)).any():
        raise DataError("Lengths must be whole numbers, one for each sequence.")
    if sizes.min() < 1:
        raise DataError(f"Sequence {sizes.argmin()} has length {sizes.min()}; each needs at least one occasion.")
    return np.minimum(sizes, 1e18).astype(np.int64) if sizes.dtype.kind == "f" else sizes.astype(np.int64, copy=False)


def _is_sequence(value: Any) -> bool:
    return isinstance(value, Iterable)


def _is_flat(values: Any) -> bool:
    """Whether these are the values of a single sequence. Strings are sequences unless all are one letter."""
    if isinstance(values, str) or getattr(getattr(values, "dtype", None), "kind", "O") in "biuf":
        return isinstance(values, str) or values.ndim == 1
    return all(len(value) == 1 if isinstance(value, str) else not _is_sequence(value) for value in values)


def _stacked(values: Any) -> Stored:
    if isinstance(values, list) and not isinstance(values[0], str) and _is_sequence(values[0]):
        if any(np.size(row) != 1 for row in values):
            raise DataError("With lengths=, the values must be a single column. For several, name them in columns=.")
        values = list(chain.from_iterable(values))
    return _join([values])


def _join(parts: list[Any]) -> Stored:
    if all(isinstance(getattr(part, "dtype", None), pd.CategoricalDtype) for part in parts):
        return store(pd.concat([pd.Series(part) for part in parts]))
    if all(isinstance(part, np.ndarray | pd.Series) for part in parts):
        arrays = [_column(part) for part in parts]
        if all(array.dtype.kind in "biuf" for array in arrays):
            return np.concatenate(arrays)
    cells = objects(list(chain.from_iterable(_column(p) if isinstance(p, np.ndarray) else p for p in parts)))
    coded = as_codes(cells)
    if any(_is_sequence(value) and not isinstance(value, str) for value in coded.values):
        raise DataError("Each occasion takes one value. For several, name them in columns=.")
    return coded


def _column(part: Any) -> NDArray[Any]:
    array = _unmasked(part)
    if array.size != len(array):
        raise DataError("Each occasion takes one value. For several, name them in columns=.")
    return array.ravel()
