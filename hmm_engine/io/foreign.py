"""The binary files of other programs, each read by one call to the library of an extra."""

import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from dateutil.tz import tzlocal

from ..data.storage import from_arrow_table, objects, store, stored_columns, widened
from ..errors import DataError
from .dialect import Dialect, Raw, Wanted
from .formats import ARROW, READSTAT

# Formats of dates that pyreadstat leaves as numbers, with their origin and their unit in milliseconds.
_DATE_FORMATS = [
    ("%-?t?d", "1960-01-01", 86_400_000),
    ("%-?t[cC]", "1960-01-01", 1),
    ("QYR|MOYR|WKYR", "1582-10-14", 1000),
]


@contextmanager
def through_library(path: Path, kind: str, extra: str, advice: str = "") -> Iterator[None]:
    path.open("rb").close()  # a file that is not there is no damaged one
    try:
        yield
    except ImportError:
        raise DataError(f"Reading {path.name} needs the {extra} extra: pip install 'hmm-engine[{extra}]'.") from None
    except MemoryError:
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        raise DataError(f"{path.name} cannot be read as {kind}: {str(error) or type(error).__name__}{advice}") from None


def read_arrow(path: Path, wanted: Wanted, dialect: Dialect) -> Raw:
    kind = ARROW[path.suffix.lower()]
    with through_library(path, kind, "parquet"):
        from pyarrow import feather, parquet

        with path.open("rb") as file:
            table = (parquet if kind == "Parquet" else feather).read_table(file)
    return Raw(stored_columns(from_arrow_table(table)), typed=True)


def read_readstat(path: Path, wanted: Wanted, dialect: Dialect) -> Raw:
    """Stata, SPSS and SAS. The values that a file declares missing come as NaN."""
    program, reader = READSTAT[path.suffix.lower()]
    with through_library(path, f"a file of {program}", program.lower()):
        import pyreadstat

        read = getattr(pyreadstat, reader)
        frame, about = read(str(path), dates_as_pandas_datetime=True)
        formats = about.value_labels
        if catalog := _sas_catalog(path):
            formats = pyreadstat.read_sas7bcat(str(catalog))[1].value_labels
    columns = stored_columns(frame)
    for name, column in columns.items():
        if about.readstat_variable_types[name] == "float" and isinstance(column, np.ndarray):
            columns[name] = column = widened(column.astype(np.float32))
        for pattern, origin, unit in _DATE_FORMATS:
            if isinstance(column, np.ndarray) and re.match(pattern, about.original_variable_types[name] or ""):
                columns[name] = store(
                    pd.Series(pd.Timestamp(origin).as_unit("ms") + np.rint(column * unit).astype("m8[ms]"))
                )
    labels = {name: formats[format] for name, format in about.variable_to_label.items() if format in formats}
    return Raw(columns, typed=True, labels=labels)


def _sas_catalog(path: Path) -> Path | None:
    """SAS keeps value labels in a file beside the data."""
    candidates = (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))
    return next(filter(Path.is_file, candidates), None) if path.suffix.lower() == ".sas7bdat" else None


def read_r(path: Path, wanted: Wanted, dialect: Dialect) -> Raw:
    """The data frame in an .rds file. Of several in an .rda file or a list: the chosen, or the only suitable one."""
    advice = ". If it holds functions, models or raw bytes too, save the data frame alone with saveRDS()."
    with (
        through_library(path, "an R file", "r", advice),
        warnings.catch_warnings(action="ignore"),  # of unknown classes
    ):
        import rdata

        classes = {**rdata.conversion.DEFAULT_CLASS_MAP, **_R_CLASSES}
        content = rdata.read_rda(path, constructor_dict=classes, default_encoding=dialect.encoding)
    every = content if isinstance(content, Mapping) else {path.stem: content}
    frames = {str(name): each for name, each in every.items() if isinstance(each, Raw)}
    if not frames:
        raise DataError(f"{path.name} holds no data frame. Save as.data.frame() of the data.")
    suitable = [name for name, each in frames.items() if set(wanted.expected) <= set(each.columns)]
    return frames[dialect.chosen([*frames], suitable, f"data frame of {path.name}")]


class _Labelled(NamedTuple):
    codes: Any
    labels: dict[Any, str]


def _data_frame(columns: Any, attributes: Mapping[str, Any]) -> Raw:
    """A column that is itself a table or a matrix is left out."""
    raw = Raw({}, typed=True)
    if len(columns) < len(attributes["names"]):
        raise ValueError("two columns have the same name")
    for name, column in columns.items():
        if isinstance(column, _Labelled):
            column, raw.labels[str(name)] = column
        if isinstance(column, list):
            column = objects(column)
        if getattr(column, "ndim", 0) == 1 or getattr(column, "shape", ())[1:] == (1,):
            raw.columns[str(name)] = store(pd.Series(_vector(column)))
    return raw


def _vector(column: Any) -> Any:
    """R's NA is a mask on whole numbers and on booleans, which become numbers."""
    if isinstance(column, pd.Categorical | pd.Index):
        return column
    cells = np.ma.filled(column.astype(float), np.nan) if np.ma.is_masked(column) else np.asarray(column)
    cells = cells.ravel().astype(cells.dtype.newbyteorder("="))
    return np.where(np.isnan(cells), np.nan, cells) if cells.dtype.kind == "f" else cells  # as NA, they would signal


def _factor(codes: Any, attributes: Mapping[str, Any]) -> pd.Categorical:
    """A level that is NA is missing."""
    levels = objects([*np.asarray(attributes["levels"]).tolist(), None])
    named = [level for level in levels.tolist() if level is not None]
    return pd.Categorical(levels[np.ma.filled(codes, 0) - 1], named, ordered="ordered" in attributes["class"])


def _date_time(seconds: Any, attributes: Mapping[str, Any]) -> pd.Index:
    zone = str(next(iter(attributes.get("tzone", ())), "")) or tzlocal()  # as R shows it
    return pd.to_datetime(np.rint(_vector(seconds) * 1e6), unit="us", utc=True).tz_convert(zone)


def _duration(amounts: Any, attributes: Mapping[str, Any]) -> pd.Index:
    seconds = {"secs": 1, "mins": 60, "hours": 3600, "days": 86_400, "weeks": 604_800}[attributes["units"][0]]
    return pd.to_timedelta(np.rint(_vector(amounts) * 1e6 * seconds), unit="us")


def _long_integers(bits: Any, _: Any) -> Any:
    numbers = np.asarray(bits, np.float64).view(np.int64)
    return np.ma.masked_equal(numbers, np.iinfo(np.int64).min)


def _labelled(codes: Any, attributes: Mapping[str, Any]) -> _Labelled:
    """As the haven package keeps a column from Stata, SPSS or SAS."""
    cells, labels = pd.Series(_vector(codes)), attributes.get("labels", ())
    declared = cells.isin(attributes.get("na_values", ()))
    if "na_range" in attributes:
        declared |= cells.between(*attributes["na_range"])
    pairs = zip(labels.values.tolist(), map(str, labels[labels.dims[0]].values)) if hasattr(labels, "dims") else ()
    return _Labelled(cells.mask(declared).to_numpy(), dict(pairs))


_R_CLASSES = {
    "data.frame": _data_frame,
    "factor": _factor,
    "ordered": _factor,
    "Date": lambda days, _: pd.to_datetime(np.floor(_vector(days)), unit="D"),
    "POSIXct": _date_time,
    "difftime": _duration,
    "integer64": _long_integers,
    "haven_labelled": _labelled,
    "ts": lambda values, _: values,
}
