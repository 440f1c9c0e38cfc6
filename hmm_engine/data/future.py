"""A panel continued past the end of each unit, for forecasts."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import DataError
from .columns import Factor, level_name
from .grid import MAX_INSERTED, Grid
from .steps import Step, advance, count_steps
from .storage import Coded, Stored, concatenate, encode, gather, is_missing, ranked, series_of, store
from .times import read_times
from .units import first_change, key_name

if TYPE_CHECKING:
    from .panel import Panel


def extend(panel: Panel, steps: int, future: Any, ignored: Any = None) -> Panel:
    """See `Panel.extended`. `future` is a table or None."""
    grid, n = panel._grid, panel.n_units
    most = max(MAX_INSERTED, 10 * panel.n_occasions) // n
    if isinstance(steps, bool) or not isinstance(steps, int | np.integer) or not 0 <= steps <= most:
        raise DataError(f"steps must be a whole number from 0 to {most:,}, not {steps!r}.")
    if grid.ticks is not None and grid.step is None:
        if grid.calendar.kind in ("date", "duration"):
            raise DataError("No unit has two rows, so the time of the next occasion is unknown. Give step=.")
        grid = grid._replace(step=Step(1))
    supplied = {} if future is None else {name: store(series) for name, series in series_of(future).items()}
    source = np.full(n * steps, -1)  # the row of `future` for each new occasion
    if supplied and len(next(iter(supplied.values()))):
        unit = _units(panel, supplied)
        grid, ahead = _steps_ahead(panel, grid, supplied, unit)
        wanted = np.flatnonzero(ahead <= steps)
        source[unit[wanted] * steps + ahead[wanted] - 1] = wanted
    else:
        supplied = {}

    given_bounds = grid.given_bounds
    last = np.repeat(given_bounds[1:] - 1, steps)
    cells: dict[str, Stored | Factor] = {}
    for name in dict.fromkeys([*panel._cells, *supplied]):
        if name in panel.id or name == panel.time:
            continue
        old = panel._cells.get(name)
        if old is None:
            cells[name] = gather(supplied[name], np.insert(np.full(given_bounds[-1], -1), last + 1, source))
            continue
        column = old.coded() if isinstance(old, Factor) else old
        ends = np.repeat((grid.bounds if len(column) == panel.n_occasions else given_bounds)[1:], steps)
        rows = np.arange(len(column))
        if name in supplied and name != panel.weight:
            new = np.where(source < 0, -1, source + len(column))
            column = concatenate(column, supplied[name])
        else:
            steady = given_bounds[-1] > n and first_change(ranked(grid.given(column)), given_bounds) is None
            new = ends - 1 if steady or name == panel.weight else np.full(len(ends), -1)
        cells[name] = gather(column, np.insert(rows, ends, new))
    columns = tuple(dict.fromkeys([*panel.columns, *cells]))
    return panel._with(_grid=_longer(grid, steps), _cells=cells, columns=columns)


def _longer(grid: Grid, steps: int) -> Grid:
    n, given_bounds = len(grid.bounds) - 1, grid.given_bounds
    bounds = grid.bounds + steps * np.arange(n + 1)
    ends, counts = np.repeat(given_bounds[1:], steps), np.tile(np.arange(1, steps + 1), n)
    slots, ticks = grid.slots, grid.ticks
    if slots is not None:
        slots = slots + steps * grid.unit_of(slots)
        slots = np.insert(slots, ends, slots[ends - 1] + counts)
    if ticks is not None and grid.step is not None:
        new = advance(ticks, given_bounds, ends - 1, counts, grid.calendar, grid.step)
        ticks = np.insert(ticks.astype(new.dtype), ends, new)
    return grid._replace(bounds=bounds, slots=slots, ticks=ticks)


def _required(supplied: dict[str, Stored], name: str) -> Stored:
    if name not in supplied:
        raise DataError(f"future needs the column {name!r}, which says where its rows belong.")
    if (missing := is_missing(ranked(supplied[name]))).any():
        raise DataError(f"Column {name!r} is missing in row {missing.argmax()} of future (counting from 0).")
    return supplied[name]


def _spelt(key: Stored) -> NDArray[Any]:
    """Ids as text, so that 7, 7.0 and "7" are one unit."""
    coded = encode(key)
    return np.array([level_name(value) for value in coded.values], object)[coded.codes]


def _units(panel: Panel, supplied: dict[str, Stored]) -> NDArray[np.intp]:
    """The position of each future row's unit."""
    if panel.n_units == 1 and not any(name in supplied for name in panel.id):
        return np.zeros(len(next(iter(supplied.values()))), np.intp)
    keys = {name: _required(supplied, name) for name in panel.id}
    known, asked = (pd.MultiIndex.from_arrays([_spelt(key) for key in each.values()]) for each in (panel._keys, keys))
    unit = known.get_indexer(asked)
    if unit.min() < 0:
        raise DataError(f"future has rows for {key_name(keys, int(unit.argmin()))}, which is not in the data.")
    return unit


def _steps_ahead(
    panel: Panel, grid: Grid, supplied: dict[str, Stored], unit: NDArray[Any]
) -> tuple[Grid, NDArray[Any]]:
    """How many occasions after its unit's end each future row lies; and the grid, with any new time labels."""
    if panel.time is None:
        return grid, pd.Series(unit).groupby(unit).cumcount().to_numpy() + 1
    column, calendar = _required(supplied, panel.time), grid.calendar
    if calendar.kind == "label":
        column = _as_labels(column, calendar.labels)
    ticks, theirs = read_times(column, panel.time, lambda row: f"row {row} of future")
    if theirs.kind != calendar.kind:
        raise DataError(f"The times in future are {theirs.kind}s, but those in the data are {calendar.kind}s.")
    if theirs.kind == "label":
        calendar = replace(calendar, labels=theirs.labels)
    elif (theirs.zone is None) != (calendar.zone is None):  # a time without a zone is read on the other's clocks
        ticks = calendar.from_wall(theirs.to_wall(ticks))
    ends = grid.ticks_at(grid.bounds[1:] - 1)[unit]

    def refuse(bad: NDArray[np.bool_], fault: str) -> None:
        if bad.any():
            row = int(bad.argmax())
            time, end = calendar.names(np.array([ticks[row], ends[row]]))
            who = panel.unit_name(unit[row])
            raise DataError(f"future has a row for {who}, time {time}, {fault.format(end=end)}.")

    refuse(ticks <= ends, "but its data run until {end}")
    step, counts = count_steps(ends, ticks, calendar, grid.step or Step(1))
    ahead = np.ones(len(ticks), np.int64) if counts is None else np.minimum(counts, 2**53).astype(np.int64)
    refuse(ahead < 1, f"which is not a whole number of steps of {step.public} after {{end}}")
    refuse(pd.MultiIndex.from_arrays([unit, ahead]).duplicated(), "more than once")
    return grid._replace(calendar=calendar), ahead


def _as_labels(column: Stored, labels: tuple[Any, ...]) -> Coded:
    """Future times as categories that go on from the panel's."""
    coded = encode(column)
    names = [level_name(value) for value in coded.values]
    known = [level_name(label) for label in labels]
    new = [value for value, name in zip(coded.values, names) if name not in known]
    if len(new) > 1 and (coded.dtype is None or not coded.dtype.ordered):
        raise DataError(f"future has new times, such as {new[0]!r}. Make them an ordered categorical.")
    order = pd.Index([*known, *map(level_name, new)])
    dtype = pd.CategoricalDtype([*labels, *new], ordered=True)
    return Coded(order.get_indexer(names)[coded.codes], np.array([*labels, *new], object), dtype)
