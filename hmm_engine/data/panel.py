"""PanelData: sequences of observations, one for each unit, as the library works with them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ..errors import DataError
from .arranging import arrange
from .columns import Factor, Level, Where, interpret, match, to_factor
from .grid import Grid
from .layout import regridded
from .sequences import blank_bounds, stack
from .steps import Step
from .storage import Coded, Stored, frozen, is_missing, is_single, natural, ranked, store, stored_columns, widened
from .times import date_part, read_times
from .units import changes, check_roles, checked_weights, key_index, key_name, names_of, unknown_column, whole

Marks = list[str] | dict[str, list[str]] | None  # of missing values: for every column, or by column


@dataclass(frozen=True, eq=False, repr=False)
class PanelData:
    """What a user's `Panel` holds.

    The *grid* is all occasions, unit after unit in ascending id, with the skipped ones inserted.
    """

    id: tuple[str, ...]
    time: str | tuple[str, ...] | None
    weight: str | None
    columns: tuple[str, ...]
    grid: Grid
    keys: dict[str, Stored]  # the id columns, one cell for each unit
    cells: Mapping[str, Stored | Factor]  # the others but time, covering the given rows or the whole grid
    frequencies: NDArray[np.float64] | None = None  # the weight column, one number for each unit
    added: frozenset[str] = frozenset()  # by with_columns, where floats stand for whole numbers too
    missing: Marks = None  # the marks that its file was read with
    labels: bool = True  # False if its file was read with labels=False

    @classmethod
    def from_table(
        cls, table: Any, id: Any = None, time: Any = None, step: Any = None, weight: str | None = None
    ) -> PanelData:
        """See `Panel`."""
        return cls.from_columns(stored_columns(table), names_of(id), names_of(time), step, weight)

    @classmethod
    def from_columns(
        cls, columns: dict[str, Stored], id: tuple[str, ...], time: tuple[str, ...], step: Any, weight: str | None
    ) -> PanelData:
        """The same from columns that are stored already."""
        weight = None if weight is None else str(weight)
        check_roles(columns, id, time, step, weight)
        keys, cells, grid = arrange(columns, id, time, step)
        panel = cls(id, time[0] if len(time) == 1 else time or None, weight, tuple(columns), grid, keys, cells)
        if weight is None:
            return panel
        numbers = interpret(panel.unit_cells(weight), weight, panel.unit_name)
        return replace(panel, frequencies=checked_weights(numbers, weight, panel.unit_name))

    @classmethod
    def from_sequences(
        cls, sequences: Any, lengths: ArrayLike | None = None, columns: str | Sequence[str] | None = None
    ) -> PanelData:
        """See `Panel.from_sequences`."""
        cells, bounds = stack(sequences, lengths, None if columns is None else names_of(columns))
        return cls._numbered(Grid(bounds), None, cells)

    @classmethod
    def blank(cls, units: int, length: ArrayLike) -> PanelData:
        """See `Panel.blank`."""
        bounds = blank_bounds(units, length)
        return cls._numbered(Grid(bounds, step=Step(1) if bounds[-1] > units else None), "t", {})

    @classmethod
    def _numbered(cls, grid: Grid, time: str | None, cells: dict[str, Stored]) -> PanelData:
        keys: dict[str, Stored] = {"id": np.arange(len(grid.bounds) - 1)}
        return cls(("id",), time, None, ("id", *names_of(time), *cells), grid, keys, cells)

    # Shape

    @property
    def bounds(self) -> NDArray[np.int64]:
        """The grid row at which each unit starts, then the number of rows."""
        return frozen(self.grid.bounds)

    @property
    def n_units(self) -> int:
        """The number of units, whatever their weights."""
        return len(self.grid.bounds) - 1

    @property
    def n_occasions(self) -> int:
        """The number of occasions, inserted ones included."""
        return int(self.grid.bounds[-1])

    @property
    def n_inserted(self) -> int:
        """The number of skipped occasions."""
        return 0 if self.grid.slots is None else self.n_occasions - len(self.grid.slots)

    @property
    def given_rows(self) -> NDArray[np.int64]:
        """The grid rows that were not inserted."""
        return np.arange(self.n_occasions) if self.grid.slots is None else frozen(self.grid.slots)

    @property
    def weights(self) -> NDArray[np.float64]:
        """Each unit's frequency."""
        return frozen(np.ones(self.n_units) if self.frequencies is None else self.frequencies)

    @property
    def units(self) -> pd.Index:
        """The ids, ascending."""
        return self._units.view()

    @cached_property
    def _units(self) -> pd.Index:
        return key_index(self.keys) if self.keys else pd.Index([0], name="id")

    @property
    def step(self) -> Any:
        """The time between occasions: a number or a text such as "1 month", then any inner time columns' values."""
        return self.grid.public_step

    # Columns

    def column(self, name: str, strict: bool = True) -> NDArray[np.float64] | Factor:
        """A column on the grid: floats (NaN where missing) if it holds numbers or booleans, else a Factor.

        Unless `strict`, text among numbers is not taken for a slip.
        """
        cells, where = self.stored(name)
        found = interpret(cells, name, where, strict and name not in self.keys)
        if isinstance(found, Factor):
            return Factor(self._on_grid(name, found.codes, -1), found.levels, found.declared)
        return self._on_grid(name, found, np.nan)

    def factor(self, name: str, levels: Sequence[Level] | None = None) -> Factor:
        """Any column on the grid as a Factor, with its own levels or matched by name to the given ones."""
        cells, where = self.stored(name)
        if levels is None:
            found = to_factor(cells, name, where, name not in self.keys)
        else:
            found = match(cells, levels, name, where)
        return Factor(self._on_grid(name, found.codes, -1), found.levels, found.declared)

    def is_ordered(self, name: str) -> bool:
        """Whether a column is an ordered categorical. Alphabetical categories that nobody ordered are not."""
        cells = self.stored(name)[0]
        if isinstance(cells, Factor):
            return cells.declared
        if not isinstance(cells, Coded) or cells.dtype is None:
            return False
        return bool(cells.dtype.ordered or not cells.dtype.categories.is_monotonic_increasing)

    def times(self) -> Factor:
        """The calendar time of every grid row, or its position in its unit if there is no time column."""
        codes, names = self.grid.occasions()
        return Factor(frozen(codes.astype(np.int32)), tuple(names), True)

    def date_part(self, name: str, part: str) -> NDArray[np.float64]:
        """A column of dates on the grid as numbers, such as its "hour" or "weekday"."""
        cells, where = self.stored(name)
        cells = cells.coded() if isinstance(cells, Factor) else cells
        known, numbers = np.flatnonzero(~is_missing(cells)), np.full(len(cells), np.nan)
        if len(known):
            numbers[known] = date_part(*read_times(cells[known], name, lambda row: where(known[row])), part, name)
        return self._on_grid(name, numbers, np.nan)

    def per_unit(self, name: str) -> NDArray[Any]:
        """Each unit's value of a column that is constant within units."""
        return np.array(whole(natural(self.unit_cells(name))))

    def unit_cells(self, name: str, advice: str = "") -> Stored:
        """The same as they are stored. `advice` ends the message about a column that changes."""
        if name in self.keys:
            return self.keys[name]
        grid, cells = self.grid, self.stored(name)[0]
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

    def stored(self, name: str) -> tuple[Stored | Factor, Where]:
        """A column as it is kept, and how to name one of its cells."""
        if name in self.cells:
            cells, slots = widened(self.cells[name]), self.grid.slots
            if slots is None or len(cells) > len(slots):
                return cells, self.where
            return cells, lambda row: self.where(slots[row])
        if name in self.keys:
            return self.keys[name], self.unit_name
        if name not in names_of(self.time):
            raise unknown_column(name, self.columns)
        ticks, calendar = self.grid.times()[number := names_of(self.time).index(name)]
        if calendar.kind == "number" and ticks.dtype.kind != "f":
            return ticks, self.where
        if calendar.single:
            return widened(ticks.astype(np.float32)), self.where
        codes, times = self.grid.index_levels()[number]
        return store(pd.Series(times))[codes], self.where

    def _on_grid(self, name: str, cells: NDArray[Any], fill: float) -> NDArray[Any]:
        if name in self.keys:
            return frozen(np.repeat(cells, np.diff(self.grid.bounds)))
        return frozen(self.grid.spread(cells, fill))

    # Labels

    def unit_name(self, position: int) -> str:
        """A unit as messages name it, such as "unit 14"."""
        return key_name(self.keys, position)

    def where(self, row: int) -> str:
        """A grid row as messages name it, such as "unit 14, time 8"."""
        time = f"time {self.grid.time_name(row)}"
        return f"{self.unit_name(self.grid.unit_of(row))}, {time}" if self.keys else time

    def index(self, rows: ArrayLike | None = None) -> pd.MultiIndex:
        """The id and time of grid rows, or of all."""
        grid, units = self.grid, self.units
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

    # Other panels

    def with_columns(self, columns: Mapping[str, NDArray[Any] | Factor]) -> PanelData:
        """The same grid with columns added or replaced. They cover the whole grid, and are shared, not copied."""
        for name, cells in columns.items():
            if name in self.keys or name in (*names_of(self.time), self.weight):
                raise DataError(f"Column {name!r} is the panel's id, time or weight, and cannot be replaced.")
            if len(cells) != self.n_occasions:
                raise DataError(f"Column {name!r} has {len(cells):,} values for {self.n_occasions:,} occasions.")
        return replace(
            self,
            columns=tuple(dict.fromkeys([*self.columns, *columns])),
            cells={**self.cells, **columns},
            added=self.added.union(columns),
        )

    def with_exact_floats(self) -> PanelData:
        """With single precision taken at its binary value, and not at the decimal that it stands for."""
        singles = {name: cells for name, cells in self.cells.items() if is_single(cells)}
        cells = {**self.cells, **{name: np.asarray(each, np.float64) for name, each in singles.items()}}
        return replace(self, cells=cells, grid=self.grid._replace(calendar=replace(self.grid.calendar, single=False)))

    def with_step(self, step: Any) -> PanelData:
        """The same rows on the grid of another step, such as the one a model was fitted with."""
        if (grid := regridded(self.grid, step, self.unit_name)) is self.grid:
            return self
        return replace(self, grid=grid, cells={name: self.grid.given(cells) for name, cells in self.cells.items()})
