"""The step between occasions: reading it, finding it, counting it and taking it."""

import datetime
import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import DataError
from .columns import as_number, plain
from .times import Calendar

TOLERANCE = 0.005  # the part of a step by which fractional times may be off through rounding
DAY = 86_400_000_000
_MONTH = 30.436875 * DAY

_UNITS = {
    "year": (12, "month"),
    "quarter": (3, "month"),
    "month": (1, "month"),
    "week": (7, "day"),
    "day": (1, "day"),
    "business day": (1, "business day"),
    "hour": (3_600_000_000, "microsecond"),
    "minute": (60_000_000, "microsecond"),
    "second": (1_000_000, "microsecond"),
    "millisecond": (1000, "microsecond"),
    "microsecond": (1, "microsecond"),
}
_SHORT = {"w": "week", "d": "day", "h": "hour", "min": "minute", "s": "second"}


@dataclass(frozen=True)
class Step:
    size: int | float
    unit: str = ""  # "month", "day", "business day", "microsecond", "row", "continuous", or nothing for plain numbers

    @property
    def public(self) -> int | float | str:
        """The step as users read and write it."""
        for word, (size, unit) in _UNITS.items():
            if unit == self.unit and self.size % size == 0 and word not in ("quarter", "week"):
                count = self.size // size
                if (count, unit) == (1, "business day"):
                    return word
                return f"{count} {word}" + "s" * (count != 1)
        return self.unit if self.unit in ("row", "continuous") else self.size

    @property
    def elapsed(self) -> "Step":
        """With days as 24 hours."""
        return Step(self.size * DAY, "microsecond") if self.unit == "day" else self

    def same_as(self, other: "Step | None") -> bool:
        if other is None:
            return False
        one, two = self.elapsed, other.elapsed
        slack = TOLERANCE if isinstance(one.size + two.size, float) else 0
        return one.unit == two.unit and abs(one.size - two.size) <= slack * one.size


ROW = Step(1, "row")  # times only order the rows
CONTINUOUS = Step(1, "continuous")  # any time may pass between them
UNGRIDDED = ROW, CONTINUOUS


def read_step(step: Any, calendar: Calendar) -> Step:
    """A user's step, checked against the kind of times."""
    found = _parse(step)
    if found == CONTINUOUS and calendar.kind == "label":
        raise DataError("The times are labels, so they do not say how much time passes. Give numbers or dates.")
    if found in UNGRIDDED:
        return found
    if found is None or not 0 < found.size < 2**62:
        raise DataError(
            f"step= must be a positive number, or a text such as '7 days', 'business day', 'row' or 'continuous', "
            f"not {step!r}."
        )
    if calendar.kind in ("number", "label") and found.unit:
        raise DataError(f"The step {step!r} is for dates, but the times are {calendar.kind}s.")
    if calendar.kind in ("date", "duration") and not found.unit:
        raise DataError(f"The times are {calendar.kind}s, so the step needs a unit, as in '{step} days'.")
    if (calendar.kind == "duration" and found.unit in ("month", "business day")) or (
        calendar.kind == "label" and found.size % 1
    ):
        raise DataError(f"The times are {calendar.kind}s, which cannot move by a step of {step!r}.")
    return found.elapsed if calendar.kind == "duration" else found


def _parse(step: Any) -> Step | None:
    if isinstance(step, datetime.timedelta | np.timedelta64):
        size = pd.Timedelta(step) // pd.Timedelta(microseconds=1)
        return Step(size, "microsecond") if size % DAY else Step(size // DAY, "day")
    number = as_number(plain(step))
    if number is not None:
        return None if isinstance(number, bool | str) else Step(number)
    if (text := str(step).strip().lower()) in ("row", "continuous"):
        return Step(1, text)
    parts = re.fullmatch(r"(\d+)?\s*([a-z]+(?: [a-z]+)?)", text)
    if parts is None or (word := _SHORT.get(parts[2], parts[2].removesuffix("s"))) not in _UNITS:
        return None
    size, unit = _UNITS[word]
    return Step(int(parts[1] or 1) * size, unit)


def count_steps(
    earlier: NDArray[Any], later: NDArray[Any], calendar: Calendar, step: Step | None
) -> tuple[Step, NDArray[Any] | None]:
    """The step (the commonest gap, unless given) and how many of it lie between each pair of ticks.

    The count is 0 where the step does not divide the gap. None stands for counts that are all 1.
    """
    if calendar.kind == "date" and (step is None or step.unit != "microsecond"):
        walls = calendar.to_wall(earlier), calendar.to_wall(later)
        days = (walls[1] - walls[0]) // DAY
        likely = [
            unit for unit, least in (("month", 28), ("day", 1)) if 2 * np.count_nonzero(days >= least) > len(days)
        ]
        for unit in likely if step is None else (step.unit,):
            gaps, whole = _calendar_gaps(*walls, unit)
            if step is None and 2 * whole.sum() > len(whole):
                step = Step(_commonest(gaps[whole]), unit)
                if unit == "day" and _only_weekends_are_skipped(*walls, gaps):
                    return count_steps(earlier, later, calendar, Step(1, "business day"))
            if step is not None and (unit != "day" or whole.all()):
                return step, _divide(np.where(whole, gaps, 0), step.size)
            if step is not None:  # days of 24 hours may still fit where daylight saving shifts the clock
                step = step.elapsed
                break
    gaps = later - earlier
    if step is None:
        size = 1 if calendar.kind == "label" else _commonest(gaps)
        step = Step(size, "microsecond" if calendar.kind in ("date", "duration") else "")
    return step, _divide(gaps, step.size)


def _only_weekends_are_skipped(earlier: NDArray[Any], later: NDArray[Any], days: NDArray[Any]) -> bool:
    """Whether dates are daily, pass a weekend and never fall on one."""
    if days.max() < 3:
        return False
    gaps, whole = _calendar_gaps(earlier, later, "business day")
    return bool(whole.all() and _commonest(gaps) == 1 and (gaps < days).any())


def _business_days(wall: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """Business days since the Monday before 1970, and whether each date is one."""
    weeks, weekday = np.divmod(wall // DAY + 3, 7)
    return 5 * weeks + weekday, weekday < 5


def _calendar_gaps(earlier: NDArray[Any], later: NDArray[Any], unit: str) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """Gaps in days, business days or months, and whether each is a whole number of them."""
    days = (elapsed := later - earlier) // DAY
    whole = (days * DAY == elapsed) & (days > 0)
    if unit == "day":
        return days, whole
    if unit == "business day":
        (first, open1), (second, open2) = _business_days(earlier), _business_days(later)
        return second - first, whole & open1 & open2
    (month1, day1, last1), (month2, day2, last2) = _month_and_day(earlier), _month_and_day(later)
    same_day = (day1 == day2) | ((day1 < day2) & last1) | ((day2 < day1) & last2)  # a short month ends early
    return month2 - month1, whole & same_day & (month2 > month1)


def _month_and_day(wall: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any], NDArray[np.bool_]]:
    """Months since 1970, days since the first of the month, and whether the day is the month's last."""
    days = wall // DAY
    if 2 * np.ptp(days) + 2 < len(days):  # a panel repeats its dates, and NumPy's calendar is slow
        first = days.min()
        months, day, last = _month_and_day(np.arange(first, days.max() + 1) * DAY)
        return months[days - first], day[days - first], last[days - first]
    months = days.view("M8[D]").astype("M8[M]").view(np.int64)
    return months, days - _first_day(months), days + 1 == _first_day(months + 1)


def _first_day(months: NDArray[Any]) -> NDArray[Any]:
    return months.view("M8[M]").astype("M8[D]").view(np.int64)


def _commonest(gaps: NDArray[Any]) -> int | float:
    """The commonest gap, and the smallest if several are. Fractional gaps that nearly agree count as one."""
    if gaps.dtype.kind != "f":
        if gaps.min() == gaps.max():
            return int(gaps[0])
        sizes, counts = np.unique(gaps, return_counts=True)
        return int(sizes[counts.argmax()])
    gaps = np.sort(gaps)
    ends = gaps.searchsorted(gaps * (1 + TOLERANCE), "right")
    first = int((ends - np.arange(len(gaps))).argmax())
    alike = gaps[first : ends[first]]
    size = float(alike.mean())
    noise = max(float(alike[-1] - alike[0]) / math.sqrt(len(alike)), 1e-10 * size)
    short = next(near for digits in range(17) if abs((near := float(f"{size:.{digits}e}")) - size) <= noise)
    return int(short) if short.is_integer() else short


def _divide(gaps: NDArray[Any], size: int | float) -> NDArray[Any] | None:
    if gaps.min() == gaps.max() == size:
        return None
    if gaps.dtype.kind != "f" and isinstance(size, int):
        counts = gaps // size
        counts[counts * size != gaps] = 0
        return counts
    ratio = gaps / size
    counts = np.rint(ratio)
    counts[np.abs(ratio - counts) > TOLERANCE] = 0
    return counts


def steps_between(earlier: NDArray[Any], later: NDArray[Any], calendar: Calendar, step: Step) -> NDArray[Any]:
    """How many steps lie between pairs of ticks, with the fraction. A weekend is no number of business days."""
    if step.unit in ("", "microsecond"):
        return (later - earlier) / step.size
    earlier, later = calendar.to_wall(earlier), calendar.to_wall(later)
    if step.unit != "business day":
        return (later - earlier) / (step.size * (DAY if step.unit == "day" else _MONTH))
    (first, open1), (second, open2) = _business_days(earlier), _business_days(later)
    return np.where(open1 & open2, (second - first + (later % DAY - earlier % DAY) / DAY) / step.size, 0.5)


def unit_of_time(calendar: Calendar) -> int:
    """In ticks: what a rate is per."""
    return DAY if calendar.kind in ("date", "duration") else 1


def advance(
    ticks: NDArray[Any], bounds: NDArray[Any], rows: NDArray[Any], counts: NDArray[Any], calendar: Calendar, step: Step
) -> NDArray[Any]:
    """The ticks `counts` steps after `ticks[rows]`. `bounds` cuts the ticks into units."""
    if step == CONTINUOUS:
        return ticks[rows] + counts * unit_of_time(calendar)
    if step.unit in ("", "microsecond", "row"):
        return ticks[rows] + counts * step.size
    wall = calendar.to_wall(ticks)
    if step.unit == "day":
        return calendar.from_wall(wall[rows] + counts * step.size * DAY)
    if step.unit == "business day":
        weeks, weekday = np.divmod(_business_days(wall[rows])[0] + counts * step.size, 5)
        return calendar.from_wall((7 * weeks + weekday - 3) * DAY + wall[rows] % DAY)
    months, days, last = _month_and_day(wall)
    # A unit keeps to its day of the month, which a short month hides.
    day = 30 if last.all() else np.maximum.reduceat(days, bounds[:-1])[bounds.searchsorted(rows, "right") - 1]
    months = months[rows] + counts * step.size
    dates = np.minimum(_first_day(months) + day, _first_day(months + 1) - 1)
    return calendar.from_wall(dates * DAY + wall[rows] % DAY)
