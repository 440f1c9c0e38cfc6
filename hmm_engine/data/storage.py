"""How a panel keeps its columns: as plain arrays, or as codes into their distinct values. Nothing is judged here."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import DataError

PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))
_COPY_ON_WRITE = PANDAS >= (3, 0)
_POWERS = np.array([float(10**power) for power in range(23)])  # those that a double holds exactly


@dataclass(frozen=True, eq=False)
class Coded:
    """Text, dates or categories: `values[codes]`, with -1 for a missing cell."""

    codes: NDArray[Any]
    values: Any  # an object array, or a pandas Index for dates
    dtype: pd.CategoricalDtype | None = None

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> Coded:
        return Coded(self.codes[rows], self.values, self.dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        kept = self if self.dtype is not None else self.used()  # a slice leaves the other rows' values behind
        return Coded, (kept.codes, kept.values, kept.dtype)

    def used(self) -> Coded:
        """The same cells, without the values that none of them holds."""
        if len(self.values) > 10 * len(self.codes):  # a piece of a large panel
            present = np.unique(self.codes[self.codes >= 0])
        else:
            seen = np.zeros(len(self.values) + 1, bool)
            seen[self.codes] = True
            present = np.flatnonzero(seen[:-1])
        if len(present) == len(self.values):
            return self
        lookup = np.full(len(self.values) + 1, -1, np.int32)
        lookup[present] = np.arange(len(present))
        return Coded(lookup[self.codes], self.values[present])


Stored = NDArray[Any] | Coded


def frozen(array: NDArray[Any]) -> NDArray[Any]:
    """A read-only view."""
    view = array.view()
    view.setflags(write=False)
    return view


def objects(values: Any) -> NDArray[Any]:
    """An object array with one entry per value, whatever the values are."""
    return np.fromiter(values, object, len(values))


def series_of(table: Any) -> dict[str, pd.Series]:
    """The columns of a pandas, polars or Arrow table, or of a dict, by name."""
    frame = _to_pandas(table)
    names = [str(name) for name in frame.columns]
    if len(set(names)) < len(names):
        raise DataError(f"More than one column is named {Counter(names).most_common(1)[0][0]!r}.")
    indexed = [name for name in frame.index.names if name is not None and str(name) not in names]
    columns = {str(name): pd.Series(frame.index.get_level_values(name)) for name in indexed}
    return columns | {str(name): series for name, series in frame.items()}


def stored_columns(table: Any) -> dict[str, Stored]:
    return {name: store(series) for name, series in series_of(table).items()}


def _to_pandas(table: Any) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        return table
    if isinstance(table, Mapping):
        try:
            return pd.DataFrame(dict(table))
        except ValueError as error:
            raise DataError(f"The columns must be one-dimensional and equally long: {error}") from None
    if hasattr(table, "get_columns"):  # polars, whose own conversion needs pyarrow
        return pd.DataFrame({column.name: _from_polars(column) for column in table.get_columns()})
    if hasattr(table, "__arrow_c_stream__") and not isinstance(table, pd.Series):
        import pyarrow

        return from_arrow_table(pyarrow.table(table))
    raise DataError(
        f"A Panel is made from a pandas, polars or Arrow table or a dict of columns, not a {type(table).__name__}. "
        "Panel.read takes a file, and Panel.from_sequences takes lists and arrays."
    )


def from_arrow_table(table: Any) -> pd.DataFrame:
    try:
        return table.to_pandas(date_as_object=False)
    except (NotImplementedError, ValueError, TypeError):  # one column has a type that pandas lacks
        return pd.concat(map(_from_arrow, table.columns), axis=1, keys=table.column_names)


def _from_arrow(column: Any) -> pd.Series:
    """Backed by NumPy, so that dates, durations and ordered dictionaries are known for what they are."""
    try:
        return column.to_pandas(date_as_object=False)
    except (NotImplementedError, ValueError, TypeError):
        return _opaque(len(column), column.type)


def _opaque(length: int, kind: Any) -> pd.Series:
    """Stands in for a column that cannot be converted, which must not get in the way while it is unused."""
    return pd.Series(np.full(length, f"#UNREADABLE {kind}", object))


def _from_polars(column: Any) -> Any:
    if column.dtype.is_nested() or type(column.dtype).__name__ in ("Int128", "UInt128"):
        return objects(column.to_list())
    values = column.to_numpy()
    if type(column.dtype).__name__ == "Enum":
        return pd.Categorical(values, categories=column.dtype.categories.to_list(), ordered=True)
    if zone := getattr(column.dtype, "time_zone", None):
        return pd.DatetimeIndex(values, tz="UTC").tz_convert(zone)
    return values


class _Borrowed:
    """Lends numpy the memory of a Series. While the Series lives, pandas copies that memory before writing to it."""

    def __init__(self, series: pd.Series) -> None:
        self.series = series.copy(deep=False)
        self.__array_interface__ = self.series.to_numpy().__array_interface__


def store(series: pd.Series) -> Stored:
    """A column's cells, out of reach of later changes to its frame."""
    dtype = series.dtype
    if isinstance(dtype, pd.ArrowDtype) and dtype.kind not in "biuf":
        import pyarrow

        return store(_from_arrow(pyarrow.array(series)))
    if isinstance(dtype, pd.SparseDtype):
        return store(series.sparse.to_dense())
    if isinstance(dtype, pd.CategoricalDtype):
        return Coded(series.array.codes.copy(), _values(dtype.categories), dtype)
    if dtype.kind not in "biuf":
        return as_codes(series)
    if isinstance(dtype, np.dtype):
        return np.asarray(_Borrowed(series)) if _COPY_ON_WRITE else series.to_numpy(copy=True)
    if not series.hasnans:
        return np.array(series.to_numpy(getattr(dtype, "numpy_dtype", None)))
    if dtype.kind == "b":
        return as_codes(series)
    return series.to_numpy(dtype.numpy_dtype if dtype.kind == "f" else np.float64, na_value=np.nan, copy=True)


def is_single(column: Any) -> bool:
    return isinstance(column, np.ndarray) and column.dtype.kind == "f" and column.itemsize < 8


def widened(column: Any) -> Any:
    """Single precision as the decimals that it stands for: 0.7, and not 0.699999988. Other columns stay as they are."""
    if not is_single(column):
        return column
    exact, digits = column.astype(np.float64), np.finfo(column.dtype).precision
    result = exact.copy()
    with np.errstate(all="ignore"):
        magnitude = np.nan_to_num(np.floor(np.log10(np.abs(exact))))
        for count in (digits + 1, digits):
            scale = _POWERS[(count - 1 - magnitude).clip(0, len(_POWERS) - 1).astype(np.intp)]
            short = np.rint(exact * scale) / scale
            np.copyto(result, short, where=short.astype(column.dtype) == column)
    return result


def as_codes(cells: Any) -> Coded:
    """Any column as codes."""
    if isinstance(cells, Coded):
        return cells
    try:
        codes, values = pd.factorize(cells)
    except (TypeError, NotImplementedError):  # lists and the like, which must not get in the way while unused
        codes, values = np.where(pd.isna(cells), -1, np.arange(len(cells))), objects(cells)
    return Coded(codes.astype(np.int32), _values(values))


def _values(distinct: Any) -> Any:
    if isinstance(distinct, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex):
        return distinct
    return objects(distinct.tolist())


def natural(column: Stored) -> Any:
    """A column as pandas would hold it."""
    if not isinstance(column, Coded):
        return column
    if column.dtype is not None:
        return pd.Categorical.from_codes(column.codes, dtype=column.dtype)
    values = pd.Series(column.values).infer_objects()
    cells = values.array if not isinstance(values.dtype, np.dtype) else values.to_numpy()
    return pd.api.extensions.take(cells, column.codes.astype(np.intp), allow_fill=True)


def comparable(column: Stored) -> NDArray[Any]:
    """An array that is equal where the cells are."""
    return column.codes if isinstance(column, Coded) else column


def is_missing(column: Stored) -> NDArray[np.bool_]:
    return column.codes < 0 if isinstance(column, Coded) else column != column


def gather(column: Stored, rows: NDArray[Any]) -> Stored:
    """The cells at `rows`, missing where a row is -1."""
    absent = rows < 0
    if not absent.any():
        return column[rows]
    if isinstance(column, Coded) or column.dtype.kind == "b":
        coded = as_codes(column)
        return Coded(np.where(absent, -1, coded.codes[rows]), coded.values, coded.dtype)
    return np.where(absent, np.nan, column[rows])


def concatenate(*columns: Stored) -> Stored:
    """One column after another. Categories keep the order of the column that has most, and others follow."""
    if not any(isinstance(column, Coded) for column in columns):
        return np.concatenate([widened(column) for column in columns])
    parts = [as_codes(widened(column)) for column in columns]
    lead = max(parts, key=lambda part: 0 if part.dtype is None else len(part.values))
    if parts[0].dtype is None:
        lead = Coded(lead.codes, objects([]))
    parts = [part if part is lead else part.used() for part in parts]
    every = as_codes(objects([value for part in (lead, *parts) for value in part.values]))
    lookups = np.split(every.codes, np.cumsum([len(part.values) for part in (lead, *parts)]))[1:]
    codes = [np.append(lookup, np.int32(-1))[part.codes] for lookup, part in zip(lookups, parts)]
    dtype = None if lead.dtype is None else pd.CategoricalDtype(list(every.values), lead.dtype.ordered)
    return Coded(np.concatenate(codes), every.values, dtype)


def ranked(column: Stored) -> Stored:
    """A column of keys whose codes ascend with its values. Text loses its surrounding spaces and nothing else."""
    if not isinstance(column, Coded) or column.dtype is not None:
        return column
    values = column.values
    if isinstance(values, np.ndarray) and not _is_trimmed(values.tolist()):
        values = objects([(value.strip() or None) if isinstance(value, str) else value for value in values])
    try:
        codes, distinct = _sorted_codes(values)
    except TypeError:
        codes, distinct = _sorted_codes(objects([str(value) for value in values]))
    return Coded(np.append(codes, -1).astype(np.int32)[column.codes], _values(distinct))


def _is_trimmed(values: list[Any]) -> bool:
    return set(map(type, values)) == {str} and all(values) and list(map(str.strip, values)) == values


def _sorted_codes(values: Any) -> tuple[NDArray[Any], Any]:
    """`pd.factorize(values, sort=True)`, which sorts text several times as slowly as Python does."""
    codes, distinct = pd.factorize(values)
    if set(map(type, listed := distinct.tolist())) != {str}:
        return pd.factorize(values, sort=True)
    order, ranks = sorted(range(len(listed)), key=listed.__getitem__), np.full(len(listed) + 1, -1)
    ranks[order] = np.arange(len(listed))
    return ranks[codes], distinct[order]
