"""The row of names in a text file or a sheet."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from ..data.storage import Coded, Stored, is_missing
from ..errors import DataError
from .dialect import Dialect, Wanted

SAMPLE = 200  # the rows in which the header is sought
_DATUM = re.compile(r"[-+]?[.,]?\d[\d.,:/ T-]*([eE][-+]?\d+)?")  # a number, a date or a time

Row = list[str]


def extent(row: Row) -> int:
    """The number of cells up to the last filled one."""
    return max((at + 1 for at, cell in enumerate(row) if cell.strip()), default=0)


def has_names(rows: Sequence[Row], names: Sequence[str]) -> bool:
    return any(set(names) <= set(row) for row in rows)


def find_header(rows: list[Row], wanted: Wanted, dialect: Dialect, path: Path) -> tuple[Row, int]:
    """The names, and how many of the rows come before the data.

    The header is the first row with the expected names; failing that, the first that is mostly filled, unlike a title.
    """
    filled = [len(row) - row.count("") for row in rows]
    if not any(filled):
        raise DataError(f"{path.name} is empty.")
    if not dialect.header:
        first = next(at for at, count in enumerate(filled) if count)
        return [str(at + 1) for at in range(max(map(extent, rows)))], first * (max(filled) > 1)
    at = 0
    if dialect.skip is None:
        named = (at for at, row in enumerate(rows) if wanted.expected and has_names([row], wanted.expected))
        at = next(named, next(at for at, count in enumerate(filled) if 2 * count > max(filled)))
    _refuse_numbers([name for name in rows[at] if name], wanted, path)
    return rows[at], at + 1


def _refuse_numbers(names: Row, wanted: Wanted, path: Path) -> None:
    """0, 1, 2 are the names that pandas gives, and a wide file may name its columns by distinct times alone."""
    numbers = [bool(_DATUM.fullmatch(name)) for name in names if name not in ("NA", "NaN", ".")]
    if not all(numbers) or not numbers or names == [str(at) for at in range(len(names))]:
        return
    if not wanted.wide or len(set(names)) < len(names):
        raise DataError(
            f"{path.name} starts with the numbers {', '.join(names[:8])}, and not with a row of column names. If it "
            "has no header, give header=False; if it has one, give sep= or skip=."
        )


def named(columns: Sequence[Stored], header: Row, path: Path) -> dict[str, Stored]:
    """The columns under their names. Margins without a name or content go."""
    result: dict[str, Stored] = {}
    for at, column in enumerate(columns):
        name = unicodedata.normalize("NFC", header[at]) if at < len(header) else ""
        if name in result:
            raise DataError(
                f"More than one column of {path.name} is named {name!r}. If that row is data, give header=False."
            )
        if name or _has_content(column):
            result[name or unnamed(at)] = column
    return result


def unnamed(position: int) -> str:
    return f"column {position + 1}"


def _has_content(column: Stored) -> bool:
    if isinstance(column, Coded):
        return any(str(value).strip() for value in column.used().values)
    return not is_missing(column).all()
