"""Where a formula finds its columns, now or some occasions back."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from ...arrays import Array, Indices, Mask
from ...data.columns import Factor
from ...data.grid import positions
from ...data.panel import Panel

Column = Array | Factor


def missing(column: Column) -> Mask:
    return column.codes < 0 if isinstance(column, Factor) else np.isnan(column)


class Source:
    """The columns of a panel at all its occasions, or at chosen `rows`.

    `responses` replace the panel's columns of the same name, and `previous` gives their lags at the rows outright.
    """

    def __init__(
        self,
        panel: Panel,
        responses: Mapping[str, Column],
        rows: Indices | None = None,
        previous: Mapping[str, Column] | None = None,
    ) -> None:
        self.panel, self.responses, self.rows, self.previous = panel, responses, rows, previous or {}
        self.size = panel.n_occasions if rows is None else len(rows)

    @cached_property
    def positions(self) -> Indices:
        """How many occasions of its unit precede each row."""
        bounds = self.panel.bounds
        return (
            positions(bounds) if self.rows is None else self.rows - bounds[bounds.searchsorted(self.rows, "right") - 1]
        )

    def column(self, name: str, back: int) -> Column:
        if back == 1 and name in self.previous:
            return self.previous[name]
        column = self.responses[name] if name in self.responses else self._covariate(name)
        if not back:
            return column if self.rows is None else column[self.rows]
        values = column.codes if isinstance(column, Factor) else column
        moved = np.roll(values, back) if self.rows is None else values[np.maximum(self.rows - back, 0)]
        moved[self.positions < back] = -1 if isinstance(column, Factor) else np.nan
        return Factor(moved, column.levels, column.declared) if isinstance(column, Factor) else moved

    def _covariate(self, name: str) -> Column:
        """A column that is constant within every unit holds at the skipped occasions too."""
        column, panel = self.panel.column(name), self.panel
        if not panel.n_inserted:
            return column
        steady = column[np.repeat(panel.bounds[:-1], np.diff(panel.bounds))]
        given, first = (each.codes if isinstance(each, Factor) else each for each in (column, steady))
        return steady if np.array_equal(given[panel.given_rows], first[panel.given_rows]) else column

    def where(self, place: int) -> str:
        return self.panel.where(place if self.rows is None else int(self.rows[place]))
