"""The grid of a panel: all occasions, unit after unit, with the skipped ones inserted."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import DataError
from .columns import Level
from .steps import TOLERANCE, Step, advance, count_steps
from .times import Calendar, disguised_dates

# One gap may skip MAX_GAP occasions, or 100 for each row of the longest unit if that is more.
MAX_GAP = 10_000
# All gaps together may skip MAX_INSERTED occasions, or 10 for each row if that is more.
MAX_INSERTED = 10_000_000


class Grid(NamedTuple):
    bounds: NDArray[np.int64]  # where each unit starts on the grid, then the end
    slots: NDArray[np.int64] | None = None  # the grid row of each given row; None without gaps
    ticks: NDArray[Any] | None = None  # the time of each given row; None where occasions are only counted
    calendar: Calendar = Calendar()
    step: Step | None = None
    explicit: bool = False  # the step is the user's

    @property
    def given_bounds(self) -> NDArray[np.int64]:
        """Where each unit starts among the given rows, then the end."""
        return self.bounds if self.slots is None else self.slots.searchsorted(self.bounds)

    def unit_of(self, rows: Any) -> Any:
        return self.bounds.searchsorted(rows, "right") - 1

    def ticks_at(self, rows: NDArray[Any] | None = None) -> NDArray[Any]:
        """The time of grid rows, or of all."""
        if self.ticks is None:
            return positions(self.bounds) if rows is None else rows - self.bounds[self.unit_of(rows)]
        if self.slots is None or self.step is None:
            return self.ticks if rows is None else self.ticks[rows]
        rows = np.arange(self.bounds[-1]) if rows is None else rows
        before = self.slots.searchsorted(rows, "right") - 1
        counts = rows - self.slots[before]
        moved = advance(self.ticks, self.given_bounds, before, counts, self.calendar, self.step)
        return np.where(counts > 0, moved, self.ticks[before])

    def distinct_ticks(self, rows: NDArray[Any] | None = None) -> tuple[NDArray[Any], NDArray[Any]]:
        """Codes into the ascending times of grid rows, and those times."""
        ticks = self.ticks_at(rows)
        if self.ticks is None and rows is None:
            return ticks, np.arange(np.diff(self.bounds).max())
        codes, distinct = pd.factorize(ticks, sort=True)
        if ticks.dtype.kind != "f":
            return codes, distinct
        slack = 0 if self.step is None else TOLERANCE * self.step.size
        new = np.diff(distinct, prepend=-np.inf) > slack  # 0.1 + 0.2 and 0.3 are one time
        return (np.cumsum(new) - 1)[codes], np.array(self.calendar.names(distinct[new]), np.float64)

    def time_name(self, row: int) -> Level:
        return self.calendar.names(self.ticks_at(np.array([row])))[0]

    def spread(self, cells: NDArray[Any], fill: float) -> NDArray[Any]:
        """Cells of the given rows on the grid. Cells that already cover the grid stay as they are."""
        if self.slots is None or len(cells) == self.bounds[-1]:
            return cells
        result = np.full(self.bounds[-1], fill, cells.dtype)
        result[self.slots] = cells
        return result

    def given(self, column: Any) -> Any:
        """The opposite of `spread`."""
        return column if self.slots is None or len(column) == len(self.slots) else column[self.slots]


def offsets(lengths: NDArray[Any]) -> NDArray[np.int64]:
    """The bounds of runs with these lengths."""
    bounds = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=bounds[1:])
    return bounds


def positions(bounds: NDArray[np.int64]) -> NDArray[np.int64]:
    """Each row's place in its run, from 0."""
    result = np.ones(bounds[-1], np.int64)
    result[0] = 0
    result[bounds[1:-1]] = 1 - np.diff(bounds[:-1])
    return np.cumsum(result, out=result)


def lay_out(
    bounds: NDArray[np.int64], ticks: NDArray[Any], calendar: Calendar, step: Step | None, unit: Callable[[int], str]
) -> Grid:
    """The grid of sorted rows that `bounds` cuts into units. `unit` names a unit by its position."""
    if len(ticks) == len(bounds) - 1:
        return Grid(bounds, None, ticks, calendar, step, step is not None)
    within = np.ones(len(ticks) - 1, bool)
    within[bounds[1:-1] - 1] = False
    earlier, later = (ticks[:-1], ticks[1:]) if len(bounds) == 2 else (ticks[:-1][within], ticks[1:][within])

    def pair(which: Any) -> tuple[str, Level, Level]:
        row = np.flatnonzero(within)[which]
        first, second = calendar.names(ticks[row : row + 2])
        return unit(int(bounds.searchsorted(row, "right")) - 1), first, second

    same = earlier == later if ticks.dtype.kind != "f" else later - earlier <= 4 * np.spacing(np.abs(later))
    if same.any():
        who, time, _ = pair(same.argmax())
        raise DataError(
            f"There is more than one row for {who}, time {time}. Remove the duplicate, or name the columns that tell "
            "the sequences apart in id=."
        )
    explicit = step is not None
    step, counts = count_steps(earlier, later, calendar, step)
    even = counts is None or (counts == 1).all()
    if not explicit and calendar.kind == "number" and (ticks.dtype.kind == "f" or not even) and disguised_dates(ticks):
        who, first, second = pair((later - earlier).argmax())
        raise DataError(
            f"The times look like dates written as digits: {who} goes from {first} to {second}. Convert them to dates "
            "(Panel.read takes a date_format= such as '%Y%m%d' or '%m.%Y'), or give step= if they are plain numbers."
        )
    if counts is None or even:
        return Grid(bounds, None, ticks, calendar, step, explicit)
    if counts.min() < 1:
        who, first, second = pair(counts.argmin())
        raise DataError(
            f"The step of {step.public}{'' if explicit else ' (the commonest gap)'} does not divide the gap from time "
            f"{first} to {second} in {who}. Give a step= that divides every gap, round the times to their "
            "occasions, or sort the rows and leave out time= to take them as consecutive occasions."
        )
    longest, total = counts.max() - 1, counts.sum(dtype=np.float64) - len(counts)
    one, together = max(MAX_GAP, 100 * np.diff(bounds).max()), max(MAX_INSERTED, 10 * len(ticks))
    if longest > one or total > together:
        who, first, second = pair(counts.argmax())
        raise DataError(
            f"With a step of {step.public}, {who} skips {longest:,.0f} occasions from time {first} to {second}, and "
            f"all gaps skip {total:,.0f}; the limits for these data are {one:,} and {together:,}. Is a time mistyped? "
            "If not, make the stretches separate units, or leave out time=."
        )
    jumps = np.ones(len(ticks) - 1, np.int64)
    jumps[within] = counts
    slots = offsets(jumps)
    return Grid(np.append(slots[bounds[:-1]], slots[-1] + 1), slots, ticks, calendar, step, explicit)
