"""Times as plain numbers, called ticks, and the calendar that turns ticks back into times."""

import datetime
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import DataError
from .columns import Level, Where, as_number, plain
from .storage import Coded, Stored, is_missing, is_single, objects

_ISO = re.compile(r"\d{4}-\d\d|\d{4}([-/])\d\d?\1\d\d?([T ]\d\d?:[\d:.]+(?P<offset>Z| ?[-+]\d\d(:?\d\d)?)?)?")
_QUARTER = re.compile(r"\d{4}-?Q[1-4]")
_CLOCK = re.compile(r"(\d+ days? )?\d+:[0-5]\d(?P<seconds>:[0-5]\d(\.\d+)?)?")
_HOUR = 3_600_000_000
DATE_PARTS = ("hour", "weekday", "yday", "month", "year", "days")
_COUNTED = re.compile(r"([^\W\d]+[ _]?)(\d+)")


@dataclass(frozen=True)
class Calendar:
    """A tick is the number itself, a label's position, or microseconds: of a duration, or since 1970 in UTC."""

    kind: Literal["number", "label", "date", "duration"] = "number"
    zone: Any = None
    period: Any = None  # the frequency, if the dates are the starts of periods
    labels: tuple[Level, ...] = ()
    single: bool = False  # the numbers came in single precision

    def render(self, ticks: NDArray[Any]) -> pd.Index:
        """Ticks as the times that users see."""
        if self.kind == "number":
            return pd.Index(ticks)
        if self.kind == "label":
            beyond = [f"{self.labels[-1]}+{n + 1}" for n in range(ticks.max(initial=0) + 1 - len(self.labels))]
            return pd.CategoricalIndex(pd.Categorical.from_codes(ticks, [*self.labels, *beyond], ordered=True))
        if self.kind == "duration":
            return pd.TimedeltaIndex(ticks.view("m8[us]"))
        dates = pd.DatetimeIndex(ticks.view("M8[us]"))
        if self.period is not None:
            return dates.to_period(self.period)
        return dates if self.zone is None else dates.tz_localize("UTC").tz_convert(self.zone)

    def names(self, ticks: NDArray[Any]) -> list[Level]:
        """Ticks as levels, free of the rounding noise of floats."""
        if ticks.dtype.kind == "f":
            return [plain(float(f"{tick:.15g}")) for tick in ticks.tolist()]
        return [plain(time) for time in self.render(ticks).tolist()]

    def to_wall(self, ticks: NDArray[Any]) -> NDArray[Any]:
        """What local clocks show. Days and months are counted on these, whatever daylight saving does."""
        return ticks if self.zone is None else _microseconds(self.render(ticks).tz_localize(None))

    def from_wall(self, wall: NDArray[Any]) -> NDArray[Any]:
        if self.zone is None:
            return wall
        dates = pd.DatetimeIndex(wall.view("M8[us]"))
        summer = np.ones(len(wall), bool)
        return _microseconds(dates.tz_localize(self.zone, ambiguous=summer, nonexistent="shift_forward"))


def read_times(column: Stored, name: str, where: Where) -> tuple[NDArray[Any], Calendar]:
    """The ticks (int64, or float64 if some are fractional) and the calendar of a time column."""
    if (missing := is_missing(column)).any():
        raise DataError(f"The time {name!r} is missing at {where(int(missing.argmax()))}.")
    if not isinstance(column, Coded):
        return _number_ticks(column, name, where), Calendar(single=is_single(column))
    if column.dtype is not None and column.dtype.ordered:
        return column.codes.astype(np.int64), Calendar("label", labels=tuple(map(plain, column.values)))
    column = column.used()
    times = column.values
    if not isinstance(times, pd.Index):
        times = _parse(times, name, lambda value: where(int((column.codes == value).argmax())))
    if isinstance(times, pd.PeriodIndex):
        return _microseconds(times.to_timestamp())[column.codes], Calendar("date", period=times.freq)
    if isinstance(times, pd.DatetimeIndex):
        return _microseconds(times)[column.codes], Calendar("date", zone=times.tz)
    if isinstance(times, pd.TimedeltaIndex):
        return _microseconds(times)[column.codes], Calendar("duration")
    return _number_ticks(times[column.codes], name, where), Calendar()


def counted(labels: Sequence[Any]) -> list[int] | None:
    """The numbers of labels such as T1 and T10, if they all have the same word."""
    found = [match for label in labels if (match := _COUNTED.fullmatch(str(label)))]
    alike = len(found) == len(labels) and len({match[1] for match in found}) == 1
    return [int(match[2]) for match in found] if alike else None


def date_part(ticks: NDArray[Any], calendar: Calendar, part: str, name: str) -> NDArray[np.float64]:
    """One of `DATE_PARTS`, on the local clock."""
    if calendar.kind != "date" and (calendar.kind != "duration" or part not in ("hour", "days")):
        raise DataError(f"{part}({name}) needs dates, but {name!r} holds {calendar.kind}s.")
    wall = calendar.to_wall(ticks)
    if part in ("hour", "days"):
        return wall % (24 * _HOUR) / _HOUR if part == "hour" else wall / (24 * _HOUR)
    dates = pd.DatetimeIndex(wall.view("M8[us]"))
    return getattr(dates, {"yday": "day_of_year", "weekday": "day_of_week"}.get(part, part)).to_numpy(np.float64)


def _uniform_dates(texts: NDArray[Any]) -> pd.DatetimeIndex | None:
    """The dates, if all are written like the first, with the year first and no offset. This is the quick way."""
    first = texts[0]
    if not (set(map(type, texts)) == {str} and (found := _ISO.fullmatch(first)) and not found["offset"]):
        return None
    codes = iter(["%Y", "%m", "%d", "%H", "%M", "%S", "%f"])
    try:
        dates = pd.to_datetime(texts, format=re.sub(r"\d+", lambda _: next(codes, "?"), first), cache=False)
    except ValueError:
        return None
    return None if dates.hasnans else dates


def _microseconds(times: pd.Index) -> NDArray[np.int64]:
    return times.as_unit("us").asi8


def _number_ticks(numbers: NDArray[Any], name: str, where: Where) -> NDArray[Any]:
    if numbers.dtype.kind in "biu":
        return np.asarray(numbers, np.int64)
    numbers = np.asarray(numbers, np.float64)
    if (infinite := np.isinf(numbers)).any():
        raise DataError(f"The time {name!r} is infinite at {where(int(infinite.argmax()))}.")
    whole = max(numbers.max(), -numbers.min()) < 2**53 and (numbers == np.rint(numbers)).all()
    return numbers.astype(np.int64) if whole else numbers


def _parse(values: NDArray[Any], name: str, where: Where) -> Any:
    """Distinct text or Python objects as numbers, dates, durations or periods."""
    if all(isinstance(value, datetime.timedelta) for value in values):
        return pd.TimedeltaIndex(values)
    if all(isinstance(value, datetime.time) for value in values):
        return pd.to_timedelta([value.isoformat() for value in values])
    if (dates := _uniform_dates(values)) is not None:
        return dates
    cells = [plain(value) for value in values]
    numbers = [as_number(cell) for cell in cells]
    if None not in numbers:
        return np.array(numbers)
    texts = [str(cell) for cell in cells]
    if waves := counted(texts):
        return np.array(waves)
    if all(_QUARTER.fullmatch(text) for text in texts):
        return pd.PeriodIndex(texts, freq="Q")
    if all(clocks := [_CLOCK.fullmatch(text) for text in texts]):
        return pd.to_timedelta([each[0] + ":00" * (not each["seconds"]) for each in clocks if each])
    if 2 * numbers.count(None) <= len(numbers):
        bad = numbers.index(None)
    else:
        dates = _iso_dates(texts)
        if not dates.hasnans:
            return dates
        bad = int(dates.isna().argmax())
    if not texts[bad]:
        raise DataError(f"The time {name!r} is missing at {where(bad)}.")
    raise DataError(
        f"The time {name!r} has {texts[bad]!r} at {where(bad)}. Times must be all numbers, all like T1 and T2, all "
        "dates written as 2021-08-31, all like 09:30, or an ordered categorical. Day and month are never guessed: "
        "convert other dates with pandas.to_datetime, or give Panel.read a date_format= such as '%d/%m/%Y'."
    )


def _iso_dates(texts: list[str]) -> pd.DatetimeIndex:
    """NaT for any text that is not a date with the year first."""
    found = [_ISO.fullmatch(text) for text in texts]
    offsets = [match and match["offset"] for match in found]
    local = [
        text.removesuffix(end or "").replace("/", "-") if ok else None for text, ok, end in zip(texts, found, offsets)
    ]
    wall = pd.to_datetime(objects(local), format="ISO8601", errors="coerce")
    if wall.hasnans or not any(offsets) or (wall == wall.normalize()).all():
        return wall
    zoned = [text if offset else None for text, offset in zip(texts, offsets)]
    return pd.to_datetime(objects(zoned), format="ISO8601", errors="coerce", utc=True)
