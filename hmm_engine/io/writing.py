"""Writing tables and files."""

import datetime
import json
import math
import os
import shutil
import uuid
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from ..data.columns import NUMBER, plain
from ..errors import DataError

FORMATS = ("csv", "json")


def write_table(frame: pd.DataFrame | pd.Series, target: str | os.PathLike[str] | TextIO, format: str) -> None:
    """Write a table to a file or a text stream, as CSV or as a JSON list with an object for each row.

    The index comes first, unless it is unnamed and only counts the rows. Floats keep every digit. JSON has no
    infinities, so they are the strings "inf" and "-inf".
    """
    if format not in FORMATS:
        raise DataError(f"The format must be 'csv' or 'json', not {format!r}.")
    text = (_csv if format == "csv" else _json)(_flat(frame))
    if isinstance(target, str | os.PathLike):
        write_atomically(target, text)
    else:
        target.write(text)


def write_atomically(path: str | os.PathLike[str], content: str | bytes) -> None:
    """Write a file (text as UTF-8) so that readers find the old content or the new, never a part."""
    data = content.encode() if isinstance(content, str) else content
    path = Path(path).expanduser()
    if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
        path.write_bytes(data)
        return
    path = path.resolve()
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None  # the draft's name means nothing to the user
    finally:
        if draft.exists():
            draft.unlink()


def _flat(frame: pd.DataFrame | pd.Series) -> pd.DataFrame:
    """The index as columns, and every column under a text name of its own."""
    table = frame.to_frame("value" if frame.name is None else frame.name) if isinstance(frame, pd.Series) else frame
    counting = table.index.names == [None] and table.index.dtype.kind in "iu"
    table = table.reset_index(drop=counting, allow_duplicates=True)
    names: list[str] = []
    for label in table.columns:
        name = " ".join(map(str, label)).strip() if isinstance(label, tuple) else str(label)
        while name in names:
            name += "_"
        names.append(name)
    return table.set_axis(names, axis=1)


def _csv(table: pd.DataFrame) -> str:
    columns = {at: column for at, (_, column) in enumerate(table.items())}
    for at, column in columns.items():
        if column.dtype.kind in "OU":
            columns[at] = pd.Series([_inert(cell) for cell in column], dtype=object)
    return pd.DataFrame(columns).to_csv(index=False, header=[*map(_inert, table.columns)], lineterminator="\n")


def _inert(cell: Any) -> Any:
    """Text that a spreadsheet would run as a formula, behind the apostrophe that marks it as text."""
    if not isinstance(cell, str):
        return cell
    cell = cell.replace("\r\n", "\n").replace("\r", "\n")  # a bare return is not quoted, and would start a row
    risky = cell.lstrip().startswith(("=", "+", "-", "@")) and not NUMBER.fullmatch(cell)
    return "'" + cell if risky or cell.startswith("\t") else cell


def _json(table: pd.DataFrame) -> str:
    rows = (dict(zip(table.columns, map(_json_value, row))) for row in table.itertuples(index=False, name=None))
    return "[" + ",".join("\n" + json.dumps(row, ensure_ascii=False) for row in rows) + "\n]\n"


def _json_value(cell: Any) -> Any:
    if isinstance(cell, np.number | np.bool_):
        cell = cell.item()
    if pd.isna(cell) is True:
        return None
    if isinstance(cell, datetime.date):
        return plain(cell)
    return cell if isinstance(cell, str | int) or (isinstance(cell, float) and math.isfinite(cell)) else str(cell)
