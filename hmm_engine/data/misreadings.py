"""Times that would be misread as they stand: dates that pass for numbers, and clocks that start again."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import DataError
from .steps import DAY
from .times import Calendar

# Days of the month, minutes, two-digit years and minutes or seconds of the day.
_ROUNDS = (28, 29, 30, 31, 60, 100, 1440, 2400, 86_400)
# Months, hours, weeks and days of the year. A whole round of these is refused too, though sorting it leaves no gap.
_TELLING_ROUNDS = (12, 24, 52, 53, 365, 366)
_UNDATED = np.datetime64("1900", "us").astype(np.int64)  # the year, and the day, of a format that has none


def refuse_restarts(
    ticks: NDArray[Any],
    calendar: Calendar,
    order: NDArray[np.intp],
    bounds: NDArray[np.int64],
    name: str,
    unit: Callable[[int], str],
) -> None:
    """Rows that came in the order 51, 52, 1, 2 were in order already, and sorting them reversed the chain.

    The ticks are sorted within the runs that `bounds` marks, and `order` has the rows that they came from.
    """
    back = order[1:] < order[:-1]
    back[bounds[1:-1] - 1] = False
    seams = np.flatnonzero(back)
    runs = bounds.searchsorted(seams, "right") - 1
    firsts, lasts = bounds[runs], bounds[runs + 1] - 1
    if (np.diff(runs) == 0).any() or (order[lasts] > order[firsts]).any():  # the rows are shuffled
        return
    found = _closes_a_round(ticks[firsts], ticks[lasts], ticks[seams + 1] - ticks[seams], calendar)
    if found.any():
        first, last = firsts[found.argmax()], lasts[found.argmax()]
        late, early = (str(each).removeprefix("1900-01-01T") for each in calendar.names(ticks[[last, first]]))
        raise DataError(
            f"The time {name!r} of {unit(first)} runs up to {late} and then starts again at {early}, so sorting by it "
            "would reorder the occasions. Give whole dates (date_format='%y' reads two-digit years), or add the day "
            f"or year as in time=['day', {name!r}], or leave out time= to keep the rows' order. If {early} does come "
            "first, sort the rows or give step=."
        )


def _closes_a_round(low: NDArray[Any], high: NDArray[Any], hole: NDArray[Any], calendar: Calendar) -> NDArray[np.bool_]:
    """Whether `low` follows soon after `high` on some clock. `hole` is the gap that sorting leaves instead."""
    found = np.zeros(len(low), bool)
    if calendar.kind == "number":
        rounds = [(length, max(length // 10, 1)) for length in (*_ROUNDS, *_TELLING_ROUNDS)]
    else:
        rounds = [(DAY, DAY // 4), (365 * DAY, 62 * DAY)] if calendar.kind != "label" else []
        low, high = (each - _UNDATED * (calendar.kind == "date") for each in (low, high))
    for length, soon in rounds:
        gap = low + length - high
        whole = (gap == hole) & (length not in _ROUNDS)
        found |= (low >= 0) & (high <= length) & (gap > 0) & (gap <= soon) & ((gap < hole) | whole)
    return found


def numbered_weekdays(ticks: NDArray[Any]) -> bool:
    """Whether numbers are dates as spreadsheets and statistical programs count them, with no weekend among them."""
    if ticks.dtype.kind == "f" or not _within(ticks, 7000, 60_000) or np.ptp(ticks) < 21:
        return False
    counts = np.bincount(ticks % 7, minlength=7)
    return bool((counts == 0).sum() == 2 and ((counts == 0) & np.roll(counts == 0, 1)).any())


def disguised_dates(ticks: NDArray[Any]) -> bool:
    """Whether numbers are like 20211231, 202112, 20214, 2021.12, 2021.4 or 12.2021, and cross into another month or
    year, where counting on would invent a gap or upset the order."""
    readings = []  # the year, the part of it, and how many parts a year may have
    if ticks.dtype.kind != "f":
        if (first := ticks.min()) < 19001:
            return False
        if first >= 19000101:
            months, days = np.divmod(ticks, 100)
            return bool(np.ptp(months) and _within(days, 1, 31) and _is_date(*np.divmod(months, 100), 12))
        readings = [(*np.divmod(ticks, 100), 53), (*np.divmod(ticks, 10), 4)]
    elif _within(ticks, 1, 13) or _within(ticks, 1900, 2101):
        fraction, whole = np.modf(ticks)
        readings = [(whole, 100 * fraction, 12), (whole, 10 * fraction, 4), (10_000 * fraction, whole, 12)]
    return any(np.ptp(years) > 0.5 and _is_date(years, parts, most) for years, parts, most in readings)


def _is_date(years: NDArray[Any], parts: NDArray[Any], most: int) -> bool:
    whole = all(np.allclose(each, np.rint(each), rtol=0, atol=1e-6) for each in (years, parts))
    return whole and _within(np.rint(years), 1900, 2100) and _within(np.rint(parts), 1, most)


def _within(values: NDArray[Any], low: int, high: int) -> bool:
    return bool(low <= values.min() and values.max() <= high)
