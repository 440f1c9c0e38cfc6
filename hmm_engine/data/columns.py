"""What a column means: numbers or levels. The checks here run when a column is used."""

import datetime
import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import DataError
from .storage import Coded, Stored, as_codes, objects

MAX_LEVELS = 1000

Level = int | float | str | bool
Where = Callable[[int], str]  # names the unit and time of a cell

NUMBER = re.compile(r"[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?|inf|infinity)", re.IGNORECASE)
_DRESSED_NUMBER = re.compile(r"[-+−(]?[$€£]?\s?[-−]?[.,]?\d[\d.,'’\s]*([eE][-+]?\d+)?[%$€£)-]?")  # 1,5 or $1,200
_DATE = re.compile(r"(\d{4}-\d\d-\d\d|\d{1,4}/\d\d?/\d{2,4})([T ]\d.*)?")
# What other programs write for a missing value or an error.
STRAY_MARK = re.compile(
    r"\.[a-z_.]?|\.\.\.|#\S{1,20}[!?]|#N/[A-Z]|#NV|#ERROR|#UNREADABLE .*|Err:\d+"
    r"|NaN|nan|NAN|NaT|<NA>|\\N|(?i:null|\(null\)|n/a|n\.a\.)"
)
_SIGNS = {"?", "-", "--", "–", "—"}  # marks too, unless they are among an alphabet or other signs
_TRUTH = {"yes": True, "true": True, "no": False, "false": False}
_EXACT = 2**53  # floats hold every whole number up to here
_UNSEEN = -2
_BLOCK = 15_000  # small enough for malloc to reuse the temporaries


@dataclass(frozen=True, eq=False)
class Factor:
    """A discrete column: `levels[codes]`, with -1 for a missing cell."""

    codes: NDArray[np.int32]
    levels: tuple[Level, ...]
    declared: bool = False  # the order of the levels is the user's

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> "Factor":
        return Factor(self.codes[rows], self.levels, self.declared)

    @property
    def numeric(self) -> bool:
        return not any(isinstance(level, str) for level in self.levels)

    @property
    def on_codes(self) -> str:
        """Advice for where numbers were wanted."""
        return " If these are a file's value labels, read it with labels=False." * self.declared

    def numbers(self) -> NDArray[np.float64]:
        """The cells of a factor with numeric levels."""
        return np.array([*self.levels, np.nan], np.float64)[self.codes]

    def coded(self) -> Coded:
        dtype = None if self.numeric else pd.CategoricalDtype(list(self.levels))
        return Coded(self.codes, objects(self.levels), dtype)


def plain(value: Any) -> Level:
    """A value as a level: text without surrounding spaces, whole numbers as ints, dates as ISO text."""
    if type(value) is int:
        return value
    if isinstance(value, str):
        return str(value).strip()
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, int | np.integer):
        return int(value)
    if isinstance(value, float | np.floating | Decimal):
        number = float(value)
        return int(number) if number.is_integer() and abs(number) <= _EXACT else number
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return value.isoformat() if isinstance(value, datetime.date) else str(value)


def level_name(level: Level) -> str:
    """A level as it appears in parameter names: "1", never "1.0"."""
    return str(plain(level))


def truth(level: Level) -> bool | None:
    """What 0 or 1, a boolean, or yes, no, true or false in any case says; None for anything else."""
    number = as_number(level)
    if number is None:
        return _TRUTH.get(str(level).strip().lower())
    return bool(number) if number in (0, 1) else None


def as_number(level: Level) -> Level | None:
    """The number that a level is or spells, if any."""
    if not isinstance(level, str):
        return level
    if not NUMBER.fullmatch(level):
        return None
    return int(level) if len(level) < 300 and level.lstrip("+-").isdigit() else plain(float(level))


def interpret(column: Stored | Factor, name: str, where: Where, strict: bool = True) -> NDArray[np.float64] | Factor:
    """A column as numbers if it holds numbers, else as a factor. Ids are not `strict`: any spelling goes."""
    if isinstance(column, Factor):
        return column.numbers() if column.numeric else column
    if not isinstance(column, Coded):
        return _finite(np.asarray(column, np.float64), name, where)
    if column.dtype is None:
        column = column.used()
        levels = [plain(value) for value in column.values]
        if strict:
            _refuse_dates(column, levels, name, where)
        numbers = [math.nan if level == "" else as_number(level) for level in levels]
        if None not in numbers:
            return _finite(np.array([*numbers, np.nan], np.float64)[column.codes], name, where)
    return to_factor(column, name, where, strict)


def to_factor(column: Stored | Factor, name: str, where: Where, strict: bool = True) -> Factor:
    """Any column as a factor, with its levels in categorical order or else sorted."""
    if isinstance(column, Factor):
        return column
    if not isinstance(column, Coded):
        if column.dtype.kind == "i" and len(column) and int(column.max()) - (low := int(column.min())) < MAX_LEVELS:
            above = np.subtract(column, low, dtype=np.intp)  # counting is several times as fast as hashing
            occurs = np.bincount(above) > 0
            return Factor(
                (np.cumsum(occurs, dtype=np.int32) - 1).take(above), tuple((low + np.flatnonzero(occurs)).tolist())
            )
        _finite(column, name, where)
        blocks = [pd.unique(column[start : start + _BLOCK]) for start in range(0, len(column), _BLOCK)]
        distinct = np.unique(np.concatenate(blocks))
        distinct = distinct[distinct == distinct]
        _limit(len(distinct), name)
        levels = tuple(plain(value) for value in distinct.tolist())
        return Factor(match(column, levels, name, where).codes, levels)
    declared = column.dtype is not None
    column = column if declared else column.used()
    cells = [plain(value) for value in column.values]
    if not declared:
        cells = _read_text(column, cells, name, where) if strict else cells
    cells = _merge_spellings(cells)
    found = [cell for cell in dict.fromkeys(cells) if cell != ""]
    _limit(len(found), name)
    if not declared:
        answers = all(isinstance(level, str) and level.lower() in _TRUTH for level in found)
        found.sort(key=lambda level: (isinstance(level, str), str(level).lower() if answers else level))
    position = {level: code for code, level in enumerate(found)}
    codes = np.array([*(position.get(cell, -1) for cell in cells), -1], np.int32)[column.codes]
    factor = Factor(codes, tuple(found), declared)
    if strict and not declared:
        _refuse_case_twins(factor, name, where)
    return factor


def match(column: Stored | Factor, levels: Sequence[Level], name: str, where: Where) -> Factor:
    """A column as a factor with the given levels."""
    levels = tuple(map(plain, levels))
    _limit(len(levels), name)
    table, numbers, number_codes = _matcher(levels)
    if isinstance(column, Factor):
        if column.levels == levels:
            return Factor(column.codes, levels, True)
        column = Coded(column.codes, objects(column.levels))
    elif not isinstance(column, Coded):
        if (codes := _match_numbers(column, numbers, number_codes)) is not None:
            return Factor(codes, levels, True)
        column = as_codes(column)
    if len(column.values) > len(column):
        column = column.used()
    lookup = [table[cell] if cell in table else table.get(_key(cell), _UNSEEN) for cell in map(plain, column.values)]
    codes = np.array([*lookup, -1], np.int32)[column.codes]
    if _UNSEEN in lookup and codes.min() == _UNSEEN:
        row = int(codes.argmin())
        known = ", ".join(map(str, levels[:12])) + (", ..." if len(levels) > 12 else "")
        raise DataError(
            f"Column {name!r} has the value {plain(column.values[column.codes[row]])!r} at {where(row)}, "
            f"which is not one of its levels ({known})."
        )
    return Factor(codes, levels, True)


def _key(level: Level) -> Level:
    """What different spellings of one level have in common."""
    word = str(level).lower()
    if word in _TRUTH:
        return {"true": 1, "false": 0}.get(word, word)
    number = as_number(level)
    return level if number is None else number


@lru_cache(maxsize=64)
def _matcher(levels: tuple[Level, ...]) -> tuple[dict[Level, int], NDArray[np.float64], NDArray[np.int32]]:
    """The code of each spelling; and the numeric spellings in order, then NaN, with their codes."""
    names = [str(level) for level in levels]
    if len(set(names)) < len(names):
        raise DataError(f"The level {max(names, key=names.count)!r} is listed twice.")
    table: dict[Level, int] = {"": -1} | {level: code for code, level in enumerate(levels)}
    for code, level in enumerate(levels):
        table.setdefault(_key(level), code)
    numbers = sorted(key for key in table if not isinstance(key, str) and abs(key) < _EXACT)
    return table, np.array([*numbers, np.nan]), np.array([*(table[number] for number in numbers), -1], np.int32)


def _match_numbers(cells: NDArray[Any], numbers: NDArray[Any], codes: NDArray[np.int32]) -> NDArray[np.int32] | None:
    """The codes of numeric cells, or None if one has no level. Blocks keep the temporaries small."""
    result = np.empty(len(cells), np.int32)
    for start in range(0, len(cells), _BLOCK):
        block = np.asarray(cells[start : start + _BLOCK], np.float64)
        place = _places(numbers, block)
        unmatched = np.count_nonzero(numbers[place] != block)
        if unmatched and unmatched != np.count_nonzero(block != block):
            return None
        result[start : start + _BLOCK] = codes[place]
    return result


def _places(numbers: NDArray[Any], block: NDArray[Any]) -> NDArray[np.intp]:
    """`numbers.searchsorted(block)`. With few numbers, comparing all cells with each beats a search for each cell."""
    if len(numbers) > 32 or len(block) < 2000:
        return numbers.searchsorted(block)
    place = np.full(len(block), len(numbers) - 1, np.int8)
    for number in numbers[:-1]:
        place -= (block <= number).view(np.int8)
    return place.astype(np.intp)


def _read_text(column: Coded, cells: list[Level], name: str, where: Where) -> list[Level]:
    """Numbers if every value spells one, else text; a mixture that looks like a slip is refused."""
    numbers = [cell if cell == "" else as_number(cell) for cell in cells]
    if None not in numbers:
        read = [number for number in numbers if number is not None]
        if math.inf in read or -math.inf in read:
            _finite(np.array([*(number or 0 for number in read), 0], np.float64)[column.codes], name, where)
        padded = any(re.match(r"0\d", str(cell)) for cell in cells)
        if not (padded and len(set(read)) < len(set(cells))):  # "007" and "7" are different codes
            return read
        return [str(cell) for cell in cells]
    filled = np.array([cell != "" for cell in cells])
    text = np.array([number is None for number in numbers])
    numeric = filled & (~text | [bool(_DRESSED_NUMBER.fullmatch(str(cell))) for cell in cells])
    counts = np.bincount(column.codes + 1)[1:]
    if 2 * numeric.sum() > filled.sum() or 2 * counts[numeric].sum() > counts[filled].sum():
        row = int(np.append(text, False)[column.codes].argmax())
        raise DataError(
            f"Column {name!r} looks numeric, but has {cells[column.codes[row]]!r} at {where(row)}. Correct it, or "
            "read the file with missing=, decimal= or thousands=. If the values are categories, list them in "
            "levels= or make the column a pandas categorical."
        )
    words = "+" not in cells and any(len(str(cell)) > 1 for cell in cells if cell not in _SIGNS)
    for code, cell in enumerate(cells):
        if isinstance(cell, str) and (STRAY_MARK.fullmatch(cell) or (words and cell in _SIGNS)):
            raise DataError(
                f"Column {name!r} has {cell!r} at {where(int((column.codes == code).argmax()))}, which looks like a "
                f"mark for a missing value. If it is, blank it or read the file with missing={cell!r}. If it is a "
                f"category, make the column a pandas categorical, or read the file with missing={{{name!r}: []}}."
            )
    return [str(cell) for cell in cells]


def _merge_spellings(cells: list[Level]) -> list[Level]:
    """Where yes, no, true or false is written in more than one case, all its spellings become the lower-case one."""
    words = [cell.lower() for cell in set(cells) if isinstance(cell, str) and cell.lower() in _TRUTH]
    mixed = {word for word in words if words.count(word) > 1}
    return [cell.lower() if isinstance(cell, str) and cell.lower() in mixed else cell for cell in cells]


def _refuse_case_twins(factor: Factor, name: str, where: Where) -> None:
    seen: dict[str, int] = {}
    for code, level in enumerate(factor.levels):
        looks = " ".join(unicodedata.normalize("NFC", str(level)).casefold().split())
        twin = seen.setdefault(looks, code)
        if twin != code:
            first, second = (where(int((factor.codes == each).argmax())) for each in (twin, code))
            raise DataError(
                f"Column {name!r} has both {factor.levels[twin]!r} ({first}) and {level!r} ({second}). Spell them "
                "alike or, if they differ, list both in levels= or make the column a pandas categorical."
            )


def _refuse_dates(column: Coded, levels: list[Level], name: str, where: Where) -> None:
    if levels and (
        isinstance(column.values, pd.Index)
        or all(isinstance(level, str) and _DATE.fullmatch(level) for level in levels)
    ):
        row = int((column.codes >= 0).argmax())
        raise DataError(
            f"Column {name!r} holds dates or durations, such as {levels[column.codes[row]]} at {where(row)}. "
            f"To use it in a model, write days({name}), hour({name}), weekday({name}) or month({name})."
        )


def _finite(cells: NDArray[Any], name: str, where: Where) -> NDArray[Any]:
    if cells.dtype.kind == "f" and (infinite := np.isinf(cells)).any():
        raise DataError(f"Column {name!r} has an infinite value at {where(int(infinite.argmax()))}.")
    return cells


def _limit(count: int, name: str) -> None:
    if count > MAX_LEVELS:
        raise DataError(f"Column {name!r} has {count:,} different values; a discrete one may have {MAX_LEVELS:,}.")
