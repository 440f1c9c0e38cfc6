"""From sorted rows to their grid: how many occasions lie between each row and the next, and whether that can be."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import DataError
from .cycles import Cycle, least_step
from .grid import Grid, offsets, step_text
from .misreadings import disguised_dates, skipped_weekdays
from .snapping import snap
from .steps import CONTINUOUS, ROW, UNGRIDDED, Step, count_steps, read_step

# One gap may skip MAX_GAP occasions, or 100 for each row of the longest unit if that is more.
MAX_GAP = 10_000
# All gaps together may skip MAX_INSERTED occasions, or 10 for each row if that is more.
MAX_INSERTED = 10_000_000
# Under a step that was only found, this many occasions may be inserted anyway, and so many for each given row.
_FEW, _SPARSEST, _SPARSEST_NUMBERED = 10, 3, 0.5


def with_step(rows: Grid, step: Any) -> Grid:
    """Rows that are not laid out yet, with a user's step. With several time columns it may list the inner values."""
    listed: Any = ()
    if isinstance(step, tuple | list) and len(step) > 1:
        if rows.cycle is None:
            raise DataError(
                f"The step {step_text(tuple(step))} is for several time columns, as in time=['day', 'beep']."
            )
        step, *listed = step
    if listed and rows.cycle is not None and rows.places is not None:
        columns = rows.cycle.columns(rows.places)
        cycle = Cycle.listing(rows.cycle.names, listed, [calendar for _, calendar in columns])
        rows = rows._replace(cycle=cycle, places=cycle.places(columns))
    return rows._replace(step=read_step(step, rows.calendar), explicit=True)


def regridded(grid: Grid, step: Any, unit: Callable[[int], str]) -> Grid:
    """A grid under a model's step; the same object if it has that already."""
    if step is None or grid.ticks is None or step == grid.public_step:
        return grid
    ticks = grid.ticks if grid.recorded is None else grid.recorded
    rows = with_step(grid.without_gaps._replace(ticks=ticks, recorded=None), step)
    assert rows.step is not None
    if rows.cycle is not None and rows.step != ROW and not isinstance(step, tuple | list):
        raise DataError(f"The data have several time columns, but the model has one, with a step of {step!r}.")
    if rows.step.same_as(grid.step) and rows.cycle is grid.cycle:
        return grid
    if grid.explicit and grid.step is not None and not rows.step.same_as(grid.step):
        raise DataError(f"The data were given step={grid.step.public!r}, but the model's step is {rows.step.public!r}.")
    try:
        return lay_out(rows, unit)._replace(explicit=grid.explicit)
    except DataError as error:
        raise DataError(f"The data do not fit the model's step. {str(error).partition(' Give a')[0]}") from None


def lay_out(rows: Grid, unit: Callable[[int], str]) -> Grid:
    """The grid of sorted rows, which come as a grid without gaps. `unit` names a unit by its position."""
    if rows.bounds[-1] == len(rows.bounds) - 1:
        return rows if rows.step or rows.cycle is None else rows._replace(step=least_step(rows.calendar))
    gaps = _Gaps(rows, unit)
    if rows.step == CONTINUOUS and rows.cycle is not None:
        raise DataError("step='continuous' takes one time column. Join the columns into one time.")
    if rows.step in UNGRIDDED:
        return rows
    rows, counts = gaps.counted()
    if counts is None:
        return rows
    gaps.refuse_too_many(rows, counts)
    jumps = np.ones(rows.bounds[-1] - 1, np.int64)
    jumps[gaps.within] = counts
    slots = offsets(jumps)
    return rows._replace(bounds=np.append(slots[rows.bounds[:-1]], slots[-1] + 1), slots=slots)


class _Gaps:
    """The pairs of consecutive rows within units."""

    def __init__(self, rows: Grid, unit: Callable[[int], str]) -> None:
        assert rows.ticks is not None
        self.rows, self.ticks, self._unit = rows, rows.ticks, unit
        self.within = np.ones(len(rows.ticks) - 1, bool)
        self.within[rows.bounds[1:-1] - 1] = False
        earlier, later = self.earlier, self.later = self._ends(rows.ticks)
        self.same = earlier == later if later.dtype.kind != "f" else later - earlier <= 4 * np.spacing(np.abs(later))
        self.turns = 0 if rows.places is None else np.diff(rows.places)[self.within]
        if (twice := self.same & (self.turns == 0)).any():
            who, time, _ = self._named(twice.argmax())
            raise DataError(
                f"There is more than one row for {who}, time {time}. Remove the duplicate, or name the columns that "
                "tell the sequences apart in id=, or those that order their rows in time=."
            )

    def _ends(self, values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        if len(self.rows.bounds) == 2:
            return values[:-1], values[1:]
        return values[:-1][self.within], values[1:][self.within]

    def _named(self, which: Any) -> tuple[str, Any, Any]:
        row = np.flatnonzero(self.within)[which]
        return self._unit(int(self.rows.unit_of(row))), self.rows.time_name(row), self.rows.time_name(row + 1)

    def counted(self) -> tuple[Grid, NDArray[Any] | None]:
        """The rows with their step, and the occasions that each gap moves on; None if that is always 1."""
        rows = self.rows
        step, counts = self._steps()
        if not rows.explicit and rows.calendar.kind == "number":
            self._refuse_disguised_dates(counts)
        rows = rows._replace(step=step)
        if counts is not None and (off := (counts < 1) & ~self.same).any():
            rows, counts = self._snapped(rows, off)
        if rows.cycle is not None and counts is not None:
            counts = counts * float(rows.cycle.size) + self.turns
        return rows, None if counts is None or (counts == 1).all() else counts

    def _steps(self) -> tuple[Step, NDArray[Any] | None]:
        calendar, step = self.rows.calendar, self.rows.step
        if self.rows.cycle is None:
            return count_steps(self.earlier, self.later, calendar, step)
        counts, moving = np.zeros(len(self.same)), ~self.same
        if moving.any():
            step, own = count_steps(self.earlier[moving], self.later[moving], calendar, step)
            counts[moving] = 1 if own is None else own
        return step or least_step(calendar), counts

    def _refuse_disguised_dates(self, counts: NDArray[Any] | None) -> None:
        even = counts is None or (counts == 1)[~self.same].all()
        if (self.ticks.dtype.kind == "f" or not even) and disguised_dates(self.ticks):
            who, first, second = self._named((self.later - self.earlier).argmax())
            raise DataError(
                f"The times look like dates written as digits, or clock times: {who} goes from {first} to {second}. "
                "Convert them to dates (Panel.read takes a date_format= such as '%Y%m%d', '%m.%Y' or '%H%M'), or give "
                "step= if they are plain numbers."
            )

    def _snapped(self, rows: Grid, off: NDArray[np.bool_]) -> tuple[Grid, NDArray[Any]]:
        """`off` marks the gaps that the step does not divide."""
        assert rows.step is not None
        if rows.explicit and rows.calendar.kind != "label":
            nominal, positions, far = snap(self.ticks, rows.bounds, rows.calendar, rows.step)
            counts = np.diff(positions)[self.within]
            off = np.logical_or(*self._ends(far)) | ((counts < 1) & ~self.same)
            if not off.any():
                return rows._replace(ticks=nominal, recorded=self.ticks), counts
        who, first, second = self._named(off.argmax())
        raise DataError(
            f"The step of {rows.step.public}{'' if rows.explicit else ' (the commonest gap)'} does not divide the gap "
            f"from time {first} to {second} in {who}. Give a step= that every time is within a tenth of, round the "
            "times to their occasions, or give step='row' to take the rows as consecutive occasions. For irregular "
            "visits, give step='continuous' and fit Rates."
        )

    def refuse_too_many(self, rows: Grid, counts: NDArray[Any]) -> None:
        given, step = len(self.ticks), step_text(rows.public_step)
        longest, total = counts.max() - 1, counts.sum(dtype=np.float64) - len(counts)
        one, together = max(MAX_GAP, 100 * np.diff(rows.bounds).max()), max(MAX_INSERTED, 10 * given)
        if longest > one or total > together:
            advice = (
                f"the limits for these data are {one:,} and {together:,}. Is a time mistyped? If not, make the "
                "stretches separate units, or give step='row' to take the rows as consecutive occasions."
            )
        elif not rows.explicit and total > max(_FEW, given * self._sparsest(total)):
            assert rows.step is not None
            advice = (
                f"they would swamp the {given:,} that are given. Give step='row' if the times only order the rows, or "
                f"step={rows.step.public!r} if those occasions did pass unobserved. If the times start again, as weeks "
                "or two-digit years do, give whole dates."
            )
        elif not rows.explicit and rows.step and skipped_weekdays(self.ticks, rows.calendar, rows.step):
            advice = (
                "they are the same days of each week, which a lag would lose. Give step='row' to take the rows as "
                f"consecutive occasions, or step={rows.step.public!r} to insert those days."
            )
        else:
            return
        who, first, second = self._named(counts.argmax())
        raise DataError(
            f"With a step of {step}, {who} skips {longest:,.0f} occasions from time {first} to {second}, and all gaps "
            f"skip {total:,.0f}; {advice}"
        )

    def _sparsest(self, total: float) -> float:
        """Numbers that no two units share are likely the row numbers of a log, whose gaps are others' entries."""
        several = len(self.rows.bounds) > 2 and self.rows.calendar.kind == "number"
        numbered = several and total > _SPARSEST_NUMBERED * len(self.ticks) and pd.Index(self.ticks).is_unique
        return _SPARSEST_NUMBERED if numbered else _SPARSEST
