"""Lists and arrays of sequences as one column and its bounds."""

from collections.abc import Iterable, Mapping, Set
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import DataError
from .grid import offsets
from .storage import Stored, encode, objects, store


def stack(sequences: Any, lengths: Any) -> tuple[Stored, NDArray[np.int64]]:
    """All values, sequence after sequence, and where each sequence starts."""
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
    return sizes.astype(np.int64, copy=False)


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
            raise DataError("With lengths=, the values must be a single column.")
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
    coded = encode(cells)
    if any(_is_sequence(value) and not isinstance(value, str) for value in coded.values):
        raise DataError("Each occasion takes one value. For several responses, make a Panel from a table.")
    return coded


def _column(part: Any) -> NDArray[Any]:
    if np.ma.is_masked(part):
        part = np.where(part.mask, np.nan if part.dtype.kind in "iuf" else None, part.data)
    array = np.asarray(part)
    if array.size != len(array):
        raise DataError("Each occasion takes one value. For several responses, make a Panel from a table.")
    return array.ravel()
