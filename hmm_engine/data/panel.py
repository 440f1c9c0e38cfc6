"""Panel: sequences of observations, one for each unit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ..errors import DataError
from .arranging import arrange
from .columns import Factor, Level, Where, interpret, match, to_factor
from .files import Marks, Options, marks_of, read_table
from .frames import to_frame
from .future import extend
from .grid import Grid, step_text
from .layout import regridded
from .pieces import Pieces, reorder
from .sequences import blank_bounds, stack
from .steps import Step
from .storage import (
    Coded,
    Stored,
    comparable,
    frozen,
    is_missing,
    is_single,
    natural,
    ranked,
    store,
    stored_columns,
    widened,
)
from .times import date_part, read_times
from .units import (
    changes,
    check_roles,
    checked_weights,
    key_index,
    key_name,
    names_of,
    run_bounds,
    sort_order,
    unknown_column,
    whole,
)


class Panel:
    """Long data: a row for each unit and occasion.

    `frame` is a pandas, polars or Arrow table, or a dict of columns. `id` names the column or columns that tell units
    apart; without it there is one sequence. `time` orders each unit's rows; without it they are taken as they come.
    With ["day", "beep"] the occasions are every beep of every day. `step` is the time between occasions, by default the
    commonest gap, or "row" if the times only give an order. `weight` names a column of frequencies.

    The *grid* is all occasions, unit after unit in ascending id, with the skipped ones inserted.
    """

    id: tuple[str, ...]
    time: str | tuple[str, ...] | None
    weight: str | None
    columns: tuple[str, ...]
    missing: Marks = None  # the marks that its file was read with
    _grid: Grid
    _keys: dict[str, Stored]  # the id columns, one cell for each unit
    _cells: dict[str, Stored | Factor]  # the others but time, covering the given rows or the whole grid
    _weights: NDArray[np.float64] | None
    _codes: bool = False  # whether its file was read with labels=False
    _added: frozenset[str] = frozenset()  # by with_columns, where floats stand for whole numbers too

    def __init__(
        self,
        frame: Any,
        id: str | Sequence[str] | None = None,
        time: str | Sequence[str] | None = None,
        step: Any = None,
        weight: str | None = None,
    ) -> None:
        self._arrange(stored_columns(frame), names_of(id), names_of(time), step, weight)

    def _arrange(
        self, columns: dict[str, Stored], id: tuple[str, ...], time: tuple[str, ...], step: Any, weight: str | None
    ) -> None:
        weight = None if weight is None else str(weight)
        check_roles(columns, id, time, step, weight)
        keys, cells, grid = arrange(columns, id, time, step)
        vars(self).update(id=id, time=time[0] if len(time) == 1 else time or None, weight=weight, columns=(*columns,))
        vars(self).update(_grid=grid, _keys=keys, _cells=cells, _weights=None)
        if weight is not None:
            numbers = interpret(self._unit_cells(weight), weight, self.unit_name)
            vars(self)["_weights"] = checked_weights(numbers, weight, self.unit_name)

    @classmethod
    def from_sequences(
        cls, sequences: Any, lengths: ArrayLike | None = None, columns: str | Sequence[str] | None = None
    ) -> Panel:
        """A list of sequences, an n × T array, or a stacked column with `lengths`. The columns are `id` and `y`.

        None and NaN are missing, and a string is a sequence of letters. With d names in `columns`, each sequence is
        T × d, and stacked ones are hmmlearn's X.
        """
        cells, bounds = stack(sequences, lengths, None if columns is None else names_of(columns))
        return cls._numbered(Grid(bounds), None, cells)

    @classmethod
    def read(
        cls,
        path: str | PathLike[str],
        missing: Any = None,
        *,
        id: str | Sequence[str] | None = None,
        time: str | Sequence[str] | None = None,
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
        header: bool = True,
        labels: bool = True,
    ) -> Panel:
        """Delimited text, which may be compressed, a spreadsheet, or a Parquet, Feather, Stata, SPSS, SAS or R file.

        Empty cells, NA and NaN are missing, and so is each value in `missing`, which may be a dict by column. `wide`
        names the variables that have a column for each occasion: "y" finds y1, y2, ... and "y=wave *" gives a
        pattern, with * for the time. Without a `header`, the columns are "1", "2" and so on. `labels=False` keeps the
        codes of labelled values. The other options settle what a file leaves open; `skip` counts the lines above the
        header.
        """
        options = Options(
            marks_of(missing), sep, decimal, thousands, encoding, sheet, skip, date_format, header, labels
        )
        table = read_table(path, names_of(id), names_of(time), weight, names_of(wide), options)
        panel = object.__new__(cls)
        panel._arrange(*table, step, weight)
        return panel._with(missing=options.missing, _codes=not labels)

    @classmethod
    def blank(cls, units: int, length: ArrayLike) -> Panel:
        """Only the columns `id` and `t`, both from 0. `length` is one number, or one for each unit."""
        bounds = blank_bounds(units, length)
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
        parts += [f"step {step_text(self.step)}"] * (self.step is not None)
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
    def step(self) -> Any:
        """The time between occasions: a number or a text such as "1 month", then any inner time columns' values."""
        return self._grid.public_step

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
        codes, names = self._grid.occasions()
        return Factor(frozen(codes.astype(np.int32)), tuple(names), True)

    def date_part(self, name: str, part: str) -> NDArray[np.float64]:
        """A column of dates on the grid as numbers, such as its "hour" or "weekday"."""
        cells, where = self._source(name)
        cells = cells.coded() if isinstance(cells, Factor) else cells
        known, numbers = np.flatnonzero(~is_missing(cells)), np.full(len(cells), np.nan)
        if len(known):
            numbers[known] = date_part(*read_times(cells[known], name, lambda row: where(known[row])), part, name)
        return self._on_grid(name, numbers, np.nan)

    def per_unit(self, name: str) -> NDArray[Any]:
        """Each unit's value of a column that is constant within units."""
        return np.array(whole(natural(self._unit_cells(name))))

    def _source(self, name: str) -> tuple[Stored | Factor, Where]:
        """A column as it is kept, and how to name one of its cells."""
        if name in self._cells:
            cells, slots = widened(self._cells[name]), self._grid.slots
            if slots is None or len(cells) > len(slots):
                return cells, self.where
            return cells, lambda row: self.where(slots[row])
        if name in self._keys:
            return self._keys[name], self.unit_name
        if name not in names_of(self.time):
            raise unknown_column(name, self.columns)
        ticks, calendar = self._grid.times()[number := names_of(self.time).index(name)]
        if calendar.kind == "number" and ticks.dtype.kind != "f":
            return ticks, self.where
        if calendar.single:
            return widened(ticks.astype(np.float32)), self.where
        codes, times = self._grid.index_levels()[number]
        return store(pd.Series(times))[codes], self.where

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
        elif len(changed := changes(column, bounds)):
            row, fault = changed[0], "changes"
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
        time_codes, time_levels = zip(*grid.index_levels(rows))
        return pd.MultiIndex(
            levels=[*(units.levels if several else [units]), *time_levels],
            codes=[*([codes[unit] for codes in units.codes] if several else [unit]), *time_codes],
            names=[*units.names, *names_of(self.time or "time")],
            verify_integrity=False,
        )

    def to_frame(self, inserted: bool = False) -> pd.DataFrame:
        """The rows, sorted by id and time. With `inserted`, skipped occasions have a row too, to be filled in."""
        return to_frame(self, inserted)

    # Other panels

    def with_columns(self, columns: Mapping[str, NDArray[Any] | Factor]) -> Panel:
        """The same grid with columns added or replaced. They cover the whole grid, and are shared, not copied."""
        for name, cells in columns.items():
            if name in self._keys or name in (*names_of(self.time), self.weight):
                raise DataError(f"Column {name!r} is the panel's id, time or weight, and cannot be replaced.")
            if len(cells) != self.n_occasions:
                raise DataError(f"Column {name!r} has {len(cells):,} values for {self.n_occasions:,} occasions.")
        return self._with(
            columns=tuple(dict.fromkeys([*self.columns, *columns])),
            _cells={**self._cells, **columns},
            _added=self._added.union(columns),
        )

    def with_exact_floats(self) -> Panel:
        """With single precision taken at its binary value, and not at the decimal that it stands for."""
        singles = {name: cells for name, cells in self._cells.items() if is_single(cells)}
        cells = self._cells | {name: np.asarray(each, np.float64) for name, each in singles.items()}
        return self._with(_cells=cells, _grid=self._grid._replace(calendar=replace(self._grid.calendar, single=False)))

    def with_step(self, step: Any) -> Panel:
        """The same rows on the grid of another step, such as the one a model was fitted with."""
        if (grid := regridded(self._grid, step, self.unit_name)) is self._grid:
            return self
        return self._with(_grid=grid, _cells={name: self._grid.given(cells) for name, cells in self._cells.items()})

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
        return extend(self, steps, future, np.zeros(self.n_units, bool))
