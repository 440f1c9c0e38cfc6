"""Where a formula finds its columns, now or some occasions back."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ...arrays import Array, Indices, Mask
from ...data.columns import Factor
from ...data.grid import positions
from ...data.panel import PanelData
from ...data.units import names_of

Column = Array | Factor
Previous = Mapping[tuple[str, int], Column]  # by a column and a number of occasions back


def missing(column: Column) -> Mask:
    return column.codes < 0 if isinstance(column, Factor) else np.isnan(column)


@dataclass(eq=False)
class Source:
    """The columns of a panel at all its occasions, or at chosen `rows`.

    `responses` replace the panel's columns of the same name, and `previous` gives their lags at the rows outright.
    A column that is constant within a unit holds at the unit's skipped occasions too.
    """

    panel: PanelData
    responses: Mapping[str, Column]
    rows: Indices | None = None
    previous: Previous = field(default_factory=dict)
    by_unit: bool = True  # else a column holds only if it is constant within every unit
    lags_hold: bool = True
    alone: bool = False  # the rows stand alone, so none is a first occasion, which a fill would overwrite
    delay: int = 0  # how much further back covariates are read

    @property
    def size(self) -> int:
        return self.panel.n_occasions if self.rows is None else len(self.rows)

    def at(self, rows: Indices, previous: Previous | None = None) -> Source:
        return replace(self, rows=rows, previous=previous or {})

    def for_responses(self) -> Source:
        """A response can be left out, so it is never scored on a value that was not given."""
        return replace(self, lags_hold=False) if self.by_unit and self.panel.n_inserted else self

    def for_moves(self, continuous: bool) -> Source:
        """In continuous time, a move has the covariates of the occasion that it sets out from."""
        return replace(self, delay=1) if continuous else self

    @cached_property
    def given(self) -> Mask:
        """The rows that were not inserted, in units that have weight."""
        given = np.zeros(self.panel.n_occasions, bool)
        given[self.panel.given_rows] = True
        given &= np.repeat(self.panel.weights > 0, np.diff(self.panel.bounds))
        return given if self.rows is None else given[self.rows]

    @cached_property
    def positions(self) -> Indices:
        """How many occasions of its unit precede each row."""
        if self.alone:
            return np.full(self.size, np.iinfo(np.int64).max)
        bounds = self.panel.bounds
        return (
            positions(bounds) if self.rows is None else self.rows - bounds[bounds.searchsorted(self.rows, "right") - 1]
        )

    def column(self, name: str, back: int, part: str = "") -> Column:
        """A column or, if it holds dates, a `part` of them."""
        if (name, back) in self.previous and not part:
            return self.previous[name, back]
        back += 0 if name in self.responses else self.delay
        column = self.responses[name] if name in self.responses and not part else self._covariate(name, back, part)
        if not back:
            return column if self.rows is None else column[self.rows]
        values = column.codes if isinstance(column, Factor) else column
        moved = np.roll(values, back) if self.rows is None else values[np.maximum(self.rows - back, 0)]
        moved[self.positions < back] = -1 if isinstance(column, Factor) else np.nan
        return Factor(moved, column.levels, column.declared) if isinstance(column, Factor) else moved

    def _covariate(self, name: str, back: int, part: str) -> Column:
        column, panel = self.panel.date_part(name, part) if part else self.panel.column(name), self.panel
        if not panel.n_inserted or name in names_of(panel.time) or (back and not self.lags_hold):
            return column
        lengths, given = np.diff(panel.bounds), panel.given_rows
        firsts = np.repeat(panel.bounds[:-1], lengths)
        values = column.codes if isinstance(column, Factor) else column
        varies = np.logical_or.reduceat(values[given] != values[firsts[given]], given.searchsorted(panel.bounds[:-1]))
        if not self.by_unit:
            varies[:] = varies.any()
        return column[np.where(np.repeat(varies, lengths), np.arange(len(firsts)), firsts)]

    def where(self, place: int) -> str:
        return self.panel.where(place if self.rows is None else int(self.rows[place]))
