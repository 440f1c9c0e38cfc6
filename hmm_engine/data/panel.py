"""Panel: sequences of observations, one for each unit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ..errors import DataError
from .columns import Factor, Level, Where, interpret, match, to_factor
from .future import extend
from .grid import Grid, lay_out, offsets
from .pieces import Pieces, reorder
from .reading import Marks, Options, marks_of, read_table
from .sequences import checked_lengths, stack
from .steps import Step, read_step
from .storage import Coded, Stored, comparable, frozen, is_missing, natural, ranked, series_of, store
from .times import read_times
from .units import (
    check_roles,
    checked_weights,
    first_change,
    key_index,
    key_name,
    names_of,
    row_name,
    run_bounds,
    sort_order,
    unknown_column,
    whole,
)


class Panel:
    """Long data: a row for each unit and occasion.

    `frame` is a pandas, polars or Arrow table, or a dict of columns. `id` names the column or columns that tell units
    apart; without it there is one sequence. `time` orders each unit's rows; without it they are taken as they come.
    `step` is the time between occasions, by default the commonest gap. `weight` names a column of frequencies.

    The *grid* is all occasions, unit after unit in ascending id, with the skipped ones inserted.
    """

    id: tuple[str, ...]
    time: str | None
    weight: str | None
    columns: tuple[str, ...]
    missing: Marks = None  # the marks that its file was read with
    _grid: Grid
    _keys: dict[str, Stored]  # the id columns, one cell for each unit
    _cells: dict[str, Stored | Factor]  # the others but time, covering the given rows or the whole grid
    _weights: NDArray[np.float64] | None
    _added: frozenset[str] = frozenset()  # by with_columns, where floats stand for whole numbers too

    def __init__(
        self,
        frame: Any,
        id: str | Sequence[str] | None = None,
        time: str | None = None,
        step: Any = None,
        weight: str | None = None,
    ) -> None:
        series, id = series_of(frame), names_of(id)
        time, weight = (None if name is None else str(name) for name in (time, weight))
        check_roles(series, id, time, step, weight)
        cells = {name: store(column) for name, column in series.items()}
        keys = {name: ranked(cells.pop(name)) for name in id}
        for name, key in keys.items():
            if (missing := is_missing(key)).any():
                raise DataError(f"The id {name!r} is missing in row {missing.argmax()} (counting from 0).")
        times = []
        if time is not None:
            ticks, calendar = read_times(cells.pop(time), time, partial(row_name, keys))
            times = [ticks]
        if (order := sort_order([*map(comparable, keys.values()), *times])) is not None:
            keys = {name: key[order] for name, key in keys.items()}
            cells = {name: column[order] for name, column in cells.items()}
            times = [ticks[order] for ticks in times]
        bounds = run_bounds([*map(comparable, keys.values())], len(next(iter(series.values()))))
        keys = {name: key[bounds[:-1]] for name, key in keys.items()}
        grid = Grid(bounds)
        if times:
            step = None if step is None else read_step(step, calendar)
            grid = lay_out(bounds, times[0], calendar, step, partial(key_name, keys))
        vars(self).update(
            id=id, time=time, weight=weight, columns=tuple(series), _grid=grid, _keys=keys, _cells=cells, _weights=None
        )
        if weight is not None:
            numbers = interpret(self._unit_cells(weight), weight, self.unit_name)
            vars(self)["_weights"] = checked_weights(numbers, weight, self.unit_name)

    @classmethod
    def from_sequences(cls, sequences: Any, lengths: ArrayLike | None = None) -> Panel:
        """A list of sequences, an n × T array, or a stacked column with `lengths`. The columns are `id` and `y`.

        None and NaN are missing, and a string is a sequence of letters.
        """
        column, bounds = stack(sequences, lengths)
        return cls._numbered(Grid(bounds), None, {"y": column})

    @classmethod
    def read(
        cls,
        path: str | PathLike[str],
        missing: Any = None,
        *,
        id: str | Sequence[str] | None = None,
        time: str | None = None,
        step: Any = None,
        weight: str | None = None,
        wide: str | Sequence[str] | None = None,
        sep: str | None = None,
        decimal: str | None = None,
        thousands: str | None = None,
        encoding: str = "utf-8",
        sheet: str | int | None = None,
        skip: int | None = None,
        date_format: str | None = None,
    ) -> Panel:
        """A CSV, TSV, Excel or Parquet file.

        Empty cells and NA are missing, and so is each value in `missing`, which may be a dict by column. `wide` names
        the variables that have a column for each occasion: "y" finds y1, y2, ... and "y=wave *" gives a pattern, with *
        for the time. The other options settle what a file leaves open; `skip` counts the lines above the header.
        """
        options = Options(marks_of(missing), sep, decimal, thousands, encoding, sheet, skip, date_format)
        table, id, time = read_table(path, names_of(id), time, weight, names_of(wide), options)
        return cls(table, id, time, step, weight)._with(missing=options.missing)

    @classmethod
    def blank(cls, units: int, length: ArrayLike) -> Panel:
        """Only the columns `id` and `t`, both from 0. `length` is one number, or one for each unit."""
        if isinstance(units, bool) or not isinstance(units, int | np.integer) or units < 1:
            raise DataError(f"units must be a whole number, 1 or more, not {units!r}.")
        lengths = checked_lengths(length)
        if np.ndim(length) and len(lengths) != units:
            raise DataError(f"There are {len(lengths)} lengths for {units} units.")
        bounds = offsets(lengths) if np.ndim(length) else np.arange(units + 1) * lengths
        return cls._numbered(Grid(bounds, step=Step(1) if bounds[-1] > units else None), "t", {})

    @classmethod
    def _numbered(cls, grid: Grid, time: str | None, cells: dict[str, Stored]) -> Panel:
        panel, keys = object.__new__(cls), {"id": np.arange(len(grid.bounds) - 1)}
        columns = ("id", *names_of(time), *cells)
        vars(panel).update(
            id=("id",), time=time, weight=None, columns=columns, _grid=grid, _keys=keys, _cells=cells, _weights=None
        )
        return panel

    def _with(self, **changes: Any) -> Panel:
        panel = object.__new__(type(self))
        vars(panel).update(vars(self), **changes)
        if "_keys" in changes:
            vars(panel).pop("_units", None)
        return panel

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("A Panel cannot be changed. Make a new one from to_frame().")

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name, None)

    def __repr__(self) -> str:
        parts = [f"{self.n_units:,} unit{'s' * (self.n_units != 1)}"]
        parts += [f"{self.n_occasions:,} occasion{'s' * (self.n_occasions != 1)}"]
        parts += [f"{self.n_inserted:,} inserted"] * (self.n_inserted > 0)
        parts += [f"step {self.step}"] * (self.step is not None)
        return f"<Panel: {', '.join(parts)}; columns {', '.join(self.columns)}>"

    # Shape

    @property
    def bounds(self) -> NDArray[np.int64]:
        """The grid row at which each unit starts, then the number of rows."""
        return frozen(self._grid.bounds)

    @property
    def n_units(self) -> int:
        """The number of units, whatever their weights."""
        return len(self._grid.bounds) - 1

    @property
    def n_occasions(self) -> int:
        """The number of occasions, inserted ones included."""
        return int(self._grid.bounds[-1])

    @property
    def n_inserted(self) -> int:
        """The number of skipped occasions."""
        return 0 if self._grid.slots is None else self.n_occasions - len(self._grid.slots)

    @property
    def given_rows(self) -> NDArray[np.int64]:
        """The grid rows that were not inserted."""
        return np.arange(self.n_occasions) if self._grid.slots is None else frozen(self._grid.slots)

    @property
    def weights(self) -> NDArray[np.float64]:
        """Each unit's frequency."""
        return frozen(np.ones(self.n_units) if self._weights is None else self._weights)

    @property
    def units(self) -> pd.Index:
        """The ids, ascending."""
        if "_units" not in vars(self):
            vars(self)["_units"] = key_index(self._keys) if self._keys else pd.Index([0], name="id")
        return vars(self)["_units"].view()

    @property
    def step(self) -> int | float | str | None:
        """The time between occasions: a number, or a text such as "1 month"."""
        return None if self._grid.step is None else self._grid.step.public

    # Columns

    def column(self, name: str) -> NDArray[np.float64] | Factor:
        """A column on the grid: floats (NaN where missing) if it holds numbers or booleans, else a Factor."""
        cells, where = self._source(name)
        found = interpret(cells, name, where, name not in self._keys)
        if isinstance(found, Factor):
            return Factor(self._on_grid(name, found.codes, -1), found.levels, found.declared)
        return self._on_grid(name, found, np.nan)

    def factor(self, name: str, levels: Sequence[Level] | None = None) -> Factor:
        """Any column on the grid as a Factor, with its own levels or matched by name to the given ones."""
        cells, where = self._source(name)
        if levels is None:
            found = to_factor(cells, name, where, name not in self._keys)
        else:
            found = match(cells, levels, name, where)
        return Factor(self._on_grid(name, found.codes, -1), found.levels, found.declared)

    def is_ordered(self, name: str) -> bool:
        """Whether a column is an ordered categorical. Alphabetical categories that nobody ordered are not."""
        cells = self._source(name)[0]
        if isinstance(cells, Factor):
            return cells.declared
        if not isinstance(cells, Coded) or cells.dtype is None:
            return False
        return bool(cells.dtype.ordered or not cells.dtype.categories.is_monotonic_increasing)

    def times(self) -> Factor:
        """The calendar time of every grid row, or its position in its unit if there is no time column."""
        codes, ticks = self._grid.distinct_ticks()
        return Factor(frozen(codes.astype(np.int32)), tuple(self._grid.calendar.names(ticks)), True)

    def per_unit(self, name: str) -> NDArray[Any]:
        """Each unit's value of a column that is constant within units."""
        return np.array(whole(natural(self._unit_cells(name))))

    def _source(self, name: str) -> tuple[Stored | Factor, Where]:
        """A column as it is kept, and how to name one of its cells."""
        if name in self._cells:
            cells, slots = self._cells[name], self._grid.slots
            if slots is None or len(cells) > len(slots):
                return cells, self.where
            return cells, lambda row: self.where(slots[row])
        if name in self._keys:
            return self._keys[name], self.unit_name
        if name is None or name != self.time:
            raise unknown_column(name, self.columns)
        if self._grid.calendar.kind == "number" and (ticks := self._grid.ticks_at()).dtype.kind != "f":
            return ticks, self.where
        codes, ticks = self._grid.distinct_ticks()
        times = store(pd.Series(self._grid.calendar.render(ticks)))
        return times[codes], self.where

    def _on_grid(self, name: str, cells: NDArray[Any], fill: float) -> NDArray[Any]:
        if name in self._keys:
            return frozen(np.repeat(cells, np.diff(self._grid.bounds)))
        return frozen(self._grid.spread(cells, fill))

    def _unit_cells(self, name: str, advice: str = "") -> Stored:
        if name in self._keys:
            return self._keys[name]
        grid, cells = self._grid, self._source(name)[0]
        column, bounds = ranked(grid.given(cells.coded() if isinstance(cells, Factor) else cells)), grid.given_bounds
        if (missing := is_missing(column)).any():
            row, fault = int(missing.argmax()), "is missing"
        elif (change := first_change(column, bounds)) is not None:
            row, fault = change, "changes"
        else:
            return column[bounds[:-1]]
        where = self.where(row if grid.slots is None else grid.slots[row])
        advice = advice if fault == "changes" else ""
        raise DataError(f"Column {name!r} must have one value for each unit, but {fault} at {where}.{advice}")

    # Labels

    def unit_name(self, position: int) -> str:
        """A unit as messages name it, such as "unit 14"."""
        return key_name(self._keys, position)

    def where(self, row: int) -> str:
        """A grid row as messages name it, such as "unit 14, time 8"."""
        time = f"time {self._grid.time_name(row)}"
        return f"{self.unit_name(self._grid.unit_of(row))}, {time}" if self._keys else time

    def index(self, rows: ArrayLike | None = None) -> pd.MultiIndex:
        """The id and time of grid rows, or of all."""
        grid, units = self._grid, self.units
        rows = None if rows is None else np.asarray(rows, np.int64)
        unit = np.repeat(np.arange(self.n_units), np.diff(grid.bounds)) if rows is None else grid.unit_of(rows)
        several = isinstance(units, pd.MultiIndex)
        time_codes, ticks = grid.distinct_ticks(rows)
        return pd.MultiIndex(
            levels=[*(units.levels if several else [units]), grid.calendar.render(ticks)],
            codes=[*([codes[unit] for codes in units.codes] if several else [unit]), time_codes],
            names=[*units.names, self.time or "time"],
            verify_integrity=False,
        )

    def to_frame(self) -> pd.DataFrame:
        """The given rows, sorted by id and time, without the inserted occasions."""
        grid, data = self._grid, {}
        for name in self.columns:
            if name in self._keys:
                data[name] = natural(self._keys[name][np.repeat(np.arange(self.n_units), np.diff(grid.given_bounds))])
            elif name == self.time:
                data[name] = grid.calendar.render(grid.ticks_at() if grid.ticks is None else grid.ticks).array
            else:
                cells = grid.given(self._cells[name])
                data[name] = natural(cells.coded() if isinstance(cells, Factor) else cells)
                data[name] = whole(data[name]) if name in self._added else data[name]
        return pd.DataFrame(data, copy=True)

    # Other panels

    def with_columns(self, columns: Mapping[str, NDArray[Any] | Factor]) -> Panel:
        """The same grid with columns added or replaced. They cover the whole grid, and are shared, not copied."""
        for name, cells in columns.items():
            if name in self._keys or name in (self.time, self.weight):
                raise DataError(f"Column {name!r} is the panel's id, time or weight, and cannot be replaced.")
            if len(cells) != self.n_occasions:
                raise DataError(f"Column {name!r} has {len(cells):,} values for {self.n_occasions:,} occasions.")
        return self._with(
            columns=tuple(dict.fromkeys([*self.columns, *columns])),
            _cells={**self._cells, **columns},
            _added=self._added.union(columns),
        )

    def with_exact_floats(self) -> Panel:
        return self

    def with_step(self, step: Any) -> Panel:
        """The same rows on the grid of another step, such as the one a model was fitted with."""
        grid = self._grid
        if step is None or grid.ticks is None or step == self.step:
            return self
        wanted = read_step(step, grid.calendar)
        if wanted.same_as(grid.step):
            return self
        if grid.explicit:
            raise DataError(f"The data were given step={self.step!r}, but the model's step is {step!r}.")
        try:
            regridded = lay_out(grid.given_bounds, grid.ticks, grid.calendar, wanted, self.unit_name)
        except DataError as error:
            raise DataError(f"The data do not fit the model's step. {str(error).partition(' Give a')[0]}") from None
        cells = {name: grid.given(cells) for name, cells in self._cells.items()}
        return self._with(_grid=regridded._replace(explicit=False), _cells=cells)

    def split(self, by: str | Sequence[str]) -> tuple[pd.Index, Sequence[Panel]]:
        """The ascending values of columns that are constant within units, and a panel for each."""
        advice = " If its values mark separate sequences, add it to id=."
        keys = {name: self._unit_cells(name, advice) for name in names_of(by)}
        if not keys:
            raise DataError("by= needs at least one column.")
        panel = self
        if (order := sort_order([*map(comparable, keys.values())])) is not None:
            panel, keys = reorder(self, order), {name: key[order] for name, key in keys.items()}
        cuts = run_bounds([*map(comparable, keys.values())], self.n_units)
        return key_index({name: key[cuts[:-1]] for name, key in keys.items()}), Pieces(panel, cuts)

    def extended(self, steps: int, future: Any = None) -> Panel:
        """Every unit with `steps` more occasions, whose covariates come from the table or Panel `future`.

        A column that `future` lacks is carried forward if it is constant within every unit, and is missing otherwise.
        """
        return extend(self, steps, future.to_frame() if isinstance(future, Panel) else future)
