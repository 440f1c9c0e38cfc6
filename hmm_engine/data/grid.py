"""The grid of a panel: all occasions, unit after unit, with the skipped ones inserted."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .columns import Level, level_name
from .cycles import Cycle, Times
from .steps import CONTINUOUS, TOLERANCE, UNGRIDDED, Step, advance, unit_of_time
from .times import Calendar


class Grid(NamedTuple):
    bounds: NDArray[np.int64]  # where each unit starts on the grid, then the end
    slots: NDArray[np.int64] | None = None  # the grid row of each given row; None without gaps
    ticks: NDArray[Any] | None = None  # the time of each given row; None where occasions are only counted
    calendar: Calendar = Calendar()
    step: Step | None = None
    explicit: bool = False  # the step is the user's
    recorded: NDArray[Any] | None = None  # the ticks as they were given, if they were snapped
    cycle: Cycle | None = None  # of further time columns
    places: NDArray[np.int64] | None = None  # of each given row in that cycle

    @property
    def given_bounds(self) -> NDArray[np.int64]:
        """Where each unit starts among the given rows, then the end."""
        return self.bounds if self.slots is None else self.slots.searchsorted(self.bounds)

    @property
    def without_gaps(self) -> Grid:
        """The given rows alone."""
        return self._replace(bounds=self.given_bounds, slots=None)

    @property
    def public_step(self) -> Any:
        if self.step is None or self.step in UNGRIDDED or self.cycle is None:
            return self.step and self.step.public
        return (self.step.public, *self.cycle.public)

    def unit_of(self, rows: Any) -> Any:
        return self.bounds.searchsorted(rows, "right") - 1

    def taking(self, given: Any, bounds: NDArray[np.int64], slots: NDArray[np.int64] | None) -> Grid:
        """The times of some given rows, on a new grid."""
        ticks, recorded, places = [None if each is None else each[given] for each in self.by_row]
        return self._replace(bounds=bounds, slots=slots, ticks=ticks, recorded=recorded, places=places)

    @property
    def by_row(self) -> tuple[NDArray[Any] | None, ...]:
        return self.ticks, self.recorded, self.places

    def after(self, given: NDArray[Any], counts: NDArray[Any]) -> tuple[NDArray[Any], Any]:
        """The ticks and places that lie some occasions after given rows."""
        assert self.ticks is not None and self.step is not None
        places = None
        if self.cycle is not None and self.places is not None:
            counts, places = np.divmod(self.places[given] + counts, self.cycle.size)
        moved = advance(self.ticks, self.given_bounds, given, counts, self.calendar, self.step)
        return np.where(counts > 0, moved, self.ticks[given]), places

    def times(self, rows: NDArray[Any] | None = None, nominal: bool = False) -> list[Times]:
        """Each time column at grid rows, or at all. Snapped times are as they were recorded, unless `nominal`."""
        if self.ticks is None:
            counted = positions(self.bounds) if rows is None else rows - self.bounds[self.unit_of(rows)]
            return [(counted, self.calendar)]
        shown = self.ticks if nominal or self.recorded is None else self.recorded
        if self.slots is None:
            own = slice(None) if rows is None else rows
            ticks, places = shown[own], None if self.places is None else self.places[own]
        else:
            rows = np.arange(self.bounds[-1]) if rows is None else rows
            before = self.slots.searchsorted(rows, "right") - 1
            ticks, places = self.after(before, counts := rows - self.slots[before])
            ticks = np.where(counts > 0, ticks, shown[before])
        return [(ticks, self.calendar), *(self.cycle.columns(places) if self.cycle else ())]  # type: ignore[arg-type]

    def intervals(self) -> NDArray[np.float64]:
        """The time since the row before, in days for dates, and 0 at a unit's first."""
        ticks, calendar = self.times()[0]
        gaps = np.diff(ticks, prepend=ticks[0]) / unit_of_time(calendar)
        gaps[self.bounds[:-1]] = 0
        return gaps

    def with_earlier_times(self, rows: NDArray[Any], shares: NDArray[Any]) -> Grid:
        """The grid of all occasions in continuous time, with some rows at a share of their intervals."""
        ticks, calendar = self.times()[0]
        gaps = (ticks[rows] - ticks[rows - 1]) * shares
        ticks = ticks.astype(np.float64 if calendar.kind == "number" else np.int64)
        ticks[rows] = ticks[rows - 1] + (gaps if calendar.kind == "number" else np.ceil(gaps).astype(np.int64))
        return Grid(self.bounds, None, ticks, replace(calendar, single=False, period=None), CONTINUOUS, True)

    def coded_times(
        self, rows: NDArray[Any] | None = None, nominal: bool = False
    ) -> list[tuple[NDArray[Any], NDArray[Any], Calendar]]:
        """For each time column: codes into its ascending ticks at grid rows, those ticks, and its calendar."""
        if self.ticks is None and rows is None:
            return [(positions(self.bounds), np.arange(np.diff(self.bounds).max()), self.calendar)]
        columns: list[tuple[NDArray[Any], NDArray[Any], Calendar]] = []
        for ticks, calendar in self.times(rows, nominal):
            codes, distinct = pd.factorize(ticks, sort=True)
            rounded = not columns and self.step not in UNGRIDDED and (nominal or self.recorded is None)
            if ticks.dtype.kind == "f" and rounded:  # 0.1 + 0.2 and 0.3 are one time
                new = np.diff(distinct, prepend=-np.inf) > (0 if self.step is None else TOLERANCE * self.step.size)
                codes, distinct = (np.cumsum(new) - 1)[codes], np.array(calendar.names(distinct[new]), np.float64)
            columns.append((codes, distinct, calendar))
        return columns

    def occasions(self) -> tuple[NDArray[Any], list[Level]]:
        """Codes of all grid rows into the ascending times, and their names. Several columns give names like 3_2."""
        (codes, ticks, calendar), *inner = self.coded_times(nominal=True)
        names = calendar.names(ticks)
        for own, ticks, calendar in inner:
            codes, both = pd.factorize(codes * len(ticks) + own, sort=True)
            parts = list(map(level_name, calendar.names(ticks)))
            names = [f"{level_name(names[i])}_{parts[j]}" for i, j in zip(*np.divmod(both, len(ticks)))]
        return codes, names

    def time_name(self, row: int) -> Level:
        parts = [calendar.names(ticks)[0] for ticks, calendar in self.times(np.array([row]))]
        return parts[0] if len(parts) == 1 else f"({', '.join(map(str, parts))})"

    def index_levels(self, rows: NDArray[Any] | None = None) -> list[tuple[NDArray[Any], pd.Index]]:
        """The codes and the levels of each time column."""
        return [(codes, calendar.render(ticks)) for codes, ticks, calendar in self.coded_times(rows)]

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


def step_text(step: Any) -> str:
    """A panel's step for a summary."""
    if not isinstance(step, tuple):
        return str(step)
    return f"{step[0]} in {math.prod(map(len, step[1:])):,} occasions"


def ranges(starts: NDArray[Any], lengths: NDArray[Any]) -> NDArray[np.int64]:
    """Runs of consecutive numbers, end to end."""
    return np.arange(lengths.sum()) + np.repeat(starts - offsets(lengths)[:-1], lengths)


def owners(bounds: NDArray[np.int64]) -> NDArray[np.int64]:
    """The number of the run that each row is in."""
    return np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
