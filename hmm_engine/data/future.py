"""A panel continued past the end of each unit, for forecasts."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import DataError
from .columns import Factor, level_name
from .cycles import Times
from .frames import to_frame
from .grid import Grid
from .layout import MAX_INSERTED
from .panel import PanelData
from .snapping import NEAR
from .steps import CONTINUOUS, ROW, Step, count_steps, steps_between
from .storage import Coded, Stored, as_codes, concatenate, gather, is_missing, ranked, series_of, stored_columns
from .times import Calendar, read_times
from .units import changes, key_name, names_of


def extend(panel: PanelData, steps: int, future: Any = None, ignored: NDArray[np.bool_] | None = None) -> PanelData:
    """Every unit with `steps` more occasions, whose covariates come from the table or panel `future`.

    A column that `future` lacks is carried forward if it is constant within every unit, and is missing otherwise.
    The `ignored` units have no say in that.
    """
    grid, n = panel.grid, panel.n_units
    most = max(MAX_INSERTED, 10 * panel.n_occasions) // n
    if isinstance(steps, bool) or not isinstance(steps, int | np.integer) or not 0 <= steps <= most:
        raise DataError(f"steps must be a whole number from 0 to {most:,}, not {steps!r}.")
    future = to_frame(future) if isinstance(future, PanelData) else future
    ignored = np.zeros(n, bool) if ignored is None else ignored
    if grid.step == ROW or (grid.step == CONTINUOUS and future is not None and panel.time in series_of(future)):
        return _extend_rows(panel, steps, future, ignored)
    if grid.ticks is not None and grid.step is None:
        if grid.calendar.kind in ("date", "duration"):
            raise DataError("No unit has two rows, so the time of the next occasion is unknown. Give step=.")
        grid = grid._replace(step=Step(1))
    supplied = {} if future is None else stored_columns(future)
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
    for name in dict.fromkeys([*panel.cells, *supplied]):
        if name in panel.id or name in names_of(panel.time):
            continue
        old = panel.cells.get(name)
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
            changing = given_bounds.searchsorted(changes(ranked(grid.given(column)), given_bounds), "right") - 1
            steady = (np.diff(given_bounds)[~ignored] > 1).any() and ignored[changing].all()
            new = ends - 1 if steady or name == panel.weight else np.full(len(ends), -1)
        cells[name] = gather(column, np.insert(rows, ends, new))
    columns = tuple(dict.fromkeys([*panel.columns, *cells]))
    return replace(panel, grid=_longer(grid, steps), cells=cells, columns=columns)


def _extend_rows(panel: PanelData, steps: int, future: Any, ignored: NDArray[np.bool_]) -> PanelData:
    """Times that only give an order do not say what comes next. Unless `future` does, the occasions are counted.

    Continuous times come here only with a `future`, which must then have them all.
    """
    time = names_of(panel.time)
    given = {} if future is None else series_of(future)
    if dated := set(time) <= set(given) and len(given[time[0]]) > 0:
        future = to_frame(PanelData.from_table(future, [name for name in panel.id if name in given], time, "row"))
    times = {name: calendar.render(ticks) for name, (ticks, calendar) in zip(time, panel.grid.times())}
    counted = replace(panel, time=None, grid=Grid(panel.bounds), cells={**panel.cells, **stored_columns(times)})
    longer = extend(counted, steps, future, ignored)
    if not dated or any(is_missing(longer.cells[name]).any() for name in time):  # type: ignore[arg-type]
        if panel.grid.step == CONTINUOUS:
            raise DataError(f"In continuous time, future needs {steps:,} row{'s' * (steps != 1)} for every unit.")
        return longer
    frame, row = to_frame(longer), " ".join(["row", *longer.columns])  # a name that no column has
    timed = PanelData.from_table(frame.assign(**{row: frame.index}), panel.id, time, panel.step, panel.weight)
    if (early := np.diff(to_frame(timed)[row]) < 0).any():
        raise DataError(f"future has a row for {timed.where(int(early.argmax()))}, but its data run later than that.")
    cells = {name: column for name, column in longer.cells.items() if name not in time}
    return replace(longer, time=panel.time, grid=timed.grid, cells=cells)


def _longer(grid: Grid, steps: int) -> Grid:
    n, given_bounds = len(grid.bounds) - 1, grid.given_bounds
    bounds = grid.bounds + steps * np.arange(n + 1)
    ends, counts = np.repeat(given_bounds[1:], steps), np.tile(np.arange(1, steps + 1), n)
    slots = grid.slots
    if slots is not None:
        slots = slots + steps * grid.unit_of(slots)
        slots = np.insert(slots, ends, slots[ends - 1] + counts)
    if grid.ticks is None:
        return grid._replace(bounds=bounds, slots=slots)
    new_ticks, new_places = grid.after(ends - 1, counts)
    ticks, recorded, places = (
        None if old is None else np.insert(old.astype(np.result_type(old, new)), ends, new)
        for old, new in zip(grid.by_row, (new_ticks, new_ticks, new_places))
    )
    return grid._replace(bounds=bounds, slots=slots, ticks=ticks, recorded=recorded, places=places)


def _required(supplied: dict[str, Stored], name: str) -> Stored:
    if name not in supplied:
        raise DataError(f"future needs the column {name!r}, which says where its rows belong.")
    if (missing := is_missing(ranked(supplied[name]))).any():
        raise DataError(f"Column {name!r} is missing in row {missing.argmax()} of future (counting from 0).")
    return supplied[name]


def _spelt(key: Stored) -> NDArray[Any]:
    """Ids as text, so that 7, 7.0 and "7" are one unit."""
    coded = as_codes(key)
    return np.array([level_name(value) for value in coded.values], object)[coded.codes]


def _units(panel: PanelData, supplied: dict[str, Stored]) -> NDArray[np.intp]:
    """The position of each future row's unit."""
    if panel.n_units == 1 and not any(name in supplied for name in panel.id):
        return np.zeros(len(next(iter(supplied.values()))), np.intp)
    keys = {name: _required(supplied, name) for name in panel.id}
    known, asked = (pd.MultiIndex.from_arrays([_spelt(key) for key in each.values()]) for each in (panel.keys, keys))
    unit = known.get_indexer(asked)
    if unit.min() < 0:
        raise DataError(f"future has rows for {key_name(keys, int(unit.argmin()))}, which is not in the data.")
    return unit


def _steps_ahead(
    panel: PanelData, grid: Grid, supplied: dict[str, Stored], unit: NDArray[Any]
) -> tuple[Grid, NDArray[Any]]:
    """How many occasions after its unit's end each future row lies; and the grid, with any new time labels."""
    if panel.time is None:
        return grid, pd.Series(unit).groupby(unit).cumcount().to_numpy() + 1
    name, *inner = names_of(panel.time)
    column, calendar, step = _required(supplied, name), grid.calendar, grid.step or Step(1)
    if calendar.kind == "label":
        column = _as_labels(column, calendar.labels)
    ticks, theirs = read_times(column, name, _row_of_future)
    if theirs.kind != calendar.kind:
        raise DataError(f"The times in future are {theirs.kind}s, but those in the data are {calendar.kind}s.")
    if theirs.kind == "label":
        calendar = replace(calendar, labels=theirs.labels)
    elif (theirs.zone is None) != (calendar.zone is None):  # a time without a zone is read on the other's clocks
        ticks = calendar.from_wall(theirs.to_wall(ticks))
    last = grid.bounds[1:] - 1
    ends = grid.times(last, nominal=True)[0][0][unit]

    def refuse(bad: NDArray[np.bool_], fault: str) -> None:
        if bad.any():
            row = int(bad.argmax())
            who, time, end = (
                panel.unit_name(unit[row]),
                calendar.names(ticks[[row]])[0],
                grid.time_name(last[unit[row]]),
            )
            raise DataError(f"future has a row for {who}, time {time}, {fault.format(end=end)}.")

    early = "but its data run until {end}"
    refuse(ticks < ends, early)
    counts = count_steps(ends, ticks, calendar, step)[1]
    counts = np.ones(len(ticks)) if counts is None else counts
    if grid.explicit:
        elapsed = steps_between(ends, ticks, calendar, step)
        counts = np.where((counts < 1) & (np.abs(elapsed - np.rint(elapsed)) <= NEAR), np.rint(elapsed), counts)
    refuse((counts < 1) & (ticks > ends), f"which is not a whole number of steps of {step.public} after {{end}}")
    ahead = np.minimum(counts, 2**31).astype(np.int64)
    if grid.cycle is not None and grid.places is not None:
        kinds = [calendar.kind for _, calendar in grid.cycle.values]
        columns = [_inner_times(_required(supplied, each), each, kind) for each, kind in zip(inner, kinds)]
        ahead = ahead * grid.cycle.size + grid.cycle.places(columns) - grid.places[grid.given_bounds[1:] - 1][unit]
    refuse(ahead < 1, early)
    refuse(pd.MultiIndex.from_arrays([unit, ahead]).duplicated(), "more than once")
    return grid._replace(calendar=calendar), ahead


def _row_of_future(row: int) -> str:
    return f"row {row} of future"


def _inner_times(column: Stored, name: str, kind: str) -> Times:
    """Labels are matched by name, so they need no order of their own."""
    if kind != "label":
        return read_times(column, name, _row_of_future)
    coded = as_codes(column)
    return coded.codes, Calendar("label", labels=tuple(coded.values))


def _as_labels(column: Stored, labels: tuple[Any, ...]) -> Coded:
    """Future times as categories that go on from the panel's."""
    coded = as_codes(column)
    names = [level_name(value) for value in coded.values]
    known = [level_name(label) for label in labels]
    new = [value for value, name in zip(coded.values, names) if name not in known]
    if len(new) > 1 and (coded.dtype is None or not coded.dtype.ordered):
        raise DataError(f"future has new times, such as {new[0]!r}. Make them an ordered categorical.")
    order = pd.Index([*known, *map(level_name, new)])
    dtype = pd.CategoricalDtype([*labels, *new], ordered=True)
    return Coded(order.get_indexer(names)[coded.codes], np.array([*labels, *new], object), dtype)
