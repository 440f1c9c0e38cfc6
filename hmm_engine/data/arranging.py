"""From columns in any order to sorted units on their grid."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from ..errors import DataError
from .cycles import Cycle, Times
from .grid import Grid
from .layout import lay_out, with_step
from .misreadings import refuse_restarts
from .steps import ROW
from .storage import Stored, comparable, is_missing, ranked
from .times import read_times
from .units import key_name, row_name, run_bounds, sort_order

Columns = dict[str, Stored]


def arrange(
    columns: Mapping[str, Stored], id: tuple[str, ...], time: tuple[str, ...], step: Any
) -> tuple[Columns, Columns, Grid]:
    """The id columns with a cell for each unit, the sorted columns that are neither id nor time, and the grid."""
    cells, length = dict(columns), len(next(iter(columns.values())))
    keys = {name: ranked(cells.pop(name)) for name in id}
    for name, key in keys.items():
        if (missing := is_missing(key)).any():
            raise DataError(f"The id {name!r} is missing in row {missing.argmax()} (counting from 0).")
    times = [read_times(cells.pop(name), name, partial(row_name, keys)) for name in time]
    order = sort_order([*map(comparable, keys.values()), *(ticks for ticks, _ in times)])
    if order is not None:
        keys = {name: key[order] for name, key in keys.items()}
        cells = {name: column[order] for name, column in cells.items()}
        times = [(ticks[order], calendar) for ticks, calendar in times]
    runs = [*map(comparable, keys.values())]
    bounds = run_bounds(runs, length)
    by_row = str(step).strip().lower() == ROW.public
    for name, (ticks, calendar) in zip(time, times):
        if order is not None and (step is None or by_row or calendar.kind != "number"):
            refuse_restarts(ticks, calendar, order, run_bounds(runs, length), name, partial(key_name, keys), by_row)
        runs.append(ticks)
    keys = {name: key[bounds[:-1]] for name, key in keys.items()}
    if not times:
        return keys, cells, Grid(bounds)
    rows = _rows(bounds, time, times)
    rows = rows if step is None else with_step(rows, step)
    if rows.step != ROW:
        _refuse_dates_in_parts(time, times)
    return keys, cells, lay_out(rows, partial(key_name, keys))


def _rows(bounds: Any, names: tuple[str, ...], times: list[Times]) -> Grid:
    first, *inner = times
    if not inner:
        return Grid(bounds, None, *first)
    cycle = Cycle.found_in(names[1:], inner)
    return Grid(bounds, None, *first, cycle=cycle, places=cycle.places(inner))


def _refuse_dates_in_parts(names: tuple[str, ...], times: list[Times]) -> None:
    """Every day of every month would include the 30th of February."""
    for at in range(len(times) - 1):
        (months, _), (days, calendar) = times[at : at + 2]
        if "month" in names[at].lower() and calendar.kind == "number" and months.max() <= 12 < 28 < days.max() <= 31:
            raise DataError(
                f"Months differ in length, so {names[at]!r} and {names[at + 1]!r} would make occasions that never "
                "were. Join them into one column of dates, or give step='row'."
            )
