"""Ids and times that the parser left as bytes of one width, which spares making a Python object of each."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..data.storage import Coded, Stored, objects

PLAIN_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?")


def from_bytes(cells: NDArray[np.bytes_], dates: bool) -> Stored | None:
    """Whole numbers or, if wanted, `dates`, where all cells are plain ones; else text. None if one was cut short."""
    words = cells.view(np.uint64).reshape(len(cells), cells.itemsize // 8)
    if cells.view(np.uint8)[cells.itemsize - 1 :: cells.itemsize].any():
        return None
    if dates and (found := _plain_dates(cells)) is not None:
        return Coded(np.arange(len(cells), dtype=np.int32), found)
    new = np.zeros(len(cells), bool)
    new[:1] = True
    for word in words.T:
        new[1:] |= word[1:] != word[:-1]
    starts = np.flatnonzero(new)
    heads, lengths = cells[starts], np.diff(starts, append=len(cells))
    if (numbers := _plain_numbers(heads)) is not None:
        return np.repeat(numbers, lengths)
    codes, distinct = pd.factorize(heads.astype(object))
    return Coded(np.repeat(codes.astype(np.int32), lengths), objects(list(map(bytes.decode, distinct))))


def _plain_numbers(cells: NDArray[np.bytes_]) -> NDArray[np.int64] | None:
    """Digit by digit, if there is nothing but digits, no leading zero and no overflow."""
    letters, numbers = cells.view(np.uint8).reshape(len(cells), cells.itemsize), np.zeros(len(cells), np.int64)
    for place in range(min(cells.itemsize, 19)):
        digits = letters[:, place] - np.uint8(ord("0"))
        there = digits != 256 - ord("0")
        if place and not there.any():
            return numbers
        empty = place == 0 and not there.all()
        padded = place == 1 and (numbers[there] == 0).any()
        if empty or padded or (digits[there] > 9).any():
            break
        numbers = numbers * 10 + digits if there.all() else np.where(there, numbers * 10 + digits, numbers)
    return None


def _plain_dates(cells: NDArray[np.bytes_]) -> pd.DatetimeIndex | None:
    """If all are punctuated like the first, and that is a date such as 2021-08-31 or 2021-08-31 09:30."""
    if not len(cells) or not PLAIN_DATE.fullmatch(first := cells[0].decode()):
        return None
    letters = cells.view(np.uint8).reshape(len(cells), cells.itemsize)
    marks = [len(first), *(place for place, letter in enumerate(first) if not letter.isdigit())]
    if any((letters[:, place] != letters[0, place]).any() for place in marks):
        return None
    try:
        return pd.DatetimeIndex(cells.astype("M8[us]"))
    except ValueError:
        return None
