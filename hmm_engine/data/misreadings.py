"""Times that would be misread as they stand: dates that pass for numbers, and clocks that start again."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import DataError
from .steps import DAY, Step
from .times import Calendar

# Each clock's length, its highest reading, and the largest step at which a whole round of it is refused too, though
# sorting that leaves no gap. They count months, hours, weeks and days of the year; and then days of the month,
# minutes, two-digit years, and the minutes, digits and seconds of a day.
_NUMBERED = [
    *((length, length, 1) for length in (12, 24, 52, 53, 365, 366)),
    *((length, length, 0) for length in (28, 29, 30, 31, 60, 100, 1440, 2400, 86_400)),
]
_CLOCKED = [(DAY, DAY, DAY // 3), (DAY // 2, 13 * DAY // 24, DAY // 24), (365 * DAY, 365 * DAY, 31 * DAY)]
_UNDATED = np.datetime64("1900", "us").astype(np.int64)  # the year, and the day, of a format that has none


def refuse_restarts(
    ticks: NDArray[Any],
    calendar: Calendar,
    order: NDArray[np.intp],
    bounds: NDArray[np.int64],
    name: str,
    unit: Callable[[int], str],
    any_gaps: bool,
) -> None:
    """Rows that came in the order 51, 52, 1, 2 were in order already, and sorting them reversed the chain.

    The ticks are sorted within the runs that `bounds` marks, and `order` has the rows that they came from. Where
    the user allows `any_gaps`, numbers must start again at their very next step to count.
    """
    back = order[1:] < order[:-1]
    back[bounds[1:-1] - 1] = False
    seams = np.flatnonzero(back)
    runs = bounds.searchsorted(seams, "right") - 1
    firsts, lasts = bounds[runs], bounds[runs + 1] - 1
    rotated = (np.bincount(runs)[runs] == 1) & (order[lasts] < order[firsts])
    shuffled = len(np.unique(runs[~rotated]))
    firsts, lasts, seams = firsts[rotated], lasts[rotated], seams[rotated]
    usual = np.minimum(ticks[firsts + 1] - ticks[firsts], ticks[lasts] - ticks[lasts - 1]) * (lasts - firsts > 1)
    ends = _Ends(ticks[firsts], ticks[lasts], ticks[seams + 1] - ticks[seams], usual)
    found = _closes_a_round(ends, calendar, loosely=not any_gaps or calendar.kind != "number")
    if np.count_nonzero(found) > shuffled:  # among shuffled units, a few look so by chance
        first, last = firsts[found.argmax()], lasts[found.argmax()]
        late, early = (str(each).removeprefix("1900-01-01T") for each in calendar.names(ticks[[last, first]]))
        raise DataError(
            f"The time {name!r} of {unit(first)} runs up to {late} and then starts again at {early}, so sorting by it "
            "would reorder the occasions. Give whole dates (date_format='%y' reads two-digit years), or add the day "
            f"or year as in time=['day', {name!r}], or leave out time= to keep the rows' order. If {early} does come "
            "first, sort the rows."
        )


class _Ends(NamedTuple):
    """Of each run whose rows came as its later part and then its earlier one."""

    low: NDArray[Any]
    high: NDArray[Any]
    hole: NDArray[Any]  # the gap between the parts, once sorted
    usual: NDArray[Any]  # the gap between other rows, or 0


def _closes_a_round(ends: _Ends, calendar: Calendar, loosely: bool) -> NDArray[np.bool_]:
    """Whether the lowest time follows the highest on some clock: at the usual gap or, `loosely`, soon."""
    found, rounds = np.zeros(len(ends.low), bool), _NUMBERED if calendar.kind == "number" else _CLOCKED
    low, high = (each - _UNDATED * (calendar.kind == "date") for each in (ends.low, ends.high))
    for length, top, even in rounds if calendar.kind != "label" else ():
        gap = low + length - high
        soon = (gap <= np.minimum(ends.usual, length / 3)) | (loosely & (gap <= length / 6))
        closes = (soon & (gap < ends.hole)) | ((gap == ends.hole) & (gap <= even))
        found |= (low >= 0) & (high <= top) & (gap > 0) & closes
    return found


def skipped_weekdays(ticks: NDArray[Any], calendar: Calendar, step: Step) -> bool:
    """Whether daily times all but leave out the same days of every week, though they are no business days.

    Numbers count if they are dates as programs store them: days since 1900, 1960 or 1970, or Unix time.
    """
    if calendar.kind == "date" and step == Step(1, "day"):
        days = calendar.to_wall(ticks) // DAY
    elif calendar.kind == "number" and step.size in (1, 86_400, 86_400_000) and ticks.dtype.kind != "f":
        days = ticks // int(step.size)
    else:
        return False
    if calendar.kind == "number" and not _within(days, 7000, 60_000):
        return False
    counts = np.sort(np.bincount(pd.unique(days) % 7, minlength=7))
    return bool((counts[2] >= 4 and 10 * counts[1] <= counts[2]) or (counts[1] >= 10 and 10 * counts[0] <= counts[1]))


def disguised_dates(ticks: NDArray[Any]) -> bool:
    """Whether numbers are like 20211231, 202112, 20214, 2021.12, 2021.4, 12.2021 or 2021365, and cross into another
    month or year, where counting on would invent a gap or upset the order."""
    readings = []  # the year, the part of it, and how many parts a year may have
    if ticks.dtype.kind != "f":
        if (first := ticks.min()) < 19001:
            return _is_clock(ticks)
        if first >= 19000101:
            months, days = np.divmod(ticks, 100)
            return bool(np.ptp(months) and _within(days, 1, 31) and _is_date(*np.divmod(months, 100), 12))
        readings = [(*np.divmod(ticks, 1000), 366), (*np.divmod(ticks, 100), 53), (*np.divmod(ticks, 10), 4)]
    elif _within(ticks, 1, 13) or _within(ticks, 1900, 2101):
        fraction, whole = np.modf(ticks)
        readings = [(whole, 100 * fraction, 12), (whole, 10 * fraction, 4), (10_000 * fraction, whole, 12)]
    return any(np.ptp(years) > 0.5 and _is_date(years, parts, most) for years, parts, most in readings)


def _is_clock(ticks: NDArray[Any]) -> bool:
    """Like 850, 855, 900: several readings an hour, up to its end and never past it."""
    if not _within(ticks, 0, 2359):
        return False
    hours, minutes = np.divmod(pd.unique(ticks), 100)
    return bool(40 <= minutes.max() < 60 and np.count_nonzero(np.bincount(hours) > 2) > 1 and np.ptp(hours) > 1)


def _is_date(years: NDArray[Any], parts: NDArray[Any], most: int) -> bool:
    whole = all(np.allclose(each, np.rint(each), rtol=0, atol=1e-6) for each in (years, parts))
    return whole and _within(np.rint(years), 1900, 2100) and _within(np.rint(parts), 1, most)


def _within(values: NDArray[Any], low: int, high: int) -> bool:
    return bool(low <= values.min() and values.max() <= high)
